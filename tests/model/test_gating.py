from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import axoncore
from axoncore.benchmark import count_cycles
from axoncore.device import Device
from axoncore.model.errors import DataError, SettingsError
from axoncore.model.gated import LSTM
from axoncore.model.network import Layer
from axoncore.model.progress import silent
from axoncore.model.sequences import Sequences
from axoncore.verification import compare

from .networks import GATED, model_of, random_gated, random_inputs

every_kind = pytest.mark.parametrize("kind", GATED)


def outputs(model, x, on):
    with axoncore.Stream(model, on=on) as stream:
        return stream.feed(x).outputs


def by_the_specification(layer, steps):
    """ONNX's equations, gate by gate."""
    unit, h, c = layer.gated, *np.zeros((2, layer.neurons))
    arrays = (layer.weights, layer.recurrent_weights, layer.bias)
    w, r, b = (np.split(array, unit.GATES) for array in arrays)
    for x in steps:
        if isinstance(unit, LSTM):
            p = np.zeros(3) if unit.peepholes is None else unit.peepholes
            i = expit(w[0] @ x + r[0] @ h + p[0] * c + b[0])
            f = expit(w[2] @ x + r[2] @ h + p[2] * c + b[2])
            c = f * c + i * np.tanh(w[3] @ x + r[3] @ h + b[3])
            h = expit(w[1] @ x + r[1] @ h + p[1] * c + b[1]) * np.tanh(c)
        else:
            z, reset = (expit(w[k] @ x + r[k] @ h + b[k]) for k in (0, 1))
            if unit.inner_bias is None:
                new = np.tanh(w[2] @ x + r[2] @ (reset * h) + b[2])
            else:
                new = np.tanh(w[2] @ x + reset * (r[2] @ h + unit.inner_bias) + b[2])
            h = (1 - z) * new + z * h
        yield h


@every_kind
def test_float_follows_the_specification_and_golden_follows_float(rng, kind):
    layer, x = random_gated(rng, 5, 13, kind), rng.normal(0, 1, (300, 5))
    readout = {"readout_weights": np.eye(13), "readout_bias": np.zeros(13)}
    wanted = np.array(list(by_the_specification(layer, x)))
    for bits, tolerance in ((8, 0.03), (16, 0.006)):
        model = model_of(rng, layer, classes=13, weight_bits=bits, **readout)
        assert np.abs(outputs(model, x, "float") - wanted).max() < 1e-12
        assert np.abs(outputs(model, x, "golden") - wanted).max() < tolerance


