"""The trainable networks as scikit-learn estimators. See docs/scikit-learn.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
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
from .model.settings import Net, Settings, make_settings
from .prediction import Prediction, predict
from .reports import warn_of_saturation
from .targets import check_target
from .training import train_on


class _Estimator(BaseEstimator):
    _TASK: ClassVar[str]

    model_: Model

    def __init__(
        self,
        net: Net = "auto",
        *,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        readout: str | None = None,
        strength: float | Sequence[float] | None = None,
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
        self.strength = strength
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
        if hasattr(self, "model_"):
            del self.model_  # a fit that fails must not leave it beside new columns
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
            features = tuple(map(Feature, self.feature_names_in_, medians, strict=True))
            data = replace(data, schema=Schema(features=features))
        return replace(data, y=y)

    def _inputs(self, X: Any, reset: bool) -> Dataset:
        sequences = _as_sequences(X)
        if sequences is None:
            return from_arrays(validate_data(self, X, reset=reset), name="X")
        data = from_arrays(sequences, name="X")
        # Each sequence is a table of steps, and those that are DataFrames must agree in names.
        first = sequences[0] if hasattr(sequences[0], "columns") else data.inputs[0]
        validate_data(self, first, reset=reset, skip_check_array=True)
        for each in sequences[1:] if isinstance(sequences, list) else ():
            if hasattr(each, "columns"):
                validate_data(self, each, reset=False, skip_check_array=True)
        return data

    def _train(self, data: Dataset) -> Model:
        check_target(self.on, self.board, self.streams)
        net, changes = self.net, self._changes()
        if str(net).lower() == "auto":
            net = "polarized" if data.sequential else "mlp"
        if (task := make_settings(net, changes).task) not in ("auto", self._TASK):
            raise SettingsError(f"A {type(self).__name__} cannot have task={task}; leave it out.")
        return train_on(make_settings(net, changes | {"task": self._TASK}), data, None, silent)

    def _changes(self) -> dict[str, Any]:
        """The settings that differ from those of `net`."""
        if not isinstance(self.settings, Mapping | None):
            raise SettingsError(
                f"settings cannot be {self.settings!r}; it takes a dict, such as {{'noise': 0}}."
            )
        # To scikit-learn, an estimator's alpha is its penalty on the weights.
        given = self.get_params(deep=False) | {"alpha": self.strength, "seed": self.random_state}
        if not isinstance(self.random_state, Integral | None):
            given["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        named = {name: given.get(name) for name in Settings.__struct_fields__}
        return dict(self.settings or {}) | {k: v for k, v in named.items() if v is not None}

    def _run(self, X: Any) -> Prediction:
        check_is_fitted(self)
        data = self._inputs(X, reset=False)
        result = predict(self.model_, data, on=self.on, board=self.board, streams=self.streams)
        warn_of_saturation(result.clipped_inputs, result.saturations)
        return result


class Classifier(ClassifierMixin, _Estimator):
    """Learns classes from a table or from sequences, and predicts them on the target `on`.

    `net` is a preset or a declaration; "auto" is `mlp` for a table and `polarized` for sequences.
    `hidden` to `weight_bits` are settings of docs/training.md, and `settings` holds any others.
    `strength` is alpha, and `random_state` the seed. Whatever is None stays as `net` has it.

    `on`, `board` and `streams` are those of `axoncore.predict`, and may change after `fit`.
    The fitted `model_` is an `axoncore.Model`, whose outputs are in the order of `classes_`.
    """

    _TASK = "classification"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on all of X, and compile to fixed point."""
        data = self._labelled(X, y)
        labels: Any = data.y
        try:
            classes, indices = np.unique(labels, return_inverse=True)
        except TypeError as error:
            raise DataError("y has missing labels or several types; give all one type.") from error
        check_classification_targets(labels)
        # A model's labels are integers or text.
        names = classes.astype(np.int64 if labels.dtype.kind in "biuf" else str)
        if (names[1:] <= names[:-1]).any():
            raise DataError(f"y's labels of type {labels.dtype} are too large; give them as text.")
        self.model_ = self._train(replace(data, y=names[indices]))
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


def _as_sequences(X: Any) -> Any:
    """A 3-D array or a list. None for a table, and for what scikit-learn is to refuse as one."""
    dimensions = getattr(X, "ndim", None)
    if dimensions == 3:
        return np.asarray(X)
    if not (isinstance(X, list | tuple) or (dimensions == 1 and X.dtype == object)):
        return None
    items = list(X)
    is_table = not items or (np.ndim(items[0]) < 2 and len(set(map(np.size, items))) == 1)
    return None if is_table else items
