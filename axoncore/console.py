"""What the command line prints: results on stdout, progress and messages on stderr."""

import csv
import io
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

import msgspec
import rich.progress
from rich.console import Console
from rich.table import Table

from .model.progress import Progress, log

if TYPE_CHECKING:
    from .prediction import Prediction

Rows = dict[str, str]

_QUIET_S = 5  # between progress lines, when stderr is not a terminal
_BLOCK_ROWS = 1 << 14


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up now: a progress bar replaces it


_MESSAGES = _Messages()


def show_messages() -> None:
    log.setLevel(logging.INFO)
    log.addHandler(_MESSAGES)
    log.propagate = False


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line every few seconds."""
    if not sys.stderr.isatty():
        shown = time.monotonic()

        def line(task: str, done: int, total: int) -> None:
            nonlocal shown
            if time.monotonic() - shown > _QUIET_S:
                shown = time.monotonic()
                print(f"{task}: {100 * done // total}%", file=sys.stderr)  # the log may be muted

        yield line
        return
    with rich.progress.Progress(console=Console(stderr=True), transient=True) as bars:
        bar, current = bars.add_task("", visible=False), ""

        def update(task: str, done: int, total: int) -> None:
            nonlocal current
            if task != current:
                current = task
                bars.reset(bar)
            bars.update(bar, description=task, completed=done, total=total, visible=done < total)

        yield update


def show(result: Any, rows: Rows, as_json: bool) -> None:
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)).decode())
        return
    width = max(map(len, rows))
    for name, text in rows.items():
        print(f"{name:{width}}  {text}")


def table(headings: Sequence[str], rows: Sequence[Sequence[Any]], width: int = 120) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, int | float):
            return f"{cell:,}" if isinstance(cell, int) else f"{cell:.3g}"
        return "-" if cell is None else str(cell)

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(text, row))
    print()
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


class PredictionWriter:
    """CSV on stdout. The header comes with the first result."""

    def __init__(self, raw: bool) -> None:
        self._raw, self._started = raw, False

    def write(self, result: Prediction) -> None:
        columns = {"prediction": result.labels, **result.origin}
        if self._raw:
            columns |= {f"out_{k}": column for k, column in enumerate(result.outputs.T)}
        blocks = (
            zip(
                *(_cells(column[at : at + _BLOCK_ROWS]) for column in columns.values()), strict=True
            )
            for at in range(0, len(result.labels), _BLOCK_ROWS)
        )
        header = [] if self._started else [[list(map(spreadsheet_text, columns))]]
        for rows in chain(header, blocks):
            # One write for many rows, since stdout may be unbuffered.
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
            sys.stdout.write(text.getvalue())
        self._started = True
        sys.stdout.flush()


def _cells(column: Any) -> Iterable[Any]:
    return column.tolist() if column.dtype.kind in "iuf" else map(spreadsheet_text, column.tolist())


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run text that looks like a formula; a leading quote stops it."""
    if not text.lstrip().startswith(("=", "+", "-", "@")):
        return text
    return text if re.fullmatch(r"[-+][\d.,]*(\d[eE][-+]?\d+)?", text) else f"'{text}"
