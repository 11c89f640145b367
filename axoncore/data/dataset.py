"""Labelled or unlabelled data, and the checks that all of it passes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats, Ints
from axoncore.model.schema import Schema
from axoncore.model.sequences import Sequences

from .holdout import SHARE, at_random, classes_of
from .labels import are_whole
from .options import Options
from .table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    inputs: Sequences
    y: NDArray[Any] | None
    """For each sequence a class, as an integer or text, or a float to regress on."""
    sequential: bool
    """False for a table, whose rows are held as sequences of one step."""
    schema: Schema | None = None
    origin: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Columns that say where in a table each sequence came from."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What was done with a table's columns and rows, for the record."""
    source: tuple[Table, Options] | None = None
    """The table, which a model reads again by its own schema."""

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} {self.noun}s with {self.inputs.features} features>"

    @property
    def noun(self) -> str:
        if self.schema and self.schema.window:
            return "window"
        return "sequence" if self.sequential else "sample"

    @property
    def task(self) -> str:
        return "regression" if self.y is not None and self.y.dtype.kind == "f" else "classification"

    @property
    def x(self) -> Floats | list[Floats]:
        """A table's array, or a list with an array of steps by features for each sequence."""
        return list(self.inputs) if self.sequential else self.inputs.values

    def take(self, indices: Ints) -> Dataset:
        y = None if self.y is None else self.y[indices]
        origin = {name: column[indices] for name, column in self.origin.items()}
        return replace(self, inputs=self.inputs.take(indices), y=y, origin=origin, source=None)

    def split(self, seed: int, share: float = SHARE) -> tuple[Dataset, Dataset]:
        """The rest, and `share` of each class held out. Every class stays in the rest."""
        assert self.y is not None
        if self.noun == "window":
            raise DataError("Windows overlap, so they cannot be split at random; give the table.")
        held = at_random(classes_of(self.y), seed, share)
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))


def check_shape(data: Dataset, features: int, sequential: bool, name: str) -> None:
    """Refuse data that is not shaped as a model's training data was."""
    check_features(data.inputs.features, features, name)
    if sequential and not data.sequential:
        raise DataError(
            f"{name} is a table with no time axis, but the model takes sequences; give "
            "samples by time by features (for one sequence x, that is x[None])."
        )
    if not sequential and data.inputs.longest > 1:
        raise DataError(
            f"{name} has a time axis, but the model takes the rows of a table; "
            "give samples by features."
        )


def check_arrangement(name: str, schema: Schema, sequential: bool) -> None:
    """Refuse a table whose rows are not grouped as a model takes them."""
    if schema.sequential != sequential:
        raise DataError(
            f"The model takes sequences; say how {name} holds them with --sequence or --window."
            if sequential
            else "The model takes single rows; leave out --sequence and --window."
        )


def check_features(found: int, wanted: int, name: str) -> None:
    if found != wanted:
        raise DataError(
            f"{name} has {found} features but the model takes {wanted}; give the same features as "
            "in training, all of them in the last axis: flatten images, and put time before them."
        )


def from_arrays(x: Any, y: Any = None, lengths: Any = None, *, name: str = "The data") -> Dataset:
    """`x` is samples by features, samples by time by features, or a list of time by features.

    With `lengths`, whatever lies past each sequence's length in a padded `x` is ignored.
    """
    if isinstance(x, list | tuple) and len(x) and as_numbers(x[0], name).ndim == 2:
        parts = [as_numbers(sequence, name) for sequence in x]
        for index, part in enumerate(parts):
            if part.shape[1:] != parts[0].shape[1:]:
                raise DataError(
                    f"{name} has shape {part.shape} in sequence {index} and {parts[0].shape} in "
                    "sequence 0; each must be steps by features, with the same features, and "
                    "labels go apart, in load_data(x, y)."
                )
        if lengths is not None:
            raise DataError(f"{name} is a list of sequences, which needs no lengths.")
        inputs, sequential = Sequences.of(parts), True
    else:
        array = as_numbers(x, name)
        if array.ndim not in (2, 3) or (lengths is not None and array.ndim != 3):
            table = "samples by features, or " if lengths is None else ""
            raise DataError(
                f"{name} has shape {array.shape}; it must be {table}samples by time by features."
            )
        sequential = array.ndim == 3
        inputs = _unpadded(array, lengths, name) if sequential else Sequences.table(array)

    if not len(inputs) or not inputs.features:
        raise DataError(f"{name} is empty.")
    if not inputs.lengths.all():
        raise DataError(f"{name} has no steps in sequence {inputs.lengths.argmin()}.")
    if not np.isfinite(inputs.values).all():
        row, feature = np.argwhere(~np.isfinite(inputs.values))[0]
        index = np.searchsorted(inputs.starts, row, side="right") - 1
        step = row - inputs.starts[index]
        place = f"sequence {index}, step {step}" if sequential else f"sample {index}"
        found = "NaN" if np.isnan(inputs.values[row, feature]) else "an infinity"
        padding = ", or give the lengths if it is padding" if sequential else ""
        raise DataError(
            f"{name} has {found} at {place}, feature {feature} (counting from 0); "
            f"fill it in or drop it{padding}."
        )
    return Dataset(inputs, None if y is None else _labels(y, len(inputs), name), sequential)


def as_numbers(values: Any, name: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise ValueError("it is complex")
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        if "inhomogeneous" in str(error):
            raise DataError(
                f"{name} has parts of different shapes; give each sequence as steps by features "
                "(x[:, None] for one feature), and labels apart, with load_data(x, y)."
            ) from error
        raise DataError(f"{name} is not an array of real numbers: {error}.") from error


def _unpadded(array: Floats, lengths: Any, name: str) -> Sequences:
    samples, steps, features = array.shape
    if lengths is None:
        return Sequences(array.reshape(samples * steps, features), np.full(samples, steps))
    lengths = as_numbers(lengths, f"{name}'s lengths")
    if lengths.shape != (samples,) or not np.isin(lengths, np.arange(1, steps + 1)).all():
        raise DataError(f"{name} needs {samples} lengths, each a whole number from 1 to {steps}.")
    return Sequences(array[np.arange(steps) < lengths[:, None]], lengths.astype(np.int64))


def _labels(y: Any, count: int, name: str) -> NDArray[Any]:
    y = np.asarray(y)
    if y.dtype == object:
        if any(label is None or label != label for label in y.flat):
            raise DataError(f"{name} has a missing label; fill it in or drop its sample.")
        y = np.array(y.tolist())
    if y.shape not in ((count,), (count, 1)):
        raise DataError(
            f"{name} has {count} samples but labels of shape {y.shape}; give one label for each."
        )
    y = y.ravel()
    if y.dtype.kind not in "biuf":
        return np.strings.decode(y, "utf-8", "replace") if y.dtype.kind == "S" else y.astype(str)
    if not (finite := np.isfinite(y)).all():
        raise DataError(
            f"{name} has the label {y[~finite][0]} at sample {finite.argmin()}; "
            "fill it in or drop its sample."
        )
    return y.astype(np.int64 if are_whole(y.astype(np.float64)) else np.float64)
