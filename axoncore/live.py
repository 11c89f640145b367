"""Answer lines of text as they arrive."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from .data.cells import is_number
from .data.delimited import HEAD_LINES, LIKE_ROWS, Reader, Row, find_header, is_open, names_in
from .data.features import encode
from .data.lines import is_step, read_steps
from .data.matching import check_ignored
from .data.options import Options
from .data.samples import origin, sequence_names, warn_of_short_runs
from .data.table import Table, listed
from .data.times import read_times
from .model.errors import DataError, SettingsError
from .model.formats import Floats
from .model.schema import Schema
from .prediction import Prediction
from .stream import State, Stream

_NAME = "The input"


def answer(stream: Stream, lines: Iterable[str], **columns: Any) -> Iterator[Prediction]:
    """Lines are a CSV with the model's columns, or else its inputs by position.

    The first result is empty, and comes as soon as it is clear which columns the rest will have.
    """
    model, options, lines = stream.model, Options.of(columns), iter(lines)
    schema = options.over(model.schema or Schema())
    own_table = bool(model.schema and model.schema.label)
    if options.given and not own_table:
        raise SettingsError(
            f"On stdin, --{min(options.given)} needs a model that learnt from a CSV."
        )
    if own_table and schema.sequential != model.sequential:
        raise SettingsError("The model takes single rows; leave out --sequence and --window.")
    nothing = stream.feed(np.zeros((0, model.network.inputs)))
    if not own_table:
        yield nothing

    head = _head(lines, schema) if schema.features else []
    header = find_header(head, schema.needed)
    check_ignored(options.ignore, schema, header.names)
    by_name = bool(head) and header.matches == len(schema.needed)
    if own_table and not by_name:
        plain = head and not header.matches and is_step(head[-1], model.network.inputs)
        by_name = schema.sequential or not plain
    if not by_name:
        yield from map(stream.feed, read_steps(chain(head, lines), model.network.inputs))
        return
    reader = Reader(_NAME, header, schema, options.decimal)
    if own_table:
        empty = Table(name=_NAME, columns=reader.columns([]), claims=reader.claims)
        no_rows = np.zeros(0, np.int64)
        yield replace(nothing, origin=origin(empty, schema, no_rows, no_rows))
    tables = _tables(reader, chain(head, lines), schema, list(map(str, model.labels)))
    for result in (_follow if schema.sequential else _each_row)(stream, tables, schema):
        yield result if own_table else replace(result, origin={})


def _head(lines: Iterator[str], schema: Schema) -> list[str]:
    """The lines up to the header, or up to the first that can only be data."""
    head, record = [], ""
    for line in lines:
        head.append(line)
        if is_open(record := record + line) and len(head) < HEAD_LINES:
            continue
        cells = find_header([record], ()).names
        is_data = cells[:1] == ["column1"] and len(cells) >= len(schema.features)
        is_data &= len(cells) > 2 or is_number(record[:1]) or is_step(record, len(schema.inputs))
        if (
            is_data
            or names_in(record, schema.needed) == len(schema.needed)
            or len(head) == HEAD_LINES
        ):
            break
        record = ""
    return head


def _tables(
    reader: Reader, lines: Iterable[str], schema: Schema, labels: list[str]
) -> Iterator[Table]:
    """One for each row."""
    numeric = [feature.name for feature in schema.features if not feature.categories]
    count, warned, above = 0, set[str](), deque[Row](maxlen=LIKE_ROWS)
    for row in reader.rows(lines):
        if (not count and reader.is_units(row, numeric)) or reader.is_total(row, above, labels):
            continue
        above.append(row)
        count, columns = count + 1, reader.columns([row])
        yield Table(
            name=_NAME,
            columns=columns,
            lines=np.array([row[0]]),
            first_row=count,
            separator=reader.header.separator,
            decimal=reader.find_decimal([row], columns),
            warned=warned,
            claims=reader.claims,
        )
    if not count:
        raise DataError(f"{_NAME} has no rows below its header.")


def _origin(table: Table, schema: Schema) -> dict[str, Any]:
    return origin(table, schema, *np.zeros((2, 1), np.int64))


def _each_row(stream: Stream, tables: Iterable[Table], schema: Schema) -> Iterator[Prediction]:
    for table in tables:
        yield replace(stream.feed(encode(table, schema.features)), origin=_origin(table, schema))


@dataclass
class _Run:
    """The rows of one sequence so far, or those since its last gap."""

    place: str
    recent: deque[tuple[Floats, dict[str, Any]]] = field(default_factory=deque)
    """The inputs and origins of a window's rows, or else of the first row alone."""
    rows: int = 0
    last: Table | None = None
    state: State | None = None


def _time_since(before: Table | None, table: Table, schema: Schema) -> tuple[float, Schema]:
    """The two rows are read together, so that their dates are read one way."""
    assert schema.time
    rows: Any = [before or table, table]
    pair = replace(
        table,
        columns={schema.time: np.concatenate([row.text(schema.time) for row in rows])},
        lines=np.concatenate([row.lines for row in rows]),
    )
    times, schema = read_times(pair, schema)
    late = "which is earlier than the row before; live rows must come in order of time"
    pair.refuse(schema.time or "", times < times[0], late)
    return times[1] - times[0], schema


def _follow(stream: Stream, tables: Iterable[Table], schema: Schema) -> Iterator[Prediction]:
    """An answer for each window, or without windows for each sequence as far as it has come."""
    runs: dict[str, _Run] = {}
    window, fresh, current = schema.window, stream.state, None

    def end(run: _Run) -> None:
        if window and run.rows < window:
            warn_of_short_runs(1, [run.place], window)

    for table in tables:
        name = sequence_names(table, schema.sequence)[1][0] if schema.sequence else ""
        run = runs.get(name)
        if schema.time:
            step, schema = _time_since(run.last if run else None, table, schema)
            if run and window and step > (schema.gap or np.inf):
                end(run)
                run = None
        if run is None:
            run = runs[name] = _Run(f"{listed([name])} at " * bool(name) + table.place(0))
        x, here = encode(table, schema.features), _origin(table, schema)
        run.rows, run.last = run.rows + 1, table
        if window or not run.recent:
            run.recent.append((x, here))

        if window:
            if len(run.recent) > window:
                run.recent.popleft()
            if run.rows < window or (run.rows - window) % schema.stride:
                continue
            stream.state = fresh
            result = stream.feed(np.vstack([x for x, _ in run.recent]))
            result = replace(result, labels=result.labels[-1:], outputs=result.outputs[-1:])
        else:
            if run is not current:
                if current:
                    current.state = stream.state
                stream.state, current = run.state or fresh, run
            result = stream.feed(x)
        first = {k: v for k, v in run.recent[0][1].items() if k in ("first_row", "first_time")}
        yield replace(result, origin=here | first)
    for run in runs.values():
        end(run)
