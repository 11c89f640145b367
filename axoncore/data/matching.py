"""Read a table as a model's training data was read."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from axoncore.model.errors import DataError, SettingsError
from axoncore.model.formats import Floats
from axoncore.model.progress import log
from axoncore.model.schema import Feature, Schema
from axoncore.model.sequences import Sequences, Windows

from .dataset import Dataset
from .features import encode, named_as_id, named_as_time
from .labels import find_label, known, read_labels
from .samples import Samples, arrange, origin
from .table import Names, Table, counted, listed


def match_table(table: Table, schema: Schema, task: str | None) -> Dataset:
    """With a `task`, also the labels, if the table has them."""
    table = table.matched(schema)
    samples, _ = arrange(table, schema)
    label = table.find(schema.label) if schema.label else find_label(table)
    y = sample_labels(read_labels(table, label, task), samples, schema) if task and label else None
    return dataset_of(table, schema, samples, y)


def is_by_name(table: Table, schema: Schema) -> bool:
    """A model that learnt from a table insists on names. A built-in table's are optional."""
    return bool(schema.label) or any(table.find(feature.name) for feature in schema.features)


def check_ignored(ignore: Iterable[str], schema: Schema, columns: Iterable[str]) -> None:
    """A model cannot do without a column that it reads."""
    columns = list(columns)
    needed = set(schema.needed).union(*Names(columns).share_out(schema.needed).values())
    lookup = Names({*needed, *columns, *schema.ids, *filter(None, [schema.label])})
    for name in ignore:
        # Not the loosest: 'a (b)' may be a column beside 'a' that was left unread.
        if needed.intersection(next(filter(None, lookup.candidates(name)[:-1]), [])):
            raise SettingsError(
                f"The model reads '{name}', so it cannot be ignored; leave out --ignore, or train "
                "again with it."
            )


def by_position(table: Table, schema: Schema, means: Floats, ignore: list[str]) -> Schema:
    """For a model that knows no names: the columns of numbers, if they are as many as it takes."""
    others = [name for name in (schema.label, schema.sequence, schema.time, *ignore) if name]
    taken = {*map(table.require, others), None if schema.label else find_label(table)}
    ids = [name for name in table.columns if name not in taken and named_as_id(name)]
    names = [name for name in table.columns if name not in {*taken, *ids}]
    names = [name for name in names if not table.is_text(name) and table.parse(name).likely]
    if len(names) > len(means):
        names = [name for name in names if not named_as_time(name)]
    if len(names) != len(means):
        raise DataError(
            f"{table.name} has {counted(len(names), 'column')} of numbers ({listed(names)}) but "
            f"the model takes {len(means)} features by position; give those in the order of "
            "training, and name the others with --label or --ignore."
        )
    log.warning("Reading the features by position, from %s.", listed(names))
    features = tuple(map(Feature, names, means.tolist(), strict=True))
    return msgspec.structs.replace(schema, features=features, ids=tuple(ids))


def sample_labels(labels: NDArray[Any], samples: Samples, schema: Schema) -> NDArray[Any]:
    """A window has its last row's label, and a sequence the last that it has."""
    if schema.window or not schema.sequence:
        return labels[samples.last_rows]
    labels = labels[samples.order]
    present = known(labels)
    latest = np.maximum.accumulate(np.where(present, np.arange(len(labels)), 0))
    y = labels[np.maximum(latest[samples.ends - 1], samples.starts)]
    differs = present & (labels != np.repeat(y, samples.lengths))
    if mixed := len(np.unique(samples.recordings[differs])):
        log.warning(
            "The label changes within %s; taking the last of each. To follow it, give --window.",
            counted(mixed, "sequence"),
        )
    return y


def dataset_of(table: Table, schema: Schema, samples: Samples, y: NDArray[Any] | None) -> Dataset:
    values = encode(table, schema.features)
    if schema.sequential:
        values = values[samples.order]
    inputs: Sequences = Windows(values, samples.lengths, samples.starts)
    if not schema.window:
        whole = samples.lengths.sum() == len(values)
        inputs = Sequences(values, samples.lengths) if whole else inputs.holding(values)
    places = origin(table, schema, samples.order[samples.starts], samples.last_rows)
    return Dataset(inputs, y, schema.sequential, schema=schema, origin=places)
