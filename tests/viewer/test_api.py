"""The REST API gives what a Stream gives."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore.viewer.messages import TRAIL_STEPS

from .models import X, pricer

JSON = {"Content-Type": "application/json"}


def post(api, path, **body):
    response = api.post(path, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def outputs(api, x):
    return [answer["outputs"] for answer in post(api, "step", x=np.asarray(x).tolist())["answers"]]


def point(stream, **vectors):
    """Set p by the layer's name."""
    layers = [
        state._replace(p=vectors[layer.name]) if layer.name in vectors else state
        for layer, state in zip(stream.model.network.layers, stream.state.layers, strict=True)
    ]
    stream.state = replace(stream.state, layers=tuple(layers))


def check_against_a_stream(api, model, on, tmp_path):
    """Steps, a turn, a reward and the download."""
    x = X[0]
    with axoncore.Stream(model, on=on) as stream:
        assert outputs(api, x[:2]) == stream.feed(x[:2]).outputs.tolist()
        plain = outputs(api, x[2])
        turned = post(api, "turn", degrees=180)
        point(stream, memory=[-1, 0])
        assert turned["answer"]["outputs"] == pytest.approx(stream.feed(x[2]).outputs[0], abs=1e-12)
        assert [turned["unturned"]["outputs"]] == plain != [turned["answer"]["outputs"]]
        for name in ("a", "intrinsic", "q", "p"):
            expected = getattr(stream.state.layers[1], name)
            assert api.get("state").json()["layers"][1][name] == pytest.approx(expected, abs=1e-12)

        before = api.get("directions").json()["directions"]
        after = post(api, "reward", reward=-1, eta_d=0.2, layer=2)["directions"]
        stream.reward(-1, eta_d=0.2, layer=2)
        assert after["1"] == before["1"] and after["2"] != before["2"]
        np.testing.assert_allclose(after["2"], stream.directions[2], atol=1e-12)
        np.testing.assert_allclose(outputs(api, x[3]), stream.feed(x[3]).outputs, atol=1e-12)

    (tmp_path / "learned.axon").write_bytes(api.get("learned-model").content)
    learned = axoncore.load(tmp_path / "learned.axon").network.layers[2].directions
    np.testing.assert_allclose(learned, after["2"], atol=1e-4)


@pytest.mark.parametrize("on", ["float", "golden"])
def test_in_software(serve, model, on, tmp_path):
    check_against_a_stream(serve(model, on=on), model, on, tmp_path)


def test_on_a_port_which_is_not_called_a_board_and_may_be_lost(serve, model, tmp_path):
    with axoncore.Emulator() as emulator:
        api = serve(model, on=emulator.port)
        assert api.get("model").json()["target"] == f"the engine at {emulator.port}"
        check_against_a_stream(api, model, "golden", tmp_path)
    response = api.post("step", json={"x": [1, 2, 3]})
    assert response.status_code == 503 and emulator.port in response.json()["detail"]


def test_turns_of_two_modules_add_up_and_can_be_taken_back(api, model):
    outputs(api, X[0, :2])
    untouched = api.get("state").json()
    post(api, "turn", degrees=17, layer=1)
    post(api, "turn", degrees=90, layer=2)
    both = post(api, "turn", degrees=-90, layer=1)
    with axoncore.Stream(model) as stream:
        stream.feed(X[0, 0])
        point(stream, memory=[0, -1], motor=[0, 1])
        assert both["answer"]["outputs"] == stream.feed(X[0, 1]).outputs[0].tolist()
    trail = api.get("view").json()["trail"]
    assert [(m["step"], m["layers"]["2"]["turned"]) for m in trail] == [(0, 0), (1, 0), (2, 1)]
    assert post(api, "turn", degrees=None, layer=1)["state"] != untouched
    assert post(api, "turn", degrees=None, layer=2)["state"] == untouched


def test_with_no_step_to_repeat_a_turn_is_for_the_next(api):
    turned = post(api, "turn", degrees=90, layer=2)
    assert turned["answer"] is None
    assert turned["state"]["layers"][2]["p"] == pytest.approx([0, 1], abs=1e-9)


def test_after_a_reward_both_answers_of_a_turn_use_the_new_directions(serve, model):
    api = serve(model)
    outputs(api, X[0])
    old = post(api, "turn", degrees=45)["unturned"]
    post(api, "reward", reward=1, eta_d=0.2)
    undone = post(api, "turn", degrees=None)
    assert undone["answer"] == undone["unturned"] != old


def test_a_state_that_was_read_carries_on_exactly(api):
    start = outputs(api, X[0, :3])
    saved, rest = api.get("state").json(), outputs(api, X[0, 3:])
    assert post(api, "reset")["steps"] == 0
    assert outputs(api, X[0, :3]) == start
    outputs(api, X[1])
    assert api.put("state", json=saved).json() == saved
    assert outputs(api, X[0, 3:]) == rest


