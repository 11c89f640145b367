"""One operation's weights, arranged as the dot product reads them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from . import formats as f
from .formats import Ints
from .graph import Dense, split_bytes
from .program import ROW, STEERS, RowKind, pack


def even(count: int) -> int:
    return count + count % 2


class Run(NamedTuple):
    """Beats that read one source, by the first column of each."""

    source: int
    columns: range

    @property
    def paired(self) -> bool:
        return self.columns.step == 2


@dataclass(frozen=True)
class Shape:
    """How an operation is cut into groups of rows, and each group into beats."""

    op: Dense
    widths: tuple[int, ...]
    """Of each source."""
    lanes: int
    pairs: int = 0
    """How many beats of each group are paired. They take its first columns."""
    measures: bool = False
    """Its first row measures the x term, as pairs need unless it is known by other means."""

    @property
    def most_pairs(self) -> int:
        return sum(map(even, self.widths)) // 2

    @property
    def rows(self) -> int:
        return self.measures + self.op.neurons * self.op.weight_bits // 8

    @property
    def groups(self) -> list[int]:
        """The rows in each group.

        The short group comes first in a polarized layer, where it is work that need not wait for
        p, and if it is the row of zeros alone and so skips beats. Elsewhere it comes last, where it
        shortens the wait for the layer's last activation. But groups of so few beats that they
        would wait for the drain share the rows evenly.
        """
        whole, rest = divmod(self.rows, self.lanes)
        groups = [self.lanes] * whole + [rest] * bool(rest)
        if self.op.polarization or (self.measures and rest == 1 and self.pairs < self.most_pairs):
            return groups[::-1]
        if self.pairs == self.most_pairs <= self.lanes:
            return [len(each) for each in np.array_split(range(self.rows), len(groups))]
        return groups

    @cached_property
    def paired_columns(self) -> list[int]:
        """For each source."""
        ends = np.minimum(np.cumsum([0, *map(even, self.widths)]), 2 * self.pairs)
        return np.diff(ends).tolist()

    @cached_property
    def parts(self) -> list[Ints]:
        """For each source, the bytes by row and column, filled up to whole pairs."""
        weights = self.op.weights
        if self.op.weight_bits == 16:
            weights = np.stack(split_bytes(weights)[::-1], axis=1).reshape(2 * len(weights), -1)
        parts = np.split(weights, np.cumsum(self.widths)[:-1], axis=1)
        above = (int(self.measures), 0)
        return [np.pad(w, [above, (0, w.shape[1] % 2)]) for w in parts]

    @cached_property
    def offsets(self) -> Ints:
        """For each row, with what rounds its shift and takes out Winograd's w term."""
        op = self.op
        offsets = op.offset + ((1 << op.shift >> 1) if op.activation else 0)
        if op.weight_bits == 16:
            offsets = np.stack([0 * offsets, offsets], axis=1).ravel()
        if self.measures:
            offsets = np.append(-1, offsets)
        for w, end in zip(self.parts, self.paired_columns, strict=True):
            offsets = offsets - (w[:, :end:2] * w[:, 1:end:2]).sum(axis=1)
        return offsets

    @cached_property
    def runs(self) -> list[list[Run]]:
        """For each group, what it reads.

        It leaves out the zeros at either end of a source, so that a diagonal costs a beat a row.
        Paired columns are always read, since all groups share one x term.
        """
        groups = []
        for start, end in pairwise(np.cumsum([0, *self.groups])):
            runs = []
            for source, (part, paired) in enumerate(
                zip(self.parts, self.paired_columns, strict=True)
            ):
                runs += [Run(source, range(0, paired, 2))] * bool(paired)
                if len(used := paired + np.flatnonzero(part[start:end, paired:].any(axis=0))):
                    runs.append(Run(source, range(used[0], used[-1] + 1)))
            groups.append(runs or [Run(0, range(1))])
        return groups

    @cached_property
    def beats(self) -> list[int]:
        """For each group."""
        return [sum(len(run.columns) for run in runs) for runs in self.runs]

    @property
    def words(self) -> int:
        return sum(self.beats)

    @property
    def pair_words(self) -> int:
        return self.pairs * len(self.groups)

    @cached_property
    def cycles(self) -> int:
        """An estimate, good enough to choose what to pair."""
        return sum(max(each) + 1 for each in zip(self.beats, self.groups, strict=True))


@dataclass(frozen=True)
class Matrix:
    weights: Ints
    """Bytes by word and lane."""
    pairs: Ints
    """The same for the second column of each paired beat."""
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

    weights, pairs = [], [np.zeros((0, shape.lanes), np.int64)]
    for (start, end), runs in zip(pairwise(np.cumsum([0, *shape.groups])), shape.runs, strict=True):
        for run in runs:
            block = shape.parts[run.source][start:end]
            words = np.pad(block, [(0, shape.lanes - len(block)), (0, 0)]).T
            weights.append(words[run.columns])
            if run.paired:
                pairs.append(words[1:][run.columns])
    row_words = [
        pack(ROW, shift=shift - f.SHIFT_MIN, kind=kind, last=index == len(kinds) - 1)
        for index, (shift, kind) in enumerate(zip(shifts, kinds, strict=True))
    ]
    return Matrix(np.vstack(weights), np.vstack(pairs), row_words)


def _kind(op: Dense) -> RowKind:
    if op.activation is None:
        return RowKind.OUTPUT
    if op.polarization:
        return RowKind.POLARIZED
    return RowKind["REFLECTING_" * bool(op.reflection) + op.activation.upper()]
