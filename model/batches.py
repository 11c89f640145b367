"""Shuffled, padded batches for training, a few at a time, so that memory stays bounded."""

from typing import NamedTuple

import numpy as np

from .network import Array
from .sequences import Sequences
from .settings import Settings


class Examples(NamedTuple):
    inputs: Sequences
    """Standardised."""
    targets: Array
    """The index of each class or, for regression, a standardised column for each output."""


class Batches(NamedTuple):
    """Axes run by batch, then step (for the first three), then sequence."""

    x: Array
    noise: Array
    """Standard normal, in the shape of x; None without noise."""
    share: Array
    """Each step's share of the readout; zero on padding."""
    y: Array
    rarity: Array
    """Weights under which every class counts alike."""


class Batcher:
    """Deals epoch after epoch. What it deals does not depend on how much is taken at once."""

    def __init__(self, rng: np.random.Generator, settings: Settings, examples: Examples) -> None:
        self._shuffler, self._noise = rng.spawn(2)
        self._settings, (self._inputs, self._targets) = settings, examples
        count = len(self._inputs)
        self.size = min(settings.batch, count)
        self.per_epoch = -(-count // self.size)
        self._waiting = np.empty((0, self.size), np.int64)
        self._rarity = np.ones(count, np.float32)
        if settings.task != "regression":
            members = np.bincount(self._targets)
            self._rarity[:] = count / len(members) / members[self._targets]

    def take(self, count: int) -> Batches:
        """Their length is a power of two or the longest there is, so that few shapes arise."""
        inputs = self._inputs
        while len(self._waiting) < count:
            # An epoch's last batch is filled up from its first, so that all have one shape.
            epoch = np.resize(self._shuffler.permutation(len(inputs)), (self.per_epoch, self.size))
            self._waiting = np.vstack([self._waiting, epoch])
        chosen, self._waiting = self._waiting[:count], self._waiting[count:]

        starts, lengths = inputs.starts[chosen][:, None], inputs.lengths[chosen][:, None]
        steps = np.arange(min(1 << int(lengths.max() - 1).bit_length(), inputs.longest))[:, None]
        x = inputs.values.take(starts + np.minimum(steps, lengths - 1), axis=0).astype(np.float32)
        noisy = self._settings.noise and self._settings.task != "regression"
        mean = self._settings.readout == "mean"
        return Batches(
            x=x,
            noise=self._noise.standard_normal(x.shape, np.float32) if noisy else None,
            share=((steps < lengths) / lengths if mean else steps == lengths - 1).astype(x.dtype),
            y=self._targets[chosen],
            rarity=self._rarity[chosen],
        )


def side_by_side(*arrays: Array, batches: int) -> Array:
    """One field of several seeds' batches, with a new second axis.

    Zeros even out the steps, and fill it up to the number of `batches`.
    """
    shape = max(array.shape for array in arrays)
    stacked = np.zeros((batches, len(arrays), *shape[1:]), arrays[0].dtype)
    for index, array in enumerate(arrays):
        stacked[: len(array), index, : array.shape[1]] = array
    return stacked
