"""Read CSV as people save it: find the separator and the header, and leave out what is no data."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np

from axoncore.model.errors import DataError
from axoncore.model.progress import Progress, log
from axoncore.model.schema import Schema

from .cells import TEXT, Cells, decimal_mark, is_empty, is_number, key, readings, tidy
from .table import MAX_COLUMNS, Names, Table, check_names, column_names, counted

SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
HEAD_LINES = 100
"""The header must be among this many."""
LIKE_ROWS = 20
"""So many rows show what the data is like."""
MAX_CELLS = 1 << 27
MAX_LINE = 1 << 20

_SEPARATORS = "\t;|, "  # in order of preference: a decimal comma looks like a separator too
_TOTAL = re.compile(
    r"((grand )?totals?|sum|(gesamt)?(summe|ergebnis)|gesamt|totale|totaal|average|mean|mittelwert)"
    r"( ?:| \(.*\))?"
)
# A quote opens a cell only at its start: 5" is a length.
_OPEN = re.compile(rf'(?:[^"]++|(?<=[^{_SEPARATORS}])"|"(?:[^"]++|"")*+")*+"')
_BLOCK_CELLS = 1 << 14
_NUMBERED = re.compile(r"column\d+")

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    above: int
    """The number of lines before the first row."""
    matches: int
    """Of the names that were looked for."""
    titles: int = 0
    """The lines of text above the table."""


def find_header(head: Sequence[str], wanted: Collection[str]) -> Header:
    """The line with most of the `wanted` names, or else the fullest above the first numbers.

    Without either, the columns are named column1, column2...
    """
    wanted = [name for name in wanted if not _NUMBERED.fullmatch(name)]
    records = list(_records(head))
    ends = {start: end for start, end, _ in records}
    lines = [(n, x.removeprefix("# ")) for n, _, x in records if x.strip(_SEPARATORS + "\r\n")]

    def candidate(separator: str) -> tuple[int, float, int, str, list[Row], list[int]]:
        rows = [(number, _split(line, separator)) for number, line in lines]
        rows = [row for row in rows if _filled(row[1])]
        widths = Counter(len(cells) for _, cells in rows)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        # Any text can pass for one column, and much for columns between spaces.
        regular = count * (0.5 if width == 1 else 0.6 if separator == " " else 1)
        scores = [_matches(cells, wanted) for _, cells in rows]
        return max(scores, default=0), regular, width, separator, rows, scores

    matches, _, width, separator, rows, scores = max(
        map(candidate, _SEPARATORS), key=lambda candidate: candidate[:2]
    )
    width = min(width, max((len(_trimmed(cells)) for _, cells in rows), default=0))
    full = [row for row in rows if 2 * _filled(row[1]) > width]
    wordy = list(takewhile(lambda row: not _has_numbers(row[1]), full))

    def likeness(row: Row) -> tuple[bool, bool, bool]:
        cells = _trimmed(row[1])
        return 2 * _filled(cells) >= width, not _has_numbers(cells), len(cells) >= width

    def fullness(row: Row) -> int:
        # Where rows of words follow it, a header must not lose by its index's empty name.
        index = len(wordy) == len(full) and not row[1][0].strip()
        return len(set(map(tidy, row[1])) - {""}) + index

    if matches:
        options = [row for row, score in zip(rows, scores, strict=True) if score == matches]
        number, cells = max(options, key=likeness)  # the earliest of equals
        among_data = sum(_has_numbers(cells) for _, cells in options) > 1 and _has_numbers(cells)
        if among_data and matches == 1 and any(all(likeness(r)) and r[0] < number for r in wordy):
            matches = 0  # it is a value of a column, and the header lacks it
    if not matches:
        if not wordy:
            names = [f"column{k + 1}" for k in range(width)] if full else []
            above = full[0][0] - 1 if full else 0
            return Header(separator, names, above, 0, _filled(list(head[:above])))
        number, cells = max(wordy, key=fullness)
    titles = _filled(list(head[: number - 1]))
    return Header(separator, list(column_names(_trimmed(cells))), ends[number], matches, titles)


def is_open(text: str) -> bool:
    """Whether it ends within a quoted cell."""
    return '"' in text and bool(_OPEN.match(text))


def _records(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The first line, the last and the text of each. A stray quote joins no lines."""
    start = 0
    while start < len(lines):
        end, text = start + 1, lines[start]
        while end < len(lines) and is_open(text):
            end, text = end + 1, text + lines[end]
        if end > start + 1 and not any(_split(text, each, strict=True) for each in _SEPARATORS):
            end, text = start + 1, lines[start]
        yield start + 1, end, text
        start = end


