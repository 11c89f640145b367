import json
from pathlib import Path

import numpy as np
import pytest

from axoncore.model.network import Layer, initial_state, layer_step

VECTORS = (Path(__file__).parents[1] / "data" / "polarized.jsonl").read_text().splitlines()


@pytest.mark.parametrize("case", list(map(json.loads, VECTORS)), ids=lambda case: case["name"])
def test_matches_vectors_from_a_separate_implementation(case):
    names = {"weights": "U", "recurrent_weights": "W", "bias": "b", "directions": "d"}
    arrays = {name: np.array(case[key]) for name, key in names.items()}
    layer = Layer(**arrays, alpha=np.array(case["alpha"]), eta=case["eta"], mu=case["mu"])
    state = initial_state(np, layer)
    assert len(case["steps"]) == 6
    for step in case["steps"]:
        state = layer_step(np, layer, state, np.array(step["x"]))
        for name in "acp":
            np.testing.assert_allclose(getattr(state, name), step[name], rtol=0, atol=1e-9)


def one_neuron(**changes):
    arrays = {"weights": np.ones((1, 1)), "bias": np.zeros(1), "alpha": np.zeros(1)}
    return Layer(**arrays, directions=np.array([[0.0, -1.0]]), **changes)


def test_a_silent_layer_keeps_p():
    layer = one_neuron(eta=1.0)
    state = initial_state(np, layer)._replace(p=np.array([0.6, 0.8]))
    state = layer_step(np, layer, state, np.zeros(1))
    assert state.c.tolist() == [0, 0]
    assert state.p.tolist() == [0.6, 0.8]


def test_a_velocity_that_cancels_p_keeps_p():
    layer = one_neuron(mu=0.5)
    state = initial_state(np, layer)._replace(v=np.array([-2.0, 0.0]))
    assert layer_step(np, layer, state, np.zeros(1)).p.tolist() == [1, 0]
