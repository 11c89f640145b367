"""Files that skl2onnx writes."""

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import axoncore

from .graphs import oracle

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_classification(1500, 6, n_informative=4, n_classes=3, random_state=0)
X = X * [0.01, 1, 30, 500, 1, 2] + [0, 100, 0, 3000, -5, 0]
LABELS = {"numbers": 10 * Y + 5, "text": np.array(["pear", "fig", "Lime"])[Y], "two": Y % 2}
QUICK = {"max_iter": 25, "learning_rate_init": 0.02, "random_state": 0}


def export(path, scaler, estimator, y, dtype=np.float32):
    steps = [getattr(preprocessing, f"{scaler}Scaler")()] if scaler else []
    pipeline = make_pipeline(*steps, estimator).fit(X[:500], y[:500])
    # onnxruntime has no ZipMap of doubles.
    options = {"zipmap": False} if dtype == np.float64 else None
    onnx.save(to_onnx(pipeline, X[:1].astype(dtype), options=options), path)
    return axoncore.import_onnx(path, X[:500])


@pytest.mark.parametrize(
    ("scaler", "kind", "labels", "dtype"),
    [
        ("Standard", "relu", "text", np.float32),
        ("Standard", "tanh", "two", np.float64),
        ("MinMax", "logistic", "two", np.float32),
        ("Robust", "identity", "numbers", np.float32),
        (None, "relu", "numbers", np.float32),
        (None, "tanh", "text", np.float64),
        ("MaxAbs", "linear", "text", np.float32),
        ("Standard", "linear", "two", np.float32),
        ("MinMax", "linear", "numbers", np.float64),
        (None, "linear", "two", np.float64),
    ],
)
def test_a_classifier(path, scaler, kind, labels, dtype):
    estimator = LogisticRegression() if kind == "linear" else MLPClassifier((12, 8), kind, **QUICK)
    model = export(path, scaler, estimator, LABELS[labels], dtype)
    assert model.labels == tuple(np.unique(LABELS[labels]))
    wanted = oracle(path, X[500:])
    assert np.mean(axoncore.predict(model, X[500:], on="float").labels == wanted) >= 0.999
    assert np.mean(axoncore.predict(model, X[500:]).labels == wanted) >= 0.99


def test_the_probabilities_can_be_the_result(path):
    model = export(path, "Standard", LogisticRegression(), LABELS["text"])
    other = axoncore.import_onnx(path, X[:500], result="output_probability")
    assert other.labels == model.labels
    assert (other.network.readout_weights == model.network.readout_weights).all()


@pytest.mark.parametrize("estimator", [Ridge(), MLPRegressor(hidden_layer_sizes=8, **QUICK)])
def test_a_regressor(path, estimator):
    model = export(path, "Robust", estimator, X[:, 1] + X[:, 2] / 10)
    wanted = oracle(path, X[500:]).ravel()
    np.testing.assert_allclose(axoncore.predict(model, X[500:], on="float").labels, wanted, 1e-4)
    assert np.std(axoncore.predict(model, X[500:]).labels - wanted) < 0.012 * wanted.std()


def test_a_regressor_of_several_targets_is_refused(path):
    with pytest.raises(axoncore.AxoncoreError, match="2 outputs, and a regression has one"):
        export(path, None, Ridge(), X[:, :2])


def test_inputs_that_are_named_as_columns_are_found_by_name(path):
    frame = pd.DataFrame(X, columns=list("abcdef")).astype(np.float32)
    scalers = make_column_transformer(
        (preprocessing.StandardScaler(), ["d", "b", "f"]),
        (preprocessing.MinMaxScaler(), ["a", "c"]),
    )
    pipeline = make_pipeline(scalers, LogisticRegression()).fit(frame, Y)
    onnx.save(to_onnx(pipeline, frame[:1]), path)
    shuffled = frame[list("fedcba")]
    model = axoncore.import_onnx(path, shuffled)
    assert np.mean(axoncore.predict(model, shuffled).labels == pipeline.predict(frame)) >= 0.99
