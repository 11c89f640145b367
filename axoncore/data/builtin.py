"""The data sets that have a name. Each gives a training split and a test split."""

import importlib.util
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from axoncore.model.schema import Feature, Schema

from .dataset import Dataset, from_arrays
from .files import read_ts

Splits = tuple[Dataset, Dataset]

_GENERATED = 1000
_NOISE = 0.05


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
    schema = Schema(features=tuple(map(Feature, map(str, bunch.feature_names), medians)))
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


def _memory_task(history: Callable[[np.random.Generator, int], np.ndarray], depth: int) -> Splits:
    """A noisy history that shows the class, then 1 to `depth` steps that do not."""
    rng = np.random.default_rng(0)
    labels = np.arange(_GENERATED) % 2
    sequences = []
    for label in labels.tolist():
        clean = history(rng, label)
        tail = np.zeros((rng.integers(1, depth + 1), 2))
        observed = np.vstack([clean + rng.normal(0, _NOISE, clean.shape), tail])
        sequences.append(np.pad(observed, [(0, 0), (0, 1)], constant_values=0.5))
    return from_arrays(sequences, labels).split(seed=0)


BUILT_IN: dict[str, Callable[[], Splits]] = {
    "japanese-vowels": partial(_archive, "JapaneseVowels"),
    "basic-motions": partial(_archive, "BasicMotions"),
    "radar": partial(_memory_task, _radar_history, 12),
    "mode": partial(_memory_task, _mode_history, 8),
    "iris": partial(_scikit_learn, "iris"),
    "circles": _circles,
    "wine": partial(_scikit_learn, "wine"),
    "breast-cancer": partial(_scikit_learn, "breast_cancer"),
}
