"""Train one network for each seed, and score it in float, on the golden model and on the RTL."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from axoncore.device import Device
from axoncore.model.batches import Examples
from axoncore.model.errors import CompileError, FitError
from axoncore.model.formats import Floats
from axoncore.model.golden import Golden
from axoncore.model.model import Model
from axoncore.model.network import Network
from axoncore.model.progress import Progress, silent
from axoncore.model.reference import Reference
from axoncore.model.settings import Settings
from axoncore.model.training import fit_seeds

from .. import chip
from . import probes
from .exams import Exam
from .tasks import UNTAUGHT, Compass, Material, Task
from .variants import has_live_p, simplified, trained_parameters

UNSEEN = "unseen instructions"
NEW_MEANING = 120
"""Degrees by which the instructions of the task to adapt to are turned."""
ADAPTING = {"batch": 8, "learning_rate": 0.02, "weight_decay": 0.0}
ADAPTING_UPDATES = 192
_CALIBRATION_SEQUENCES = 128
_PROBED_SEQUENCES = 200
_DRAWN_SEQUENCES, _DRAWN_STEPS = 32, 40


def after(examples: int) -> str:
    return f"after {examples} examples"


class Run(msgspec.Struct, kw_only=True):
    """One seed of a job. A run that diverged is scored as always naming the commonest class."""

    parameters: int
    neurons: int
    test_sequences: int
    validation: float
    """Float accuracy, over all depths."""
    float_accuracy: list[float]
    """This and the next two are by depth, on the test data."""
    golden_accuracy: list[float] = []
    rtl_accuracy: list[float] = []
    rtl_sequences: int = 0
    rtl_mismatches: int = 0
    """Outputs that differ from the golden model's."""
    simulated_cycles: float | None = None
    """Of the first seed alone."""
    problem: str = ""
    detail: str = ""
    measures: dict[str, float] = {}
    """Those of `probes`, and on the compass task `UNSEEN` and `after`. All in float."""
    paths: list[tuple[int, list[int]]] = []
    """Of the first seed: for some test sequences the class, and p's angle in degrees by step."""

    @property
    def accuracy(self) -> list[float]:
        return self.golden_accuracy or self.float_accuracy


Name = tuple[str, str, str]
Results = dict[Name, list[Run]]


class Job(NamedTuple):
    task: Task
    experiment: str
    arm: str
    settings: Settings
    seeds: int
    float_only: bool = False
    timed: bool = False
    on_rtl: tuple[int, int] | None = None
    """The test sequences that the simulated RTL runs, and to what depth."""
    few_examples: tuple[int, ...] = ()
    """The numbers of them from which it then adapts to a new task."""

    @property
    def name(self) -> Name:
        return self.task.name, self.experiment, self.arm

    def causes(self, seed: int) -> Any:
        asked = self.float_only, self.timed, self.on_rtl, self.few_examples
        return self.task.causes(seed), self.settings, asked

    def run(self, seeds: list[int], progress: Progress) -> dict[int, Run]:
        materials = {seed: self.task[seed] for seed in seeds}
        networks, runs = _fit(self.settings, materials, progress), {}
        for seed, network in networks.items():
            runs[seed] = run = _in_float(self, materials[seed], network, seed)
            if network and not self.float_only:
                _in_integers(run, self, materials[seed], simplified(network), seed)
        if isinstance(self.task, Compass):
            for name, scores in _on_other_tasks(self, self.task, networks):
                for seed, score in scores.items():
                    runs[seed].measures[name] = score
        return runs


def _fit(
    settings: Settings,
    materials: Mapping[int, Material],
    progress: Progress = silent,
    starts: Mapping[int, Network] | None = None,
) -> dict[int, Network | None]:
    """Seeds of a data set can differ in their features and classes."""
    networks: dict[int, Network | None] = {}
    for classes in {each.classes for each in materials.values()}:
        examples = {
            seed: Examples(each.scaling(each.inputs), each.targets)
            for seed, each in materials.items()
            if each.classes == classes
        }
        networks |= fit_seeds(settings, examples, classes, progress, starts)
    return networks


def _scaled(material: Material, exam: Exam) -> Exam:
    return exam._replace(inputs=material.scaling(exam.inputs))


def _float_accuracy(network: Network | None, material: Material, exam: Exam) -> Floats:
    if network is None:
        return (exam.answers == np.bincount(material.targets).argmax()).mean(axis=0)
    outputs = Reference(network).run(material.scaling(exam.inputs), every_step=True)
    return exam.by_depth(outputs, network.readout == "mean")


