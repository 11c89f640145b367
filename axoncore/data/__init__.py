"""Data from a built-in name, a file, a DataFrame or arrays."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from axoncore.model.errors import DataError, SettingsError
from axoncore.model.formats import Floats
from axoncore.model.progress import Progress, log, silent
from axoncore.model.schema import Feature, Schema

from .builtin import BUILT_IN
from .dataset import Dataset, check_arrangement, check_shape, from_arrays
from .files import read_file
from .fitting import fit_table, require_label
from .labels import for_task, known
from .matching import by_position, check_ignored, is_by_name, match_table
from .options import Options
from .ordered import read_in_order
from .table import Table, counted, from_frame, is_frame, named_table

__all__ = [
    "Dataset",
    "Expected",
    "load_data",
    "load_in_order",
    "load_like",
    "load_splits",
    "training_splits",
]


class Expected(NamedTuple):
    """What a model's training data was like."""

    means: Floats
    """Of each input."""
    sequential: bool
    task: str
    schema: Schema | None


def load_data(source: Any, y: Any = None, *, lengths: Any = None, **columns: Any) -> Dataset:
    """Load a built-in name, a file, a DataFrame, or arrays with optional labels `y`.

    A built-in name gives both its splits, or one with `:train` or `:test`. Arrays are samples by
    features, samples by time by features (padded, if `lengths` are given), or a list of time by
    features. `columns` describe a table: `label`, `sequence`, `time`, `window`, `stride`...
    """
    return _joined(*load_splits(source, y, lengths=lengths, **columns))


def load_splits(
    source: Any, y: Any = None, *, lengths: Any = None, **columns: Any
) -> tuple[Dataset, Dataset | None]:
    """Like `load_data`, but a built-in name with no split gives its test split separately."""
    if y is not None and is_frame(source) and lengths is None:
        if np.shape(y) not in ((len(source),), (len(source), 1)):
            raise DataError(f"The DataFrame has {len(source)} rows; give one label for each.")
        label = columns["label"] = "label" if "y" in source else "y"
        source, y = source.assign(**{label: np.ravel(y)}), None
    if y is not None or lengths is not None:
        if isinstance(source, str | os.PathLike | Dataset):
            raise DataError("Labels and lengths go with arrays; a name or a file brings its own.")
        source = from_arrays(source, y, lengths)
    data, options = _open(source, Options.of(columns), None, silent)
    if not isinstance(data, Table):
        return data
    return replace(fit_table(data, options, "auto", None, silent)[0], source=(data, options)), None


def training_splits(
    source: Any,
    test: Any,
    task: str,
    seed: int,
    progress: Progress = silent,
    like: Expected | None = None,
    **columns: Any,
) -> tuple[Dataset, Dataset]:
    """The data to train on, and that to score on. Their labels are floats for regression.

    Both are read `like` the data of a model, if training starts from one.
    """
    data, options = _open(source, Options.of(columns), None, progress)
    if isinstance(data, Table):
        fixed: tuple[Feature, ...] = ()
        if like:
            schema = _schema_like(like, data, options, options.ignore)
            data, fixed = data.matched(schema), schema.features
            options = _with_roles(options, schema)
        require_label(data, options)
        training, held_out = fit_table(
            data, options, task, seed if test is None else None, progress, fixed
        )
    else:
        training, held_out = data
        if like:
            _check_like(like, training, "The data")
            training = replace(training, schema=like.schema)
        if training.y is None:
            raise DataError("The data has no labels to train on; add them as y.")
        training = replace(training, y=for_task(training.y, task))
    if test is not None:
        means = training.inputs.values.mean(axis=0)
        expected = Expected(means, training.sequential, training.task, training.schema)
        held_out = load_like(expected, test, True, progress, "The test data")
        if held_out.y is None or not known(held_out.y).any():
            label = training.schema and training.schema.label
            place = f"in a column '{label}'" if label else "as y"
            raise DataError(f"The test data has no labels to score against; add them {place}.")
    elif held_out is None:
        training, held_out = training.split(seed)
        training = replace(training, notes={**training.notes, "held_out": "chosen at random"})
    if how := training.notes.get("held_out"):
        log.info(
            "Holding out %s to score the model: %s", counted(len(held_out), held_out.noun), how
        )
    return training, held_out


