"""Which rows of a table make each sample: one row, a sequence, or a window."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats, Ints
from axoncore.model.progress import log
from axoncore.model.schema import Schema

from .cells import Cells, Mask, factorise, key, tidy
from .table import Table, counted, listed
from .times import read_times

GAP = 1.5
"""Times the usual step. So one missing row is a gap, and a clock that jitters makes none."""
_SHORTEST_SESSION = 5  # rows on average; those of a shuffled file rise for 2


@dataclass(frozen=True, eq=False)
class Samples:
    order: Ints
    """The table's rows, by recording, by session if its clock restarts, and then by time."""
    recordings: Ints
    """For each of those rows, in that order."""
    starts: Ints
    """Of each sample, in `order`."""
    lengths: Ints

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def ends(self) -> Ints:
        return self.starts + self.lengths

    @property
    def last_rows(self) -> Ints:
        return self.order[self.ends - 1]

    def take(self, chosen: Ints | Mask) -> Samples:
        return Samples(self.order, self.recordings, self.starts[chosen], self.lengths[chosen])

    def covered(self) -> Mask:
        """For each place in `order`, whether a sample has it."""
        size = len(self.order) + 1
        edges = np.bincount(self.starts, minlength=size) - np.bincount(self.ends, minlength=size)
        return np.cumsum(edges)[:-1] > 0


def arrange(table: Table, schema: Schema) -> tuple[Samples, Schema]:
    """The samples, and `schema` with the gap and the order of dates that the table shows."""
    count = len(table)
    order, recordings = np.arange(count), np.zeros(count, np.int64)
    if not schema.sequential:
        return Samples(order, recordings, order, np.ones(count, np.int64)), schema

    names: list[str] = []
    if schema.sequence:
        recordings, names = sequence_names(table, schema.sequence)
    times, sessions = np.zeros(count), np.zeros(count, np.int64)
    if schema.time:
        times, schema = read_times(table, schema)
        sessions = _sessions(table, schema, times, recordings)
    order = np.lexsort((times, sessions, recordings))
    recordings = recordings[order]
    breaks = np.diff(recordings) != 0
    if schema.time:
        steps, restarts = np.diff(times[order]), np.diff(sessions[order]) != 0
        within = ~(breaks | restarts)
        if moved := int((np.diff(order)[within] < 0).sum()):
            log.info(
                "Sorting the rows by '%s', as they are out of order in %s",
                *(schema.time, counted(moved, "place")),
            )
        if repeats := int(((steps == 0) & within).sum()):
            hint = "" if schema.sequence else "; if they are several recordings, give --sequence"
            log.warning(
                "%s repeat the time of another, and stay in the file's order%s.",
                *(counted(repeats, "row"), hint),
            )
        if schema.window:
            schema = _with_gap(schema, steps[within & (steps > 0)])
            if gaps := int((steps[within] > (schema.gap or np.inf)).sum()):
                log.info(
                    "No window spans the %s of over %g in '%s'",
                    *(counted(gaps, "gap"), schema.gap, schema.time),
                )
            breaks |= restarts | (steps > (schema.gap or np.inf))

    starts = np.flatnonzero(np.append(True, breaks))
    runs = Samples(order, recordings, starts, np.diff(starts, append=count))
    return (_windows(table, runs, schema, names) if schema.window else runs), schema


