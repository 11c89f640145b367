import numpy as np

from axoncore.hw.activation import Activation, Modulate
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f

from .items import assert_pipeline_timing, items, signed_values


def test_modulate(check, rng):
    z, gain, bias = (signed_values(rng, n, 2000) for n in (f.VALUE_BITS, f.GAIN_BITS, f.BIAS_BITS))
    z[:8], gain[:8] = np.arange(-4, 4), 512  # ties, on both sides of zero
    wanted = items(value=arith.modulate(z, gain, bias))
    assert_pipeline_timing(Modulate, check(Modulate(), items(z=z, gain=gain, bias=bias), wanted))


def test_activation(check, rng):
    # Both sides of every rounding edge of the table, and of ReLU's limit.
    edges = np.add.outer(np.arange(-520, 520) * 8, [3, 4]).ravel()
    limit = np.add.outer([0, f.VALUE_MAX, 2**15, 2**16], [-1, 0, 1]).ravel()
    value = np.concatenate([edges, limit, signed_values(rng, f.MODULATED_BITS, 1000)])
    relu = np.concatenate([0 * edges, 1 + 0 * limit, rng.integers(0, 2, 1000)])
    wanted = items(a=np.where(relu, arith.relu(value), arith.tanh(value)))
    assert_pipeline_timing(Activation, check(Activation(), items(value=value, relu=relu), wanted))
