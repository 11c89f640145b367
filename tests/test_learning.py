"""The local rule, on a running stream."""

import json
import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import axoncore
from axoncore.boards.board import find_board
from axoncore.device import Device
from axoncore.link import Link
from axoncore.model.compiler import pull_for
from axoncore.model.errors import DataError, SettingsError
from axoncore.model.golden import Golden
from axoncore.model.network import Layer, Steering
from axoncore.model.wiring import Connection

from .faults import BadCable, forgetless_graph
from .model.networks import model_of, plain_layer, random_layer, steered_model

VECTORS = (Path(__file__).parent / "data" / "polarized.jsonl").read_text().splitlines()


def angles(vectors):
    return np.angle(vectors @ [1, 1j])


@pytest.mark.parametrize(("on", "error"), [("float", 1e-9), ("golden", 0.01), ("sim", 0.01)])
@pytest.mark.parametrize("case", list(map(json.loads, VECTORS)), ids=lambda case: case["name"])
def test_a_stream_matches_vectors_from_a_separate_implementation(rng, case, on, error):
    """Two more inputs carry q, through a controller that only undoes its own tanh."""
    names = {"weights": "U", "recurrent_weights": "W", "bias": "b", "directions": "d"}
    arrays = {name: np.array(case[key]) for name, key in (names | {"alpha": "alpha"}).items()}
    cells, features = Layer(**arrays, eta=case["eta"], mu=case["mu"]), len(case["U"][0])
    passes = {"weights": np.eye(2), "bias": np.zeros(2)}
    controller = plain_layer(rng, 2, 2, Connection(0, (features, features + 1)), **passes)
    steering = Steering(0, case["k"], case["dead_zone"])
    cells = replace(cells, steering=steering, connections=(Connection(0, tuple(range(features))),))
    model = model_of(rng, controller, cells, features=features + 2, weight_bits=16)
    assert len(case["steps"]) == 6
    with axoncore.Stream(model, on=on) as stream:
        for step in case["steps"]:
            stream.feed([*step["x"], *np.arctanh(step.get("q", [0, 0]))])
            stream.reward(step.get("reward", 0), eta_d=case["eta_d"])
            got = stream.state.layers[1]._asdict() | {"d": stream.directions[1]}
            for name in step.keys() & got.keys():
                np.testing.assert_allclose(got[name], step[name], rtol=0, atol=error)


@pytest.mark.parametrize("rate", [1, -1, 0.2, -0.003])
def test_each_direction_turns_as_the_rule_says(rng, rate):
    stream = axoncore.Stream(model_of(rng, random_layer(rng, 3, 200)))
    stream.feed(rng.normal(0, 2, (5, 3)))
    state, d = stream.state.layers[0], stream.directions[0]
    stream.reward(rate, eta_d=1)
    wanted = d + rate * state.a[:, None] * (state.p - (d @ state.p)[:, None] * d)
    off = np.angle(np.exp(1j * (angles(stream.directions[0]) - angles(wanted))))
    assert np.abs(off).max() < 6e-5 + 4e-4 * abs(rate)


def test_small_steps_add_up_and_rewards_that_cancel_leave_no_drift(rng):
    model = model_of(rng, random_layer(rng, 3, 30))
    streams = [axoncore.Stream(model, on=on) for on in ("golden", "float")]
    x, first = rng.normal(0, 2, 3), model.network.layers[0].directions
    for stream in streams:
        stream.feed(x)
        for reward in [0.002] * 300 + [0.05, -0.05, 0] * 100:
            stream.reward(reward, eta_d=1)
    integer, real = (stream.directions[0] for stream in streams)
    assert np.abs(real - first).max() > 0.3
    np.testing.assert_allclose(integer, real, atol=0.015)


def test_what_the_chip_learned_is_saved_whole(rng, tmp_path):
    first, second = steered_model(rng).network.layers, random_layer(rng, 12, 5, mu=0.7)
    model, x = model_of(rng, *first, second), rng.normal(0, 1, (8, 3))
    with axoncore.Stream(model, on="sim") as chip:
        golden = axoncore.Stream(model)
        for step, reward in zip(x, rng.uniform(-1, 1, len(x)), strict=True):
            for stream in (chip, golden):
                stream.feed(step)
                stream.reward(reward, eta_d=0.5, layer=None if reward > 0 else 2)
        assert all((chip.directions[k] == golden.directions[k]).all() for k in (1, 2))
        chip.learned_model().save(tmp_path / "learned.axon")
        chip.reset()
        wanted = chip.feed(x).outputs
    learned = axoncore.Stream(axoncore.load(tmp_path / "learned.axon"))
    assert all((learned.directions[k] == golden.directions[k]).all() for k in (1, 2))
    assert (learned.feed(x).outputs == wanted).all()
    assert (axoncore.Stream(model).feed(x).outputs != wanted).any()