def names_in(line: str, wanted: Collection[str]) -> int:
    """How many of the `wanted` names a line has."""
    return max(_matches(_split(line, separator), wanted) for separator in _SEPARATORS)


def _matches(cells: list[str], wanted: Collection[str]) -> int:
    if not any(name[0].isdigit() for name in wanted):  # spare the work on rows of numbers
        cells = [cell for cell in cells if not cell.lstrip("-")[:1].isdigit()]
    names = Names(map(tidy, cells[: 2 * MAX_COLUMNS]) if wanted else ())
    return len(names.share_out(wanted))


def _has_numbers(cells: list[str]) -> bool:
    return any(map(is_number, cells)) and not _are_positions(cells)


def _are_positions(cells: list[str]) -> bool:
    """0,1,2... is the header that pandas gives an array."""
    cells = cells[not cells[0] :]
    return len(cells) > 2 and cells == list(map(str, range(len(cells))))


def _split(line: str, separator: str, strict: bool = False) -> list[str]:
    try:
        lines = [line.strip(" \r\n")]
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error:
        return []  # the reader of the rows names the fault


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_entry(cell: str) -> bool:
    """Whether it has something that a row of totals would not."""
    return not (is_empty(cell) or key(cell) in ("all", "alle") or _TOTAL.fullmatch(key(cell)))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((k + 1 for k, cell in enumerate(cells) if cell.strip()), default=0)]


