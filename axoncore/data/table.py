"""A user's table, as named columns of cells that know where they came from."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats, Ints
from axoncore.model.schema import Schema

from .cells import TEXT, Cells, Mask, Numbers, key, numbers, plain_numbers, tidy

MAX_COLUMNS = 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    name: str
    columns: dict[str, Cells]
    """Text, or numbers if a DataFrame had them so."""
    lines: Ints | None = None
    """Of each row, in its file."""
    first_row: int = 1
    separator: str = ","
    decimal: str | None = None
    warned: set[str] = field(default_factory=set)
    """The columns whose odd cells were mentioned. The rows of a live stream share it."""
    claims: dict[str, str | None] = field(default_factory=dict)
    """The column, if any, that each of a model's names stands for."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @cached_property
    def _names(self) -> Names:
        return Names(self.columns)

    def find(self, name: str) -> str | None:
        """This table's spelling of a column's name."""
        if name in self.columns:
            return name
        return self.claims[name] if name in self.claims else self._names.find(name, self.name)

    def matched(self, schema: Schema) -> Table:
        return replace(self, claims=self._names.claims(schema, self.name))

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise missing_columns(self.name, [name], self.columns)
        return found

    def text(self, name: str) -> Cells:
        cells = self.columns[self.require(name)]
        if cells.dtype == TEXT:
            return np.strings.strip(cells)
        return np.where(np.isnan(cells), "", cells.astype(TEXT))

    def sample(self, name: str) -> Table:
        """Up to a few hundred cells from all over a column."""
        cells = self.columns[self.require(name)]
        return replace(self, columns={name: cells[:: len(cells) // 256 + 1]}, lines=None)

    def is_text(self, name: str) -> bool:
        """Whether a sample shows it so clearly that there is no need to parse the column."""
        values, stray, _ = self.sample(name).parse(name)
        return bool(stray.sum() > 100 and np.isnan(values).all())

    def parse(self, name: str) -> Numbers:
        return numbers(self.columns[self.require(name)], self.decimal, self.separator != ";")

    def plain_row(self, names: list[str]) -> dict[str, float]:
        """For a table of one row of text, those of the named cells that are plainly numbers.

        Live rows come one at a time, and parsing them by column would take most of their time.
        """
        if len(self) != 1:
            return {}
        columns = {name: self.columns[found] for name in names if (found := self.find(name))}
        texts = {name: cells[0] for name, cells in columns.items() if cells.dtype == TEXT}
        cells = np.array(list(texts.values()), TEXT)
        values = plain_numbers(cells, self.decimal, self.separator != ";").tolist()
        return {name: x for name, x in zip(texts, values, strict=True) if math.isfinite(x)}

    def numbers(self, name: str, mend: str = "", parsed: Numbers | None = None) -> Floats:
        """NaN for an empty cell. Anything else that is no number is refused."""
        values, stray, ambiguous = parsed or self.parse(name)
        self.refuse(name, stray, f"which is not a finite number; correct or empty the cell{mend}")
        self.refuse(
            name,
            ambiguous,
            "whose mark may be a decimal one or stand between thousands; add a fourth decimal or "
            "drop the mark, or name the decimal mark with --decimal",
        )
        return values

    def refuse(self, name: str, wrong: Mask, why: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            cell = tidy(self.text(name)[row])
            found = f"'{cell[:40]}'" if cell else "nothing"
            raise DataError(f"{self.name}, {self.place(row)}, has {found} in '{name}', {why}.")

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"


class Names:
    """Finds a column in any letter case and punctuation, and with or without its (unit)."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._spellings: dict[tuple[int, str], list[str]] = {}
        for name in self._names:
            exact, folded, letters, bare = _spellings(name)
            for entry in enumerate((exact, folded, letters, bare, letters)):
                self._spellings.setdefault(entry, []).append(name)

    def matches(self, name: str) -> list[str]:
        return next(filter(None, self.candidates(name)), [])

    def candidates(self, name: str) -> list[list[str]]:
        """From the exact to the loosest. One side may leave out a unit, but two must agree."""
        exact, folded, letters, bare = _spellings(name)
        entries = enumerate((exact, folded, letters, letters, bare))
        return [self._spellings.get(entry, []) if entry[1] else [] for entry in entries]

    def share_out(self, names: Iterable[str]) -> dict[str, list[str]]:
        """The closest matches go first. A column serves one name, or none if two fit it alike."""
        waiting = {name: self.candidates(name) for name in names}
        shares, taken = dict[str, list[str]](), set[str]()
        for level in zip(*waiting.values(), strict=True):
            bids = {
                name: free
                for name, found in zip(waiting, level, strict=True)
                if found and name not in shares and (free := [c for c in found if c not in taken])
            }
            bidders = Counter(column for free in bids.values() for column in set(free))
            shares |= {name: [c for c in free if bidders[c] == 1] for name, free in bids.items()}
            taken.update(bidders)
        return {name: found for name, found in shares.items() if found}

    def claims(self, schema: Schema, table: str) -> dict[str, str | None]:
        """The column for each of a model's names. Those that it needs must be there."""
        roles = [name for name in (schema.label, schema.sequence, schema.time) if name]
        # An option may have given an id a role, in another spelling.
        ids = [name for name in schema.ids if key(name) not in map(key, roles)]
        shares = self.share_out(names := [*schema.needed, *roles, *ids])
        if missing := [name for name in schema.needed if name not in shares]:
            raise missing_columns(table, missing, self._names)
        claims: dict[str, str | None] = dict.fromkeys(names)
        for name, found in shares.items():
            if len(found) == 1 or name in schema.needed or len(set(map(key, found))) == 1:
                claims[name] = _only(found, name, table)
        return claims

    def find(self, name: str, table: str) -> str | None:
        return _only(self.matches(name), name, table)


def _only(found: list[str], name: str, table: str) -> str | None:
    if len(found) > 1:
        raise DataError(f"{table} has {len(found)} columns named '{name}'; rename all but one.")
    return found[0] if found else None


@lru_cache(4 * MAX_COLUMNS)
def _spellings(name: str) -> tuple[str, str, str, str]:
    folded = key(name)
    letters, bare = (
        re.sub(r"^# |[\s_()\[\]]|(?<=\w)[-.](?=[^\W\d])", "", text)
        for text in (folded, re.sub(r"[(\[][^(\[]*[)\]]$", "", folded))
    )
    return name, folded, letters, bare


def column_names(cells: Iterable[Any]) -> Iterator[str]:
    """A column without a name gets the one that pandas would give it."""
    return (tidy(str(cell)) or f"Unnamed: {index}" for index, cell in enumerate(cells))


def check_names(table: str, names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{table} has more than {MAX_COLUMNS:,} columns; leave some out.")
    lookup = Names(names)
    for name in names:
        lookup.find(name, table)


def listed(names: Iterable[Any], most: int = 12) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{str(name)[:40]}'" for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def missing_columns(table: str, missing: list[str], present: Iterable[str]) -> DataError:
    return DataError(
        f"{table} has no column {listed(missing)}, only {listed(present)}; add or rename it."
    )


def is_frame(source: Any) -> bool:
    """A DataFrame with column names. One without them is just an array."""
    pandas = sys.modules.get("pandas")
    return (
        pandas is not None
        and isinstance(source, pandas.DataFrame)
        and not isinstance(source.columns, pandas.RangeIndex)
    )


def named_table(source: Any) -> Table | None:
    """Of a DataFrame, of a row with named entries such as a Series or dict, or of such rows."""
    if is_frame(source):
        return from_frame(source)
    several = isinstance(source, list | tuple) and not hasattr(source, "_asdict")
    rows = list(takewhile(bool, map(_entries, source if several else [source])))
    if not rows or (several and len(rows) < len(source)):
        return None
    for row in rows:
        check_names("The row", [name for name, _ in row])
    cells = [{name: _cell(name, value) for name, value in row} for row in rows]
    if any(row.keys() != cells[0].keys() for row in cells):
        raise DataError("The rows differ in their names; give each the same ones.")
    columns = {name: np.array([row[name] for row in cells], TEXT) for name in cells[0]}
    return Table(name="The data" if several else "The row", columns=columns, decimal=".")


def _entries(row: Any) -> list[tuple[str, Any]]:
    row = row._asdict() if isinstance(row, tuple) and hasattr(row, "_asdict") else row
    items = list(row.items()) if hasattr(row, "items") else []
    if not any(isinstance(name, str) for name, _ in items):
        return []
    return list(zip(column_names(name for name, _ in items), (v for _, v in items), strict=True))


def _cell(name: str, value: Any) -> str:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        raise DataError(f"The row has several values in '{name}'; give one, or a DataFrame.")
    value = value.total_seconds() if isinstance(value, timedelta) else value
    text = "" if value is None else str(float(value) if isinstance(value, np.floating) else value)
    return text.encode(errors="backslashreplace").decode()  # JSON can hold half a surrogate pair


def from_frame(frame: Any) -> Table:
    """An index that has a name or holds dates counts as a column."""
    if frame.empty:
        raise DataError("The DataFrame is empty.")
    named = any(name is not None and name not in frame for name in frame.index.names)
    if named or frame.index.dtype.kind == "M":
        frame = frame.reset_index(allow_duplicates=True)
    names = list(column_names(frame.columns))
    check_names("The DataFrame", names)
    columns = {}
    for name, (_, column) in zip(names, frame.items(), strict=True):
        if column.dtype.kind == "m":
            columns[name] = column.dt.total_seconds().to_numpy()
        elif column.dtype.kind in "iuf":
            columns[name] = column.to_numpy(np.float64 if column.hasnans else None)
        else:
            columns[name] = column.astype(str).where(column.notna(), "").to_numpy().astype(TEXT)
    return Table(name="The DataFrame", columns=columns, decimal=".")
