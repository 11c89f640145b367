from pathlib import Path

import numpy as np
import pytest

from axoncore.model.errors import SettingsError
from axoncore.model.settings import make_settings


def test_text_and_python_values_mean_the_same():
    typed = {"hidden": "2, 1", "Alpha": "0.5,1,0", "learning-rate": "1e-3", "weight_bits": "16"}
    typed |= {"readout": "Mean", "epochs": "7", "recurrent": "False", "eta": ".25"}
    given = {"hidden": [2, 1], "alpha": np.array([0.5, 1, 0]), "learning_rate": 0.001}
    given |= {"weight_bits": 16, "readout": "mean", "epochs": 7, "recurrent": False, "eta": 0.25}
    assert make_settings("Polarized", typed) == make_settings("polarized", given)
    assert make_settings("rnn", {"hidden": "5"}).hidden == (5,)


@pytest.mark.parametrize(
    ("net", "changes", "message"),
    [
        ("cnn", {}, "no network 'cnn'; choose from polarized, controlled, rnn"),
        ("polarized", {"alfa": 1}, "no setting 'alfa'; try alpha"),
        ("polarized", {"eta": "0"}, "eta cannot be '0'; it takes a number > 0 and <= 1"),
        ("polarized", {"mu": "nan"}, "mu cannot be"),
        ("polarized", {"noise": "inf"}, "noise must be finite"),
        ("polarized", {"alpha": "0.1,0.2"}, "2 values for 48 neurons"),
        ("polarized", {"activation": "relu"}, "needs activation=tanh"),
        ("rnn", {"eta": 0.1}, "eta is a setting of the polarized network"),
        ("mlp", {"hidden": "16,0"}, "hidden cannot be"),
        ("mlp", {"hidden": 10**9}, "hidden cannot be"),
        ("mlp", {"weight_bits": 12}, "it takes 8 or 16 or auto"),
        ("mlp", {"epochs": "many"}, "a whole number >= 0"),
        ("mlp", {"recurrent": "perhaps"}, "true or false"),
        ("mlp", {"reflections": 1}, "a setting of the n2s or s2s network, not of mlp"),
        ("s2s", {"cross": True}, "cross is a setting of the n2s network, not of s2s"),
        ("n2s", {"layer": "full"}, "layer is a setting of the s2s network, not of n2s"),
        ("n2s", {"eta": 0.5}, "eta is a setting of the polarized network, not of n2s"),
        ("n2s", {"reflections": 9}, "a whole number >= 0 and <= 8"),
        ("s2s", {"reflections": 4, "mixing": "multiplicative"}, "take at most 3"),
        ("n2s", {"recurrent": True}, "needs recurrent=false"),
        ("s2s", {"polarized": True}, "needs polarized=false"),
        ("n2s", {"activation": "relu"}, "needs activation=tanh"),
        ("n2s", {"cross": True, "hidden": "4,1"}, "each layer needs at least 2"),
        ("polarized", {"k": 0.5}, "k is a setting of the controlled network, not of polarized"),
        ("controlled", {"k": "1.1"}, "k cannot be '1.1'"),
        ("rnn", {"controlled": True}, "needs polarized=true"),
        ("rnn", {"frozen": "weights,bias"}, "a list with controller or directions or readout or"),
        ("rnn", {"ridge": 1}, "ridge does nothing without readout_by=ridge"),
        ("rnn", {"readout_by": "ridge", "frozen": "readout"}, "trains what frozen=readout holds"),
        ("polarized", {"reward_sign": "-1"}, "does nothing without directions_by=reward"),
        ("absent.toml", {}, "Cannot read the network file 'absent.toml'"),
    ],
)
def test_mistakes_are_named(net, changes, message):
    with pytest.raises(SettingsError, match=message):
        make_settings(net, changes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_is_a_preset_with_changes(tmp_path, encoding):
    path = tmp_path / "Net.TOML"
    text = 'Preset = "N2S" # µ\r\nHIDDEN = [4, 2]\r\nCross = True\r\nreflections = 3\r\n'
    path.write_bytes(text.encode(encoding))
    wanted = make_settings("n2s", {"hidden": "4,2", "cross": True, "reflections": 2})
    assert make_settings(path, {"reflections": "2"}) == wanted
    assert make_settings(str(path), {}).reflections == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('preset = "n2s"\nreflexions = 2', "net.toml': There is no setting 'reflexions'; try refl"),
        ('preset = "n2s"\nmix = 3', "net.toml': mix cannot be 3; it takes inputs or outputs"),
        ('preset = "n2s"\n[hidden]\na = 1', "net.toml': hidden cannot be"),
        ('preset = "net.toml"', "net.toml': There is no network"),
        ('presets = "n2s"', "net.toml' names no preset"),
        ("preset = n2s", "net.toml' is wrong.*line 1"),
    ],
)
def test_mistakes_in_a_file_name_it(tmp_path, text, message):
    (tmp_path / "net.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        make_settings(tmp_path / "net.toml", {})


def test_the_example_networks_load_and_one_is_on_the_page():
    root = Path(__file__).parents[2]
    n2s, s2s = root / "examples/n2s-cross.toml", root / "examples/s2s-full.toml"
    assert make_settings(n2s, {}).cross and make_settings(s2s, {}).layer == "full"
    assert n2s.read_text() in (root / "docs/training.md").read_text()
