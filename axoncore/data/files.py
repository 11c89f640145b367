"""Readers of `.npz` and UCR/UEA `.ts` files, and the choice of a reader."""

import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats
from axoncore.model.progress import Progress
from axoncore.model.schema import Schema

from .dataset import Dataset, from_arrays
from .delimited import SUFFIXES, read_table
from .options import Options
from .table import Table

MAX_BYTES = 2 << 30
"""Of a file, or of the arrays that a compressed one holds."""

_STAMPED = re.compile(r"\(\s*(-?\d+(?:\.\d*)?)\s*,([^(),]*)\)")


def read_file(
    path: Path, options: Options, learnt: Schema | None, progress: Progress
) -> Dataset | Table:
    """`learnt` is what a model knows of a table's columns."""
    reader = {".npz": _read_npz, ".ts": read_ts}.get(suffix := path.suffix.lower())
    if reader is None and suffix not in SUFFIXES:
        raise DataError(f"'{path}' is not a .csv, .ts or .npz file; save it as one of those.")
    _check_size(path, path.stat().st_size)
    try:
        if reader:
            return reader(path)
        schema = options.over(learnt or Schema())
        wanted = {*schema.needed, *options.columns}
        own = schema if learnt and learnt.label else None
        return read_table(path, wanted, own, options.decimal, progress)
    except UnicodeDecodeError as error:
        raise DataError(f"'{path}' is not UTF-8 text; save it as UTF-8.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(f"'{path}' holds more than {MAX_BYTES >> 30} GiB of data; split it up.")


def _read_npz(path: Path) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with np.load(path) as file:
            names = list(file)
            arrays = {}
            for key in ("x", "y", "lengths"):
                matches = [key] if key in names else [n for n in names if n.lower() == key]
                if matches:
                    arrays[key] = file[matches[0]]
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        cause = "it holds Python objects; pad sequences and add `lengths`"
        cause = cause if "allow_pickle" in str(error) else str(error)
        raise DataError(f"'{path}' cannot be read as .npz: {cause}.") from error
    if "x" not in arrays:
        raise DataError(
            f"'{path}' has no array named x, only {', '.join(names) or 'nothing'}; "
            "save it with numpy.savez(path, x=..., y=...)."
        )
    return from_arrays(**arrays, name=f"'{path}'")


def read_ts(path: Path) -> Dataset:
    """A line is one sequence: commas between steps, colons between features, then the label."""
    header: dict[str, list[str]] = {}
    sequences, labels, targets = [], [], []
    with path.open(encoding="utf-8-sig") as file:
        lines = [(number, line.strip()) for number, line in enumerate(file, 1)]

    def is_set(key: str) -> bool:
        return [word.lower() for word in header.get(key, [])[:1]] == ["true"]

    for number, line in lines:
        if not line or line[0] in "#%":
            continue
        if "@data" not in header:
            key, *words = line.split()
            header[key.lower()] = words
            continue
        where = f"'{path}', line {number},"
        columns = line.split(":")
        if is_set("@classlabel"):
            labels.append(_declared(columns.pop().strip(), header["@classlabel"][1:], where))
        elif is_set("@targetlabel"):
            targets.append(_sequence([columns.pop()], where)[0, 0])
        if is_set("@timestamps"):
            columns = _without_stamps(columns, where)
        sequences.append(_sequence(columns, where))
        if sequences[-1].shape[1] != sequences[0].shape[1]:
            raise DataError(
                f"{where} has {len(columns)} features, and the first sequence "
                f"{sequences[0].shape[1]}."
            )
    if "@data" not in header:
        raise DataError(f"'{path}' has no @data line, so it is not a UCR/UEA .ts file.")
    if not sequences:
        raise DataError(f"'{path}' has no sequences after @data.")
    data = from_arrays(sequences, labels or None, name=f"'{path}'")
    return replace(data, y=np.array(targets)) if targets else data


def _declared(label: str, declared: list[str], where: str) -> str:
    """The label as the header spells it."""
    if label in declared or not declared:
        return label
    for name in declared:
        if name.lower() == label.lower():
            return name
    raise DataError(f"{where} ends in '{label[:20]}', which is not one of its @classLabel names.")


def _without_stamps(columns: list[str], where: str) -> list[str]:
    """Turn `(0,1.5),(1,2.5)` into `1.5,2.5`."""
    pairs = [_STAMPED.findall(column) for column in columns]
    stamps = [[float(stamp) for stamp, _ in column] for column in pairs]
    if any(_STAMPED.sub("", column).strip(", ") for column in columns) or not all(
        times == sorted(set(stamps[0])) for times in stamps
    ):
        raise DataError(
            f"{where} needs (time,value) pairs whose times are rising numbers, the same in each "
            "feature."
        )
    return [",".join(value for _, value in column) for column in pairs]


def _sequence(columns: list[str], where: str) -> Floats:
    try:
        features = [np.array(c.replace("?", "nan").split(","), np.float64) for c in columns]
    except ValueError as error:
        raise DataError(
            f"{where} has something other than numbers between commas: {str(error)[:70]}."
        ) from error
    if len({len(feature) for feature in features}) != 1:
        raise DataError(f"{where} needs one or more features, all with the same number of steps.")
    sequence = np.stack(features, axis=1)
    # The archive pads its shorter sequences with missing values.
    present = np.flatnonzero(~np.isnan(sequence).all(axis=1))
    sequence = sequence[: present[-1] + 1] if len(present) else sequence
    if not np.isfinite(sequence).all():
        raise DataError(f"{where} has a missing value, NaN or an infinity; fill it in or drop it.")
    return sequence