def _sessions(table: Table, schema: Schema, times: Floats, recordings: Ints) -> Ints:
    """A number for each row that steps where a clock restarts, so that sorting would mix runs."""
    rows = np.argsort(recordings, kind="stable")
    times, recordings = times[rows], recordings[rows]
    same = np.diff(recordings) == 0
    signs = np.sign(np.diff(times)) * same
    direction = -1 if signs.sum() < 0 else 1
    back, sessions = signs == -direction, np.zeros(len(rows), np.int64)
    if not back.any() or _SHORTEST_SESSION * back.sum() > np.count_nonzero(signs):
        return sessions
    runs = np.append(0, np.cumsum(back))
    turns = (np.diff(runs[np.lexsort((direction * times, recordings))]) != 0) & same
    # Rows that merely came late take at most three turns between runs to put in their place.
    owners = recordings[1:]
    back &= (np.bincount(owners, turns) > 3 * np.bincount(owners, back))[owners]
    if back.any():
        log.warning(
            "'%s' starts again in %s, from %s on; keeping the runs in the file's order%s. If they "
            "are several recordings, name each in a --sequence column.",
            *(schema.time, counted(back.sum(), "place"), table.place(rows[1:][back].min())),
            ", with no window across a restart" * bool(schema.window),
        )
    sessions[rows[1:]] = direction * np.cumsum(back)
    return sessions


def sequence_names(table: Table, column: str) -> tuple[Ints, list[str]]:
    cells = table.text(column)
    table.refuse(column, cells == "", "where its sequence's name should be; fill it in")
    codes, spellings = factorise(cells)
    merged, names = factorise(map(tidy, spellings))
    if len(keys := {key(name): name for name in names}) < len(names):
        odd = next(name for name in names if keys[key(name)] != name)
        log.warning("Taking '%s' and '%s' for different sequences.", odd, keys[key(odd)])
    return merged[codes], names


def _with_gap(schema: Schema, steps: Floats) -> Schema:
    if not len(steps):
        return schema
    usual = float(np.median(steps))
    if schema.step and not 1 / GAP < usual / schema.step < GAP:
        log.warning("'%s' steps by %g, but by %g in training.", schema.time, usual, schema.step)
    return replace(schema, step=usual, gap=schema.gap or GAP * usual)


def _windows(table: Table, runs: Samples, schema: Schema, names: list[str]) -> Samples:
    """Cut each unbroken run of rows, starting at its first."""
    assert schema.window
    if schema.window > (longest := int(runs.lengths.max())):
        gaps = f", or allow steps in time of over {schema.gap:g} with --gap" if schema.gap else ""
        raise DataError(
            f"{table.name} has at most {counted(longest, 'row')} on end, and a window takes "
            f"{schema.window:,}; give more rows{gaps}."
        )
    stride = min(schema.stride, len(table))
    counts = np.maximum((runs.lengths - schema.window) // stride + 1, 0)
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    starts = np.repeat(runs.starts, counts) + within * stride
    windows = Samples(runs.order, runs.recordings, starts, np.full(len(starts), schema.window))

    if len(short := runs.take(counts == 0)):
        places = [table.place(row) for row in runs.order[short.starts[:5]]]
        if names:
            owners = runs.recordings[short.starts[:5]]
            places = [f"{listed([names[k]])} at {at}" for k, at in zip(owners, places, strict=True)]
        warn_of_short_runs(len(short), places, schema.window)
    if left := int((~windows.covered()).sum() - short.lengths.sum()):
        log.info("The stride leaves %s in no window", counted(left, "row"))
    return windows


def warn_of_short_runs(count: int, places: list[str], window: int) -> None:
    log.warning(
        "No result for %s of rows shorter than the window of %d: %s%s.",
        *(counted(count, "run"), window, ", ".join(places), "..." * (count > len(places))),
    )


def origin(table: Table, schema: Schema, first: Ints, last: Ints) -> dict[str, Cells]:
    """Columns that say where samples came from, given their first and last rows."""
    columns: dict[str, Cells] = {}
    if not schema.sequential:
        columns["row"] = last + table.first_row
        copied = [name for name in (*schema.ids, schema.time) if name and table.find(name)]
    else:
        columns |= {"first_row": first + table.first_row, "last_row": last + table.first_row}
        copied = [schema.sequence] if schema.sequence else []
    for name in copied:
        taken = name.lower() in (*columns, "prediction") or name.lower().startswith("out_")
        columns[f"input_{name}" if taken else name] = table.text(name)[last]
    if schema.sequential and schema.time:
        times = table.text(schema.time)
        columns |= {"first_time": times[first], "last_time": times[last]}
    return columns