def load_like(
    expected: Expected,
    source: Any,
    labelled: bool,
    progress: Progress = silent,
    name: str = "The data",
    **columns: Any,
) -> Dataset:
    """Data for a model. Unless it is to be `labelled`, a table's labels are not read."""
    options, learnt = Options.of(columns), expected.schema or Schema()
    if options.number or options.category or options.group:
        raise SettingsError("Numbers, categories and groups are named in training, not after it.")
    ignore = options.ignore  # without what a loaded table brings
    data, options = _open(source, options, learnt, progress)
    if isinstance(data, Table):
        schema = _schema_like(expected, data, options, ignore)
        if options.label:
            data.matched(schema).require(options.label)
        return match_table(data, schema, expected.task if labelled else None)

    dataset = _joined(*data)
    _check_like(expected, dataset, name)
    return dataset


def _schema_like(
    expected: Expected, table: Table, options: Options, ignore: Sequence[str]
) -> Schema:
    learnt = expected.schema or Schema()
    schema = options.over(learnt)
    check_arrangement(table.name, schema, expected.sequential)
    if not is_by_name(table, learnt):
        return by_position(table, schema, expected.means, list(options.ignore))
    check_ignored(ignore, schema, table.columns)
    return schema


def _check_like(expected: Expected, data: Dataset, name: str) -> None:
    check_shape(data, len(expected.means), expected.sequential, name)
    learnt = expected.schema or Schema()
    if learnt.label and data.schema and data.schema.inputs != learnt.inputs:
        raise DataError(f"{name} has other columns than the model; give the table itself.")


def _with_roles(options: Options, schema: Schema) -> Options:
    """The options under which a table's columns do what they did for a model."""
    roles = {name: getattr(schema, name) for name in ("label", "sequence", "time", "window")}
    if not schema.sequential:
        roles["time"] = options.time  # the model does without it
    return replace(
        options,
        **roles,
        stride=schema.stride if schema.window else None,
        number=[each.name for each in schema.features if not each.categories],
        category=[each.name for each in schema.features if each.categories],
    )


def load_in_order(
    source: Any,
    features: int,
    sequential: bool,
    names: Sequence[str],
    task: str,
    progress: Progress = silent,
    **columns: Any,
) -> tuple[Dataset, Dataset | None]:
    """Data for a network that was trained elsewhere, and a built-in name's test split.

    No column is left out for what it holds. `names` are those of the inputs, if they have any.
    """
    data, options = _open(source, Options.of(columns), None, progress)
    if isinstance(data, Table):
        return read_in_order(data, options, features, sequential, names, task), None
    check_shape(data[0], features, sequential, "The data")
    return data


def _open(
    source: Any, options: Options, learnt: Schema | None, progress: Progress
) -> tuple[Table | tuple[Dataset, Dataset | None], Options]:
    """A table, or else one or two splits. A table that was loaded brings its own options."""
    if isinstance(source, Dataset) and source.source:
        table, own = source.source
        if learnt is not None:
            own = replace(own, number=(), category=(), group=None)
        return table, replace(own, **options.given)
    if is_frame(source):
        return from_frame(source), options
    if learnt and learnt.features and (rows := named_table(source)) and is_by_name(rows, learnt):
        return rows, options
    data: Table | tuple[Dataset, Dataset | None]
    if not isinstance(source, str | os.PathLike):
        data = (source if isinstance(source, Dataset) else from_arrays(source)), None
    elif (path := Path(source)).suffix and path.is_file():
        read = read_file(path, options, learnt, progress)
        data = read if isinstance(read, Table) else (read, None)
    else:
        data = _built_in(str(source))
    if options.given and not isinstance(data, Table):
        raise SettingsError(
            f"--{next(iter(options.given))} describes a CSV file or a DataFrame; leave it out."
        )
    return data, options


def _built_in(source: str) -> tuple[Dataset, Dataset | None]:
    name, _, split = source.lower().partition(":")
    for known_name, load in BUILT_IN.items():
        if re.sub("[-_ ]", "", name) == known_name.replace("-", ""):
            if split not in ("", "train", "test"):
                raise DataError(f"{known_name} has no split '{split}'; choose train or test.")
            train, test = load()
            return {"": (train, test), "train": (train, None), "test": (test, None)}[split]
    raise DataError(
        f"'{source}' is neither a .csv, .ts or .npz file nor a built-in name "
        f"({', '.join(BUILT_IN)})."
    )


def _joined(first: Dataset, second: Dataset | None) -> Dataset:
    if second is None:
        return first
    assert first.y is not None and second.y is not None
    both = from_arrays([*first.x, *second.x], np.concatenate([first.y, second.y]))
    return replace(both, schema=first.schema)
