"""Read a live stream of text, one step on each line."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats
from axoncore.model.progress import log

_NUMBER_START = re.compile(r"[-+\u2212]?(\.?\d|(nan|inf|infinity)$)", re.IGNORECASE)


def read_steps(lines: Iterable[str], features: int) -> Iterator[Floats]:
    """Numbers stand between commas, semicolons, tabs or spaces; with the last three, a comma is a
    decimal mark. Empty lines are skipped, and so are titles and headers before the first step.
    """
    started = False
    for number, line in enumerate(lines, 1):
        cells = _cells(line, features)
        if not any(cells):
            if line.strip():
                log.info("Skipping line %d, whose cells are all empty", number)
            continue
        if not started and _is_heading(cells, features):
            log.info("Skipping line %d as a heading; features are read by position", number)
            continue
        started = True
        for cell in cells:
            if not _is_number(cell) or not np.isfinite(_number(cell)):
                found = "NaN" if cell.lower() == "nan" else f"'{cell[:20]}'"
                raise DataError(f"Line {number} has {found} where a finite number should be.")
        if len(cells) != features:
            raise DataError(
                f"Line {number} has {len(cells)} features but the model takes {features}."
            )
        yield np.array([_number(cell) for cell in cells])
    if not started:
        raise DataError(f"The input ended without a line of {features} numbers.")


def is_step(line: str, features: int) -> bool:
    cells = _cells(line, features)
    return len(cells) == features and all(map(_is_number, cells))


def _is_heading(cells: list[str], features: int) -> bool:
    """A first step with a mistake in it is not one, so that it is refused and not skipped."""
    if _NUMBER_START.match(next(filter(None, cells))):
        return False
    numbers = sum(map(_is_number, cells))
    return numbers == 0 or (numbers < features and len(cells) != features)


def _cells(line: str, features: int) -> list[str]:
    separator = next((mark for mark in ";\t" if mark in line), None)
    if (
        separator is None
        and "," in line
        and (", " in line or not 1 < len(line.split()) == features)
    ):
        separator = ","
    cells = [cell.strip().strip('"') for cell in line.split(separator)]
    while len(cells) > features and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True
