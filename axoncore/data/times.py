"""Read a column of times: numbers, dates, or times of day."""

import re
import warnings
from typing import Any

import numpy as np

from axoncore.model.formats import Floats

from .cells import Cells
from .table import Table

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\w+,? )?(\d{1,4}([-/.])\d\d?\3\d{1,4}|\d\d?:\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d|{_MONTH} \d\d?,? ).{{0,30}}",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d+:\d\d(:\d\d([.,]\d+)?)?")
_HALF_DAY_S = 12 * 3600


def are_dates(cells: Cells) -> bool:
    sample = cells[cells != ""][:100].tolist()
    return 2 * sum(bool(_DATE.fullmatch(cell)) for cell in sample) > len(sample)


def read_times(table: Table, name: str, day_first: bool | None) -> tuple[Floats, bool | None]:
    """Numbers as they are and dates in seconds, and whether their day comes first, if that shows.

    `day_first` settles dates that can be read both ways.
    """
    cells = table.text(name)
    table.refuse(name, cells == "", "where a time should be; fill it in or remove the row")
    if not are_dates(cells[:100]):
        times = table.numbers(name, ", or write dates as 2024-01-31 23:59:59")
        table.refuse(name, np.isnan(times), "where a time should be; fill it in or remove the row")
        return times, None

    readings = _readings(cells.astype(object))
    wrong = min((np.isnan(times) for times in readings.values()), key=np.sum)
    table.refuse(name, wrong, "which is not a time like the others; write 2024-01-31 23:59:59")
    readings = {order: times for order, times in readings.items() if not np.isnan(times).any()}
    order, times = next(iter(readings.items()))
    if len(readings) > 1:
        if day_first is not None:
            return readings[day_first], day_first
        # Within one day, both readings give the same steps.
        differ = np.abs(np.diff(readings[True] - readings[False], prepend=np.nan)) > 1
        table.refuse(name, differ, "whose day may be first or second; write dates as 2024-01-31")
        order = None
    if _CLOCK.fullmatch(cells[0]):
        back = np.diff(times, prepend=times[0]) < -_HALF_DAY_S
        table.refuse(name, back, "which may be on the next day; add the date to each time")
    return times, order


def _readings(cells: Any) -> dict[bool | None, Floats]:
    """By whether the day is taken to come first. NaN is where a cell cannot be read so."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    def seconds(spans: Any) -> Floats:
        return np.asarray(spans / pd.Timedelta(seconds=1), np.float64)

    def dates(form: str | None, day_first: bool = False) -> Floats:
        options = {"dayfirst": day_first, "utc": True, "errors": "coerce"}
        found = pd.to_datetime(cells, format=form or "mixed", **options)
        return seconds(found - pd.Timestamp(0, unit="s", tz="UTC"))

    first = cells[0]
    if _CLOCK.fullmatch(first):
        full = [cell.replace(",", ".") + ":00" * (cell.count(":") == 1) for cell in cells]
        return {None: seconds(pd.to_timedelta(full, errors="coerce"))}
    if re.match(r"\d{4}", first) and not np.isnan(times := dates("ISO8601"))[0]:
        return {None: times}
    with warnings.catch_warnings(action="ignore"):  # that it found the day in the other place
        if not re.match(r"\d\d?[-/.]\d", first):
            return {None: dates(guess_datetime_format(first))}
        orders = [True] if re.match(r"\d\d?\.", first) else [True, False]
        forms = {order: guess_datetime_format(first, dayfirst=order) for order in orders}
        if form := forms[True] == forms.get(False) and forms[True]:
            forms = {form.startswith("%d"): form}
        return {order: dates(form, order) for order, form in forms.items()}
