from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore.model.errors import DataError, SettingsError

from .model.networks import model_of, random_layer, random_reflectron

every_target = pytest.mark.parametrize("on", ["float", "golden", "sim"])


@every_target
def test_pieces_equal_the_whole_and_reset_starts_afresh(small_model, vowels, rng, on):
    x = vowels.inputs.values[:150]  # more than the engine holds at once
    with axoncore.Stream(small_model, on=on) as stream:
        whole = stream.feed(x).outputs
        stream.reset()
        pieces = [stream.feed(piece).outputs for piece in np.split(x, [1, 1, 4, 9, 110])]
    assert (np.concatenate(pieces) == whole).all()
    final = axoncore.predict(small_model, [x], on=on).outputs[0]
    np.testing.assert_allclose(whole[-1], final, rtol=0, atol=1e-12 if on == "float" else 0)


@pytest.mark.parametrize(
    ("first", "second"), [("golden", "sim"), ("sim", "golden"), ("sim", "sim"), ("float", "float")]
)
def test_state_moves_between_streams_exactly(small_model, vowels, first, second):
    x = vowels.inputs.values[:30]
    with axoncore.Stream(small_model, on=first) as a, axoncore.Stream(small_model, on=second) as b:
        a.feed(x[:7])
        b.feed(x[20:22])
        b.state = a.state
        assert np.array_equal(np.hstack(b.state.layers[1]), np.hstack(a.state.layers[1]))
        assert (a.feed(x[7:]).outputs == b.feed(x[7:]).outputs).all()


@every_target
def test_turning_p_turns_the_gain(rng, on):
    layer = random_layer(
        rng, 1, 1, recurrent=False, weights=np.ones((1, 1)), bias=np.zeros(1),
        directions=np.array([[0.0, 1.0]]),
    )  # fmt: skip
    with axoncore.Stream(model_of(rng, layer), on=on) as stream:
        for p, gain in (([0, 5], 1.9), ([0, -1], 0.1), ([-1, 0], 1.0)):
            state = stream.state
            stream.state = replace(state, layers=(state.layers[0]._replace(p=p),))
            stream.feed([0.5])
            assert stream.state.layers[0].a[0] == pytest.approx(np.tanh(0.5 * gain), abs=0.008)


@pytest.mark.parametrize("on", ["golden", "sim"])
def test_the_longest_velocity_does_not_wrap(rng, on):
    directions = np.tile([[-0.6, 0.8]], (4, 1))
    layer = random_layer(rng, 1, 4, directions=directions, eta=1 / 199, mu=0.99)
    with axoncore.Stream(model_of(rng, layer), on=on) as stream:
        stream.feed(np.ones((700, 1)))
        stream.state = stream.state
        state = stream.state.layers[0]
    np.testing.assert_allclose(state.v, directions[0] * 100 / 199, atol=0.01)
    np.testing.assert_allclose(state.p, directions[0], atol=0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"p": [0, 0]}, "no direction"),
        ({"p": [np.nan, 1]}, "NaN"),
        ({"a": np.zeros(3)}, "11 finite numbers"),
        ({"a": np.full(11, 9.0)}, "within"),
        ({"v": [5, 0]}, "longer than 0.75"),
    ],
)
def test_bad_input_changes_nothing(small_model, vowels, changes, message):
    with axoncore.Stream(small_model) as stream:
        stream.feed(vowels.x[0])
        before = stream.state
        layers = (before.layers[0]._replace(**changes), before.layers[1])
        with pytest.raises(DataError, match=message):
            stream.state = replace(before, layers=layers, steps=0)
        with pytest.raises(DataError, match="NaN"):
            stream.feed([np.zeros(12), np.full(12, np.nan)])
        with pytest.raises(DataError, match="5 features but the model takes 12"):
            stream.feed(np.zeros(5))
        assert stream.state.steps == before.steps
        assert (stream.state.layers[0].a == before.layers[0].a).all()


@every_target
def test_rows_of_a_table_do_not_remember_each_other(rng, on):
    model = replace(model_of(rng, random_layer(rng, 3, 5)), sequential=False)
    x = rng.normal(0, 1, (6, 3))
    with axoncore.Stream(model, on=on) as stream:
        fed = np.concatenate([stream.feed(half).outputs for half in (x[:3], x[3:])])
    np.testing.assert_allclose(fed, axoncore.predict(model, x, on=on).outputs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("on", ["float", "golden", "sim"])
def test_a_tie_goes_to_the_first_class_and_a_repeat_changes_nothing(rng, on):
    readout = {"readout_weights": np.zeros((3, 4)), "readout_bias": np.array([0.5, 1, 1])}
    readout["readout_weights"][:] = rng.normal(0, 0.3, 4)
    model = model_of(rng, random_layer(rng, 2, 4), classes=3, **readout)
    result = axoncore.predict(model, np.tile(rng.normal(0, 1, (5, 2)), (9, 1, 1)), on=on)
    assert list(result.labels) == [1] * 9
    assert np.allclose(result.outputs, result.outputs[0], rtol=1e-12)


@pytest.fixture
def reflecting(rng):
    """Both kinds of Reflectron, after a layer with state."""
    layers = random_reflectron(rng, 6, 5, 2), random_reflectron(rng, 5, 4, 1, layer="half")
    layers = [replace(layer, weights=3 * layer.weights) for layer in layers]
    readout = {"readout_weights": rng.normal(0, 1, (2, 4))}
    return model_of(
        rng, random_layer(rng, 3, 6, polarized=False), *layers, weight_bits=16, **readout
    )


def test_a_beta_changes_on_a_running_engine_as_in_the_models(reflecting, rng):
    changes = [(1, 0, 4, "output"), (1, 2, 0, "output"), (2, 0, 3, "sum"), (2, 1, 1, "output")]
    x, outputs = rng.normal(0, 1, (len(changes), 3, 3)), {}
    for on in ("float", "golden", "sim"):
        with axoncore.Stream(reflecting, on=on) as stream:
            outputs[on] = []
            for value, change, piece in zip((-3, 40.0, 2.5, -1), changes, x, strict=True):
                where = dict(zip(("layer", "stage", "unit", "split"), change, strict=True))
                stream.set_beta(value, **where)
                outputs[on].append(stream.feed(piece).outputs)
                stream.state = stream.state
    assert np.array_equal(outputs["sim"], outputs["golden"])
    np.testing.assert_allclose(outputs["golden"], outputs["float"], atol=0.01)
    unchanged = axoncore.Stream(reflecting).feed(x.reshape(-1, 3)).outputs
    assert np.abs(unchanged - np.vstack(outputs["golden"])).max() > 0.05
    assert stream.model.network.layers[1].reflectron.beta[2, 0] == 40


@pytest.mark.parametrize(
    ("value", "where", "message"),
    [
        (0, {"layer": 0}, "Layer 0 is not a Reflectron"),
        (0, {"layer": 3}, "layer must be from 0 to 2"),
        (0, {"layer": 2, "stage": 2}, "stage must be from 0 to 1"),
        (0, {"layer": 1, "unit": -1}, "unit must be from 0 to 4"),
        (0, {"layer": 1, "split": "sum"}, "splits its output, not 'sum'"),
        (np.nan, {"layer": 1}, "finite number"),
    ],
)
def test_a_beta_that_is_not_there_is_refused(reflecting, value, where, message):
    with pytest.raises(SettingsError, match=message):
        axoncore.Stream(reflecting).set_beta(value, **{"unit": 0} | where)
