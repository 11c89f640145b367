"""Which networks the study trains, on what, and how."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise, product
from typing import Any

from axoncore.model.parameters import untrained
from axoncore.model.settings import make_settings

from ..splits import Source, sources_of
from . import article
from .article import Experiment
from .runs import MLP, Job

Arm = tuple[str, dict[str, Any]]
"""A preset, and its changed settings."""

ARTICLE, DEFAULTS = REGIMES = "article", "defaults"
REFLECTRONS: dict[str, Arm] = {
    "S2S": ("s2s", {}),
    "N2S": ("n2s", {}),
    "cross": ("n2s", {"cross": True}),
    "unique": ("n2s", {"unique": True}),
    "both": ("n2s", {"cross": True, "unique": True}),
}
REFINEMENTS = "cross", "unique", "both"
EQUAL_PARAMETERS = {
    arm: f"MLP as large as {twin}"
    for arm, twin in zip(REFLECTRONS, ("S2S", "N2S", "N2S", "unique", "unique"), strict=True)
}
DEEPER = {f"{arm} with K = {k}": (arm, k) for arm in ("N2S", "S2S") for k in (3, 8)}
INPUTS_SMALL, INPUTS_UNIT, MLP_UNIT = "mix inputs", "mix inputs, unit weights", "MLP, unit weights"
STARTS: dict[str, Arm] = {
    INPUTS_SMALL: ("n2s", {"mix": "inputs"}),
    INPUTS_UNIT: ("n2s", {"mix": "inputs", "initial_weights": "unit"}),
    MLP_UNIT: ("mlp", {"initial_weights": "unit"}),
}

# The article names no batch. Of the sizes tried, this one came closest to its iris figures.
BATCH = 4
BATCHES = 1, BATCH, 16
FRAGILE = "iris"
"""Where the article saw seeds collapse."""
_FRAGILE_SEEDS = 10  # times as many, since it saw that once in ten
_QUICK_SEEDS, _QUICK_EPOCHS, _QUICK_REFLECTIONS = 3, 20, 3
_OTHER_DATA = article.EXPERIMENTS["wine"]._replace(accuracies=())


@dataclass(frozen=True)
class Plan:
    experiments: dict[str, Experiment]
    seeds: int
    epochs: int
    quick: bool
    jobs: list[Job]


def with_batch(arm: str, batch: int) -> str:
    return arm if batch == BATCH else f"{arm}, batch {batch}"


def make_plan(quick: bool, seeds: int | None, data: Any, columns: dict[str, Any]) -> Plan:
    sources = sources_of([FRAGILE] if quick else article.EXPERIMENTS, data, columns)
    plan = Plan(
        experiments={
            each.name: article.EXPERIMENTS.get(each.name, _OTHER_DATA) for each in sources
        },
        seeds=int(seeds or (_QUICK_SEEDS if quick else article.SEEDS)),
        epochs=_QUICK_EPOCHS if quick else article.EPOCHS,
        quick=quick,
        jobs=[],
    )
    for source in sources:
        for regime in REGIMES:
            plan.jobs.extend(_jobs(plan, source, regime, is_first=source is sources[0]))
    return plan


def _jobs(plan: Plan, source: Source, regime: str, is_first: bool) -> Iterator[Job]:
    experiment, split = plan.experiments[source.name], source[0]

    def job(name: str, arm: Arm, seeds: int = plan.seeds) -> Job:
        net, changes = arm
        if regime == ARTICLE:
            changes = _as_in_the_article(experiment, net, changes.get("batch", BATCH)) | changes
        changes = {"hidden": experiment.hidden, "epochs": plan.epochs} | changes
        settings = make_settings(net, changes).for_data(split.training.inputs)
        standardised = experiment.standardised or regime != ARTICLE
        return Job(source, regime, name, settings, standardised, seeds)

    fragile = (source.name, regime) == (FRAGILE, ARTICLE)
    many = plan.seeds * (_FRAGILE_SEEDS if fragile and not plan.quick else 1)
    yield job(MLP, ("mlp", {}), many)
    shape = split.training.inputs.features, len(split.labels)
    for name, twin in {name: arm for arm, name in EQUAL_PARAMETERS.items()}.items():
        size = untrained(job(twin, REFLECTRONS[twin]).settings, 0, *shape).parameters
        yield job(name, ("mlp", {"hidden": widened(experiment.hidden, *shape, size)}))
    for name, arm in REFLECTRONS.items():
        yield job(name, arm, plan.seeds if name == "S2S" else many)
    for name, (shallow, reflections) in DEEPER.items():
        if not plan.quick or reflections <= _QUICK_REFLECTIONS:
            yield job(name, (REFLECTRONS[shallow][0], {"reflections": reflections}))
    if regime == ARTICLE:
        yield from (job(name, arm) for name, arm in STARTS.items())
    if regime == ARTICLE and is_first:
        for name, batch in product((MLP, "N2S"), BATCHES):
            if batch != BATCH:
                yield job(with_batch(name, batch), (name.lower(), {"batch": batch}), many)


def _as_in_the_article(experiment: Experiment, net: str, batch: int) -> dict[str, Any]:
    """Plain gradient descent on the sum of a batch's losses, where `fit` takes their mean."""
    rate = article.S2S_LEARNING_RATE if net == "s2s" else experiment.learning_rate
    plain = {"optimiser": "sgd", "weight_decay": 0, "noise": 0, "smoothing": 0}
    return plain | {"batch": batch, "learning_rate": rate * batch}


def widened(hidden: tuple[int, ...], inputs: int, outputs: int, parameters: int) -> tuple[int, ...]:
    """The MLP in the proportions of `hidden`, as near as may be, with closest to `parameters`."""

    def excess(widths: tuple[int, ...]) -> int:
        layers = pairwise((inputs, *widths, outputs))
        return sum((before + 1) * after for before, after in layers) - parameters

    options: list[tuple[int, ...]] = []
    for first in count(hidden[0]):
        for rounded in (math.ceil, math.floor):
            options.append(tuple(rounded(first * width / hidden[0]) for width in hidden))
        if excess(options[-1]) >= 0:
            break
    return min(options, key=lambda widths: abs(excess(widths)))
