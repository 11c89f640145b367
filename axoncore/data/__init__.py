"""Data from a built-in name, a file or arrays."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from axoncore.model.errors import DataError

from .builtin import BUILT_IN
from .dataset import Dataset, from_arrays
from .files import read_file

__all__ = ["Dataset", "load_data", "load_splits"]


def load_data(source: Any, y: Any = None, *, lengths: Any = None) -> Dataset:
    """Load a built-in name, a `.ts` or `.npz` file, or arrays with optional labels `y`.

    A built-in name gives both its splits, or one with `:train` or `:test`. Arrays are samples by
    features, samples by time by features (padded, if `lengths` are given), or a list of time by
    features.
    """
    first, second = load_splits(source, y, lengths=lengths)
    if second is None:
        return first
    assert first.y is not None and second.y is not None
    return from_arrays([*first.x, *second.x], np.concatenate([first.y, second.y]))


def load_splits(
    source: Any, y: Any = None, *, lengths: Any = None
) -> tuple[Dataset, Dataset | None]:
    """Like `load_data`, but a built-in name with no split gives its test split separately."""
    if not isinstance(source, str | os.PathLike | Dataset):
        return from_arrays(source, y, lengths), None
    if y is not None or lengths is not None:
        raise DataError("Labels and lengths go with arrays; a name or a file brings its own.")
    if isinstance(source, Dataset):
        return source, None
    path = Path(source)
    if path.suffix and path.is_file():
        return read_file(path), None

    name, _, split = str(source).lower().partition(":")
    for known, load in BUILT_IN.items():
        if re.sub("[-_ ]", "", name) == known.replace("-", ""):
            if split not in ("", "train", "test"):
                raise DataError(f"{known} has no split '{split}'; choose train or test.")
            train, test = load()
            return {"": (train, test), "train": (train, None), "test": (test, None)}[split]
    raise DataError(
        f"'{source}' is neither a .ts or .npz file nor a built-in name ({', '.join(BUILT_IN)})."
    )
