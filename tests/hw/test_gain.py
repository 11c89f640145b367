import pytest

from axoncore.hw.gain import Gain
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.random_graph import extreme_integers

from .items import assert_pipeline_timing, items, signed_values


@pytest.mark.parametrize("quick", [False, True])
def test_gain(check, rng, quick):
    direction, strength, heading = (
        extreme_integers(rng, 0, 2**bits - 1, 1500)
        for bits in (f.DIRECTION_BITS, f.STRENGTH_BITS, f.HEADING_BITS)
    )
    bias = signed_values(rng, f.BIAS_BITS, 1500)
    neurons = items(direction=direction, strength=strength, heading=heading, bias=bias)
    wanted = items(gain=arith.gain(direction, strength, heading), bias=bias)
    block = Gain(quick=quick)
    assert_pipeline_timing(block, check(block, neurons, wanted))
