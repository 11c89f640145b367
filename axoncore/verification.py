"""Hold an engine against the golden model, integer for integer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from .boards.board import BoardLike
from .device import Device
from .link import Link
from .model.compiler import pull_for
from .model.errors import SettingsError
from .model.formats import Ints
from .model.golden import Golden
from .model.graph import Graph, Registers
from .model.model import Model
from .model.progress import Progress, silent
from .model.random_graph import random_case
from .model.sequences import Sequences
from .prediction import Prediction, predict
from .scores import Scores, score
from .targets import Target, data_for

_WATCHED_STEPS = 64  # in one exchange of a deep run
_LAST_STEP_SAMPLES = 8
_PULLS = [pull_for(rate) for rate in (0.05, -1, 0.7)]


@dataclass(frozen=True)
class Difference:
    """Samples and steps count from 0."""

    what: str
    target: int
    golden: int
    sample: int | None = None
    step: int | None = None
    network_seed: int | None = None

    def __str__(self) -> str:
        places = {"random network": self.network_seed, "sample": self.sample, "step": self.step}
        place = "".join(f"{name} {at}, " for name, at in places.items() if at is not None)
        return f"{place}{self.what}: the target has {self.target}, the golden model {self.golden}"


@dataclass(frozen=True, kw_only=True)
class Verification(Scores):
    """The scores are of the target's own results."""

    samples: int
    steps: int
    mismatches: int
    """Samples in which any integer differs; a wrong count of saturations adds one."""
    first_difference: Difference | None
    saturations: int
    clipped_inputs: int = 0
    measured_on: str
    """`board` or `simulation`."""
    target: str


def verify(
    model: Model,
    data: Any,
    *,
    on: str = "sim",
    board: BoardLike = None,
    limit: int | None = None,
    deep: bool = False,
    streams: int = 1,
    waveform: str | Path | None = None,
    progress: Progress = silent,
    **columns: Any,
) -> Verification:
    """Compare the outputs of every step of the first `limit` samples.

    `deep` also compares each layer's activations, c, v and p after every step. `waveform` gets
    the step of the first difference as VCD, or else the very first step.
    """
    target, graph = Target(on, board), model.compiled.graph
    dataset = data_for(model, data, True, progress, **columns)
    if limit is not None:
        _check_count("limit", limit)
        dataset = dataset.take(np.arange(min(limit, len(dataset))))
    target.check_fit(graph, streams)
    _check_waveform(target, waveform)
    inputs, clipped = model.quantise(dataset.inputs)
    with target.connect() as link:
        result, sums = compare(link, graph, inputs, streams, deep, progress)
    if waveform:
        _record(target, Path(waveform), graph, inputs, streams, result.first_difference)

    real = predict(model, dataset, on="float", progress=progress)
    outputs = inputs.pool(sums, model.network.readout == "mean") * model.compiled.output_step
    scores = score(model, Prediction.of(model, outputs, 0, 0), real, dataset.y)
    return replace(result, clipped_inputs=int(clipped.sum()), **vars(scores))


def verify_random(
    networks: int,
    *,
    seed: int = 0,
    on: str = "sim",
    board: BoardLike = None,
    deep: bool = False,
    waveform: str | Path | None = None,
    progress: Progress = silent,
) -> Verification:
    """Like `verify`, on random networks and inputs. Network k has the seed `seed + k`."""
    _check_count("The number of networks", networks)
    target = Target(on, board)
    _check_waveform(target, waveform)
    results, first, shown = [], None, None
    with target.connect() as link:
        for own_seed in range(seed, seed + networks):
            rng = np.random.default_rng(own_seed)
            graph, streams, inputs = random_case(rng, link.identity.spec)
            result, _ = compare(link, graph, inputs, streams, deep, silent)
            results.append(result)
            if shown is None or (result.first_difference and not first):
                shown = graph, inputs, streams
                if result.first_difference:
                    first = replace(result.first_difference, network_seed=own_seed)
            progress("Random networks", len(results), networks)
    if waveform and shown:
        _record(target, Path(waveform), *shown, first)
    counts = ("samples", "steps", "mismatches", "saturations")
    totals: dict[str, Any] = {name: sum(getattr(r, name) for r in results) for name in counts}
    return replace(results[0], first_difference=first, **totals)