def test_a_part_of_the_state_is_set_and_the_rest_stays(api):
    outputs(api, X[0])
    before = api.get("state").json()
    after = api.put("state", json={"layers": [{}, {}, {"p": [0, 3]}]}).json()
    assert after["layers"][2]["p"] == pytest.approx([0, 1], abs=1e-9)
    assert [layer["a"] for layer in after["layers"]] == [layer["a"] for layer in before["layers"]]
    assert (after["steps"], after["total"]) == (6, before["total"])


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("step", '{"x": [1, 2]}', "x has 2 features but the model takes 3"),
        ("step", '{"x": [[1, 2, 3], [1]]}', "x[1] has 1 features"),
        ("step", '{"x": []}', "x has 0 features"),
        ("step", '{"x": [1, NaN, 3]}', "x[1]: Input should be a finite number"),
        ("step", '{"x": [[1, 2, 3], [1, 2, "3"]]}', "x[1][2]: Input should be a valid number"),
        ("step", '{"x": {"a": 1}}', "the model knows none"),
        ("step", '{"inputs": [1, 2, 3]}', "inputs: There is no such key"),
        ("step", '{"x": [1, 2', "not JSON"),
        ("step", "", "The body: Field required"),
        pytest.param("step", f'{{"x": {[[0, 0, 0]] * 1001}}}', "at most 1000", id="many"),
        pytest.param("step", "[" * 100_000, "body", id="deep"),
        ("turn", '{"degrees": 1, "layer": 0}', "no polarized layer 0; choose 1 or 2"),
        ("turn", '{"degrees": Infinity}', "degrees: Input should be a finite number"),
        ("reward", '{"reward": 1, "layer": -1}', "a polarized one (1, 2), not -1"),
        ("reward", '{"reward": 1e308, "eta_d": 10}', "times the reward within"),
        ("reward", '{"reward": true}', "reward: Input should be a valid number"),
        ("state", '{"layers": [{}]}', "1 layers and the model 3"),
        ("state", '{"layers": [{"p": [0, 1]}, {}, {}]}', "Layer 0 has no p"),
        ("state", '{"layers": [{"a": [0, 0]}, {}, {"p": [0, 0]}]}', "p is zero"),
        ("state", '{"layers": [{"a": [0, 1e9]}, {}, {}]}', "a must lie within"),
        ("state", '{"steps": -1}', "steps: Input should be greater"),
        ("state", '{"steps": 3, "total": [1e308, 0, 0]}', "overflow"),
    ],
)
def test_bad_input_is_refused_by_its_cause_and_changes_nothing(api, model, path, body, cause):
    outputs(api, X[0, 0])
    before = api.get("view").json()
    response = api.request("PUT" if path == "state" else "POST", path, content=body, headers=JSON)
    assert response.is_client_error and cause in response.json()["detail"]
    assert api.get("view").json() == before
    assert outputs(api, X[0, 1]) == axoncore.predict(model, X[:1, :2]).outputs.tolist()


@pytest.mark.parametrize("on", ["float", "golden"])
def test_a_table_s_rows_are_answered_alone_and_by_name(serve, on):
    model, rows = pricer(), [[0.5, 1, 0], [-1.0, 0, 1]]
    api = serve(model, on=on)
    expected = axoncore.predict(model, np.array(rows), on=on).outputs
    np.testing.assert_allclose(outputs(api, rows), expected)
    named = post(api, "step", x={"town": "Ely", "area": -1})
    assert named["answers"][0]["prediction"] == pytest.approx(expected[1, 0])
    assert any(named["state"]["layers"][0]["a"]) and not named["warnings"]
    assert "never saw" in post(api, "step", x={"town": "Rye", "area": 1})["warnings"][0]

    state = api.get("state").json()
    assert "area" in api.post("step", json={"x": {"town": "Ely"}}).json()["detail"]
    for row in ({"town": "Ely", "area": "\ud800"}, {"town": "Ely", "\ud800": 1}):
        response = api.post("step", content=json.dumps({"x": row}), headers=JSON)
        assert response.status_code == 422
    for path, body in (("turn", {"degrees": 1}), ("reward", {"reward": 1})):
        assert "no polarized layer" in api.post(path, json=body).json()["detail"]
    assert api.put("state", json={}).json() == state
    assert "give DATA" in api.get("samples/0").json()["detail"]


def test_a_step_that_overflows_takes_those_before_it_back(serve):
    api = serve(pricer(), on="float")
    state = post(api, "step", x=[1, 0, 1])["state"]
    response = api.post("step", json={"x": [[2, 1, 0], [1.7e308] * 3]})
    assert response.status_code == 422 and "overflow" in response.json()["detail"]
    assert api.put("state", json={}).json() == state


def test_samples(api):
    assert api.get("samples/1").json() == {"x": X[1].tolist(), "label": "right"}
    for index in (-1, 4):
        assert "choose from 0 to 3" in api.get(f"samples/{index}").json()["detail"]


def test_concurrent_requests_never_interleave_and_the_trail_is_bounded(api, model):
    piece = np.tile(X[0], (6, 1))
    with ThreadPoolExecutor(6) as pool:
        pieces = list(pool.map(lambda _: outputs(api, piece), range(6)))
    with axoncore.Stream(model) as stream:
        assert sorted(pieces) == sorted(stream.feed(piece).outputs.tolist() for _ in range(6))
    view = api.get("view").json()
    assert [moment["step"] for moment in view["trail"]] == list(range(217 - TRAIL_STEPS, 217))
    assert api.get("view", params={"since": view["revision"]}).status_code == 204


def test_the_openapi_description_gives_each_body_s_keys(api):
    description = api.get(f"{api.viewer.url}/openapi.json").json()
    schemas = description["components"]["schemas"]
    assert {"get", "put"} == set(description["paths"]["/api/state"])
    assert schemas["Reward"]["required"] == ["reward"]
    assert set(description["paths"]["/api/step"]["post"]["responses"]) == {"200", "4XX", "503"}
