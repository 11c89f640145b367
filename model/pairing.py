"""Choose the operations that run at two MACs a lane, while the engine's pair words last."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from . import formats as f
from .graph import Graph
from .matrix import Shape
from .spec import EngineSpec


def choose_shapes(graph: Graph, spec: EngineSpec, streams: int) -> list[Shape]:
    """Those that gain most come first.

    On one stream, operations in a row with the same sources, such as gates, share one x term. They
    are tried together as well as alone.
    """
    plain = [
        Shape(op, tuple(graph.widths[source.vector] for source in op.sources), spec.lanes)
        for op in graph.operations
    ]
    following = [replace(shape, paired=True) for shape in plain]
    measuring = [replace(shape, measures=True) for shape in following]
    runs = [
        list(run)
        for _, run in groupby(
            range(len(plain)), lambda k: plain[k].op.sources if streams == 1 else k
        )
    ]
    firsts = {run[0] for run in runs}

    def shapes(paired: set[int]) -> list[Shape]:
        return [
            (following if k - 1 in paired and k not in firsts else measuring)[k]
            if k in paired
            else shape
            for k, shape in enumerate(plain)
        ]

    def cycles(paired: set[int]) -> int:
        return sum(shape.cycles for shape in shapes(paired))

    def fits(paired: set[int]) -> bool:
        chosen = shapes(paired)
        return (
            sum(chosen[k].words for k in paired) < spec.pair_words  # the last word stays zero
            and sum(shape.rows for shape in chosen) <= spec.rows
            and all(np.abs(chosen[k].offsets).max() < 2 ** (f.OFFSET_BITS - 1) for k in paired)
        )

    paired: set[int] = set()
    candidates = [{k} for k in range(len(plain))] + [set(run) for run in runs if len(run) > 1]
    for more in sorted(candidates, key=cycles):
        if cycles(paired | more) < cycles(paired) and fits(paired | more):
            paired |= more
    return shapes(paired)
