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
        ("gru", {}, "no network 'gru'; choose from polarized, rnn, mlp"),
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
    ],
)
def test_mistakes_are_named(net, changes, message):
    with pytest.raises(SettingsError, match=message):
        make_settings(net, changes)