def compare(
    link: Link, graph: Graph, inputs: Sequences, streams: int, deep: bool, progress: Progress
) -> tuple[Verification, Ints]:
    """Load a graph and compare it on integer inputs. Also returns the engine's outputs."""
    device, golden = Device(link, graph, streams=streams, progress=progress), Golden(graph)
    # At full speed first: stopping after each step, as a deep run does, would hide hazards.
    got, wanted = device.run(inputs, every_step=True), golden.run(inputs, every_step=True)
    saturations = device.saturations
    found: dict[int, Difference] = {}
    if deep:
        for difference in _deep_differences(device, inputs, progress):
            assert difference.sample is not None
            found.setdefault(difference.sample, difference)
    wrong = np.add.reduceat((got != wanted).any(axis=1), inputs.starts)
    for sample in np.flatnonzero(wrong).tolist():
        rows = slice(inputs.starts[sample], inputs.starts[sample] + inputs.lengths[sample])
        step, column = np.argwhere(got[rows] != wanted[rows])[0].tolist()
        pair = int(got[rows][step, column]), int(wanted[rows][step, column])
        found.setdefault(sample, Difference(f"output {column}", *pair, sample, step))
    # `predict` asks the engine for the last step's outputs alone, which is another path.
    few = inputs.take(np.arange(min(_LAST_STEP_SAMPLES, len(inputs))))
    last, wanted_last = device.run(few, every_step=False), few.pool(wanted, mean=False)
    for sample, column in np.argwhere(last != wanted_last).tolist():
        pair = int(last[sample, column]), int(wanted_last[sample, column])
        step = int(few.lengths[sample]) - 1
        found.setdefault(sample, Difference(f"final output {column}", *pair, sample, step))

    differences = [found[sample] for sample in sorted(found)]
    if graph.polarized and not differences:
        differences += islice(_learning_differences(device, inputs[0][: len(_PULLS)]), 1)
    if saturations != golden.saturations and not differences:
        differences.append(Difference("saturations", saturations, golden.saturations))
    return Verification(
        samples=len(inputs),
        steps=len(inputs.values),
        mismatches=len(differences),
        first_difference=differences[0] if differences else None,
        saturations=saturations,
        measured_on=link.measured_on,
        target=link.pipe.name,
    ), got


def _deep_differences(
    device: Device, inputs: Sequences, progress: Progress
) -> Iterator[Difference]:
    """The first difference in each sample that has one."""
    done = 0
    for sample, sequence in enumerate(inputs):
        golden = Golden(device.graph)
        device.write_state(golden.read_state())
        pieces = np.split(sequence, range(_WATCHED_STEPS, len(sequence), _WATCHED_STEPS))
        for step, seen in enumerate(chain.from_iterable(map(device.watch, pieces))):
            progress("Comparing inner state", done + step + 1, len(inputs.values))
            got = _named(device.graph, *seen)
            wanted = _named(device.graph, golden.feed(sequence[step][None])[0], golden.read_state())
            if difference := _first_difference(got, wanted, sample, step):
                yield from difference
                break
        done += len(sequence)


def _learning_differences(device: Device, steps: Ints) -> Iterator[Difference]:
    """Reward the first steps of a sample. That changes the directions, so it comes last."""
    golden = Golden(device.graph)
    device.write_state(golden.read_state())
    for step, (x, pull) in enumerate(zip(steps, _PULLS, strict=False)):
        seen = []
        for runner in (device, golden):
            named = {"output {} while learning": runner.feed(x[None])[0]}
            for index in device.graph.polarized:
                runner.learn(index, pull)
            directions = runner.read_directions().items()
            seen.append(named | {f"layer {k + 1}, learned d[{{}}]": d for k, d in directions})
        yield from _first_difference(seen[0], seen[1], 0, step)


def _first_difference(
    got: dict[str, Ints], wanted: dict[str, Ints], sample: int, step: int
) -> list[Difference]:
    """One, or none."""
    for name in got:
        for at in np.flatnonzero(got[name] != wanted[name]).tolist():
            pair = int(got[name][at]), int(wanted[name][at])
            return [Difference(name.format(at), *pair, sample, step)]
    return []


def _named(graph: Graph, outputs: Ints, state: list[Registers]) -> dict[str, Ints]:
    """The integers of a step, in the order in which they are computed."""
    named = {}
    for number, (op, registers) in enumerate(zip(graph.hidden, state, strict=True), 1):
        named[f"layer {number}, a[{{}}]"] = registers.a
        if op.polarization:
            named[f"layer {number}, c[{{}}]"] = registers.c
            named[f"layer {number}, v[{{}}]"] = registers.v
            named[f"layer {number}, p's heading"] = np.atleast_1d(registers.heading)
    for index in graph.steering:
        named[f"layer {index + 1}, the intrinsic heading"] = np.atleast_1d(state[index].intrinsic)
    return named | {"output {}": outputs}


def _record(
    target: Target, path: Path, graph: Graph, inputs: Sequences, streams: int, at: Difference | None
) -> None:
    """Run a sample up to a step again, and trace that step and the one before it."""
    sample, step = (at.sample or 0, at.step or 0) if at else (0, 0)
    first = max(step - 1, 0)
    with target.connect(waveform=path) as link:
        pipe: Any = link.pipe
        device = Device(link, graph, streams=streams)
        device.feed(inputs[sample][:first])
        pipe.tracing = True
        device.feed(inputs[sample][first : step + 1])


def _check_count(name: str, count: int) -> None:
    if count < 1:
        raise SettingsError(f"{name} must be 1 or more, not {count}.")


def _check_waveform(target: Target, path: str | Path | None) -> None:
    if path is None:
        return
    if not target.simulated:
        raise SettingsError("A waveform needs a simulated board; use --on sim or --on netlist.")
    if Path(path).suffix.lower() != ".vcd":
        raise SettingsError(f"A waveform is written as VCD; end '{path}' in .vcd.")
    Path(path).touch()
