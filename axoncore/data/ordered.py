"""Read a table for a network that was trained elsewhere, and so knows its inputs by position."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from axoncore.model.errors import DataError
from axoncore.model.progress import log
from axoncore.model.schema import Feature

from .cells import categories
from .dataset import Dataset, check_arrangement
from .features import Kind, named_as_id
from .fitting import find_roles, marks_of
from .labels import known, read_labels
from .matching import dataset_of, sample_labels
from .options import Options
from .samples import arrange
from .table import Table, counted, listed


def read_in_order(
    table: Table, options: Options, inputs: int, sequential: bool, names: Sequence[str], task: str
) -> Dataset:
    """Every column without a role is a feature. If the network has `names`, they give the order."""
    schema, asked = find_roles(table, options)
    check_arrangement(table.name, schema, sequential)
    roles = {schema.label: "the label", schema.sequence: "the sequence", schema.time: "the time"}
    free = [c for c in table.columns if c not in roles and asked.get(c) not in ("ignored", "id")]
    ids = [name for name in table.columns if asked.get(name) == "id"]
    if names:
        free = [table.require(name) for name in names]

    def width(columns: list[str]) -> int:
        return sum(len(_categories(table, name, asked.get(name))) or 1 for name in columns)

    spare = [name for name in free if name not in asked and named_as_id(name)]
    # With no label in sight, that could be the column that takes an id's place.
    if spare and schema.label and width(free) - len(spare) == inputs:
        log.warning("Taking %s for an id and no feature; --number keeps it.", listed(spare))
        free, ids = [name for name in free if name not in spare], ids + spare
    if width(free) != inputs:
        raise DataError(
            f"{table.name} makes {counted(width(free), 'input')} ({listed(free)}) but the network "
            f"takes {inputs}; give its features in the order of its training, and name the other "
            "columns with --label or --ignore."
        )
    features = tuple(_feature(table, name, asked.get(name)) for name in free)
    schema = msgspec.structs.replace(
        schema, features=features, ids=tuple(ids), marks=marks_of(table)
    )
    log.info("The network's inputs are, in order: %s", listed(schema.inputs, 30))
    starts = np.cumsum([0, *(len(feature.inputs) for feature in features)])
    places = {name: f"input {start}" for name, start in zip(free, starts, strict=False)}
    uses = {name: roles.get(name) or places.get(name, "no feature") for name in table.columns}
    samples, schema = arrange(table, schema)
    y = None
    if schema.label:
        y = sample_labels(read_labels(table, schema.label, task), samples, schema)
    data = dataset_of(table, schema, samples, y)
    return replace(data, notes={"columns": uses})


def _categories(table: Table, name: str, asked: Kind | None) -> tuple[str, ...]:
    """In the order of an encoder that sorts them: by value if they are numbers."""
    if asked != "category":
        return ()
    codes, names = categories(table.text(name))
    first = np.unique(codes, return_index=True)[1]
    parsed = table.parse(name)
    keys = table.text(name) if parsed.stray.any() else parsed.values
    return tuple(names[code] for code in codes[first[np.argsort(keys[first], kind="stable")]])


def _feature(table: Table, name: str, asked: Kind | None) -> Feature:
    if found := _categories(table, name, asked):
        return Feature(name, categories=found)
    values = table.numbers(name, ", or name the column with --label, --ignore or --category")
    if not known(values).any():
        raise DataError(f"{table.name} has no values in '{name}'; fill it in, or --ignore it.")
    return Feature(name, fill=float(np.nanmedian(values)))
