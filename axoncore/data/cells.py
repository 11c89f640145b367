"""What the text in a table's cells means: names, numbers, or nothing."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from axoncore.model.formats import Floats, Ints

TEXT = np.dtypes.StringDType()
Cells = NDArray[Any]
Mask = NDArray[np.bool_]

_NO_TEXT = {"", "?", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "\\n"}
# These can name a class or a category.
_NO_NUMBER = _NO_TEXT | {"-", "--", "\u2013", "\u2014", "none", "nil", "missing", "-nan"}

_SIMPLE = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_DRESSED = re.compile(
    r"(?P<bracket>\()?(?P<sign>[-+]?[$€£¥]?|[$€£¥] ?-?)(?P<digits>[.,]?\d[\d.,' ]*?)"
    r"(?P<exponent>e[-+]?\d+)? ?(?P<unit>[%$€£¥]?)(?P<minus>-?)(?(bracket)\))"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+)(?:[{mark}](\d*))?")
    for mark, other in (".,", ",.")
}
_LONGEST_NUMBER = 400  # characters
_NO_AMOUNT = re.compile(r"0\d.*|(1[0-2]|[1-9])\.(19|20)\d\d")  # such as 01.02 or 10.2005
_MAYBE_CODE = re.compile(r"\d{1,4}\.\d\d?")  # such as the day 31.12, 8.30 o'clock or version 1.6


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def _folded(text: str) -> str:
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def key(text: str) -> str:
    """What the spellings of one name have in common."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", _folded(text)).removesuffix(".")


def category(cell: str) -> str:
    """Its key, which is empty for each way to write that there is no value."""
    return "" if (name := key(cell)) in _NO_TEXT else name


def is_empty(cell: str) -> bool:
    """In a column of numbers."""
    return key(cell) in _NO_NUMBER


def is_number(cell: str) -> bool:
    return bool(_SIMPLE.fullmatch(cell)) or any(map(math.isfinite, readings(cell)))


def readings(cell: str) -> tuple[float, float]:
    """Its value with a decimal point, and with a decimal comma. NaN is where it has none."""
    text = _folded(cell).replace("\u2212", "-").replace("\u2019", "'")
    if len(text) > _LONGEST_NUMBER or not (parts := _DRESSED.fullmatch(text)):
        return math.nan, math.nan
    sign = -1 if parts["bracket"] or parts["minus"] or "-" in parts["sign"] else 1

    def value(mark: str) -> float:
        if not (digits := _DIGITS[mark].fullmatch(parts["digits"])):
            return math.nan
        whole = "".join(filter(str.isdecimal, digits[1]))
        size = float(f"0{whole}.{digits[2] or 0}{parts['exponent'] or ''}")
        return sign * size / (100 if parts["unit"] == "%" else 1)

    return value("."), value(",")


def decimal_mark(cells: Iterable[str], surely: bool = False) -> str | None:
    """The one that these cells show, if they show one and not the other."""
    marked = {cell.strip() for cell in cells if "." in cell or "," in cell}
    marked -= {cell for cell in marked if _NO_AMOUNT.fullmatch(cell)}
    if surely:
        marked -= {cell for cell in marked if _MAYBE_CODE.fullmatch(cell)}
    return _shown_mark(_all_readings(marked))


def _all_readings(cells: Iterable[str]) -> Floats:
    return np.array([readings(cell) for cell in cells]).reshape(-1, 2)


def _shown_mark(pairs: Floats) -> str | None:
    valid = np.isfinite(pairs)
    point, comma = (valid & ~valid[:, ::-1]).sum(axis=0) > 0
    return None if point == comma else "." if point else ","


def factorise(cells: Iterable[Any]) -> tuple[Ints, list[Any]]:
    """The distinct values in order of appearance, after each cell's place among them."""
    places: dict[Any, int] = {}
    codes = np.fromiter((places.setdefault(cell, len(places)) for cell in cells), np.int64)
    return codes, list(places)


def categories(cells: Cells) -> tuple[Ints, list[str]]:
    """Like `factorise`, with all the spellings of a category as one."""
    codes, spellings = factorise(cells)
    merged, names = factorise(map(category, spellings))
    return merged[codes], names


class Numbers(NamedTuple):
    values: Floats
    """NaN wherever a cell has no number."""
    stray: Mask
    """Cells that are neither a finite number nor empty."""
    ambiguous: Mask
    """Cells such as 1,234, if nothing shows the decimal mark."""

    @property
    def likely(self) -> bool:
        """Whether the column is one of numbers, whatever else has got into it."""
        known = self.values[~np.isnan(self.values)]
        stray = int(self.stray.sum())
        return len(known) >= stray or len(np.unique(known)) > max(20, len(known) // 2)


def numbers(cells: Cells, mark: str | None, point_is_usual: bool) -> Numbers:
    """`mark` is the file's decimal mark, if it is known. A column may show another."""
    if cells.dtype != TEXT:
        stray = np.isinf(cells)
        return Numbers(np.where(stray, np.nan, cells), stray, np.zeros(len(cells), bool))
    values = plain_numbers(cells, mark, point_is_usual)
    stray, ambiguous = np.zeros((2, len(cells)), bool)
    if len(rest := np.flatnonzero(~np.isfinite(values))):
        codes, distinct = factorise(cells[rest])
        pairs = _all_readings(distinct)
        valid, mark = np.isfinite(pairs), _shown_mark(pairs) or mark
        chosen = np.where(valid[:, 1] & (~valid[:, 0] | (mark == ",")), pairs[:, 1], pairs[:, 0])
        values[rest] = np.where(np.isfinite(chosen), chosen, np.nan)[codes]
        stray[rest] = (~valid.any(axis=1) & ~np.array(list(map(is_empty, distinct))))[codes]
        ambiguous[rest] = (valid.all(axis=1) & (pairs[:, 0] != pairs[:, 1]) & (not mark))[codes]
    return Numbers(values, stray, ambiguous)


def plain_numbers(cells: Cells, mark: str | None, point_is_usual: bool) -> Floats:
    """The quick way, which leaves NaN for any cell that needs `readings`."""
    mark = mark or "." * point_is_usual
    if mark != ".":
        cells = np.strings.replace(cells, ".", "?")
    if mark == ",":
        cells = np.strings.replace(cells, ",", ".")
    try:
        values = cells.astype(np.float64)
    except ValueError:
        values = np.fromiter(map(_float, cells), np.float64, len(cells))
    values[np.strings.find(cells, "_") >= 0] = np.nan  # Python reads 1_2 as 12
    return values


def _float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
