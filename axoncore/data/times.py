"""Read a column of times: numbers, dates, or times of day."""

import re
import warnings
from typing import Any

import numpy as np
from msgspec.structs import replace

from axoncore.model.formats import Floats
from axoncore.model.schema import Schema

from .cells import Cells
from .table import Table

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\w+,? )?(\d{1,4}([-/.])\d\d?\3\d{1,4}|\d\d?:\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d|{_MONTH} \d\d?,? |\d{{4}}-\d\d$).{{0,30}}",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d+:\d\d(:\d\d([.,]\d+)?)?")
_HALF_DAY_S = 12 * 3600


def are_dates(cells: Cells) -> bool:
    sample = cells[cells != ""][:100].tolist()
    return 2 * sum(bool(_DATE.fullmatch(cell)) for cell in sample) > len(sample)


def read_times(table: Table, schema: Schema) -> tuple[Floats, Schema]:
    """Numbers as they are and dates in seconds, and `schema` with how they are written."""
    assert schema.time
    name, cells = schema.time, table.text(schema.time)
    absent = "where a time should be; fill it in or remove the row"
    table.refuse(name, cells == "", absent)
    dated = are_dates(cells[:100])
    if schema.gap and schema.dated == (not dated):
        table.refuse(
            name,
            cells != "",
            f"but the model learnt from {'numbers' if dated else 'dates'} there; write the times "
            "as in training, or give the longest step within a window as --gap",
        )
    schema = replace(schema, dated=dated)
    if not dated:
        times = table.numbers(name, ", or write dates as 2024-01-31 23:59:59")
        table.refuse(name, np.isnan(times), absent)
        return times, schema

    readings = _readings(cells.astype(object))
    wrong = min((np.isnan(times) for times in readings.values()), key=np.sum)
    table.refuse(name, wrong, "which is not a time like the others; write 2024-01-31 23:59:59")
    readings = {order: times for order, times in readings.items() if not np.isnan(times).any()}
    order, times = next(iter(readings.items()))
    if len(readings) > 1:
        if schema.day_first is not None:
            return readings[schema.day_first], schema
        # Within one day, both readings give the same steps.
        differ = np.abs(np.diff(readings[True] - readings[False], prepend=np.nan)) > 1
        table.refuse(name, differ, "whose day may be first or second; write dates as 2024-01-31")
        order = None
    if _CLOCK.fullmatch(cells[0]):
        back = np.diff(times, prepend=times[0]) < -_HALF_DAY_S
        table.refuse(name, back, "which may be on the next day; add the date to each time")
    return times, schema if order is None else replace(schema, day_first=order)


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
        places = (re.match(r"(\d\d?)\D(\d\d?)", cell) for cell in {cell[:5] for cell in cells})
        largest = np.max([[int(place[1]), int(place[2])] for place in places if place], axis=0)
        orders = [False] if largest[1] > 12 else [True, False]
        if largest[0] > 12 or "." in first[:3]:  # nobody writes the month first between points
            orders = [True]
        return {each: dates(guess_datetime_format(first, dayfirst=each), each) for each in orders}
