"""Sequences with the answers that are wanted of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from axoncore.model.formats import Floats, Ints
from axoncore.model.sequences import Sequences


class Exam(NamedTuple):
    inputs: Sequences
    answers: Ints
    """By sequence and depth, for the steps of its tail. Without a tail, there is one column."""
    history: int | None = None
    """The steps before the tail, if there is one."""

    def part(self, count: int, depth: int | None = None) -> Exam:
        """At most `count` sequences, with their tails cut to `depth`."""
        chosen = np.arange(len(self.inputs))
        if self.history is None:  # these may be sorted by class
            chosen = np.random.default_rng(0).permutation(chosen)
        chosen = chosen[:count]
        inputs, answers = self.inputs.take(chosen), self.answers[chosen, :depth]
        if self.history is not None:
            inputs = Sequences.of([x[: self.history + answers.shape[1]] for x in inputs])
        return Exam(inputs, answers, self.history)

    @property
    def turns(self) -> Ints:
        """For each sequence, the first step of its tail, or else its middle one."""
        lengths = self.inputs.lengths
        return lengths // 2 if self.history is None else np.full(len(lengths), self.history)

    def choices(self, outputs: NDArray[np.number], mean: bool) -> Ints:
        """From the outputs of every step, in the shape of `answers`."""
        if self.history is None:
            return self.inputs.pool(outputs, mean).argmax(axis=1)[:, None]
        return outputs.argmax(axis=1).reshape(len(self.inputs), -1)[:, self.history :]

    def by_depth(self, outputs: NDArray[np.number], mean: bool) -> Floats:
        """The accuracy."""
        return (self.choices(outputs, mean) == self.answers).mean(axis=0)
