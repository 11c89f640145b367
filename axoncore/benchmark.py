"""Measure a model's speed with the engine's own cycle counter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .boards.board import Board, find_board
from .device import Device
from .model import formats as f
from .model.errors import FitError, MismatchError
from .model.formats import Ints
from .model.golden import Golden
from .model.layout import lay_out
from .model.model import Model
from .model.progress import Progress, silent
from .targets import ENGINE_TARGETS, MEASURED_ON, check_target, data_for, simulate

# A run of twice as many steps is timed too. The difference leaves out filling and draining.
_STEPS = 32


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    clock_hz: int
    cycles_per_step: float
    """Sustained, over all streams together, with inputs replayed on the chip."""
    latency_cycles: int
    """For one step of one stream alone, until its outputs are summed and p is updated."""
    streams: int
    measured_on: str
    steps_per_second: float
    macs_per_cycle: float
    weight_bits: tuple[int, ...]
    activation_bits: int
    cycles_by_streams: dict[int, float]


def bench(
    model: Model,
    data: Any = None,
    *,
    on: str = "sim",
    board: str | Board = "icebreaker",
    streams: int | None = None,
    progress: Progress = silent,
) -> Benchmark:
    """Time a model, then check the step after the timed ones against the golden model.

    Without `streams`, it tries 1, 2, 4... as far as they fit, and reports the fastest. The inputs
    are the first steps of `data`, or random; the engine's timing does not depend on them.
    """
    check_target(on, ENGINE_TARGETS)
    board, graph = find_board(board), model.compiled.graph
    counts = [1 if streams is None else streams]
    lay_out(graph, board.spec, counts[0])
    try:
        while streams is None and 2 * counts[-1] <= board.spec.streams:
            counts.append(lay_out(graph, board.spec, 2 * counts[-1]).streams)
    except FitError:
        pass
    if data is None:
        inputs = np.random.default_rng(0).integers(-4096, 4096, (counts[-1], graph.inputs))
    else:
        inputs = model.quantise(data_for(model, data).inputs.take(np.arange(1)))[0].values
        inputs = np.resize(inputs, (counts[-1], graph.inputs))

    cycles = {}
    with simulate(board) as (link, _):
        for count in dict.fromkeys([1, *counts]):
            device = Device(link, graph, streams=count, progress=progress)
            alone, short, long = _timed_runs(device, list(inputs[:count]))
            if count == 1:
                latency = alone
            if count in counts:
                cycles[count] = (long - short) / (_STEPS * count)
    best = min(cycles, key=cycles.__getitem__)
    return Benchmark(
        clock_hz=device.clock_hz,
        cycles_per_step=cycles[best],
        latency_cycles=latency,
        streams=best,
        measured_on=MEASURED_ON,
        steps_per_second=device.clock_hz / cycles[best],
        macs_per_cycle=graph.macs / cycles[best],
        weight_bits=model.calibration.weight_bits,
        activation_bits=f.VALUE_BITS,
        cycles_by_streams=cycles,
    )


def _timed_runs(device: Device, inputs: list[Ints]) -> list[int]:
    lengths = (1, _STEPS, 2 * _STEPS)
    cycles = [device.replay(inputs, steps) for steps in lengths]
    for x, got in zip(inputs, device.step(inputs), strict=True):
        if (Golden(device.graph).feed(np.tile(x, (sum(lengths) + 1, 1)))[-1] != got).any():
            raise MismatchError(
                "The engine's results differ from the golden model's, so its speed means nothing; "
                "`axoncore verify --deep` finds the first difference."
            )
    return cycles
