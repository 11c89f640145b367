"""The estimators as a user meets them. tests/estimators.py has scikit-learn's own checks."""

import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import axoncore
from axoncore import Classifier, Regressor
from axoncore.model.errors import DataError, FitError, SettingsError

QUICK = {"hidden": 4, "epochs": 100}


def slopes(rng, lengths):
    """Lines through their own mean, so that only the order of the steps tells their slope."""
    y = rng.uniform(-1, 1, len(lengths))
    return [slope * np.linspace(-1, 1, n)[:, None] for slope, n in zip(y, lengths, strict=True)], y


@pytest.fixture
def table(rng):
    x = rng.uniform(-1, 1, (96, 2))
    return x, np.where(x[:, 0] > x[:, 1], "over", "below")


def test_it_is_train_on_all_the_rows(table):
    changes = {"weight_decay": 0.3, **QUICK}
    estimator, data = Classifier(random_state=3, **changes).fit(*table), axoncore.load_data(*table)
    model = axoncore.train("mlp", data, test=data, seed=3, **changes)
    outputs = axoncore.predict(model, data).outputs
    assert (estimator.decision_function(table[0]) == outputs[:, 1] - outputs[:, 0]).all()
    assert estimator.model_.training["samples"] == 96


@pytest.mark.parametrize(
    "classes",
    [[False, True], [2, 10], [-1.0, 1.0], np.array(["10", "9"], object), np.array([1, 2], "M8[D]")],
)
def test_labels_come_back_as_they_were_given(table, classes, tmp_path):
    y = np.asarray(classes)[(table[1] == "over") * 1]
    estimator = Classifier(**QUICK).fit(table[0], y)
    found = estimator.predict(table[0])
    assert found.dtype == y.dtype and (found == y).mean() > 0.9
    estimator.model_.save(tmp_path / "m")
    saved = axoncore.predict(axoncore.load(tmp_path / "m"), table[0]).labels
    assert (saved == found.astype(saved.dtype)).all()


def test_the_saved_model_reads_a_csv_by_its_names(cli, table):
    frame = pd.DataFrame(table[0], columns=["a", "b"])
    estimator = Classifier(**QUICK).fit(frame, table[1])
    estimator.model_.save("m")
    frame[["b", "a"]].to_csv("rows.csv", index=False)
    lines = cli("predict", "m", "rows.csv").stdout.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == list(estimator.predict(frame))
    assert "nothing was held out" in cli("inspect", "m").stdout


def test_sequences_of_any_length_in_any_container(rng):
    x, y = slopes(rng, rng.integers(3, 5, 96))
    regressor = Regressor("rnn", **QUICK)
    assert cross_val_score(regressor, x, 100 * y + 1000, cv=2).min() > 0.9
    wanted = regressor.fit(x, y).predict(x)
    assert regressor.n_features_in_ == 1
    for same in (pd.Series(x), tuple(x), [each.tolist() for each in x], list(map(pd.DataFrame, x))):
        assert (regressor.predict(same) == wanted).all()
    long = [len(each) == 4 for each in x]
    assert (regressor.predict(np.stack(pd.Series(x)[long].tolist())) == wanted[long]).all()
    with pytest.raises(DataError, match="no time axis"):
        regressor.predict(np.ones((3, 1)))
    with pytest.raises(ValueError, match="X has 2 features"):
        regressor.predict(np.ones((3, 4, 2)))


def test_a_search_over_targets_leaves_no_process(table, monkeypatch):
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    estimator = Classifier(board="icebreaker", streams=2, **QUICK)
    grid = {"on": ["float", "golden", "sim"]}
    search = GridSearchCV(estimator, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    real, golden, sim = search.fit(*table).cv_results_["mean_test_score"]
    assert sim == golden != real and golden == pytest.approx(real, abs=0.01)

    fitted = clone(estimator).set_params(on="sim").fit(*table)
    wanted = fitted.predict_proba(table[0])
    assert (pickle.loads(pickle.dumps(fitted)).predict_proba(table[0]) == wanted).all()
    assert len(started) >= 4 and all(process.returncode is not None for process in started)


def test_the_board_decides_what_fits(table):
    estimator = Classifier(hidden=600, epochs=0, weight_bits=8, on="sim", board="icebreaker")
    with pytest.raises(FitError, match="too large"):
        estimator.fit(*table).predict(table[0])


def test_settings_reach_the_network(table):
    settings = {"eta": 0.2, "mu": 0.3, "seed": 5}
    estimator = Classifier("polarized", epochs=0, strength=0.4, mu=0.6, settings=settings)
    model = estimator.fit(*table).model_
    layer = model.network.layers[0]
    assert (layer.alpha[0], layer.eta, layer.mu) == (0.4, 0.2, 0.6)
    assert model.training["settings"]["seed"] == 5


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"net": "cnn"}, "no network 'cnn'"),
        ({"on": "fpga"}, "'fpga' is not a target"),
        ({"board": "arty"}, "no board 'arty'"),
        ({"streams": 9}, "1 to 8 streams"),
        ({"hidden": 0}, "hidden cannot be 0"),
        ({"mu": 0.5}, "mu is a setting of the polarized"),
        ({"random_state": -1}, "seed cannot be -1"),
        ({"settings": "noise=0"}, "it takes a dict"),
        ({"settings": {"nois": 0}}, "try noise"),
        ({"settings": {"task": "regression"}}, "cannot have task=regression"),
    ],
)
def test_bad_parameters_are_refused_by_fit(table, parameters, message):
    estimator = Classifier(**parameters)
    with pytest.raises(SettingsError, match=message):
        estimator.fit(*table)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([np.ones(2), np.ones(3)], [0, 1], r"x\[:, None\] for one feature"),
        ([np.ones((2, 1)), np.ones((2, 3))], [0, 1], "in sequence 1"),
        ([np.ones((2, 1)), np.ones((0, 1))], [0, 1], "no steps in sequence 1"),
        (np.full((2, 3, 1), np.nan), [0, 1], "NaN at sequence 0"),
        (np.ones((2, 3, 1)), [0, 1, 0], "inconsistent numbers"),
        ([pd.DataFrame({name: [1.0]}) for name in "ab"], [0, 1], "feature names should match"),
        (np.eye(2), ["a", None], "missing labels"),
        (np.eye(2), [0.5, 1], "continuous"),
        (np.eye(2), [1, 1], "needs 2 to 4096 classes"),
        (np.eye(2), np.array([1, 2**63], np.uint64), "too large"),
    ],
)
def test_bad_data_is_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        Classifier().fit(x, y)