@dataclass
class Reader:
    """Turns the lines below a header into tables. With a `schema`, of its columns alone."""

    name: str
    header: Header
    schema: Schema | None
    decimal: str | None
    claims: dict[str, str | None] = field(init=False, default_factory=dict)
    _kept: dict[str, int] = field(init=False)
    _pointed: set[str] = field(init=False, default_factory=set)
    """The columns that have shown a decimal point of their own."""

    def __post_init__(self) -> None:
        names, schema = self.header.names, self.schema
        if not names:
            raise DataError(f"{self.name} has no table in its first {HEAD_LINES} lines.")
        kept = names
        if schema:
            self.claims = Names(names).claims(schema, self.name)
            found = set(self.claims.values())
            kept = [name for name in names if name in found]
        check_names(self.name, kept)
        self._kept = {name: names.index(name) for name in kept}

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """`lines` start at the top of the file."""
        names, separator, end = self.header.names, self.header.separator, self.header.above
        width, start, first = len(names), end, key(names[0])
        lines = islice(lines, start, None)
        if separator == " ":
            lines = (line.strip(" \r\n") for line in lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                number, end = end + 1, start + reader.line_num
                if len(cells) != width or not cells[0].strip():
                    if not _filled(cells) or (len(cells) < width and cells[0].startswith("#")):
                        continue
                    if len(cells) < width or _filled(cells[width:]):
                        raise self._misfit(number, cells)
                    del cells[width:]
                alike = cells[0].lower() == first or end > number
                if alike and list(map(key, cells)) == list(map(key, names)):
                    log.info("Skipping line %d, which repeats the header", number)
                    continue
                yield number, cells
        except csv.Error as error:
            raise DataError(
                f"{self.name}, line {end + 1}, is not CSV ({error}); close its quotes, and double "
                "any quote inside them."
            ) from error

    def _misfit(self, number: int, cells: list[str]) -> DataError:
        width, separator = len(self.header.names), self.header.separator
        mend = f"put quotes around any cell with a {separator!r} in it"
        mend = "complete or remove the line" if len(cells) < width else mend
        return DataError(
            f"{self.name}, line {number}, has {counted(len(cells), 'cell')} where the table has "
            f"{width} ('{tidy(separator.join(cells))[:40]}'); {mend}."
        )

    def is_units(self, row: Row, numeric: Iterable[str]) -> bool:
        """Whether the first row names the units of the `numeric` columns."""
        cells, columns = row[1], (self.claims.get(name) or name for name in numeric)
        units = [cells[self._kept[column]] for column in columns if column in self._kept]
        units = [cell for cell in units if not is_empty(cell)]
        # One word among other values is more likely a mistake in the data.
        named = len(units) > 1 or 0 < len(units) == sum(not is_empty(cell) for cell in cells)
        dashes = {cell.strip() for cell in cells} <= {"", "-"}
        if not (named or dashes) or any(map(is_number, cells)):
            return False
        log.info("Skipping line %d as a row of units", row[0])
        return True

    def is_total(self, row: Row, above: Sequence[Row], labels: Iterable[str] = ()) -> bool:
        """Whether a row's first word is one such as Total, and the row is unlike those `above`."""
        words = ((k, key(c)) for k, c in enumerate(row[1]) if c.strip() and not is_number(c))
        place, word = next(words, (0, ""))
        if not _TOTAL.fullmatch(word):
            return False
        schema, data = self.schema or Schema(), [cells for _, cells in above]
        known = (feature.categories for feature in schema.features)
        if word in map(key, chain(labels, *data, *known)):
            return False
        data = data[-LIKE_ROWS:] or [row[1]]
        texts = {k for x in data for k, c in enumerate(x) if _is_entry(c) and not is_number(c)}
        ids = filter(None, map(self.claims.get, schema.ids))
        texts = (texts - {place}) or {self._kept[name] for name in ids} - {place}
        own, *usual = (sum(_is_entry(cells[k]) for k in texts) for cells in (row[1], *data))
        if own and (own >= min(usual) or 2 * own > len(texts)):
            return False
        log.info("Skipping line %d as a row of totals", row[0])
        return True

    def columns(self, rows: list[Row]) -> dict[str, Cells]:
        columns = list(zip(*(cells for _, cells in rows), strict=True)) or [()] * len(
            self.header.names
        )
        return {name: np.array(columns[index], TEXT) for name, index in self._kept.items()}

    def find_decimal(self, rows: list[Row], columns: dict[str, Cells]) -> str | None:
        """The mark that was given or that `rows` show, or else that of the model's own file.

        Between semicolons, a point that may be a date's or a code's speaks for its column alone.
        """
        separator, cells = self.header.separator, [cell for _, row in rows for cell in row]
        mark = self.decimal or decimal_mark(cells)
        if self.decimal or separator != ";" or (mark and decimal_mark(cells, surely=True)):
            self.decimal = mark
        elif self._points_speak_for_themselves(columns):
            return "."
        marks = self.schema and self.schema.marks
        return self.decimal or (marks[1] if marks and marks[0] == separator else None)

    def _points_speak_for_themselves(self, columns: dict[str, Cells]) -> bool:
        """Whether some columns show a decimal point, and no other has a cell such as 1.234."""
        doubt = False
        for name in columns.keys() - self._pointed:
            cells = columns[name]
            cells = cells[(np.strings.find(cells, ".") >= 0) | (np.strings.find(cells, ",") >= 0)]
            sample = cells[:: len(cells) // 256 + 1].tolist()
            if decimal_mark(sample) == ".":
                self._pointed.add(name)
            else:
                doubt |= any(math.isfinite(readings(cell)[1]) for cell in sample)
        return bool(self._pointed) and not doubt


def read_table(
    path: Path,
    wanted: Collection[str],
    schema: Schema | None,
    decimal: str | None,
    progress: Progress,
) -> Table:
    """`wanted` are names that the header may have."""
    name, size = f"'{path}'", path.stat().st_size
    with path.open("rb") as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as file:
        head = [file.readline(MAX_LINE) for _ in range(HEAD_LINES)]
        if max(map(len, head)) == MAX_LINE:
            raise DataError(f"{name} has a line of over a million characters; it is not a table.")
        header = find_header(head, wanted)
        reader = Reader(name, header, schema, decimal)
        if header.titles:
            log.info("Skipping %s above the table", counted(header.titles, "line"))

        rows = reader.rows(chain(filter(None, head), file))
        height = max(_BLOCK_CELLS // len(header.names), 8)
        block = list(islice(rows, height))
        below = zip(*(cells for _, cells in block[1:LIKE_ROWS]), strict=True)
        numeric = [n for n, c in zip(header.names, below, strict=False) if any(map(is_number, c))]
        if block and reader.is_units(block[0], numeric):
            del block[0]
        top, before = block[:], list[Row]()
        parts: dict[str, list[Cells]] = {}
        lines = []
        while block:
            following = list(islice(rows, height))
            while block and not following and reader.is_total(block[-1], before + block[:-1]):
                del block[-1]
            if block:
                for column, cells in reader.columns(block).items():
                    parts.setdefault(column, []).append(cells)
                lines.append(np.array([number for number, _ in block]))
            if len(lines) * height * len(parts) > MAX_CELLS:
                raise DataError(f"{name} has more than {MAX_CELLS:,} cells; split it up.")
            progress("Reading", raw.tell(), size)
            before, block = block, following
    if not lines:
        raise DataError(f"{name} has no rows below its header.")
    columns = {column: np.concatenate(parts.pop(column)) for column in list(parts)}
    return Table(
        name=name,
        columns=columns,
        lines=np.concatenate(lines),
        separator=header.separator,
        decimal=reader.find_decimal(top, columns),
    )
