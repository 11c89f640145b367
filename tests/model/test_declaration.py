import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import axoncore
from axoncore.model.errors import CompileError, SettingsError
from axoncore.model.network import Steering
from axoncore.model.parameters import untrained
from axoncore.model.reference import Reference
from axoncore.model.settings import make_settings

ROOT = Path(__file__).parents[2]
WHOLE = """
connections = ["slow -> readout", "input[0, 2] -> fast", "fast -> slow", "fast[1:3] -> readout"]

[modules.slow]
neurons = 4
polarize = { alpha = 0.5, eta = 0.25 }

[modules.fast]
neurons = 3
recurrent = false
activation = "relu"

[controllers.wheel]
port = "polarization"
observe = ["input[1]", "slow"]

[controllers.door]
port = "gate"
observe = "slow"
hidden = 2

[controllers.chooser]
port = "select"

[[control]]
polarization = "slow"
controller = "wheel"
k = 0.5

[[control]]
gate = "fast -> slow"
controller = "door"

[[control]]
select = ["fast[1, 2] -> readout", "slow -> readout"]
controller = "chooser"
"""


def network_of(net, features=3, **changes):
    return untrained(make_settings(net, changes), 0, features, 2)


def test_a_declared_network_computes_what_it_says(rng):
    network = network_of(tomllib.loads(WHOLE), initial_weights="unit")
    w = {layer.name: layer.weights for layer in network.layers}
    (layer,) = (layer for layer in network.layers if layer.name == "slow")
    steps, wanted, requests = rng.normal(size=(20, 3)), [], 0
    slow, p, d = np.zeros(4), np.array([1.0, 0]), layer.directions
    for x in steps:
        fast = np.maximum(w["fast"] @ x[[0, 2]], 0)
        door = expit(w["door"] @ np.tanh(w["door.1"] @ slow))
        z = w["slow"] @ (door * fast) + layer.recurrent_weights @ slow
        slow = np.tanh(z * (1 + 0.5 * d @ p))
        p = 0.75 * p + 0.25 * abs(slow) @ d / (2**-14 + abs(slow).sum())
        p /= np.hypot(*p)
        if np.hypot(*(q := np.tanh(w["wheel"] @ [x[1], *slow]))) >= 0.2:
            p, requests = p + q / np.hypot(*q), requests + 1
            p /= np.hypot(*p)
        first, second = expit(w["chooser"] @ x) / expit(w["chooser"] @ x).sum()
        wanted.append(network.readout_weights @ [*second * slow, *first * fast[1:]])
    np.testing.assert_allclose(Reference(network).feed(steps), wanted, atol=1e-12)
    assert 0 < requests < 20


def test_a_loop_starts_at_its_first_module_and_what_follows_it_waits():
    modules = {name: {"neurons": 2, "recurrent": False} for name in "dcba"}
    paths = ["input -> a", "a -> b", "b -> c", "c -> a", "a -> d", "d -> readout"]
    settings = make_settings({"modules": modules, "connections": paths}, {})
    assert [part.name for part in settings.blueprint.parts] == ["c", "a", "d", "b"]
    assert settings.recurrent
    assert not make_settings({"modules": modules}, {}).recurrent


def test_spelling_and_language_make_no_difference(tmp_path):
    wanted = make_settings(tomllib.loads(WHOLE), {})
    (tmp_path / "net.toml").write_text(WHOLE.upper().replace(" -> ", "->"), "utf-8-sig")
    assert make_settings(tmp_path / "net.toml", {}) == wanted
    assert make_settings(tomllib.loads(WHOLE.title().replace("False", "false")), {}) == wanted


