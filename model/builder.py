"""Sums of real weights over integer vectors, rounded into the rows of the integer graph."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from . import formats as f
from .errors import CompileError
from .formats import Floats, Ints
from .graph import Activation, Dense, Source, largest_sums

HEADROOM = 2.0
"""A value may grow this far past its calibrated peak before it clips."""
Z_STEP = 2.0**-f.Z_FRACTION
TANH_STEP = 2.0**-f.TANH_FRACTION

_LARGEST_SUM = 2 ** (f.SUM_BITS - 1) - 2**f.SHIFT_MAX
_BIAS = f.OFFSET_MAX >> f.SHIFT_MIN + 1  # steps; an offset holds them after any rounding

Real = Floats | float
"""One number for each element, or one for all."""


@dataclass(frozen=True, eq=False)
class Vector:
    """A vector of the graph, the real value of its integer step, and how large it may get."""

    source: Source
    width: int
    step: Real
    limit: Real

    def times(self, weights: Floats) -> Sum:
        return Sum({self: weights}, np.zeros(len(weights)))

    def scaled(self, factor: Real = 1.0) -> Sum:
        return self.times(np.eye(self.width) * factor)


@dataclass(frozen=True)
class Sum:
    """Real weights, by row and column, on each of some vectors, and a bias."""

    terms: dict[Vector, Floats]
    bias: Floats

    def __add__(self, other: Sum | Real) -> Sum:
        if not isinstance(other, Sum):
            return Sum(self.terms, self.bias + other)
        added = {vector: self.terms.get(vector, 0) + w for vector, w in other.terms.items()}
        return Sum(self.terms | added, self.bias + other.bias)

    def __mul__(self, factor: float) -> Sum:
        return Sum({vector: w * factor for vector, w in self.terms.items()}, self.bias * factor)

    @property
    def weights(self) -> Floats:
        """On the vectors' integers, side by side."""
        return np.hstack([w * vector.step for vector, w in self.terms.items()])

    @property
    def limit(self) -> Floats:
        bounds = ((np.abs(w) * vector.limit).sum(axis=1) for vector, w in self.terms.items())
        return sum(bounds, np.abs(self.bias))

    @property
    def is_copy(self) -> bool:
        first, *others = self.terms.values()
        return not others and not self.bias.any() and np.array_equal(first, np.eye(len(first)))

    def finest_step(self, limit: Real) -> Floats:
        """For each row, a step that reaches `limit` and leaves a shift for its weights and bias."""
        heaviest = np.abs(self.weights).max(axis=1)
        step = np.maximum(limit / f.VALUE_MAX, np.maximum(heaviest / 8, np.abs(self.bias) / _BIAS))
        if self.is_copy:  # a power of two apart, so that it is exact
            return heaviest * 2 ** np.ceil(np.log2(step / heaviest))
        return np.maximum(step, 2.0**-40)


@dataclass(frozen=True)
class Bundle:
    """Several vectors side by side. It stands for one `Vector` in a layer's sums."""

    parts: list[tuple[Vector, list[int]]]
    """Each with the elements that count."""

    @property
    def step(self) -> Real:
        return np.hstack([np.broadcast_to(v.step, v.width)[at] for v, at in self.parts])

    def times(self, weights: Floats) -> Sum:
        ends = np.cumsum([len(at) for _, at in self.parts])
        blocks = zip(self.parts, np.split(weights, ends[:-1], axis=1), strict=True)
        return reduce(add, (v.times(block @ np.eye(v.width)[at]) for (v, at), block in blocks))


Readable = Vector | Bundle


class Builder:
    """Collects a graph's operations. `name` and `bits` are those of the layer in hand."""

    def __init__(self) -> None:
        self.operations: list[Dense] = []
        self.name, self.bits = "", 8

    @property
    def next_vector(self) -> int:
        return len(self.operations) + 1

    def hidden(self, total: Sum, step: Real, activation: Activation, **details: Any) -> Source:
        """Add an operation whose z has `step`. Each row takes the largest shift that it fits."""
        weights, offset = total.weights / np.reshape(step, (-1, 1)), total.bias / step
        shift = np.full(len(weights), f.SHIFT_MAX)
        while True:
            dense = _rounded(total, weights * 2.0 ** shift[:, None], offset * 2.0**shift, self.bits)
            if not (over := _overflows(dense)).any():
                break
            shift = shift - over
            if shift.min() < f.SHIFT_MIN:
                raise CompileError(f"The weights of {self.name} are too large for fixed point.")
        if dense.weight_bits == 16 and not (dense.weights % 256).any():
            dense = replace(dense, weights=dense.weights // 256, weight_bits=8)
        self.operations.append(replace(dense, shift=shift, activation=activation, **details))
        return Source(len(self.operations))

    def steering(self, total: Sum, steers: int) -> None:
        """Add an operation whose sums are in units of 1. Its weights' ratios need 16 bits."""
        self.operations.append(
            replace(_rounded(total, total.weights, total.bias, 16), steers=steers)
        )

    def readout(self, total: Sum) -> float:
        """Its rows share the step returned, so that the class is the argmax of the raw sums."""
        weights, bias, bits = total.weights, total.bias, self.bits
        heaviest = np.abs(weights).max() * 2 ** (bits - 8) / f.WEIGHT_MAX[bits]
        step = max(heaviest, np.abs(bias).max() / f.OFFSET_MAX, 2.0**-40)
        while _overflows(dense := _rounded(total, weights / step, bias / step, bits)).any():
            step *= 2
        self.operations.append(dense)
        return float(step)


def _rounded(total: Sum, weights: Floats, offset: Floats, bits: int) -> Dense:
    """The weights and offsets are given in units of the sum."""
    too_large = 2.0**40  # to be refused, without overflowing an int64 on the way
    return Dense(
        sources=tuple(vector.source for vector in total.terms),
        weights=f.to_fixed(np.clip(weights, -too_large, too_large), bits - 8),
        weight_bits=bits,
        offset=f.to_fixed(np.clip(offset, -too_large, too_large)),
        shift=np.full(len(weights), f.SHIFT_MIN),
        activation=None,
    )


def _overflows(dense: Dense) -> Ints:
    """For each row, whether a weight, its offset or, on the worst inputs, its sum would not fit."""
    too_wide = np.abs(dense.weights).max(axis=1) > f.WEIGHT_MAX[dense.weight_bits]
    too_wide |= np.abs(dense.offset) > f.OFFSET_MAX
    worst = largest_sums(np.clip(dense.weights, -(2**16), 2**16), dense.weight_bits)
    return too_wide | (worst + np.abs(dense.offset) > _LARGEST_SUM)