def test_each_reward_counts_once_through_faults_and_resets(rng):
    graph = forgetless_graph(rng)
    with closing(BadCable(find_board(), rng, rate=0.001, reset_rate=0.04)) as cable:
        device, golden = Device(Link(cable), graph, streams=2), Golden(graph)
        for rate in rng.uniform(-1, 1, 20):
            x = rng.integers(-4000, 4000, (rng.integers(1, 3), 4))
            assert (device.feed(x) == golden.feed(x)).all()
            for runner in (device, golden) * rng.integers(1, 3):
                runner.learn(0, pull_for(rate))
        assert (device.read_directions()[0] == golden.read_directions()[0]).all()
    assert cable.faults["reset"] >= 3 and cable.faults.total() > 8


@pytest.mark.parametrize(
    ("reward", "options", "message"),
    [
        (math.nan, {}, "they are 0.05 and nan"),
        ("1", {}, "they are 0.05 and '1'"),
        (21, {}, r"times the reward within \+-1"),
        (1, {"eta_d": -0.1}, "eta_d must be 0 or more"),
        (1, {"layer": 0}, r"a polarized one \(1\), not 0"),
    ],
)
def test_a_bad_reward_changes_nothing(rng, reward, options, message):
    stream = axoncore.Stream(steered_model(rng))
    stream.feed(np.ones(3))
    before = stream.directions[1]
    with pytest.raises(SettingsError, match=message):
        stream.reward(reward, **options)
    assert (stream.directions[1] == before).all()


def test_a_reward_needs_directions_and_activations_that_tanh_can_give(rng):
    with pytest.raises(SettingsError, match="no polarized layer"):
        axoncore.Stream(model_of(rng, plain_layer(rng, 2, 2))).reward(1)
    model = model_of(rng, random_layer(rng, 3, 4))
    integer, real = (axoncore.Stream(model, on=on) for on in ("golden", "float"))
    state = integer.state
    for stream in (integer, real):
        stream.state = replace(state, layers=(state.layers[0]._replace(a=np.full(4, 2.0)),))
        with pytest.raises(DataError, match=r"within \+-1"):
            stream.reward(1)
        stream.state = replace(state, layers=(state.layers[0]._replace(a=np.array([1, -1] * 2)),))
        stream.reward(10)
    np.testing.assert_allclose(integer.directions[0], real.directions[0], atol=1e-3)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_table_s_last_row_teaches_on_every_target(rng, rows):
    model = replace(model_of(rng, random_layer(rng, 3, 6)), sequential=False)
    x, turned = rng.normal(size=(rows, 3)), {}
    for on in ("float", "golden", "sim"):
        with axoncore.Stream(model, on=on) as stream:
            stream.feed(-x)
            stream.feed(x)
            stream.reward(np.True_, eta_d=0.5)
            turned[on] = stream.directions[0]
    with axoncore.Stream(replace(model, sequential=True)) as alone:
        alone.feed(x[-1])
        alone.reward(1, eta_d=0.5)
        expected = alone.directions[0]
    assert np.abs(expected - model.network.layers[0].directions).max() > 0.05
    assert (turned["golden"] == expected).all() and (turned["sim"] == expected).all()
    assert turned["float"] == pytest.approx(expected, abs=0.02)


def test_a_model_that_rewards_changed_loses_its_scores(cli, demo_model):
    with axoncore.Stream(demo_model) as stream:
        stream.feed(np.ones(12))
        assert stream.learned_model().training == demo_model.training
        stream.reward(-1)
        stream.learned_model().save("learned.axon")
    assert axoncore.load("learned.axon").training["accuracy"] is None
    assert "not measured: rewards changed it" in cli("inspect", "learned.axon").stdout


@pytest.mark.parametrize("steps", [-1, 1.5, None, "3", 2**63])
def test_a_state_s_steps_are_a_count(demo_model, steps):
    with axoncore.Stream(demo_model) as stream, pytest.raises(DataError, match="steps cannot be"):
        stream.state = replace(stream.state, steps=steps)
