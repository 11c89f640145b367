"""A study's data, split afresh for each seed as `train` would split it."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from axoncore.data import Dataset, load_data, training_splits
from axoncore.data.builtin import BUILT_IN
from axoncore.model.errors import DataError, SettingsError
from axoncore.model.formats import Ints
from axoncore.model.model import Scaling
from axoncore.model.progress import log
from axoncore.training import scaling_of, targets_of


class Split(NamedTuple):
    training: Dataset
    held_out: Dataset
    labels: tuple[Any, ...]
    targets: Ints
    """Of the training part, as indices of `labels`."""
    scaling: Scaling
    digest: str


class Source:
    """Labelled data under a name. Only its first split says what was done with the columns."""

    def __init__(self, name: str, data: Any, **columns: Any) -> None:
        self.name = name
        with quiet():
            self._data = load_data(data, **columns)
        self._splits = {0: self._split(0)}

    def __getitem__(self, seed: int) -> Split:
        if seed not in self._splits:
            with quiet():
                self._splits[seed] = self._split(seed)
        return self._splits[seed]

    def __getstate__(self) -> dict[str, Any]:
        """A worker splits the data again, so that one copy travels and not one for each seed."""
        return vars(self) | {"_splits": {}}

    def _split(self, seed: int) -> Split:
        parts = training, held_out = training_splits(self._data, None, "auto", seed)
        if training.task == "regression":
            raise DataError(
                f"The labels of {self.name} are amounts, and the study compares accuracies; give "
                "data with classes."
            )
        if not len(held_out):
            raise DataError(f"{self.name} has too few samples to hold any out; give more.")
        labels, targets, _ = targets_of(training, say_why=False)
        scaling, digest = scaling_of(training), hashlib.sha256()
        for part in parts:
            for array in (part.inputs.values, part.inputs.starts, part.inputs.lengths, part.y):
                digest.update(np.asarray(array).tobytes())
        return Split(training, held_out, labels, targets, scaling, digest.hexdigest())


def sources_of(own: Iterable[str], data: Any, columns: dict[str, Any]) -> list[Source]:
    """The user's `data`, or else the study's `own` built-in sets."""
    if data is None:
        if given := [name for name, value in columns.items() if value]:
            raise SettingsError(f"--{given[0]} describes your own data; give that with --data.")
        with quiet():
            return [Source(name, name) for name in own]
    name = Path(data).name if isinstance(data, str | os.PathLike) else "your data"
    known = {each.replace("-", ""): each for each in BUILT_IN}
    return [Source(known.get(re.sub("[-_ ]", "", name.lower()), name), data, **columns)]


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back the messages that every run would repeat."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    log.addFilter(drop)
    try:
        yield
    finally:
        log.removeFilter(drop)
