"""Make training data of a table. All that is fitted, is fitted on the training part."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from axoncore.model.errors import DataError, SettingsError
from axoncore.model.formats import Floats, Ints
from axoncore.model.progress import Progress, log
from axoncore.model.schema import Feature, Schema

from .cells import Mask
from .dataset import Dataset
from .features import FEWEST_GROUPS, Column, Kind, classify, fit_feature, named_as_id, named_as_time
from .holdout import classes_of, hold_out
from .labels import as_classes, find_label, known, read_labels
from .matching import dataset_of, sample_labels
from .options import Options
from .samples import Samples, arrange
from .table import Table, counted, listed
from .times import are_dates, read_times

_NO_MEASURES = ("id", "counter", "time")


def fit_table(
    table: Table,
    options: Options,
    task: str,
    seed: int | None,
    progress: Progress,
    fixed: tuple[Feature, ...] = (),
) -> tuple[Dataset, Dataset | None]:
    """The training part, and with a `seed` a held-out part. Rows without a label are left out.

    `fixed` are the features of a model that is to learn on, in place of new ones.
    """
    schema, asked = find_roles(table, options)
    samples, schema = arrange(table, schema)
    y, in_order = None, False
    if schema.label:
        labels = read_labels(table, schema.label, task)
        y = sample_labels(labels, samples, schema)
        labelled = known(y)
        if not labelled.any():
            raise DataError(f"{table.name} has no labels in '{schema.label}'; name another column.")
        if missing := int((~labelled).sum()):
            first = table.place(samples.last_rows[labelled.argmin()])
            log.warning(
                "Leaving out %s with no label, from %s on.", counted(missing, "sample"), first
            )
        samples, y = samples.take(labelled), as_classes(y[labelled])
        classes = classes_of(y)
        in_order = _are_in_order(y if y.dtype.kind == "f" else classes)

    roles = {schema.label: "the label", schema.sequence: "the sequence", schema.time: "the time"}
    columns: dict[str, Column] = {}
    for done, name in enumerate(table.columns, 1):
        if name not in roles:
            columns[name] = classify(table, name, samples, asked.get(name), in_order)
        progress("Reading the columns", done, len(table.columns))
    useful = any(column.kind in ("number", "category") for column in columns.values())
    if not useful and y is not None and y.dtype.kind == "f":
        # Such as the x of a curve.
        columns = {
            name: column._replace(kind="number") if column.kind in ("counter", "time") else column
            for name, column in columns.items()
        }

    notes: dict[str, Any] = {}
    kept, held = np.ones(len(samples), bool), None
    if seed is not None and y is not None:
        times: Floats | Ints | None = samples.starts if schema.window else None
        group = options.group and table.require(options.group)
        apart = groups = _groups(table, columns, samples, schema, group)
        if timed := bool(schema.time and not schema.sequential):
            times = read_times(table, schema)[0][samples.last_rows]
            apart = {k: v for k, v in groups.items() if k == group or _has_one_label(v, y)}
        kept, held, notes["held_out"] = hold_out(samples, y, seed, apart, times, timed)
        for rank, (name, members) in enumerate(groups.items()):
            if name != schema.sequence and (not rank or named_as_id(name)):
                _warn_of_shared(name, members, kept, held, name in apart)
        if not kept.any():
            raise DataError(
                f"{table.name} is too short to hold out windows that share no row with the rest; "
                "give a shorter --window, or --test."
            )
    if schema.window and y is not None:
        notes["changing_windows"] = _changing(labels, samples.take(kept), y[kept])

    rows = samples.order[samples.take(kept).covered()]
    fitted = {name: fit_feature(name, column, rows) for name, column in columns.items()}
    if fixed:
        fitted = dict.fromkeys(columns, (None, "not read by the model"))
        fitted |= {table.require(each.name): (each, "as the model reads it") for each in fixed}
    uses = {name: roles.get(name) or fitted[name][1] for name in table.columns}
    for name, use in uses.items():
        guessed = name in columns and name not in asked and columns[name].kind in _NO_MEASURES
        lost = guessed and not table.is_text(name) and table.parse(name).likely
        (log.warning if lost else log.info)("Column '%s': %s", name, use)
    features = fixed or tuple(feature for feature, _ in fitted.values() if feature)
    if not features:
        raise DataError(
            f"{table.name} has no column to learn from; name one with --number or --category."
        )
    if y is not None and y.dtype.kind != "f":
        for name in (name for name, (feature, _) in fitted.items() if feature):
            _warn_of_copy(name, columns[name].values[samples.last_rows], classes)
    schema = msgspec.structs.replace(
        schema,
        features=features,
        ids=tuple(name for name, column in columns.items() if column.kind in ("id", "counter")),
        marks=marks_of(table),
    )
    described = {feature.name for feature in features if not feature.categories}
    whole = dataset_of(replace(table, warned=described), schema, samples, y)
    whole = replace(whole, notes={"columns": uses, **notes})
    if held is None:
        return whole, None
    return whole.take(np.flatnonzero(kept)), whole.take(np.flatnonzero(held))


def marks_of(table: Table) -> str | None:
    return table.separator + table.decimal if table.decimal and table.lines is not None else None


def require_label(table: Table, options: Options) -> None:
    if not options.label and not find_label(table):
        raise DataError(
            f"Name the column of {table.name} to predict with --label; it has "
            f"{listed(table.columns, 30)}."
        )


def find_roles(table: Table, options: Options) -> tuple[Schema, dict[str, Kind]]:
    """The columns that `options` name, as the table spells them."""
    named = [table.require(name) for name in options.columns]
    if twice := [name for name in named if named.count(name) > 1]:
        raise SettingsError(f"The column '{twice[0]}' is given two roles; choose one.")
    lists: dict[Kind, Any] = {"ignored": options.ignore, "number": options.number}
    lists |= {"category": options.category, "id": filter(None, [options.group])}
    asked = {table.require(name): kind for kind, names in lists.items() for name in names}
    label, sequence, time = (
        table.require(name) if name else None
        for name in (options.label, options.sequence, options.time)
    )
    if not label and (found := find_label(table)) and found not in named:
        log.info("Taking '%s' as the label; --label names another column", label := found)
    if options.window and not time:
        clocks = [n for n in table.columns if n not in (*named, label) and _is_clock(table, n)]
        if len(clocks) == 1:
            log.info("Taking '%s' as the time; --ignore it to keep the file's order", *clocks)
            time = clocks[0]
        elif clocks:
            raise DataError(
                f"{table.name} has times in {listed(clocks)}; name the one that shows gaps with "
                "--time, or --ignore them."
            )
    return replace(options, label=label, sequence=sequence, time=time).over(Schema()), asked


def _are_in_order(y: NDArray[Any]) -> bool:
    """Whether a row's place in the file says much about its label."""
    steps = np.diff(y)
    changes = np.count_nonzero(steps)
    if y.dtype.kind == "f":
        return bool((steps >= 0).all() or (steps <= 0).all())
    by_chance = len(y) - (np.bincount(y) ** 2).sum() / len(y)  # few, if a class is rare
    return bool(changes <= max(y.max(), min(len(y) / 10, by_chance / 2)))


