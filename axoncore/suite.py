"""The standard shapes, timed beside the fastest open engine that we know for these chips."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .benchmark import count_cycles, random_inputs, stream_counts
from .boards.board import BoardLike
from .model.calibration import calibrate
from .model.compiler import lower
from .model.errors import FitError
from .model.graph import Graph, Source
from .model.parameters import untrained
from .model.progress import Progress, log, silent
from .model.random_graph import random_dense
from .model.sequences import Sequences
from .model.settings import make_settings
from .targets import Target

# MARLANN (SymbioticEDA, commit aacc17f), by static timing on an iCE40UP5K and on an ECP5-85F of
# grade 6. docs/performance.md says how its figures were taken.
BASELINE = "MARLANN"
_BASELINE_HZ = {"ice40": 30.14e6, "ecp5": 54.12e6}

# The kind, the widths from inputs to outputs, and the baseline's simulated cycles a step. The
# baseline's recurrent shapes are a layer alone, which two widths stand for.
SHAPES = [
    ("mlp", (4, 8, 3), 22),
    ("mlp", (2, 16, 8, 3), 51),
    ("mlp", (13, 16, 8, 3), 64),
    ("mlp", (30, 16, 8, 2), 79),
    ("rnn", (4, 48), 222),
    ("rnn", (4, 128), 2501),
    ("rnn", (4, 256), 9077),
    ("rnn", (4, 48, 2), None),
    ("rnn", (4, 128, 2), None),
    ("gru", (12, 32, 9), None),
    ("lstm", (12, 32, 9), None),
    ("polarized", (4, 48), None),
    ("polarized", (12, 48, 9), None),
    ("polarized", (4, 256, 2), None),
]


@dataclass(frozen=True, kw_only=True)
class ShapeSpeed:
    shape: str
    streams: int
    cycles_per_step: float
    latency_cycles: int
    macs_per_cycle: float
    step_s: float
    baseline_step_s: float | None
    times_baseline: float | None
    cycles_by_streams: dict[int, float]
    """With one, and with the most that fit."""


@dataclass(frozen=True, kw_only=True)
class Suite:
    measured_on: str
    target: str
    clock_hz: int
    baseline: str
    baseline_clock_hz: float
    shapes: list[ShapeSpeed]
    too_large: list[str]
    times_baseline: float | None
    """The geometric mean over the shapes that have a baseline and fit."""


def bench_suite(
    *,
    on: str = "sim",
    board: BoardLike = None,
    baud: int | None = None,
    progress: Progress = silent,
) -> Suite:
    """With random 8-bit weights. Recurrent shapes count with one stream, and MLPs with the most."""
    speeds, too_large = [], []
    with Target(on, board, baud).connect() as link:
        clock_hz, baseline_hz = link.identity.clock_hz, _BASELINE_HZ[link.identity.cells]
        for done, (kind, widths, baseline_cycles) in enumerate(SHAPES):
            progress("Timing the shapes", done, len(SHAPES))
            name, graph = f"{kind} {'-'.join(map(str, widths))}", graph_of(kind, widths)
            most = stream_counts(graph, link.identity.spec)[-1]
            try:
                cycles = count_cycles(link, graph, random_inputs(graph), most, silent)
            except FitError as error:
                log.warning("Leaving out %s. %s", name, error)
                too_large.append(name)
                continue
            streams = 1 if graph.recurrent else most
            per_step = cycles.by_streams[streams]
            macs = graph.operations[0].weights.size if len(widths) == 2 else graph.macs
            baseline_s = baseline_cycles and baseline_cycles / baseline_hz
            speeds.append(
                ShapeSpeed(
                    shape=name,
                    streams=streams,
                    cycles_per_step=per_step,
                    latency_cycles=cycles.latency,
                    macs_per_cycle=macs / per_step,
                    step_s=per_step / clock_hz,
                    baseline_step_s=baseline_s,
                    times_baseline=baseline_s and baseline_s * clock_hz / per_step,
                    cycles_by_streams=cycles.by_streams,
                )
            )
    ratios = [speed.times_baseline for speed in speeds if speed.times_baseline]
    return Suite(
        measured_on=link.measured_on,
        target=link.pipe.name,
        clock_hz=clock_hz,
        baseline=BASELINE,
        baseline_clock_hz=baseline_hz,
        shapes=speeds,
        too_large=too_large,
        times_baseline=float(np.exp(np.log(ratios).mean())) if ratios else None,
    )


def graph_of(kind: str, widths: tuple[int, ...]) -> Graph:
    """A network of that shape with random weights, on which its speed does not depend."""
    if len(widths) == 2:  # a graph must end in a readout, so this one reads a single neuron
        layer, readout = graph_of(kind, (*widths, 1)).operations
        first = np.eye(1, widths[1], dtype=np.int64)
        return Graph(widths[0], (layer, replace(readout, weights=first)))
    rng, operations = np.random.default_rng(0), []
    if kind in ("gru", "lstm"):
        settings = make_settings(kind, {"hidden": widths[1:-1], "readout": "last"})
        network, x = untrained(settings, 0, widths[0], widths[-1]), rng.normal(size=(1, widths[0]))
        return lower(network, calibrate(network, Sequences.table(x), 8, silent)).graph
    for index, (columns, rows) in enumerate(pairwise(widths)):
        is_hidden = index < len(widths) - 2
        loops = is_hidden and kind != "mlp"
        sources = (Source(index), *[Source(index + 1, delayed=True)] * loops)
        activation = ("polarized" if kind == "polarized" else "tanh") if is_hidden else None
        operations.append(random_dense(rng, sources, rows, columns + rows * loops, activation, 8))
    return Graph(widths[0], tuple(operations))
