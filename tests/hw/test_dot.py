import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring

from axoncore.hw.dot import DotProduct
from axoncore.hw.pipeline import register
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.random_graph import extreme_integers

from .items import items, signed_values


def group(x, weights, rows, paired_beat=0):
    """The beats of one group, and its sums: the golden product plus Winograd's two terms."""
    pairs = len(x) // 2
    beats = items(
        x0=x[::2],
        x1=x[1::2],
        w0=weights[:, ::2].T,
        w1=weights[:, 1::2].T,
        paired=np.arange(pairs) == paired_beat,
        rows=[0] * (pairs - 1) + [rows],
    )
    extra = x[::2] @ x[1::2] + (weights[:, ::2] * weights[:, 1::2]).sum(axis=1)
    sums = arith.signed(arith.dot(x, weights) + extra, f.SUM_BITS)[:rows]
    minus_x_term = arith.signed(-x[::2] @ x[1::2], f.SUM_BITS)
    shared = {"paired": paired_beat < pairs, "minus_x_term": minus_x_term}
    return beats, [each | shared for each in items(sum=sums)]


def groups(rng, lanes):
    cases = [(np.full(52, 7), np.ones((lanes, 52), int), lanes)] * 2
    for x in (f.VALUE_MIN, f.VALUE_MAX):
        cases += [(np.full(16, x), np.full((lanes, 16), w), lanes) for w in (-128, 127)]
    for columns in 2 * rng.choice([1, 1, 2, 3, 9, 30], 120):
        x = extreme_integers(rng, f.VALUE_MIN, f.VALUE_MAX, columns)
        rows, paired_beat = rng.integers(1, lanes + 1), rng.integers(columns)
        cases.append((x, signed_values(rng, 8, lanes, columns), rows, paired_beat))
    beats, sums, starts = [], [], []
    for its_beats, its_sums in (group(*case) for case in cases):
        starts.append((len(beats), len(sums)))
        beats += its_beats
        sums += its_sums
    return beats, sums, starts


@pytest.mark.parametrize(("cells", "lanes"), [("ice40", 8), ("portable", 4)])
def test_sums_equal_the_golden_product(check, rng, cells, lanes):
    beats, sums, starts = groups(rng, lanes)
    block = DotProduct(lanes=lanes, cells=cells)
    timing = check(block, beats, [each | {"minus_x_term": 0} for each in sums], starts=starts)

    assert timing.inputs[:52] == [*range(26), *range(27, 53)]
    assert timing.outputs[:lanes] == [25 + block.latency + lane for lane in range(lanes)]
    # A group that had to wait for the drain follows the one before after one idle cycle.
    assert min(timing.outputs[k] - timing.outputs[k - 1] for _, k in starts[1:]) == 2


class WithLateSums(wiring.Component):
    """Takes two items in three, and shows each a cycle later, when its sum has come."""

    def __init__(self, dot):
        self._dot = dot
        super().__init__(dict(dot.signature.members))

    def elaborate(self, platform):
        m = Module()
        m.submodules.dot = dot = self._dot
        wiring.connect(m, wiring.flipped(self.i), dot.i)
        pattern = Signal(3, init=0b011)
        m.d.sync += [pattern.eq(pattern.rotate_left(1)), self.o.valid.eq(dot.o.valid & dot.o.ready)]
        m.d.comb += [dot.o.ready.eq(pattern[0]), self.o.p.eq(register(m, "item", dot.o.p))]
        m.d.comb += self.o.p.sum.eq(dot.o.p.sum)
        return m


def test_spread_lanes_measure_the_x_term(check, rng):
    beats, sums, _ = groups(rng, 16)
    check(WithLateSums(DotProduct(lanes=16, spread=True, cells="ecp5")), beats, sums, stalls=False)