@every_kind
@pytest.mark.parametrize(("bits", "streams"), [(8, 1), (8, 2), (16, 1)])
def test_stacked_layers_equal_the_rtl_in_all_their_state(rng, link, kind, bits, streams):
    layers = random_gated(rng, 3, 9, kind), random_gated(rng, 9, 4 // streams, kind)
    model = model_of(rng, *layers, weight_bits=bits)
    x = random_inputs(rng, 3, count=4, longest=6)
    x.values[::5] *= 1000
    result, _ = compare(link, model.compiled.graph, model.quantise(x)[0], streams, True, silent)
    assert result.first_difference is None


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_32_units_on_12_inputs_take_at_most_600_cycles(rng, link, kind):
    graph = model_of(rng, random_gated(rng, 12, 32, kind), classes=9).compiled.graph
    assert count_cycles(link, graph, np.ones((1, 12), int), 1, silent).by_streams[1] <= 600


def counter(rng, calibrated_steps, cells=2):
    """Every gate is open, so each cell adds up the input's sign."""
    weights = np.vstack([np.zeros((3 * cells, 1)), np.full((cells, 1), 20.0)])
    layer = Layer(
        weights=weights * np.resize([1, -1], (4 * cells, 1)),
        bias=np.repeat([20.0, 20, 20, 0], cells),
        recurrent_weights=np.zeros((4 * cells, cells)),
        gated=LSTM(),
    )
    return model_of(rng, layer, inputs=Sequences.of([np.ones((calibrated_steps, 1))]))


@pytest.mark.parametrize(("calibrated_steps", "limit"), [(2, 11.21), (100, 358.7), (1000, 1434.7)])
def test_a_cell_that_only_grows_stops_at_its_limit(rng, link, calibrated_steps, limit):
    model = counter(rng, calibrated_steps)
    compiled, (op, step) = model.compiled, model.compiled.cells[0]
    device, x = Device(link, compiled.graph), compiled.quantise(np.ones((1, 1)))[0]
    done = 0
    for steps in (5, 11, 12, 23, 300, 720, 1500, 2900, 10_000):
        device.replay(list(x), steps - done)
        state, done = device.read_state(), steps
        signs = np.array([1, -1])
        assert state[op].a * step == pytest.approx(min(steps, limit) * signs, rel=0.015)
        assert state[-1].a * compiled.layer_steps[0] == pytest.approx(signs, abs=0.002)
    assert device.saturations > 0


def test_a_slow_cell_adds_up_no_bias(rng):
    """Gates that are nearly shut, as in a network that remembers some hundred steps."""
    layer = random_gated(rng, 3, 16, "lstm")
    slow = np.log(rng.uniform(100, 300, 16))
    layer.bias[:16], layer.bias[32:48] = -slow, slow
    x = rng.normal(0, 1, (600, 3))
    model, cells = model_of(rng, layer, inputs=Sequences.of([x])), []
    for on in ("float", "golden"):
        with axoncore.Stream(model, on=on) as stream:
            stream.feed(x)
            cells.append(stream.state.layers[0].cell)
    assert np.abs(cells[1] - cells[0]).mean() < 0.03 * np.abs(cells[0]).mean()


def test_a_closed_cell_keeps_its_value_exactly(rng):
    model = counter(rng, 5)
    with axoncore.Stream(model) as stream:
        stream.feed([0.02])
        kept = stream.state.layers[0].cell
        stream.feed(np.zeros((2000, 1)))
        assert abs(kept[0]) > 0.3 and (stream.state.layers[0].cell == kept).all()


@every_kind
def test_the_state_moves_between_targets(rng, kind):
    model, x = model_of(rng, random_gated(rng, 3, 5, kind)), rng.normal(0, 1, (20, 3))
    with axoncore.Stream(model) as first, axoncore.Stream(model, on="sim") as second:
        first.feed(x[:7])
        second.state = first.state
        assert (second.feed(x[7:]).outputs == outputs(model, x, "golden")[7:]).all()
    with axoncore.Stream(model, on="float") as real:
        real.state = first.state
        np.testing.assert_allclose(
            real.feed(x[7:]).outputs, outputs(model, x, "float")[7:], atol=0.02
        )


def test_a_cell_beyond_its_format_is_refused(rng):
    with axoncore.Stream(counter(rng, 5)) as stream:
        state = stream.state
        layer = state.layers[0]._replace(cell=[0, 40])
        with pytest.raises(DataError, match=r"cell must lie within \+-22.42"):
            stream.state = replace(state, layers=(layer,))


@pytest.mark.parametrize("net", ["gru", "lstm"])
def test_a_preset_learns_to_keep_what_it_saw_first(rng, net):
    """The class is the sign of the first of 12 steps, which a second input marks."""
    x = np.stack([rng.choice([-1.0, 1.0], (300, 12)), np.tile(np.eye(12)[0], (300, 1))], axis=2)
    y = (x[:, 0, 0] > 0).astype(int)
    data = axoncore.load_data(x, y)
    model = axoncore.train(net, data, hidden=8, epochs=100)
    assert str(model.network.layers[0].gated) == net.upper()
    assert model.training["accuracy"] > 0.95


def test_gates_go_with_nothing_else():
    with pytest.raises(SettingsError, match="lstm units needs activation=tanh"):
        axoncore.train("lstm", "japanese-vowels", activation="relu")
