"""Labels: whether they name classes or are amounts, and reading them from a table."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats
from axoncore.model.progress import log

from .cells import Mask, category, factorise, key, tidy
from .table import Table, listed

_FEW_CLASSES = 20
_NUMBERED_CLASSES = 100
_LONGEST_LABEL = 200  # characters


def are_whole(values: NDArray[Any]) -> bool:
    return bool(((np.abs(values, dtype=np.float64) < 1e18) & (values == np.floor(values))).all())


def are_amounts(values: NDArray[Any]) -> bool:
    """Whether numbers are more likely a regression's targets than classes."""
    if not are_whole(values):
        return True
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _FEW_CLASSES:
        return len(distinct) > max(len(values) / 2, 5)
    numbered = distinct[0] in (0, 1) and np.ptp(distinct) + 1 == len(distinct) <= _NUMBERED_CLASSES
    return not (numbered and 4 * counts.min() >= counts.max(initial=8))


def for_task(y: NDArray[Any], task: str) -> NDArray[Any]:
    """Floats for regression, and integers or text for classification."""
    # Arrays of integers are the usual way to give classes, so it takes more to read them otherwise.
    amounts = y.dtype.kind == "i" and are_amounts(y) and np.median(np.unique_counts(y).counts) <= 2
    if task == "regression" or (task == "auto" and amounts):
        try:
            return y.astype(np.float64)
        except ValueError as error:
            raise DataError(f"Regression needs numbers as labels ({error}).") from error
    if task == "classification" and y.dtype.kind == "f":
        return y.astype(np.int64 if are_whole(y) else str)
    return y


def known(y: NDArray[Any]) -> Mask:
    """Where there is a label."""
    return ~np.isnan(y) if y.dtype.kind in "if" else y != ""


def find_label(table: Table) -> str | None:
    """The one column whose name says that it is the label."""
    *_, last = table.columns
    names = [name for name in table.columns if key(name) in ("label", "labels", "target")]
    names += [last] * (key(last) == "class")
    return names[0] if len(names) == 1 else None


def read_labels(table: Table, name: str, task: str) -> NDArray[Any]:
    """Floats for regression and text for classes, with NaN and "" where a row has no label."""
    parsed = table.parse(name)
    present: Floats = parsed.values[known(parsed.values)]
    if task == "regression" or (task == "auto" and parsed.likely and are_amounts(present)):
        mend = ", or --set task=classification" * (task == "auto")
        return table.numbers(name, mend, parsed).astype(np.float64)

    codes, spellings = factorise(table.text(name))
    long = np.array([len(spelling) > _LONGEST_LABEL for spelling in spellings])[codes]
    table.refuse(name, long, f"which is too long for a class; shorten it to {_LONGEST_LABEL}")
    numbered = not parsed.stray.any() and are_whole(present)
    if numbered and not any(re.match(r"0\d", spelling) for spelling in spellings):
        values = table.numbers(name, parsed=parsed)
        return np.where(known(values), np.nan_to_num(values).astype(np.int64).astype(str), "")
    commonest = {"": ""}
    for index in np.argsort(-np.bincount(codes), kind="stable"):
        commonest.setdefault(category(spellings[index]), tidy(spellings[index]))
    names = [commonest[category(spelling)] for spelling in spellings]
    if other := [(a, b) for a, b in zip(spellings, names, strict=True) if b and tidy(a) != b]:
        log.info("Reading the label %s as %s", *(listed(x, 3) for x in zip(*other, strict=True)))
    return np.array(names, object)[codes]


def as_classes(y: NDArray[Any]) -> NDArray[Any]:
    """Labels that are all known, as integers if they are written so."""
    if y.dtype.kind == "f":
        return y
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in set(y.tolist()))
    return y.astype(np.int64 if whole else str)
