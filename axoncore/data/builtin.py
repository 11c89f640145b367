"""The data sets that have a name. Each gives a training split and a test split."""

import importlib.util
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from axoncore.model.schema import Feature, Schema

from .dataset import Dataset, from_arrays
from .files import read_ts

Splits = tuple[Dataset, Dataset]

_GENERATED = 1000
_NOISE = 0.05
_BEARINGS = 16
_BEARING_NOISE = 0.1  # even a perfect memory of the cue then errs, on 1 sequence in 200


def archive_path(name: str, split: str) -> Path:
    """A UEA file that sktime ships. Importing sktime to ask for it would take seconds."""
    package = importlib.util.find_spec("sktime")
    assert package is not None and package.origin is not None
    return Path(package.origin).parent / "datasets" / "data" / name / f"{name}_{split}.ts"


def _archive(name: str) -> Splits:
    return read_ts(archive_path(name, "TRAIN")), read_ts(archive_path(name, "TEST"))


def _scikit_learn(name: str) -> Splits:
    import sklearn.datasets

    bunch = getattr(sklearn.datasets, f"load_{name}")()
    data = from_arrays(bunch.data, bunch.target_names[bunch.target])
    medians = np.median(data.split(seed=0)[0].inputs.values, axis=0).tolist()
    schema = Schema(
        features=tuple(map(Feature, map(str, bunch.feature_names), medians, strict=True))
    )
    return replace(data, schema=schema).split(seed=0)


def _circles() -> Splits:
    """Rings of radius 1, 2 and 3, with noise of 0.2."""
    rng = np.random.default_rng(0)
    ring, angle = np.arange(_GENERATED) % 3, rng.uniform(0, 2 * np.pi, _GENERATED)
    x = (ring[:, None] + 1) * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return from_arrays(x + rng.normal(0, 0.2, x.shape), ring).split(seed=0)


def _radar_history(rng: np.random.Generator, label: int) -> np.ndarray:
    speed = (2 * label - 1) * rng.uniform(0.2, 1) * (1 - np.arange(8) / 8)
    return np.stack([-np.cumsum(speed[::-1])[::-1] / 4, speed], axis=1)


def _mode_history(rng: np.random.Generator, label: int) -> np.ndarray:
    return np.tile(np.eye(2)[label] * rng.uniform(0.8, 1.2), (2, 1))


def _still_tail(rng: np.random.Generator, depth: int) -> np.ndarray:
    return np.zeros((depth, 2))


def _pointing(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * labels / _BEARINGS
    clean = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return clean + rng.normal(0, _BEARING_NOISE, clean.shape)


def _cue(rng: np.random.Generator, label: int) -> np.ndarray:
    return _pointing(rng, np.full(2, label))


def _distractors(rng: np.random.Generator, depth: int) -> np.ndarray:
    return _pointing(rng, rng.integers(_BEARINGS, size=depth))


class MemoryTask(NamedTuple):
    """A noisy history that shows the class, then a tail that does not. Depth counts its steps."""

    history: Callable[[np.random.Generator, int], np.ndarray]
    depth: int
    """The greatest that training sees."""
    tail: Callable[[np.random.Generator, int], np.ndarray] = _still_tail
    classes: int = 2
    noise: float = _NOISE
    third: tuple[float, float] = (0.5, 0.5)
    """The third input, in the history and in the tail."""

    def draw(self, rng: np.random.Generator, count: int, depth: int | None = None) -> Dataset:
        """Balanced classes, with tails of `depth` steps, or else of any that training sees."""
        labels, sequences = np.arange(count) % self.classes, []
        for label in labels.tolist():
            clean = self.history(rng, label)
            tail = self.tail(rng, depth or int(rng.integers(1, self.depth + 1)))
            observed = np.vstack([clean + rng.normal(0, self.noise, clean.shape), tail])
            third = np.repeat(self.third, [len(clean), len(tail)])
            sequences.append(np.column_stack([observed, third]))
        return from_arrays(sequences, labels)

    def splits(self) -> Splits:
        return self.draw(np.random.default_rng(0), _GENERATED).split(seed=0)


MEMORY_TASKS = {
    "radar": MemoryTask(_radar_history, 12),
    "mode": MemoryTask(_mode_history, 8),
    "distract": MemoryTask(_cue, 12, _distractors, _BEARINGS, noise=0, third=(0, 1)),
}

BUILT_IN: dict[str, Callable[[], Splits]] = {
    "japanese-vowels": partial(_archive, "JapaneseVowels"),
    "basic-motions": partial(_archive, "BasicMotions"),
    **{name: task.splits for name, task in MEMORY_TASKS.items()},
    "iris": partial(_scikit_learn, "iris"),
    "circles": _circles,
    "wine": partial(_scikit_learn, "wine"),
    "breast-cancer": partial(_scikit_learn, "breast_cancer"),
}
