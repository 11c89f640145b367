import numpy as np
import pytest

from axoncore.hw.sigmoid import Sigmoid
from axoncore.hw.split import BIAS, Modulate, Split
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.random_graph import extreme_integers

from .items import assert_pipeline_timing, items, near_ties, signed_values


@pytest.mark.parametrize("dsp", [None, "ecp5"])
def test_modulate(check, rng, dsp):
    z, bias = (signed_values(rng, bits, 2000) for bits in (f.VALUE_BITS, BIAS.width))
    gain = extreme_integers(rng, -4096, 5120, 2000)
    z[1000:] = near_ties(rng, z[1000:], gain[1000:], f.SINE_FRACTION)
    z[:8], gain[:8] = np.arange(-4, 4), 512  # ties, on both sides of zero
    product = arith.modulate(z, gain)
    wanted = items(value=product + bias, rest=arith.signed(z - product, f.VALUE_BITS))
    timing = check(Modulate(dsp=dsp), items(z=z, gain=gain, bias=bias), wanted)
    assert_pipeline_timing(Modulate, timing)


@pytest.mark.parametrize("dsp", [None, "ecp5"])
def test_split_conserves_its_signal(check, rng, dsp):
    a, echo = signed_values(rng, f.VALUE_BITS, 2, 1500)
    share, to_part = extreme_integers(rng, 0, 2**f.SINE_FRACTION, 1500), rng.integers(0, 2, 1500)
    a[750:] = near_ties(rng, a[750:], share[750:], f.SINE_FRACTION)
    part = arith.modulate(a, share) + echo * to_part
    part, rest = arith.signed(np.stack([part, a + echo - part]), f.VALUE_BITS)
    up = rng.integers(0, 2, 1500) * (share > 0)
    inputs = items(a=a, share=share - up, up=up, echo=echo, to_part=to_part, rounds=0 * a + 1)
    sine = extreme_integers(rng, 1 - 2**f.SINE_FRACTION, 2**f.SINE_FRACTION - 1, 500)
    inputs += items(a=a[:500], share=sine, echo=echo[:500])
    wanted = items(part=part, rest=rest) + items(product=a[:500] * sine)
    assert_pipeline_timing(Split, check(Split(dsp=dsp), inputs, wanted))


def test_sigmoid_gives_t_and_r_of_every_beta(check, rng):
    beta, reflected = np.divmod(rng.permutation(2 * 2**f.BETA_BITS) - 2**f.BETA_BITS, 2)
    wanted = items(share=arith.sigmoid(beta, reflected))
    timing = check(Sigmoid(), items(beta=beta, reflected=reflected), wanted)
    assert_pipeline_timing(Sigmoid, timing)
