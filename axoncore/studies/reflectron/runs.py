"""Train, compile, score and time the networks of the study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from axoncore.data import Dataset
from axoncore.link import Link
from axoncore.model.batches import Examples
from axoncore.model.errors import CompileError, FitError
from axoncore.model.formats import Ints
from axoncore.model.model import Model, Scaling
from axoncore.model.network import Network, initial_state, layer_step
from axoncore.model.parameters import untrained
from axoncore.model.progress import Progress
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences
from axoncore.model.settings import Settings
from axoncore.model.training import fit_seeds
from axoncore.prediction import predict

from .. import chip
from ..comparisons import Scores
from ..splits import Source, Split

MLP = "MLP"
SATURATED = 0.95
"""Of the largest output that a unit can give."""
_PROBED_STEPS = 1024


class Job(NamedTuple):
    """One network, trained in one way, for each of the first `seeds` seeds."""

    source: Source
    regime: str
    arm: str
    settings: Settings
    standardised: bool
    seeds: int

    @property
    def name(self) -> tuple[str, str, str]:
        return self.source.name, self.regime, self.arm

    def scaling(self, seed: int) -> Scaling:
        fitted = self.source[seed].scaling
        zeros = np.zeros_like(fitted.mean)
        return fitted if self.standardised else Scaling(zeros, zeros + 1)

    def causes(self, seed: int) -> Any:
        return self.source[seed].digest, self.settings, self.standardised

    def run(self, seeds: list[int], progress: Progress) -> dict[int, Run]:
        with chip.connect() as link:
            return dict(_run(self, seeds, link, progress))


class Run(msgspec.Struct, kw_only=True):
    """One seed of a job. A run that diverged is scored as always naming the commonest class."""

    parameters: int
    samples: int
    test_samples: int
    classes: int
    classes_predicted: int
    """On the training part."""
    saturated_at_start: float
    """The share of the hidden units' outputs, before any training."""
    training_accuracy: float
    float_accuracy: float
    integer_accuracy: float | None = None
    weight_bits: str = ""
    simulated_cycles: float | None = None
    problem: str = ""
    """Why it has no integer accuracy, or no cycles."""
    detail: str = ""

    @property
    def collapsed(self) -> bool:
        return self.classes_predicted < self.classes


Results = dict[tuple[str, str, str], list[Run]]
"""By `Job.name`, and then by seed."""


def _run(job: Job, seeds: list[int], link: Link, progress: Progress) -> Iterator[tuple[int, Run]]:
    examples = {
        seed: Examples(
            job.scaling(seed)(job.source[seed].training.inputs), job.source[seed].targets
        )
        for seed in seeds
    }
    networks = fit_seeds(job.settings, examples, len(job.source[0].labels), progress)
    cycles: dict[Any, float] = {}
    for seed, network in networks.items():
        split, scaling, (inputs, _) = job.source[seed], job.scaling(seed), examples[seed]
        first = untrained(job.settings, seed, inputs.features, len(split.labels))
        seen, held = (_classes(network, split, x) for x in (inputs, scaling(split.held_out.inputs)))
        run = Run(
            parameters=first.parameters,
            samples=len(seen),
            test_samples=len(held),
            classes=len(split.labels),
            classes_predicted=len(np.unique(seen)),
            saturated_at_start=_saturated(first, inputs),
            training_accuracy=float(np.mean(seen == split.targets)),
            float_accuracy=_accuracy(np.array(split.labels)[held], split.held_out),
        )
        if network is None:
            run.problem = "diverged"
        else:
            _on_the_chip(run, network, split, scaling, link, cycles)
        yield seed, run


def _on_the_chip(
    run: Run, network: Network, split: Split, scaling: Scaling, link: Link, cycles: dict[Any, float]
) -> None:
    """Fill in the rest of `run`. `cycles` keeps the counts, which no weight's value changes."""
    data = split.training
    try:
        compiled = Model.compile(
            network, scaling, data.inputs, labels=split.labels, sequential=data.sequential
        )
        run.integer_accuracy = _accuracy(predict(compiled, split.held_out).labels, split.held_out)
        graph, bits = compiled.compiled.graph, compiled.calibration.weight_bits
        run.weight_bits = " ".join(map(str, bits))
        if (shape := (bits, graph.macs, len(graph.operations))) not in cycles:
            cycles[shape] = chip.cycles_per_step(link, graph)
        run.simulated_cycles = cycles[shape]
    except (CompileError, FitError) as error:
        run.problem, run.detail = chip.problem_of(error), str(error)


def _classes(network: Network | None, split: Split, inputs: Sequences) -> Ints:
    if network is None:
        return np.full(len(inputs), np.bincount(split.targets).argmax())
    outputs = Reference(network).run(inputs, every_step=True)
    return inputs.pool(outputs, network.readout == "mean").argmax(axis=1)


def _accuracy(labels: Any, data: Dataset) -> float:
    return float(np.mean(labels == data.y))


def _saturated(network: Network, inputs: Sequences) -> float:
    x, saturated = inputs.values[:: max(len(inputs.values) // _PROBED_STEPS, 1)], []
    for layer in network.layers:
        state = initial_state(np, layer, len(x))
        driven = replace(layer, weights=0 * layer.weights, bias=layer.bias + 1000)
        largest, x = (layer_step(np, each, state, x).a for each in (driven, layer))
        saturated.append(np.abs(x) > SATURATED * largest)
    return float(np.hstack(saturated).mean())


def accuracies(runs: Sequence[Run]) -> Any:
    return np.array([run.float_accuracy for run in runs])


def scores(runs: Sequence[Run]) -> Scores:
    return Scores(accuracies(runs), 1 / runs[0].test_samples)


def typical_cycles(runs: Sequence[Run]) -> float | None:
    """The median. Seeds differ where the compiler widened some weights."""
    counts = [run.simulated_cycles for run in runs if run.simulated_cycles]
    return float(np.median(counts)) if counts else None


def csv_rows(jobs: Sequence[Job], results: Results) -> Iterator[list[Any]]:
    """A header, and then a row for each run. Cycles are also given over those of the MLP."""
    yield [
        *("data", "training", "arm", "hidden", "epochs", "seed", "collapsed"),
        *(*Run.__struct_fields__, "cycles_over_baseline"),
    ]
    for job in jobs:
        unit = typical_cycles(results[job.source.name, job.regime, MLP])
        shape = " ".join(map(str, job.settings.hidden)), job.settings.epochs
        for seed, run in enumerate(results[job.name]):
            ratio = unit and run.simulated_cycles and run.simulated_cycles / unit
            yield [*job.name, *shape, seed, run.collapsed, *msgspec.structs.astuple(run), ratio]
