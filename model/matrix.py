"""One operation's weights, arranged as the dot product reads them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from . import formats as f
from .formats import Ints
from .graph import Dense, split_bytes
from .program import ROW, RowKind, pack


def even(count: int) -> int:
    return count + count % 2


@dataclass(frozen=True)
class Shape:
    """How an operation is cut into groups of rows, and each group into beats."""

    op: Dense
    widths: tuple[int, ...]
    """Of each source."""
    lanes: int
    paired: bool

    @property
    def per_beat(self) -> int:
        return 2 if self.paired else 1

    @property
    def beats(self) -> list[int]:
        """For each source."""
        return [-(-width // self.per_beat) for width in self.widths]

    @property
    def rows(self) -> int:
        return self.paired + self.op.neurons * self.op.weight_bits // 8

    @property
    def groups(self) -> list[int]:
        """The rows in each group.

        The short group comes first in a polarized layer, where it is work that need not wait for
        p. Elsewhere it comes last, where it shortens the wait for the layer's last activation.
        """
        whole, rest = divmod(self.rows, self.lanes)
        groups = [self.lanes] * whole + [rest] * bool(rest)
        return groups[::-1] if self.op.polarization else groups

    @property
    def words(self) -> int:
        return len(self.groups) * sum(self.beats)

    @property
    def cycles(self) -> int:
        """An estimate, good enough to choose between paired and not."""
        return sum(max(sum(self.beats) + 1, rows + 3) for rows in self.groups)


@dataclass(frozen=True)
class Matrix:
    weights: Ints
    """Bytes by word and lane."""
    pairs: Ints
    """The same for the odd columns; empty unless paired."""
    row_words: list[int]
    offsets: Ints


def arrange(shape: Shape) -> Matrix:
    op = shape.op
    parts = np.split(op.weights, np.cumsum(shape.widths)[:-1], axis=1)
    weights = np.hstack([np.pad(w, [(0, 0), (0, -w.shape[1] % shape.per_beat)]) for w in parts])

    kind = {"tanh": RowKind.TANH, "relu": RowKind.RELU, None: RowKind.OUTPUT}[op.activation]
    kinds = [RowKind.POLARIZED if op.polarization else kind] * op.neurons
    shifts = op.shift
    offsets = op.offset + ((1 << op.shift >> 1) if op.activation else 0)  # half a step rounds
    if op.weight_bits == 16:
        high, low = split_bytes(weights)
        weights = np.stack([low, high], axis=1).reshape(2 * op.neurons, -1)
        kinds = [RowKind.LOW, kinds[0]] * op.neurons
        shifts = np.repeat(shifts, 2)
        offsets = np.stack([0 * offsets, offsets], axis=1).ravel()
    if shape.paired:
        offsets = np.append(-1, offsets - (weights[:, ::2] * weights[:, 1::2]).sum(axis=1))
        weights = np.pad(weights, [(1, 0), (0, 0)])
        kinds = [RowKind.CORRECTION, *kinds]
        shifts = np.append(f.SHIFT_MIN, shifts)

    columns = np.vstack(
        [
            np.pad(weights[start:end], [(0, shape.lanes - (end - start)), (0, 0)]).T
            for start, end in pairwise(np.cumsum([0, *shape.groups]))
        ]
    )
    row_words = [
        pack(ROW, shift=shift - f.SHIFT_MIN, kind=kind, last=index == len(kinds) - 1)
        for index, (shift, kind) in enumerate(zip(shifts, kinds, strict=True))
    ]
    pairs = columns[1::2] if shape.paired else columns[:0]
    return Matrix(columns[:: shape.per_beat], pairs, row_words, offsets)
