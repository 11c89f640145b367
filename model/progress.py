"""How long work says where it is. The command line shows both kinds; a program may."""

import logging
from collections.abc import Callable

log = logging.getLogger("axoncore")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""


def silent(task: str, done: int, total: int) -> None:
    """The Progress that shows nothing."""


def part_of(progress: Progress, before: int, size: int, whole: int) -> Progress:
    """For work that is `size` parts of a `whole`, after `before` others."""
    return lambda task, done, total: progress(task, before * total + size * done, whole * total)
