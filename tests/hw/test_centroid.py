import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring

from axoncore.hw import multiplier
from axoncore.hw.centroid import Centroid
from axoncore.hw.pipeline import delay
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.random_graph import extreme_integers

from .items import items

LARGEST = 2**f.TANH_FRACTION - 1


class WithMultiplier(wiring.Component):
    def __init__(self, centroid):
        self._centroid = centroid
        super().__init__({name: centroid.signature.members[name] for name in "io"})

    def elaborate(self, platform):
        m = Module()
        m.submodules.centroid = centroid = self._centroid
        wiring.connect(m, wiring.flipped(self.i), centroid.i)
        wiring.connect(m, centroid.o, wiring.flipped(self.o))
        port = centroid.multiplier
        product = delay(m, "product", port.magnitude * port.sine, multiplier.LATENCY)
        m.d.comb += port.product.eq(product)
        return m


@pytest.mark.parametrize("dsp", [None, "ecp5"])
def test_centroid(check, rng, dsp):
    layers = [(np.zeros(5, int), np.arange(5))]  # silent
    layers += [(np.full(256, a), np.full(256, d)) for a, d in ((LARGEST, 0), (-LARGEST, 768))]
    layers += [(np.array([1]), np.array([512])), (np.array([900, -900]), np.array([100, 612]))]
    for size in rng.choice([1, 2, 3, 10, 48], 60):
        a = extreme_integers(rng, -LARGEST, LARGEST, size) >> rng.choice([0, 0, 9])
        layers.append((a, rng.integers(0, 2**f.DIRECTION_BITS, size)))
    # Large sums of uneven terms, in one quadrant so that c is long enough to show a small error.
    for size in (60, 120, 256):
        layers.append((rng.integers(LARGEST // 2, LARGEST, size), rng.integers(0, 256, size)))
    neurons, wanted, starts = [], [], []
    for a, direction in layers:
        starts.append((len(neurons), len(wanted)))
        neurons += items(a=a, direction=direction, last=np.arange(len(a)) == len(a) - 1)
        wanted += items(c=arith.centroid(a, direction))

    block = Centroid(neurons=256, dsp=dsp)
    timing = check(WithMultiplier(block), neurons, wanted, starts=starts)

    assert timing.inputs[:5] == [k * block.interval for k in range(5)]
    x_at = timing.inputs[4] + block.latency
    assert timing.outputs[:2] == [x_at, x_at + (1 if dsp else 17)]