def _in_float(job: Job, material: Material, network: Network | None, seed: int) -> Run:
    parts = job.settings.blueprint.parts
    run = Run(
        parameters=trained_parameters(job.settings, material.inputs.features, material.classes),
        neurons=sum(part.neurons for part in parts if not part.is_controller),
        test_sequences=len(material.test.inputs),
        validation=float(_float_accuracy(network, material, material.validation).mean()),
        float_accuracy=_float_accuracy(network, material, material.test).tolist(),
        problem="" if network else "diverged",
    )
    if network and has_live_p(network.layers[0]):
        exam = _scaled(material, material.test.part(_PROBED_SEQUENCES, job.task.depth))
        run.measures = probes.probe(network, exam, seed)
        if seed == 0:
            exam = _scaled(material, material.test.part(_DRAWN_SEQUENCES, _DRAWN_STEPS))
            x, y = probes.trace(network, exam).p.T
            angles = exam.inputs.holding(np.degrees(np.arctan2(y, x)).round().astype(int))
            paths = (each[:_DRAWN_STEPS].tolist() for each in angles)
            run.paths = list(zip(exam.answers[:, 0].tolist(), paths, strict=True))
    return run


def _in_integers(run: Run, job: Job, material: Material, network: Network, seed: int) -> None:
    order = np.random.default_rng(seed).permutation(len(material.inputs))
    seen, labels = material.inputs.take(order[:_CALIBRATION_SEQUENCES]), range(material.classes)
    try:
        model = Model.compile(
            network, material.scaling, seen, labels=tuple(labels), sequential=True
        )
        graph, mean = model.compiled.graph, network.readout == "mean"
        outputs = Golden(graph).run(model.quantise(material.test.inputs)[0], every_step=True)
        run.golden_accuracy = material.test.by_depth(outputs, mean).tolist()
        if job.on_rtl:
            exam = material.test.part(*job.on_rtl)
            inputs = model.quantise(exam.inputs)[0]
            with chip.connect() as link:
                outputs = Device(link, graph).run(inputs, every_step=True)
            run.rtl_accuracy, run.rtl_sequences = exam.by_depth(outputs, mean).tolist(), len(inputs)
            run.rtl_mismatches = int((outputs != Golden(graph).run(inputs, every_step=True)).sum())
        if job.timed and seed == 0:
            with chip.connect() as link:
                run.simulated_cycles = chip.cycles_per_step(link, graph)
    except (CompileError, FitError) as error:
        run.problem, run.detail = chip.problem_of(error), str(error)


def _on_other_tasks(
    job: Job, task: Compass, networks: Mapping[int, Network | None]
) -> Iterator[tuple[str, dict[int, float]]]:
    """A network with a controller trains nothing else to adapt, and any other trains all."""

    def scores(task: Compass, networks: Mapping[int, Network | None]) -> dict[int, float]:
        return {
            seed: float(_float_accuracy(network, each := task[seed], each.test).mean())
            for seed, network in networks.items()
        }

    yield UNSEEN, scores(replace(task, instructions=UNTAUGHT), networks)
    starts = {seed: network for seed, network in networks.items() if network}
    frozen = ("weights", "directions", "readout") * job.settings.controlled
    for count in job.few_examples:
        new = replace(task, turned=NEW_MEANING, examples=count or 1)
        epochs = count and ADAPTING_UPDATES * int(ADAPTING["batch"]) // count
        settings = msgspec.structs.replace(job.settings, frozen=frozen, epochs=epochs, **ADAPTING)
        adapted = _fit(settings, {seed: new[seed] for seed in starts}, starts=starts)
        yield after(count), scores(new, {**networks, **adapted})


def csv_rows(jobs: Sequence[Job], results: Results) -> Iterator[list[Any]]:
    """A header, and then a row for each run. Accuracies by depth share a cell."""
    fields = [name for name in Run.__struct_fields__ if name not in ("measures", "paths")]
    measures = list({name: 0 for runs in results.values() for r in runs for name in r.measures})
    yield ["data", "experiment", "arm", "epochs", "seed", *fields, *measures]
    for job in jobs:
        for seed, run in enumerate(results[job.name]):
            cells = [getattr(run, name) for name in fields] + list(map(run.measures.get, measures))
            yield [*job.name, job.settings.epochs, seed, *map(_cell, cells)]


def _cell(value: Any) -> Any:
    return " ".join(f"{each:.4g}" for each in value) if isinstance(value, list) else value
