"""One operation's weights, arranged as the dot product reads them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from . import formats as f
from .formats import Ints
from .graph import Dense, split_bytes
from .program import ROW, STEERS, RowKind, pack


def even(count: int) -> int:
    return count + count % 2


@dataclass(frozen=True)
class Shape:
    """How an operation is cut into groups of rows, and each group into beats."""

    op: Dense
    widths: tuple[int, ...]
    """Of each source."""
    lanes: int
    paired: bool = False
    measures: bool = False
    """Its first row measures the x term. A paired shape needs that, unless the last one's holds."""

    @property
    def per_beat(self) -> int:
        return 2 if self.paired else 1

    @property
    def rows(self) -> int:
        return self.measures + self.op.neurons * self.op.weight_bits // 8

    @property
    def groups(self) -> list[int]:
        """The rows in each group.

        The short group comes first in a polarized layer, where it is work that need not wait for
        p. Elsewhere it comes last, where it shortens the wait for the layer's last activation.
        """
        whole, rest = divmod(self.rows, self.lanes)
        groups = [self.lanes] * whole + [rest] * bool(rest)
        return groups[::-1] if self.op.polarization else groups

    @cached_property
    def parts(self) -> list[Ints]:
        """For each source, the bytes by row and column, filled up to whole beats."""
        weights = self.op.weights
        if self.op.weight_bits == 16:
            weights = np.stack(split_bytes(weights)[::-1], axis=1).reshape(2 * len(weights), -1)
        parts = np.split(weights, np.cumsum(self.widths)[:-1], axis=1)
        above = (int(self.measures), 0)
        return [np.pad(w, [above, (0, -w.shape[1] % self.per_beat)]) for w in parts]

    @cached_property
    def offsets(self) -> Ints:
        """For each row, with what rounds its shift and takes out Winograd's w term."""
        op = self.op
        offsets = op.offset + ((1 << op.shift >> 1) if op.activation else 0)
        if op.weight_bits == 16:
            offsets = np.stack([0 * offsets, offsets], axis=1).ravel()
        if self.measures:
            offsets = np.append(-1, offsets)
        if self.paired:
            offsets = offsets - sum((w[:, ::2] * w[:, 1::2]).sum(axis=1) for w in self.parts)
        return offsets

    @cached_property
    def beats(self) -> list[list[range]]:
        """For each group and source, the beats to read.

        A group leaves out the zeros at either end, so that a diagonal costs a beat a row. Paired
        groups cannot, since they share one x term.
        """
        if self.paired:
            return [[range(part.shape[1] // 2) for part in self.parts]] * len(self.groups)
        beats = []
        for start, end in pairwise(np.cumsum([0, *self.groups])):
            used = [np.flatnonzero(part[start:end].any(axis=0)) for part in self.parts]
            spans = [range(at[0], at[-1] + 1) if len(at) else range(0) for at in used]
            beats.append(spans if any(spans) else [range(1), *spans[1:]])
        return beats

    @cached_property
    def words(self) -> int:
        return sum(len(span) for group in self.beats for span in group)

    @cached_property
    def cycles(self) -> int:
        """An estimate, good enough to choose between paired and not."""
        groups = zip(self.beats, self.groups, strict=True)
        return sum(max(sum(map(len, spans)) + 1, rows + 3) for spans, rows in groups)


@dataclass(frozen=True)
class Matrix:
    weights: Ints
    """Bytes by word and lane."""
    pairs: Ints
    """The same for the odd columns; empty unless paired."""
    row_words: list[int]


def arrange(shape: Shape) -> Matrix:
    op = shape.op
    kinds = [_kind(op)] * op.neurons
    shifts = op.shift if op.activation else np.full(op.neurons, f.SHIFT_MIN)
    shifts = shifts + STEERS * (op.steers is not None)
    if op.weight_bits == 16:
        kinds = [RowKind.LOW, kinds[0]] * op.neurons
        shifts = np.repeat(shifts, 2)
    if shape.measures:
        kinds = [RowKind.CORRECTION, *kinds]
        shifts = np.append(f.SHIFT_MIN, shifts)

    blocks, per_beat = [], shape.per_beat
    for (start, end), spans in zip(
        pairwise(np.cumsum([0, *shape.groups])), shape.beats, strict=True
    ):
        for part, span in zip(shape.parts, spans, strict=True):
            block = part[start:end, span.start * per_beat : span.stop * per_beat]
            blocks.append(np.pad(block, [(0, shape.lanes - len(block)), (0, 0)]).T)
    columns = np.vstack(blocks)
    row_words = [
        pack(ROW, shift=shift - f.SHIFT_MIN, kind=kind, last=index == len(kinds) - 1)
        for index, (shift, kind) in enumerate(zip(shifts, kinds, strict=True))
    ]
    pairs = columns[1::2] if shape.paired else columns[:0]
    return Matrix(columns[:: shape.per_beat], pairs, row_words)


def _kind(op: Dense) -> RowKind:
    if op.activation is None:
        return RowKind.OUTPUT
    if op.polarization:
        return RowKind.POLARIZED
    return RowKind["REFLECTING_" * bool(op.reflection) + op.activation.upper()]
