"""The study's tasks. Each gives every seed its own training, validation and test data."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from axoncore.data.builtin import MEMORY_TASKS
from axoncore.data.holdout import SHARE, at_random
from axoncore.model.errors import DataError
from axoncore.model.formats import Ints
from axoncore.model.model import Scaling
from axoncore.model.sequences import Sequences

from ..splits import Source
from .exams import Exam

HORIZON = 100
"""The greatest depth that is tested."""
EXAM_SEQUENCES = 192
_VALIDATION_SEQUENCES = 96
_TRAINING_SEQUENCES = 640


class Material(NamedTuple):
    """Of one seed, with raw inputs."""

    inputs: Sequences
    targets: Ints
    classes: int
    scaling: Scaling
    validation: Exam
    test: Exam


@dataclass(frozen=True)
class Memory:
    """A built-in task with a tail, drawn afresh."""

    name: str

    @property
    def depth(self) -> int:
        """The greatest that training sees."""
        return MEMORY_TASKS[self.name].depth

    def causes(self, seed: int) -> Any:
        return self.name

    def __getitem__(self, seed: int) -> Material:
        return _drawn(self.name, seed)


@lru_cache(32)  # every job of a task wants the same
def _drawn(name: str, seed: int) -> Material:
    task, (first, second, third) = MEMORY_TASKS[name], _generators(seed)

    def exam(rng: np.random.Generator, count: int) -> Exam:
        data = task.draw(rng, count, HORIZON)
        answers = np.repeat(np.asarray(data.y)[:, None], HORIZON, axis=1)
        return Exam(data.inputs, answers, data.inputs.longest - HORIZON)

    training = task.draw(first, _TRAINING_SEQUENCES)
    exams = exam(second, _VALIDATION_SEQUENCES), exam(third, EXAM_SEQUENCES)
    scaling = Scaling.fit(training.inputs.values)
    return Material(training.inputs, np.asarray(training.y), task.classes, scaling, *exams)


def _generators(seed: int) -> list[np.random.Generator]:
    """Three that share nothing with each other, nor with the one that training seeds."""
    return [np.random.default_rng([seed, part, 1]) for part in range(3)]


@dataclass(frozen=True)
class Latched:
    """A task with two more inputs, which hold the last o of the history from then on."""

    task: Memory

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def depth(self) -> int:
        return self.task.depth

    def causes(self, seed: int) -> Any:
        return "latched", self.name

    def __getitem__(self, seed: int) -> Material:
        def widened(inputs: Sequences) -> Sequences:
            held = (x[np.minimum(np.arange(len(x)), last), :2] for x in inputs)
            return inputs.holding(np.hstack([inputs.values, np.vstack(list(held))]))

        plain = self.task[seed]
        last = int(plain.test.turns[0]) - 1
        inputs = widened(plain.inputs)
        exams = (each._replace(inputs=widened(each.inputs)) for each in plain[-2:])
        return Material(inputs, plain.targets, plain.classes, Scaling.fit(inputs.values), *exams)


class Recorded:
    """A data set. A fifth of what `train` would train on is kept back for validation."""

    depth = 1

    def __init__(self, source: Source) -> None:
        self.name, self._source = source.name, source
        if source[0].training.inputs.longest == 1:
            raise DataError(
                f"{self.name} has no time axis, and p acts from one step to the next; give "
                "sequences, or say how the table holds them with --sequence or --window."
            )
        if not len(self[0].validation.inputs):
            raise DataError(f"{self.name} has too few samples to validate on; give more.")

    def causes(self, seed: int) -> Any:
        return self._source[seed].digest

    def __getitem__(self, seed: int) -> Material:
        split = self._source[seed]
        held = at_random(split.targets, seed, SHARE)
        (inputs, targets), (unseen, answers) = (
            (split.training.inputs.take(np.flatnonzero(part)), split.targets[part])
            for part in (~held, held)
        )
        indices = {label: index for index, label in enumerate(split.labels)}
        wanted = np.array([indices.get(y, -1) for y in np.asarray(split.held_out.y).tolist()])
        test = split.held_out.inputs.take(np.arange(len(wanted)))
        exams = Exam(unseen, answers[:, None]), Exam(test, wanted[:, None])
        return Material(inputs, targets, len(indices), split.scaling, *exams)


_POINTS = {"E": (1, 0), "N": (0, 1), "W": (-1, 0), "S": (0, -1)}
TAUGHT, UNTAUGHT = ("E", "N", "W", "S", "NE", "SW"), ("NW", "SE")
INSTRUCTION, STIMULUS = (0, 1, 2, 3), (4, 5)
_INSTRUCTED_STEPS = 2


@dataclass(frozen=True)
class Compass:
    """An instruction names a side, and each point that follows lies on it or does not.

    The instruction has an input for each of east, north, west and south, and two of them together
    name the side between. It is given for two steps. With `turned`, every one means the side that
    many degrees further on.
    """

    instructions: tuple[str, ...] = TAUGHT
    turned: float = 0
    examples: int = 2 * _TRAINING_SEQUENCES
    name = "compass"
    depth = 4

    def causes(self, seed: int) -> Any:
        return self

    def __getitem__(self, seed: int) -> Material:
        first, second, third = _generators(seed)
        taught = self._draw(first, self.examples)
        depths = first.integers(1, self.depth + 1, self.examples)
        cut = [x[: _INSTRUCTED_STEPS + d] for x, d in zip(taught.inputs, depths, strict=True)]
        features = taught.inputs.features
        return Material(
            *(Sequences.of(cut), taught.answers[np.arange(self.examples), depths - 1], 2),
            Scaling(np.zeros(features), np.ones(features)),
            *(self._draw(second, _VALIDATION_SEQUENCES), self._draw(third, EXAM_SEQUENCES)),
        )

    def _draw(self, rng: np.random.Generator, count: int) -> Exam:
        words = [self.instructions[k % len(self.instructions)] for k in range(count)]
        lit = np.array([[point in word for point in _POINTS] for word in words], float)
        sides = lit @ np.array(list(_POINTS.values())) @ [1, 1j]
        points = rng.standard_normal((count, self.depth, 2))
        facing = points @ [1, 1j] / (sides * np.exp(1j * np.radians(self.turned)))[:, None]
        x = np.zeros((count, _INSTRUCTED_STEPS + self.depth, len(INSTRUCTION + STIMULUS)))
        x[:, :_INSTRUCTED_STEPS, INSTRUCTION] = (lit * rng.uniform(0.8, 1.2, lit.shape))[:, None]
        x[:, _INSTRUCTED_STEPS:, STIMULUS] = points
        return Exam(Sequences.of(list(x)), (facing.real > 0).astype(np.int64), _INSTRUCTED_STEPS)


Task = Memory | Latched | Recorded | Compass