def test_a_setting_is_the_default_in_a_file_and_overrides_from_outside():
    modules = {"a": {"neurons": 1, "polarize": {"eta": 0.1}}, "b": {"neurons": 1, "polarize": {}}}
    net = {"eta": 0.2, "modules": modules}
    assert [layer.eta for layer in network_of(net).layers] == [0.1, 0.2]
    assert [layer.eta for layer in network_of(net, eta="0.3").layers] == [0.3, 0.3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        # The articles' four checks.
        ('port = "polarization"', 'port = "polarization"\nwidth = 3', "wheel: A polarization port"),
        ('polarization = "slow"', 'polarization = "fast"', "control 1: fast is not polarized"),
        ("k = 0.5", "k = 1.5", "control 1: k cannot be 1.5; it takes a number >= 0 and <= 1."),
        (
            'gate = "fast -> slow"\ncontroller = "door"',
            'polarization = "slow"\ncontroller = "wheel"',
            "control 2: slow is steered by wheel already",
        ),
        ('controller = "wheel"', 'controller = "door"', "control 1: door has a gate port"),
        ("connections", "conections", "no setting 'conections'; try connections."),
        ("neurons = 4", "nuerons = 4", "modules.slow: There is no key 'nuerons'; try neurons."),
        ("alpha", "alfa", "modules.slow, polarize: There is no key 'alfa'; try alpha."),
        ("hidden = 2", "hiden = 2", "controllers.door: There is no key 'hiden'; try hidden."),
        ("k = 0.5", "deadzone = 0", "control 1: There is no key 'deadzone'; try dead_zone."),
        ('= "wheel"', '= "weel"', "control 1: There is no controller 'weel'; try wheel."),
        ('"fast -> slow",', '"fast -> slo",', "'fast -> slo': There is no module 'slo'; try slow."),
        ('observe = "slow"', 'observe = "inputs"', "door: There is no module 'inputs'; try input."),
        ('port = "gate"', 'port = "gates"', "it takes gate or polarization or select."),
        ("neurons = 3\n", "", "modules.fast: neurons is missing"),
        ("neurons = 3", "neurons = 4096", "6 layers and 4,107 neurons"),
        ("neurons = 3", "neurons = 9999999999", "neurons cannot be 9999999999"),
        ("alpha = 0.5", "alpha = [0.5, 1]", "modules.slow: alpha has 2 values for 4 neurons"),
        ("neurons = 4", 'neurons = 4\ngates = "gru"', "A polarized module needs"),
        ("neurons = 3", 'neurons = 3\ngates = "lstm"', "A module of lstm units needs"),
        ("{ alpha = 0.5, eta = 0.25 }", "0.5", "slow, polarize: 0.5 is not a table"),
        ("[modules.fast]", "[modules.input]", "modules.input: The name 'input' is that of"),
        ("[modules.fast]", '[modules."a.b"]', "modules.a.b: A name is"),
        ("[controllers.door]", "[controllers.fast]", "fast: A module has the same name"),
        ("[modules.slow]", "[modules]", "modules.neurons: Its keys belong under a name"),
        ("[1:3]", "[1:4]", "fast has no element 3; choose from 0 to 2."),
        ("[1:3]", "[1:1]", "1:1 is empty"),
        ("[1:3]", "[-1]", "Choose elements as in fast[0]"),
        ("[0, 2]", "[0:999999999]", "input has no element"),
        ("[0, 2]", "[0:3, 2]", "An element of input is chosen twice"),
        ("[0, 2]", "[0, 3]", "fast reads input[3], and the data has 3 inputs"),
        ('"fast -> slow",', '"fast -> slow", "fast[0] -> slow",', "fast is read twice"),
        ('"fast -> slow",', '"fast -> slow", "slow -> slow",', "slow is recurrent already"),
        ('"fast -> slow",', '"input -> fast -> slow",', "A pathway has one arrow"),
        ('"fast -> slow",', '"readout -> slow",', "turn it round"),
        ('"fast -> slow",', '"input -> slow",', "control 2: 'fast -> slow' is not among the"),
        ('"input[0, 2] -> fast",', "", "modules.slow: No input reaches it"),
        ('gate = "fast -> slow"', 'gate = "slow -> readout"', "is controlled by door already"),
        ('gate = "fast -> slow"', "", "control 2: Name what is controlled"),
        ('= "door"', '= "door"\nk = 1', "control 2: k belongs to polarization, not to gate"),
        (', "slow -> readout"]', "]", "control 3: select takes a list of 2 to 8 pathways, not 1"),
        ('port = "select"', 'port = "select"\nwidth = 3', "chooser has a port of width 3"),
        ('port = "select"', 'port = "select"\nrecurrent = true', "Only its hidden layers"),
        ('observe = "slow"', "observe = []", "controllers.door: It observes nothing"),
        ("hidden = 2", '[controllers.idle]\nport = "gate"', "idle: It controls nothing"),
        ("connections", 'preset = "rnn"\nconnections', "A preset takes no modules"),
        ("connections", "hidden = 4\nconnections", "hidden is a setting of presets"),
        ("connections", "cross = true\nconnections", "cross is a setting of the n2s network"),
        ("k = 0.5", "k = 0.5\nnoise = 0", "control 1: noise belongs to the whole network"),
    ],
)
def test_a_mistake_is_refused_with_its_place(tmp_path, old, new, message):
    assert old in WHOLE
    (tmp_path / "net.toml").write_text(WHOLE.replace(old, new, 1))
    with pytest.raises(SettingsError, match=re.escape(message)):
        network_of(tmp_path / "net.toml")


ONE = {"neurons": 1}


@pytest.mark.parametrize(
    ("net", "message"),
    [
        ({"modules": {}}, "In the declaration: There are no modules"),
        ({"modules": {"a": ONE, "A": ONE}}, "modules: 'A' is there twice"),
        ({"modules": {f"m{k}": ONE for k in range(65)}}, "There are 65; keep to 64"),
        ({"modules": {"a": ONE}, "connections": ["input -> a"] * 257}, "up to 256 places"),
        ({"modules": {"a": ONE}, "connections": "input -> a"}, "a: Nothing of it reaches"),
        ({"modules": {"a": ONE}, "k": 1}, "k is a setting of the controlled network"),
    ],
)
def test_a_mistake_in_python_is_refused(net, message):
    with pytest.raises(SettingsError, match=message):
        make_settings(net, {})


def test_an_eta_beyond_the_engine_is_refused_before_training():
    with pytest.raises(CompileError, match=r"In modules.slow: eta=0.001"):
        axoncore.train(tomllib.loads(WHOLE.replace("0.25", "0.001")), "mode", epochs=10**9)


def test_a_seed_gives_the_article_s_module_the_presets_weights(rng):
    x = rng.normal(size=(9, 3))
    wanted = Reference(network_of("polarized")).feed(x)
    assert (Reference(network_of(ROOT / "examples/context-area.toml")).feed(x) == wanted).all()
    for net in ("controlled", ROOT / "examples/polarization-steering.toml"):
        assert network_of(net).layers[0].steering == Steering(1, 0.75, 0.2)
        np.testing.assert_allclose(Reference(network_of(net, k=0)).feed(x), wanted, atol=1e-12)
        assert not np.allclose(Reference(network_of(net)).feed(x), wanted, atol=0.01)
