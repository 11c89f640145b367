"""The integer graph: a network as the golden model and the engine run it. It knows no chip."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from . import formats as f
from .formats import Floats, Ints

Activation = Literal["tanh", "relu", "linear"]
Echo = Literal["added", "gain", "result", "passed", "share"]


class Source(NamedTuple):
    """Vector 0 is the input and vector k + 1 the result of operation k."""

    vector: int
    delayed: bool = False
    """Read it as the step before left it; at first it is zero."""


@dataclass(frozen=True)
class Polarization:
    """See `arithmetic.gain` and `arithmetic.normalize` for what the numbers mean."""

    fine_direction: Ints
    strength: Ints
    bias: Ints
    reach: int
    mu: int

    @cached_property
    def direction(self) -> Ints:
        return self.fine_direction >> f.GUARD_BITS


@dataclass(frozen=True)
class Split:
    """A beta for each neuron, or one for all. By default it lets everything through."""

    beta: Ints = field(default_factory=lambda: np.array([f.BETA_MAX]))
    reflected: bool = False
    """The part is R of the signal and the rest T, not the other way round."""


@dataclass(frozen=True, kw_only=True)
class Reflection:
    """A split before the activation and one after it, with two queues for what they leave.

        z      = saturate(round(sum / 2**shift) + carry)
        gain   = share of `before`                 + echo, if that is "gain"
        a      = activation(z * gain               + echo, if "added")
        share  = share of `after`, or (1 + echo) / 2 if "share"
        result = a * share                         + echo, if "result"
        carry' = z - z * gain
        echo'  = a - a * share                     + echo, if "passed"

    An operation takes the oldest vector of a queue, which must be as wide as itself, and a step
    leaves both queues empty. Whoever builds the graph sees to it that the last three lines fit
    their 16 bits, and that an echo which becomes a share lies within +-1.
    """

    before: Split = field(default_factory=Split)
    after: Split = field(default_factory=Split)
    takes_carry: bool = False
    gives_carry: bool = False
    echo: Echo | None = None
    gives_echo: bool = False

    @property
    def queues(self) -> dict[str, tuple[bool, bool]]:
        """Whether it takes from each, and whether it gives to it."""
        return {
            "carries": (self.takes_carry, self.gives_carry),
            "echoes": (self.echo is not None, self.gives_echo),
        }


@dataclass(frozen=True, kw_only=True)
class Dense:
    """A matrix product with its output stage.

        sum = weights . sources + offset      16-bit weights drop the product's low byte first
        z   = saturate(round(sum / 2**shift))
        a   = activation(z), or with polarization, tanh(z * gain + bias)

    Without an activation the result is the sum itself. Those that `steer` are such and come after
    all that have one, and so is the readout, which comes last.
    A `reflection` goes with tanh or "linear", which only saturates and always has one. Nothing
    waits in its queues during a polarized operation. No offset exceeds OFFSET_MAX.
    """

    sources: tuple[Source, ...]
    weights: Ints
    weight_bits: int
    offset: Ints
    shift: Ints
    activation: Activation | None
    polarization: Polarization | None = None
    reflection: Reflection | None = None
    steers: int | None = None
    """The polarized operation whose p it blends, with the 6 words of `arithmetic.blend`."""

    @property
    def neurons(self) -> int:
        return len(self.weights)

    @property
    def dropped_bits(self) -> int:
        return self.weight_bits - 8


@dataclass(frozen=True)
class Graph:
    inputs: int
    operations: tuple[Dense, ...]

    @property
    def widths(self) -> list[int]:
        """The width of each vector."""
        return [self.inputs] + [operation.neurons for operation in self.operations]

    @property
    def outputs(self) -> int:
        return self.operations[-1].neurons

    @cached_property
    def hidden(self) -> tuple[Dense, ...]:
        return tuple(op for op in self.operations if op.activation)

    @cached_property
    def polarized(self) -> dict[int, Polarization]:
        """By operation."""
        return {k: op.polarization for k, op in enumerate(self.hidden) if op.polarization}

    @cached_property
    def steering(self) -> dict[int, int]:
        """By each steered operation, the one that steers it."""
        return {op.steers: k for k, op in enumerate(self.operations) if op.steers is not None}

    def with_directions(self, fine_directions: dict[int, Ints]) -> Graph:
        operations = list(self.operations)
        for index, fine in fine_directions.items():
            polarization = replace(self.polarized[index], fine_direction=fine)
            operations[index] = replace(operations[index], polarization=polarization)
        return Graph(self.inputs, tuple(operations))

    @property
    def recurrent(self) -> bool:
        return any(source.delayed for op in self.operations for source in op.sources)

    @property
    def stateful(self) -> bool:
        return self.recurrent or bool(self.polarized)

    @property
    def macs(self) -> int:
        """Useful multiply-accumulates in a step: the zeros around a diagonal do not count."""
        count = 0
        for op in self.operations:
            ends = np.cumsum([self.widths[source.vector] for source in op.sources])
            for part in np.split(op.weights, ends[:-1], axis=1):
                diagonal = np.array_equal(part, np.diag(part.diagonal()))
                count += len(part) if diagonal else part.size
        return count


@dataclass
class Registers:
    """What a hidden operation holds after a step; any leading axes count streams."""

    a: Ints
    v: Ints
    c: Ints
    heading: Ints
    intrinsic: Ints
    """The heading before the blend, in an operation that is steered."""

    @classmethod
    def initial(cls, neurons: int, *streams: int) -> Registers:
        shapes: list[list[int]] = [[neurons], [2], [2], [], []]
        return cls(*(np.zeros((*streams, *shape), np.int64) for shape in shapes))

    @property
    def radians(self) -> Floats:
        """The angle of p."""
        return f.to_radians(self.heading, f.HEADING_BITS)

    def __getitem__(self, streams: int | slice | None) -> Registers:
        return Registers(*(part[streams] for part in vars(self).values()))


def largest_sums(weights: Ints, weight_bits: int) -> Ints:
    """A bound on each row's product, whatever the inputs. With 16 bits it covers either byte."""
    if weight_bits == 16:
        weights = np.maximum(np.abs(weights) // 256 + 1, np.abs(split_bytes(weights)[1]))
    return np.abs(weights).sum(axis=1) * -f.VALUE_MIN


def split_bytes(weights: Ints) -> tuple[Ints, Ints]:
    """The signed bytes with 256 * high + low equal to each weight."""
    high = (weights + 128) >> 8
    return high, weights - 256 * high
