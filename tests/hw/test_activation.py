import numpy as np
import pytest

from axoncore.hw.activation import Activation
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f

from .items import assert_pipeline_timing, bit_flips, items, signed_values


@pytest.mark.parametrize("cells", ["ice40", "ecp5"])
def test_activation(check, rng, cells):
    # Both ends of every cell of the table, and both sides of the limits.
    ends = np.append(0, np.cumsum(f.TANH_CELLS))
    edges = np.add.outer(np.append(ends, -ends), [-1, 0]).ravel()
    steps = np.outer(f.TANH_CELLS[::32] // 8, np.arange(8)) + ends[:-1:32, None]  # of each line
    edges = np.append(edges, steps)
    limits = [0, f.VALUE_MAX, f.VALUE_MIN, 2**15, -(2**15), 2**16]
    flips = bit_flips([0, -1, f.VALUE_MAX + 1, f.VALUE_MIN - 1, 2**15 - 1], f.MODULATED_BITS)
    special = np.append(np.add.outer(limits, [-1, 0, 1]), flips)
    anywhere = signed_values(rng, f.MODULATED_BITS, 600)
    value = np.concatenate([edges, np.repeat(special, 3), anywhere])
    kind = np.append(0 * edges, np.arange(len(value) - len(edges)) % 3)
    a = np.choose(kind, [arith.tanh(value), arith.saturate(value), arith.relu(value)])
    wanted = items(a=a, clipped=arith.saturate(value) != value)
    inputs = items(value=value, linear=kind > 0, rectify=kind == 2)
    assert_pipeline_timing(Activation, check(Activation(cells=cells), inputs, wanted))
