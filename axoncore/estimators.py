"""The trainable networks as scikit-learn estimators. See docs/api.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from .boards.board import BoardLike
from .data.dataset import Dataset, from_arrays
from .model.errors import DataError, SettingsError
from .model.formats import Floats
from .model.model import Model
from .model.progress import silent
from .model.schema import Feature, Schema
from .model.settings import Settings, make_settings
from .prediction import Prediction, predict
from .reports import warn_of_saturation
from .targets import check_target
from .training import train_on


class _Estimator(BaseEstimator):
    _TASK: ClassVar[str]

    model_: Model

    def __init__(
        self,
        net: str | Path = "auto",
        *,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        readout: str | None = None,
        alpha: float | Sequence[float] | None = None,
        eta: float | None = None,
        mu: float | None = None,
        reflections: int | None = None,
        epochs: int | str | None = None,
        batch: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        weight_bits: int | str | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        on: str = "golden",
        board: BoardLike = None,
        streams: int = 1,
    ) -> None:
        self.net = net
        self.hidden = hidden
        self.activation = activation
        self.readout = readout
        self.alpha = alpha
        self.eta = eta
        self.mu = mu
        self.reflections = reflections
        self.epochs = epochs
        self.batch = batch
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.weight_bits = weight_bits
        self.settings = settings
        self.random_state = random_state
        self.on = on
        self.board = board
        self.streams = streams

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _labelled(self, X: Any, y: Any) -> Dataset:
        vars(self).pop("model_", None)  # a fit that fails must not leave it beside new columns
        data = self._inputs(X, reset=True)
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(data.inputs.lengths, y)
        if len(data) == 1:
            raise DataError("There is only 1 sample to learn from; give more.")
        if hasattr(self, "feature_names_in_"):
            medians = np.median(data.inputs.values, axis=0).tolist()
            features = tuple(map(Feature, self.feature_names_in_, medians))
            data = replace(data, schema=Schema(features=features))
        return replace(data, y=y)

    def _inputs(self, X: Any, reset: bool) -> Dataset:
        sequences = _as_sequences(X)
        if sequences is None:
            return from_arrays(validate_data(self, X, reset=reset), name="X")
        data = from_arrays(sequences, name="X")
        # Each sequence is a table of steps, and those that are DataFrames must agree in names.
        for index, each in enumerate(sequences):
            if not index or hasattr(each, "columns"):
                validate_data(self, each, reset=reset and not index, skip_check_array=True)
        return data

    def _train(self, data: Dataset) -> Model:
        check_target(self.on, self.board, self.streams)
        changes = dict(self.settings or {}) | {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name in Settings.__struct_fields__ and value is not None
        }
        if isinstance(self.random_state, Integral):
            changes["seed"] = self.random_state
        elif self.random_state is not None:
            changes["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        usual = "polarized" if data.sequential else "mlp"
        net = usual if str(self.net).lower() == "auto" else self.net
        if (task := make_settings(net, changes).task) not in ("auto", self._TASK):
            raise SettingsError(f"A {type(self).__name__} cannot have task={task}; leave it out.")
        return train_on(make_settings(net, changes | {"task": self._TASK}), data, None, silent)

    def _run(self, X: Any) -> Prediction:
        check_is_fitted(self)
        data = self._inputs(X, reset=False)
        result = predict(self.model_, data, on=self.on, board=self.board, streams=self.streams)
        warn_of_saturation(result.clipped_inputs, result.saturations)
        return result


class Classifier(ClassifierMixin, _Estimator):
    """Learns classes from a table or from sequences, and predicts them on the target `on`.

    `net` is a preset or a TOML file; "auto" is `mlp` for a table and `polarized` for sequences.
    `hidden` to `weight_bits` are settings of docs/training.md, and `settings` holds any others.
    `random_state` is the seed. Whatever is None stays as `net` has it.

    `on`, `board` and `streams` are those of `axoncore.predict`, and may change after `fit`.
    The fitted `model_` is an `axoncore.Model`, whose outputs are in the order of `classes_`.
    """

    _TASK = "classification"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on all of X, and compile to fixed point."""
        data = self._labelled(X, y)
        labels: Any = data.y
        if labels.dtype.kind == "f":
            check_classification_targets(labels)
        try:
            classes = np.unique(labels)
        except TypeError as error:
            raise DataError("y has missing labels or several types; give all one type.") from error
        numbers = labels.dtype.kind in "biuf"
        model = self._train(replace(data, y=labels.astype(np.int64)) if numbers else data)
        # A model's labels are integers or text.
        self.model_ = model if numbers else replace(model, labels=tuple(classes.astype(str).tolist()))
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        chosen = self._run(X).outputs.argmax(axis=1)
        return self.classes_[chosen]

    def decision_function(self, X: Any) -> Floats:
        """The network's outputs or, with two classes, the second less the first."""
        outputs = self._run(X).outputs
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: Any) -> Floats:
        """The softmax of the outputs. Label smoothing keeps it away from 0 and 1."""
        return softmax(self._run(X).outputs, axis=1)

    def predict_log_proba(self, X: Any) -> Floats:
        return log_softmax(self._run(X).outputs, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        check_is_fitted(self)
        if self.classes_.dtype.kind not in "OS":
            return super().score(X, y, sample_weight)
        # scikit-learn's metrics refuse such labels as dates and bytes.
        check_consistent_length(X, y, sample_weight)
        return float(np.average(self.predict(X) == column_or_1d(y), weights=sample_weight))


class Regressor(RegressorMixin, _Estimator):
    """Learns one amount from a table or from sequences. Its parameters are `Classifier`'s."""

    _TASK = "regression"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on all of X, and compile to fixed point."""
        data = self._labelled(X, y)
        amounts = check_array(data.y, ensure_2d=False, dtype=np.float64, input_name="y")
        self.model_ = self._train(replace(data, y=amounts))
        return self

    def predict(self, X: Any) -> Floats:
        return self._run(X).labels


def _as_sequences(X: Any) -> list[Any] | None:
    """None for a table, and for whatever scikit-learn is to refuse as one."""
    ragged = getattr(X, "ndim", None) == 1 and X.dtype == object
    if not (ragged or isinstance(X, list | tuple) or getattr(X, "ndim", None) == 3):
        return None
    items = list(X)
    if not items or (np.ndim(items[0]) < 2 and len(set(map(np.size, items))) == 1):
        return None
    return [each if hasattr(each, "columns") else np.asarray(each) for each in items]
