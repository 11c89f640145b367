"""Sequences of different lengths, stored end to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import DataError
from .formats import Ints

MAX_VALUES = 1 << 28
"""Of inputs that are in memory at once."""
_PART_STEPS = 1 << 18


def check_size(values: int, mend: str) -> None:
    if values > MAX_VALUES:
        raise DataError(f"The data makes {values:,} input values, over {MAX_VALUES:,}; {mend}.")


@dataclass(frozen=True)
class Sequences:
    """`values` has a row for each step. A table is a set of sequences of one step."""

    values: NDArray[Any]
    lengths: Ints

    @classmethod
    def of(cls, sequences: list[NDArray[Any]]) -> Sequences:
        return cls(np.concatenate(sequences), np.array([len(s) for s in sequences], np.int64))

    @classmethod
    def table(cls, samples: NDArray[Any]) -> Sequences:
        return cls(samples, np.ones(len(samples), np.int64))

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    @property
    def features(self) -> int:
        return int(self.values.shape[1])

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self.values[self.starts[index] : self.starts[index] + self.lengths[index]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[index] for index in range(len(self)))

    def take(self, indices: Ints) -> Sequences:
        lengths = self.lengths[indices]
        check_size(int(lengths.sum()) * self.features, "take fewer windows with a longer --stride")
        moved = self.starts[indices] - (np.cumsum(lengths) - lengths)
        return Sequences(self.values[np.arange(lengths.sum()) + np.repeat(moved, lengths)], lengths)

    def holding(self, values: NDArray[Any]) -> Sequences:
        """The same sequences, with `values` in place of their own."""
        return Sequences(values, self.lengths)

    def parts(self) -> Iterator[Sequences]:
        """All the sequences in order, in parts that can be run."""
        yield self

    def batches(self, size: int) -> Iterator[Iterator[Ints]]:
        """For each batch of sequences, the rows of `values` that each of its steps reads.

        Longer sequences come first, so those still running are always the first of their batch,
        and nothing is padded.
        """
        order = np.argsort(-self.lengths, kind="stable")
        for first in range(0, len(order), size):
            chosen = order[first : first + size]
            yield _steps(self.starts[chosen], self.lengths[chosen])

    def pool(self, per_step: NDArray[Any], mean: bool) -> NDArray[Any]:
        """The last or the mean of each sequence's rows of `per_step`."""
        if mean:
            return np.add.reduceat(per_step, self.starts) / self.lengths[:, None]
        return per_step[self.starts + self.lengths - 1]


@dataclass(frozen=True)
class Windows(Sequences):
    """Sequences that may share rows of `values`, which are held once.

    What runs a network needs them end to end, as `take`, `holding` and `parts` give them.
    """

    offsets: Ints

    @cached_property
    def starts(self) -> Ints:
        return self.offsets

    def holding(self, values: NDArray[Any]) -> Sequences:
        return Windows(values, self.lengths, self.offsets).take(np.arange(len(self)))

    def parts(self) -> Iterator[Sequences]:
        size = max(_PART_STEPS // self.longest, min(256, MAX_VALUES // self[0].size), 1)
        for first in range(0, len(self), size):
            yield self.take(np.arange(first, min(first + size, len(self))))


def _steps(starts: Ints, lengths: Ints) -> Iterator[Ints]:
    running = np.searchsorted(-lengths, -np.arange(lengths[0]))
    return (starts[:count] + step for step, count in enumerate(running))
