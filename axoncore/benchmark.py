"""Measure a model's speed on the chip, by its own cycle counter, and through the link."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .boards.board import BoardLike
from .device import Device
from .link import Link
from .model import formats as f
from .model.errors import FitError, MismatchError
from .model.formats import Ints
from .model.golden import Golden
from .model.graph import Graph
from .model.layout import lay_out
from .model.model import Model
from .model.progress import Progress, silent
from .model.spec import EngineSpec
from .targets import Target, data_for

BRIDGE_LATENCY_S = 1e-3
"""Each way, of a simulated board's USB bridge."""
PERCENTILES = (50, 90, 99)

# A run of twice as many steps is timed too. The difference leaves out filling and draining.
_STEPS = 32
# Single steps to time, and seconds to stream for. A simulation is slow, and hardly varies.
_EFFORT = {"board": (200, 1.0), "simulation": (12, 0.04)}


@dataclass(frozen=True, kw_only=True)
class LinkSpeed:
    """One stream, with every step's inputs sent and its outputs returned."""

    timed_by: str
    """`simulated time` or `wall clock`."""
    baud: int
    load_s: float
    round_trips_s: list[float]
    """Of single steps, from sending the inputs to having the outputs."""
    latency_percentiles_s: dict[str, float]
    steps: int
    steps_per_second: float
    share_of_time: float
    """In which the engine was not computing."""
    share_of_wire: float
    """Of the baud rate, filled with inputs or with outputs, whichever are more."""
    retries: int


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    clock_hz: int
    cycles_per_step: float
    """Sustained, over all streams together, with inputs replayed on the chip."""
    latency_cycles: int
    """For one step of one stream alone, until its outputs are summed and p is updated."""
    streams: int
    measured_on: str
    """`board` or `simulation`."""
    target: str
    steps_per_second: float
    macs_per_cycle: float
    weight_bits: tuple[int, ...]
    activation_bits: int
    cycles_by_streams: dict[int, float]
    link: LinkSpeed


class Cycles(NamedTuple):
    latency: int
    by_streams: dict[int, float]
    streams: int
    """The number asked for, or else the fastest."""


def bench(
    model: Model,
    data: Any = None,
    *,
    on: str = "sim",
    board: BoardLike = None,
    baud: int | None = None,
    streams: int | None = None,
    progress: Progress = silent,
    **columns: Any,
) -> Benchmark:
    """Time a model, and check every result that comes back against the golden model.

    Without `streams`, it tries 1, 2, 4... as far as they fit, and reports the fastest. The inputs
    are the first steps of `data`, or random; the engine's timing does not depend on them.
    """
    target, graph = Target(on, board, baud), model.compiled.graph
    target.check_fit(graph, 1 if streams is None else streams)
    if data is None:
        inputs = random_inputs(graph)
    else:
        dataset = data_for(model, data, False, progress, **columns)
        inputs = model.quantise(dataset.inputs.take(np.arange(min(len(dataset), 1000))))[0].values

    with target.connect(latency_s=BRIDGE_LATENCY_S) as link:
        cycles = count_cycles(link, graph, inputs, streams, progress)
        clock_hz, per_step = link.identity.clock_hz, cycles.by_streams[cycles.streams]
        return Benchmark(
            clock_hz=clock_hz,
            cycles_per_step=per_step,
            latency_cycles=cycles.latency,
            streams=cycles.streams,
            measured_on=link.measured_on,
            target=link.pipe.name,
            steps_per_second=clock_hz / per_step,
            macs_per_cycle=graph.macs / per_step,
            weight_bits=model.calibration.weight_bits,
            activation_bits=f.VALUE_BITS,
            cycles_by_streams=cycles.by_streams,
            link=_time_link(link, graph, inputs, cycles.by_streams[1] / clock_hz, progress),
        )


def random_inputs(graph: Graph) -> Ints:
    return np.random.default_rng(0).integers(-4096, 4096, (256, graph.inputs))


def stream_counts(graph: Graph, spec: EngineSpec) -> list[int]:
    """1, 2, 4... as far as they fit."""
    counts = [1]
    with suppress(FitError):
        while 2 * counts[-1] <= spec.streams:
            counts.append(lay_out(graph, spec, 2 * counts[-1]).streams)
    return counts


def count_cycles(
    link: Link, graph: Graph, inputs: Ints, streams: int | None, progress: Progress
) -> Cycles:
    counts = sorted({1, streams}) if streams else stream_counts(graph, link.identity.spec)
    lengths, latencies, by_streams = (1, _STEPS, 2 * _STEPS), [], {}
    for count in counts:
        device = Device(link, graph, streams=count, progress=progress)
        chosen = list(np.resize(inputs, (count, graph.inputs)))
        alone, short, long = (device.replay(chosen, steps) for steps in lengths)
        for x, got in zip(chosen, device.step(chosen), strict=True):
            _check(got, Golden(graph).feed(np.tile(x, (sum(lengths) + 1, 1)))[-1])
        latencies.append(alone)
        by_streams[count] = (long - short) / (_STEPS * count)
    return Cycles(latencies[0], by_streams, streams or min(by_streams, key=by_streams.__getitem__))


def _time_link(
    link: Link, graph: Graph, inputs: Ints, step_s: float, progress: Progress
) -> LinkSpeed:
    pipe, retries = link.pipe, link.retries
    singles, streaming_s = _EFFORT[link.measured_on]
    wire_s = max(graph.inputs * f.VALUE_BITS, graph.outputs * f.SUM_BITS) / 8 * 10 / pipe.baud
    steps = max(round(streaming_s / max(wire_s, step_s)), singles)
    x = np.resize(inputs, (singles + steps, graph.inputs))

    times, got = [pipe.now_s], []
    device = Device(link, graph)
    times.append(pipe.now_s)
    for piece in np.split(x, range(1, singles + 1)):
        got.append(device.feed(piece))
        times.append(pipe.now_s)
        progress("Timing the link", len(got), singles + 1)
    _check(np.vstack(got), Golden(graph).feed(x))

    load_s, *round_trips_s, elapsed_s = np.diff(times).tolist()
    return LinkSpeed(
        timed_by="simulated time" if pipe.simulated else "wall clock",
        baud=pipe.baud,
        load_s=load_s,
        round_trips_s=round_trips_s,
        latency_percentiles_s={
            f"p{p}": float(np.percentile(round_trips_s, p)) for p in PERCENTILES
        },
        steps=steps,
        steps_per_second=steps / elapsed_s,
        share_of_time=1 - steps * step_s / elapsed_s,
        share_of_wire=steps * wire_s / elapsed_s,
        retries=link.retries - retries,
    )


def _check(got: Ints, wanted: Ints) -> None:
    if (got != wanted).any():
        raise MismatchError(
            "The engine's results differ from the golden model's, so its speed means nothing; "
            "`axoncore verify --deep` finds the first difference."
        )
