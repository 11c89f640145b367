"""Choose the operations that run at two MACs a lane, while the engine's pair words last."""

from dataclasses import replace
from itertools import groupby
from typing import Literal

import numpy as np

from . import formats as f
from .graph import Graph
from .matrix import Shape
from .spec import EngineSpec

Pairing = Literal["in part", "whole", "none"]


def choose_shapes(graph: Graph, spec: EngineSpec, turns: int, pairing: Pairing) -> list[Shape]:
    """Those that gain most come first, and then one may be paired in part with what is left.

    On one stream, operations in a row with the same sources, such as gates, share one x term. They
    are tried together as well as alone.
    """
    plain = [
        Shape(op, tuple(graph.widths[source.vector] for source in op.sources), spec.lanes)
        for op in graph.operations
    ]
    if pairing == "none":
        return plain
    following = [replace(shape, pairs=shape.most_pairs) for shape in plain]
    measuring = [replace(shape, measures=not spec.spare_dsps) for shape in following]
    runs = [
        list(run)
        for _, run in groupby(range(len(plain)), lambda k: plain[k].op.sources if turns == 1 else k)
    ]
    firsts = {run[0] for run in runs}

    def shapes(paired: set[int]) -> list[Shape]:
        return [
            (following if k - 1 in paired and k not in firsts else measuring)[k]
            if k in paired
            else shape
            for k, shape in enumerate(plain)
        ]

    def free_words(chosen: list[Shape]) -> int:
        return spec.pair_words - 1 - sum(shape.pair_words for shape in chosen)  # one stays zero

    def fits(chosen: list[Shape]) -> bool:
        offsets = (np.abs(shape.offsets).max() for shape in chosen if shape.pairs)
        return (
            free_words(chosen) >= 0
            and sum(shape.rows for shape in chosen) <= spec.rows
            and max(offsets, default=0) < 2 ** (f.OFFSET_BITS - 1)
        )

    paired: set[int] = set()
    candidates = [{k} for k in range(len(plain))] + [set(run) for run in runs if len(run) > 1]
    for more in sorted(candidates, key=lambda alone: _cycles(shapes(alone))):
        if _cycles(trial := shapes(paired | more)) < _cycles(shapes(paired)) and fits(trial):
            paired |= more

    whole, trials = shapes(paired), []
    for k, shape in enumerate(measuring):
        pairs = free_words(whole) // len(shape.groups)
        if pairing == "in part" and k not in paired and 0 < pairs < shape.most_pairs:
            trials.append([*whole[:k], replace(shape, pairs=pairs), *whole[k + 1 :]])
    return min([whole, *filter(fits, trials)], key=_cycles)


def _cycles(shapes: list[Shape]) -> int:
    return sum(shape.cycles for shape in shapes)
