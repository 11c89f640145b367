from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore.model import formats as f
from axoncore.model.calibration import calibrate
from axoncore.model.errors import CompileError
from axoncore.model.golden import Golden
from axoncore.model.network import Network
from axoncore.model.progress import silent
from axoncore.model.sequences import Sequences

from .networks import model_of, random_inputs, random_layer

LAYERS = {
    "polarized": {},
    "momentum": {"eta": 0.3, "mu": 0.8},
    "slow": {"eta": 1 / 128},
    "eta 1": {"eta": 1.0},
    "a strength per neuron": {"alpha": np.linspace(0, 1.5, 12)},
    "polarized, not recurrent": {"recurrent": False},
    "plain": {"polarized": False},
    "relu": {"polarized": False, "activation": "relu"},
}


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.03), (16, 0.012)])
@pytest.mark.parametrize("kind", LAYERS)
def test_golden_model_follows_the_float_reference(rng, kind, bits, tolerance):
    model = model_of(rng, random_layer(rng, 3, 12, **LAYERS[kind]), weight_bits=bits)
    errors = []
    for x in rng.normal(0, 1, (10, 12, 3)):
        with axoncore.Stream(model, on="float") as real, axoncore.Stream(model) as integer:
            outputs = real.feed(x).outputs - integer.feed(x).outputs
            parts = zip(real.state.layers[0], integer.state.layers[0], strict=True)
            differences = [outputs, *(a - b for a, b in parts if a.size)]
            errors.append([np.abs(difference).mean() for difference in differences])
    assert np.median(errors, axis=0).max() < tolerance


@pytest.mark.parametrize("on", ["float", "golden", "sim"])
def test_alpha_zero_equals_the_plain_layer_bit_for_bit(rng, on):
    layer = random_layer(rng, 5, 20, alpha=0.0)
    polarized = model_of(rng, layer)
    plain_layer = replace(layer, directions=None, alpha=None)
    plain = replace(polarized, network=replace(polarized.network, layers=(plain_layer,)))
    x = rng.normal(0, 3, (10, 20, 5))
    outputs = [axoncore.predict(model, x, on=on).outputs for model in (polarized, plain)]
    assert (outputs[0] == outputs[1]).all()


@pytest.mark.parametrize("bits", [8, 16])
def test_no_sum_can_wrap_even_in_a_wide_layer_of_large_weights(rng, bits):
    weights = rng.choice([-0.99, 0.99], (3, 2000))
    layer = random_layer(rng, 2000, 3, weights=weights, polarized=False, recurrent=False)
    model = model_of(rng, layer, weight_bits=bits, readout_bias=np.array([1e5, 0]))
    for op in model.compiled.graph.operations:
        worst = np.abs(op.weights).sum(axis=1) * -f.VALUE_MIN >> op.dropped_bits
        assert (worst + np.abs(op.offset) + (1 << op.shift) < 2**31).all()


def test_a_huge_input_saturates_with_its_sign_and_is_counted(rng):
    model = model_of(rng, random_layer(rng, 3, 4))
    inputs, clipped = model.quantise(Sequences.table(np.array([[1e300, -1e300, 0.0]])))
    assert inputs.values.tolist() == [[f.VALUE_MAX, f.VALUE_MIN, 0]]
    assert clipped.tolist() == [1, 1, 0]


def test_inner_saturation_is_counted_alike_everywhere(rng):
    layer = random_layer(rng, 2, 4, recurrent=False, weights=np.full((4, 2), 5.0))
    model = model_of(rng, layer)
    x = np.array([[[4.0, 4.0], [0.1, 0.1], [-4.0, -4.0]]])  # z is 40, 1, -40; its limit is 31.9
    assert [axoncore.predict(model, x, on=on).saturations for on in ("golden", "sim")] == [8, 8]
    assert axoncore.inspect(model, x).layers[0].saturations == 8


def test_takes_the_narrowest_weights_that_keep_the_decisions(rng):
    # Two readout rows that differ by less than a step of 8 bits, as ridge regression can leave.
    layer, inputs = random_layer(rng, 4, 16), random_inputs(rng, 4, count=400)
    rows = 100 * rng.normal(0, 1, 16) + rng.normal(0, 0.3, (2, 16))
    fussy = model_of(rng, layer, inputs=inputs, weight_bits=None, readout_weights=rows)
    assert fussy.calibration.weight_bits == (8, 16)
    assert model_of(rng, layer, inputs=inputs, weight_bits=None).calibration.weight_bits == (8, 8)


def test_a_regression_is_widened_until_it_is_within_one_percent(rng, caplog):
    layer = random_layer(rng, 4, 16, recurrent=False, polarized=False)
    inputs = Sequences.table(rng.normal(0, 1, (400, 4)))

    def calibrated(size, bits=None):
        readout = size * np.resize([1.0, -1.0], (1, 16))
        network = Network(layers=(layer,), readout_weights=readout, readout_bias=np.zeros(1))
        return calibrate(network, inputs, bits, silent, regression=True).weight_bits

    assert (calibrated(0.1), calibrated(2)) == ((8, 8), (16, 8))
    with pytest.raises(CompileError, match=r"16-bit weights.* of the target's .* layer 1"):
        calibrated(30)
    assert calibrated(2, bits=8) == (8, 8)
    assert "With weight_bits=8, fixed point moves the outputs" in caplog.text


def test_a_chaotic_network_is_refused_and_the_layer_named(rng):
    layer = random_layer(rng, 2, 30, recurrent_weights=rng.normal(0, 1, (30, 30)))
    with pytest.raises(CompileError, match=r"changes \d+.\d% .* layer 1"):
        model_of(rng, layer, inputs=random_inputs(rng, 2, 100, 80), weight_bits=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"eta": 1 / 1024}, "raise eta"),
        ({"mu": 0.999}, "lower mu"),
        ({"bias": np.full(3, 16.0)}, "bias of layer 1"),
        ({"alpha": 2.0}, "alpha of layer 1"),
        ({"weights": np.full((3, 2), 1e9)}, "weights of layer 1"),
    ],
)
def test_what_the_formats_cannot_hold_is_refused(rng, changes, message):
    with pytest.raises(CompileError, match=message):
        model_of(rng, random_layer(rng, 2, 3, **changes))


def test_a_batch_equals_its_sequences_alone(rng):
    model = model_of(rng, random_layer(rng, 3, 9, mu=0.5), random_layer(rng, 9, 5))
    inputs, _ = model.quantise(random_inputs(rng, 3, count=60))
    graph = model.compiled.graph
    alone = np.concatenate([Golden(graph).feed(sequence) for sequence in inputs])
    assert (Golden(graph).run(inputs, every_step=True) == alone).all()