def _changing(labels: NDArray[Any], windows: Samples, y: NDArray[Any]) -> float:
    """The share of windows within which the label changes, with every class counting alike."""
    if y.dtype.kind == "f":  # an amount belongs to its own row
        return 1.0
    places = np.flatnonzero(known(labels)[windows.order])
    labels, classes = labels[windows.order[places]], classes_of(y)
    changes = np.append(0, np.cumsum(labels[1:] != labels[:-1]))
    first, last = np.searchsorted(places, [windows.starts, windows.ends - 1])
    return float(
        np.mean(np.bincount(classes, changes[last] > changes[first]) / np.bincount(classes))
    )


def _is_clock(table: Table, name: str) -> bool:
    if are_dates(table.sample(name).text(name)):
        return True
    # It may start again with each recording.
    return named_as_time(name) and bool(np.mean(np.diff(table.parse(name).values) > 0) > 0.9)


def _groups(
    table: Table, columns: dict[str, Column], samples: Samples, schema: Schema, asked: str | None
) -> dict[str, Ints]:
    """What must not be on both sides of the split: an id that repeats, or a recording.

    The surest come first, and of those the coarsest.
    """
    groups, ids = {}, [name for name, column in columns.items() if column.kind == "id"]
    for name in sorted(ids, key=lambda n: (n != asked, not named_as_id(n), len(columns[n].names))):
        column = columns[name]
        members = column.values[samples.last_rows]
        if "" in column.names:  # samples with no id have nothing in common
            own = len(column.names) + np.arange(len(members))
            members = np.where(members == column.names.index(""), own, members)
        changes = (np.diff(column.values[samples.order]) != 0) & (np.diff(samples.recordings) == 0)
        if schema.sequential and changes.any():
            if name == asked:
                mend = "which changes within a recording; name each recording with --sequence"
                table.refuse(
                    name, np.arange(len(table)) == samples.order[changes.argmax() + 1], mend
                )
            if not schema.sequence and len(column.names) < len(changes) / (schema.window or 1):
                log.warning("If '%s' names recordings, give it as --sequence.", name)
        elif name == asked or FEWEST_GROUPS <= len(np.unique(members)) < len(members):
            groups[name] = members
    if schema.sequence:
        groups[schema.sequence] = samples.recordings[samples.starts]
    return groups


def _has_one_label(members: Ints, y: NDArray[Any]) -> bool:
    _, first, places = np.unique(members, return_index=True, return_inverse=True)
    return bool((y[first][places] == y).all())


def _warn_of_shared(name: str, members: Ints, kept: Mask, held: Mask, tried: bool) -> None:
    scored = np.unique(members[held])
    if shared := int(np.isin(scored, members[kept]).sum()):
        log.warning(
            "%d of the %d held-out ids in '%s' also occur in training, so new ones may score "
            "worse; %s.",
            *(shared, len(scored), name),
            "give others as --test" if tried else "--group holds out whole ones",
        )


def _warn_of_copy(name: str, values: NDArray[Any], classes: Ints) -> None:
    of_class = np.zeros(classes.max() + 1)
    of_class[classes] = values
    if (of_class[classes] == values).all() and len(set(of_class)) == len(of_class) < len(
        values
    ) / 2:
        log.warning("'%s' gives the label away; unless it is known beforehand, --ignore it.", name)
