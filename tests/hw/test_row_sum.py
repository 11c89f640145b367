import numpy as np

from axoncore.hw.row_sum import Narrow, RowSum
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.program import RowKind

from .items import assert_pipeline_timing, items, signed_values


def test_row_sum_recovers_the_true_sums(check, rng):
    rows, wanted = [], []

    def row(kind, value, offset=0):
        raw = arith.signed(int(value), f.SUM_BITS)
        rows.append({"sum": raw, "offset": int(offset), "kind": int(kind), "last": 0})
        wanted.append({})

    for paired, wide in rng.integers(0, 2, (150, 2)):
        x_term = signed_values(rng, 32, 1)[0] * paired
        if paired:
            row(RowKind.CORRECTION, x_term, -1)
        for low, high, offset in signed_values(rng, 32, rng.integers(1, 5), 3):
            if wide:
                row(RowKind.LOW, low + x_term)
            row(rng.choice(list(RowKind)[2:]), high + x_term, offset)
            true = ((256 * high + low) >> 8 if wide else high) + offset
            wanted[-1] = {"sum": arith.signed(true, f.SUM_BITS)}
        rows[-1]["last"] = 1
    assert_pipeline_timing(RowSum, check(RowSum(), rows, wanted))


def test_narrow_saturates_and_never_wraps(check, rng):
    edges = np.add.outer([f.VALUE_MIN, f.VALUE_MAX, -(2**15), 2**15, 0], [-1, 0, 1]).ravel()
    powers = np.concatenate([1 << np.arange(31), ~(1 << np.arange(31))])
    sums, shifts = [], []
    for shift in range(f.SHIFT_MIN, f.SHIFT_MAX + 1):
        chosen = [*(edges << shift), *((edges << shift) - 1), *powers, *signed_values(rng, 32, 30)]
        sums += chosen
        shifts += [shift] * len(chosen)
    sums, shifts = np.clip(sums, -(2**31), 2**31 - 1), np.array(shifts)
    exact = sums >> shifts
    wanted = items(value=arith.saturate(exact), saturated=arith.saturate(exact) != exact)
    timing = check(Narrow(), items(sum=sums, shift=shifts - f.SHIFT_MIN), wanted)
    assert_pipeline_timing(Narrow, timing)
