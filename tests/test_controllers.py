"""The three families of controllers, from their equations to the RTL."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import axoncore
from axoncore.model.errors import FitError
from axoncore.model.layout import lay_out
from axoncore.model.spec import EngineSpec
from axoncore.model.wiring import Connection, Control

from .model.networks import (
    controlled_model,
    model_of,
    plain_layer,
    random_inputs,
    random_layer,
    steered_model,
)


def as_complex(vector):
    return complex(*vector)


@pytest.mark.parametrize("k", [0, 0.02, 0.5, 0.75, 0.99, 1])
@pytest.mark.parametrize("dead_zone", [0, 0.2, 0.7])
def test_p_is_the_blend_of_the_intrinsic_p_and_q(rng, k, dead_zone):
    stream, requests = axoncore.Stream(steered_model(rng, k=k, dead_zone=dead_zone)), []
    for x in rng.normal(0, 0.6, (60, 3)):
        stream.feed(x)
        state = stream.state.layers[1]
        p, own, q = map(as_complex, (state.p, state.intrinsic, state.q))
        if abs(abs(q) - dead_zone) > 0.006:
            requests.append(abs(q) > dead_zone)
            wanted = (1 - k) * own + k * q / abs(q) if requests[-1] else own
            assert abs(p * abs(wanted) - wanted) < 1e-3 * requests[-1] + 1e-12
    assert any(requests) and all(requests) == (dead_zone == 0)


@pytest.mark.parametrize("on", ["float", "golden", "sim"])
def test_a_silent_controller_leaves_p_alone_without_a_dead_zone_too(rng, on):
    model = steered_model(rng, dead_zone=0, k=1)
    controller, cells = model.network.layers
    layers = replace(controller, bias=np.zeros(2)), cells
    with axoncore.Stream(replace(model, network=replace(model.network, layers=layers)), on=on) as s:
        s.feed(np.zeros((3, 3)))
        state = s.state.layers[1]
    assert state.q.tolist() == [0, 0] and abs(state.p[1]) > 0.1
    np.testing.assert_allclose(state.p, state.intrinsic, rtol=0, atol=1e-15)


def shares_of(rng, rule, count, o):
    """What the integer model makes of each o, which it gets as its input."""
    controller = plain_layer(rng, count, count, activation="linear")
    controller = replace(controller, weights=np.eye(count), bias=np.zeros(count))
    one = plain_layer(
        rng, count, 1, Connection(0), weights=np.zeros((1, count)), bias=np.array([9])
    )
    connections = tuple(Connection(2, None, Control(0, rule, k)) for k in range(count))
    readout = {"readout_weights": np.eye(count), "readout_bias": np.zeros(count)}
    inputs = axoncore.load_data(o[:, None]).inputs
    model = model_of(
        rng, controller, one, classes=count, inputs=inputs, weight_bits=16, **readout,
        readout_connections=connections,
    )  # fmt: skip
    result = axoncore.predict(model, o[:, None])
    assert result.saturations == 0
    return result.outputs


@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.parametrize("count", [2, 3, 8])
def test_shares_follow_their_equations(rng, count, size):
    o = np.vstack([rng.normal(0, size, (300, count)), np.full(count, -3 * size)])
    gates = expit(o)
    np.testing.assert_allclose(shares_of(rng, "gate", count, o), gates, atol=0.003)
    soft = gates / gates.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares_of(rng, "soft", count, o), soft, atol=0.006)


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_hard_select_takes_one_alternative_and_the_first_of_equals(rng, count):
    o = rng.integers(-2, 3, (300, count)) * rng.choice([0.002, 1], (300, 1))
    shares = shares_of(rng, "hard", count, o)
    np.testing.assert_allclose(shares, np.eye(count)[o.argmax(axis=1)], atol=0.001)
    assert np.count_nonzero(shares) == len(o)


def test_controllers_of_every_kind_share_a_network_and_follow_float(rng):
    model, x = controlled_model(rng), list(random_inputs(rng, 3, count=60, longest=8))
    real, integer = (axoncore.predict(model, x, on=on).outputs for on in ("float", "golden"))
    assert np.quantile(np.abs(integer - real), 0.9) < 0.01 * real.std()


def test_they_verify_on_the_rtl(rng):
    x = list(random_inputs(rng, 3, count=4, longest=6))
    result = axoncore.verify(controlled_model(rng), x, deep=True)
    assert (result.mismatches, result.first_difference) == (0, None)


def test_queues_that_would_reach_the_slots_are_refused(rng):
    gated = Connection(0, None, Control(0, "gate"))
    layers = (
        plain_layer(rng, 57, 1, activation="linear"),
        random_layer(rng, 57, 2, connections=(gated,)),
    )
    graph = model_of(rng, *layers).compiled.graph
    lay_out(graph, EngineSpec(), 3)
    with pytest.raises(FitError, match="228 waiting reflections where the engine holds 224"):
        lay_out(graph, EngineSpec(), 4)
