"""The golden model's shortcuts against the graph's definition, and against each other."""

from dataclasses import replace

import numpy as np
import pytest

from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.golden import Golden
from axoncore.model.graph import Graph, Source
from axoncore.model.random_graph import extreme_integers, random_dense, random_graph
from axoncore.model.sequences import Sequences


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("diagonal", [False, True])
def test_sums_in_floats_equal_those_in_integers(rng, bits, diagonal):
    hidden = random_dense(rng, (Source(0),), 60, 60, "relu", bits)
    if diagonal:
        hidden = replace(hidden, weights=np.diag(hidden.weights.diagonal()))
    readout = random_dense(rng, (Source(1), Source(0)), 9, 120, None, bits)
    x = extreme_integers(rng, f.VALUE_MIN, f.VALUE_MAX, 2000, 60)

    def total(op, x):
        return (x @ op.weights.T >> op.dropped_bits) + op.offset

    a = arith.relu(arith.round_shift(total(hidden, x), hidden.shift))
    got = Golden(Graph(60, (hidden, readout))).run(Sequences.table(x), every_step=True)
    assert np.array_equal(got, total(readout, np.hstack([a, x])))


def test_the_centroid_in_floats_rounds_as_in_integers(rng):
    for neurons in (1, 2, 3, 256):
        direction = rng.integers(0, 2**f.DIRECTION_BITS, neurons)
        a = extreme_integers(rng, -4095, 4095, 5000, neurons)
        d = arith.sine(np.stack([direction + 256, direction], axis=1))
        divisor = 4 * np.abs(a).sum(axis=1, keepdims=True) + 1
        wanted = (2 * (np.abs(a) @ d << 6) + divisor) // (2 * divisor)
        assert np.array_equal(arith.centroid(a, direction), wanted)


def test_a_large_batch_equals_its_sequences_alone(rng):
    """Only a large one has tables of gains, and a CORDIC in int32."""
    for _ in range(12):
        graph, lengths = random_graph(rng), rng.integers(1, 7, 600)
        x = extreme_integers(rng, f.VALUE_MIN, f.VALUE_MAX, int(lengths.sum()), graph.inputs)
        inputs, golden = Sequences(x, lengths), Golden(graph)
        golden.batch_size = 250
        outputs = inputs.holding(golden.run(inputs, every_step=True))
        last = golden.run(inputs, every_step=False)
        for index in range(0, len(inputs), 40):
            alone = Golden(graph).feed(inputs[index])
            assert np.array_equal(outputs[index], alone) and np.array_equal(last[index], alone[-1])
