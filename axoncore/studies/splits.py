"""A study's data, split afresh for each seed as `train` would split it."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from axoncore.data import Dataset, load_data, training_splits
from axoncore.model.errors import DataError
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
