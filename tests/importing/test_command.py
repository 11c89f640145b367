"""The command, its data, and the names of the classes."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import axoncore

from .graphs import oracle, recurrent, write

MLP = "a = MatMul (x, W)  b = Tanh (a)  y = MatMul (b, V)"
FRUIT = np.array(["fig", "lime", "pear"])


@pytest.fixture
def mlp(path):
    return write(path, "float[b, 4] x", MLP, W=(4, 8), V=(8, 3))


def predictions(result):
    return np.array([row["prediction"] for row in csv.DictReader(io.StringIO(result.stdout))])


def test_every_column_reaches_the_network_in_order(cli, mlp, rows):
    """Training would leave out a counter, a time and a constant."""
    x = rows[:200].copy()
    x[:, 0], x[:, 2] = np.arange(200) / 100, 1
    frame = pd.DataFrame(x, columns=["time", "b", "constant", "index"])
    frame["fruit"] = FRUIT[oracle(mlp, x).argmax(axis=1)]
    frame.insert(0, "id", range(200))
    frame.to_csv("a.csv", index=False)

    words = ["import", mlp, "--data", "a.csv", "-o", "m"]
    assert "makes 6 inputs" in cli(*words, status=2).stderr
    words += ["--label", "fruit", "--number", "index"]
    result = cli(*words, "--test", "a.csv", "--weight-bits", 16, "--json")
    assert "Taking 'id' for an id" in result.stderr
    report = json.loads(result.stdout)
    assert (report["float_accuracy"], report["weight_bits"]) == (1, [16, 16])
    assert (report["samples"], report["test_samples"]) == (200, 200)
    assert "on the 200 of the data" in cli(*words).stdout

    frame.iloc[:, ::-1].to_csv("b.csv", index=False)
    assert (predictions(cli("predict", "m", "b.csv", "--on", "float")) == frame.fruit).all()
    assert "Agreement with float" in cli("inspect", "m").stdout
    assert json.loads(cli("verify", "m", "b.csv", "--limit", 5, "--json").stdout)["mismatches"] == 0


def test_text_becomes_inputs_only_when_asked(mlp, rows):
    frame = pd.DataFrame({"a": rows[:, 0], "kind": np.where(rows[:, 1] > 0, "x", "y")})
    frame["b"] = rows[:, 2]
    with pytest.raises(axoncore.AxoncoreError, match=r"has '[xy]' in 'kind'"):
        axoncore.import_onnx(mlp, frame.assign(c=0.5))
    model = axoncore.import_onnx(mlp, frame, category="kind")
    x = np.column_stack([frame.a, frame.kind == "x", frame.kind == "y", frame.b])
    got = axoncore.predict(model, frame, on="float").outputs
    np.testing.assert_allclose(got, oracle(mlp, x), atol=1e-5)


def test_windows_over_a_log_without_labels(cli, path, rows):
    recurrent(path, "GRU")
    pd.DataFrame(rows[:200], columns=list("abcd")).to_csv("log.csv", index=False)
    words = ["import", path, "--data", "log.csv", "-o", "m"]
    assert "--sequence or --window" in cli(*words, status=2).stderr
    cli(*words, "--window", 10, "--stride", 10)
    wanted = oracle(path, rows[:200].reshape(20, 10, 4)).argmax(axis=1).astype(str)
    assert (predictions(cli("predict", "m", "log.csv", "--on", "float")) == wanted).all()
    live = cli("predict", "m", "-", "--on", "float", stdin=Path("log.csv").read_text())
    assert (predictions(live) == wanted).all()


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (FRUIT, tuple(FRUIT)),
        (np.array([2, 10, 11]), (2, 10, 11)),
        (np.array([0, 1, 1]), (0, 1, 2)),
        (FRUIT[[1, 2, 0]], None),
        (FRUIT[[0, 1, 1]], None),
    ],
)
def test_the_data_names_the_classes_unless_that_is_in_doubt(mlp, rows, names, labels, caplog):
    data = axoncore.load_data(rows, names[oracle(mlp, rows).argmax(axis=1)])
    model = axoncore.import_onnx(mlp, data)
    assert model.labels == (labels or (0, 1, 2))
    assert (model.training["accuracy"] is None) == (labels is None) == ("numbered" in caplog.text)


def test_features_in_the_wrong_order_get_a_warning(mlp, rows, caplog):
    y = oracle(mlp, rows).argmax(axis=1)
    axoncore.import_onnx(mlp, axoncore.load_data(rows, y))
    assert "constant guess" not in caplog.text
    axoncore.import_onnx(mlp, axoncore.load_data(rows[:, ::-1], y))
    assert "constant guess" in caplog.text


def test_the_user_names_the_classes(mlp, rows):
    assert axoncore.import_onnx(mlp, rows, classes="c, a,b").labels == ("c", "a", "b")
    with pytest.raises(axoncore.AxoncoreError, match="takes 3 different names"):
        axoncore.import_onnx(mlp, rows, classes=["a", "b", "a"])


def test_a_single_output_is_a_logit_or_an_amount(path, rows):
    z = oracle(write(path, "float[b, 4] x", MLP, W=(4, 8), V=(8, 1)), rows).ravel()
    for y, task in ((None, "auto"), (z, "auto"), (z > 0, "regression")):
        model = axoncore.import_onnx(path, axoncore.load_data(rows, y), task=task)
        np.testing.assert_allclose(axoncore.predict(model, rows, on="float").labels, z, atol=1e-5)
    for y, task in ((None, "classification"), (z > 0, "auto")):
        model = axoncore.import_onnx(path, axoncore.load_data(rows, y), task=task)
        assert (axoncore.predict(model, rows, on="float").labels == (z > 0)).all()


def test_an_output_that_was_fitted_to_0_and_1_is_no_logit(path, rows):
    write(path, "float[b, 4] x", "z = MatMul (x, W)  y = Add (z, half)", W=(4, 1), half=0.5)
    data = axoncore.load_data(rows / 9, oracle(path, rows / 9) > 0.5)
    assert axoncore.import_onnx(path, data).task == "regression"


def test_a_sigmoid_can_be_an_amount(path, rows):
    write(path, "float[b, 4] x", "z = MatMul (x, W)  y = Sigmoid (z)", W=(4, 1))
    y = oracle(path, rows).ravel()
    assert axoncore.import_onnx(path, axoncore.load_data(rows, y)).training["r2"] > 0.999


def test_one_of_several_outputs(path, rows, caplog):
    write(path, "float[b, 4] x", MLP, "float b, float y", W=(4, 8), V=(8, 3))
    assert len(axoncore.import_onnx(path, rows, result="y").labels) == 3
    assert "Taking the output" not in caplog.text
    assert len(axoncore.import_onnx(path, rows).labels) == 8
    assert "Taking the output 'b', not 'y'" in caplog.text
