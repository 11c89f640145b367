import numpy as np

from axoncore.hw.row_sum import Narrow, RowSum, Shift
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.program import ROW, RowKind

from .items import assert_pipeline_timing, bit_flips, items, signed_values


def test_row_sum_recovers_the_true_sums(check, rng):
    rows, wanted, starts = [], [], []

    def row(kind, value, offset=0):
        raw = arith.signed(int(value), f.SUM_BITS)
        rows.append({"sum": raw, "offset": int(offset), "kind": int(kind), "paired": paired})
        wanted.append({})

    for paired, wide in rng.integers(0, 2, (150, 2)).tolist():
        if not (paired and rows and rows[-1]["paired"] and rng.random() < 0.6):
            starts.append((len(rows), len(wanted)))
            x_term = signed_values(rng, 32, 1)[0] * paired
            if paired:
                row(RowKind.CORRECTION, x_term, -1)
        for low, high in signed_values(rng, 32, rng.integers(1, 5), 2):
            offset = signed_values(rng, f.OFFSET_BITS, 1)[0]
            if wide:
                row(RowKind.LOW, low + x_term)
            row(rng.integers(RowKind.LOW + 1, 2 ** ROW["kind"]), high + x_term, offset)
            true = ((256 * high + low) >> 8 if wide else high) + offset
            wanted[-1] = {"sum": arith.signed(true, f.SUM_BITS)}
    assert_pipeline_timing(RowSum, check(RowSum(), rows, wanted, starts=starts))


def test_row_sum_takes_a_measured_x_term(check, rng):
    raw, x_term = signed_values(rng, f.SUM_BITS, 2, 500)
    offset = signed_values(rng, f.OFFSET_BITS, 500)
    late = np.roll(raw, 1)
    rows = items(sum=late, minus_x_term=x_term, offset=offset, kind=[int(RowKind.TANH)] * 500)
    wanted = [*items(sum=arith.signed(raw + x_term + offset, f.SUM_BITS))[:-1], {}]
    assert_pipeline_timing(RowSum, check(RowSum(measured=True), rows, wanted, stalls=False))


def test_shift_is_exact_or_says_that_it_is_far(check, rng):
    edges = np.add.outer([-(2**16), 2**16, 0], [-1, 0, 1]).ravel()
    sums, shifts = [], []
    for shift in range(f.SHIFT_MIN, f.SHIFT_MAX + 1):
        chosen = [*(edges << shift), *((edges << shift) - 1), *signed_values(rng, 32, 20)]
        chosen += [*bit_flips([0, -1], 32)]
        # Far out of range, though the bits that are kept, and a few above, look like the sign.
        far = (1 << np.arange(f.VALUE_BITS, f.VALUE_BITS + 5) + shift) - 1 - 2**31
        chosen += [*far, *~far]
        sums += chosen
        shifts += [shift] * len(chosen)
    sums, shifts = np.clip(sums, -(2**31), 2**31 - 1), np.array(shifts)
    exact = sums >> shifts
    far = (exact < -(2**16)) | (exact >= 2**16)
    wanted = items(low=exact % 2**16, negative=exact < 0, far=far)
    for index in np.flatnonzero(far):
        del wanted[index]["low"]
    timing = check(Shift(), items(sum=sums, shift=shifts - f.SHIFT_MIN), wanted)
    assert_pipeline_timing(Shift, timing)


def test_narrow_saturates_and_never_wraps(check, rng):
    edges = np.add.outer([f.VALUE_MIN, f.VALUE_MAX, -(2**15), 2**15, 0], [-1, 0, 1]).ravel()
    totals = np.tile(np.append(edges, bit_flips([f.VALUE_MAX + 1, f.VALUE_MIN - 1], 16)), 8)
    carry = signed_values(rng, f.VALUE_BITS, len(totals) + 1000)
    value = np.append(totals - carry[: len(totals)], signed_values(rng, f.VALUE_BITS + 1, 1000))
    value = np.clip(value, -(2**16), 2**16 - 1)
    far = np.append(0 * totals, rng.random(1000) < 0.3)
    exact = np.where(far, np.where(value < 0, -(2**20), 2**20), value) + carry
    wanted = items(value=arith.saturate(exact), saturated=arith.saturate(exact) != exact)
    assert_pipeline_timing(
        Narrow,
        check(Narrow(), items(low=value % 2**16, negative=value < 0, far=far, carry=carry), wanted),
    )
