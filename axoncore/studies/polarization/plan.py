"""Which networks the study trains, on what, and how."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from axoncore.model.settings import Settings

from ..splits import sources_of
from .runs import Job
from .tasks import HORIZON, INSTRUCTION, STIMULUS, Compass, Latched, Memory, Recorded, Task
from .variants import (
    FROZEN,
    GRU,
    STATE_SPACE,
    VARIANTS,
    A,
    B,
    C,
    D,
    E,
    F,
    Wiring,
    matched,
    settings_of,
    trained_parameters,
)

THROUGH_TIME, ON_A_RESERVOIR = "trained through time", "frozen reservoir"
SIZES, DIRECTIONS, INSTRUCTIONS = "sizes", "directions", "instructions"
C_WITHOUT_ALPHA, LATCHED = "C with alpha = 0", "latched input"
LEFT_FROZEN, REWARDED, FLIPPED = "frozen", "local rule", "local rule, reward flipped"
LEARNING: dict[str, dict[str, Any]] = {
    LEFT_FROZEN: {},
    REWARDED: {"frozen": ("weights",), "directions_by": "reward"},
    FLIPPED: {"frozen": ("weights",), "directions_by": "reward", "reward_sign": -1},
    "gradient": {"frozen": ("weights",)},
    "contrast": {"frozen": ("weights",), "directions_by": "contrast"},
}
RADAR, MODE, DISTRACT, COMPASS = Memory("radar"), Memory("mode"), Memory("distract"), Compass()
NEURONS, RESERVOIR_NEURONS = 24, 48
SLOW = 0.02
"""The eta of a layer whose p must not drift from what its controller last said."""

_DATA_SETS = "japanese-vowels", "basic-motions"
_EPOCHS = {RADAR: 10, MODE: 15, DISTRACT: 30, COMPASS: 40}
_DATA_UPDATES, _MOST_EPOCHS = 320, 80
_BATCH = 32
_AS_LARGE_AS_B = A, B, E, F  # so that a seed gives them the same first weights


class Scale(NamedTuple):
    """All that a quick run does less of."""

    seeds: int
    training: float
    """The share of the epochs."""
    rtl_sequences: int
    sizes: tuple[int, ...]
    """Beside NEURONS."""
    few_examples: tuple[int, ...]
    knobs: Mapping[str, tuple[float, ...]]
    """The values that a sweep tries."""


_KNOBS = {"alpha": (0, 0.3, 0.9, 1.5), "eta": (SLOW, 0.1, 0.5), "k": (0.1, 0.25, 0.75, 1)}
_KNOBS |= {"dead_zone": (0, 0.2), "learning_rate": (0.003, 0.01, 0.03), "hidden": (0, 8)}
_FEW_KNOBS = {"alpha": (0, 0.9), "eta": (SLOW, 0.5), "k": (0.25, 0.75), "dead_zone": (0, 0.2)}
_FULL = Scale(10, 1, 20, (8, 16, 32), (0, 8, 32, 128), _KNOBS)
_QUICK = Scale(3, 0.5, 4, (8,), (0, 32), _FEW_KNOBS)


class Sweep(NamedTuple):
    """One setting of one variant is changed at a time."""

    task: str
    regime: str
    variant: str
    knobs: dict[str, tuple[float, ...]]

    def name(self, knob: str, value: float) -> tuple[str, str, str]:
        return self.task, f"sweep, {self.regime}", f"{self.variant}, {knob} {value:g}"


@dataclass(frozen=True)
class Plan:
    quick: bool
    scale: Scale
    tasks: dict[str, Task]
    focus: Task
    """Of the sweeps and the sizes."""
    jobs: list[Job] = field(default_factory=list)
    sweeps: list[Sweep] = field(default_factory=list)

    @property
    def depths(self) -> dict[str, int]:
        """By task, the greatest that training sees; 1 where there is no tail."""
        return {job.task.name: job.task.depth for job in self.jobs}


def sized(variant: str, neurons: int) -> str:
    return f"{variant}, {neurons} neurons"


@threadpool_limits.wrap(1)  # sizing makes many small matrices, on which threads only wait
def make_plan(quick: bool, seeds: int | None, data: Any, columns: dict[str, Any]) -> Plan:
    scale = _QUICK if quick else _FULL
    scale = scale._replace(seeds=int(seeds or scale.seeds))
    recorded = list(map(Recorded, sources_of(() if quick else _DATA_SETS, data, columns)))
    own = (RADAR, DISTRACT) if quick else (RADAR, MODE, DISTRACT)
    tasks: list[Task] = [*own * (data is None), *recorded]
    focus = DISTRACT if data is None else recorded[0]
    plan = Plan(quick, scale, {task.name: task for task in tasks}, focus)
    if data is None:
        plan.jobs.extend((*_mode_reservoirs(plan), *_instructions(plan)))
    plan.jobs.extend((*_variants(plan), *_sizes(plan)))
    swept = {A: ["learning_rate"], B: ["alpha", "eta"], D: ["learning_rate", "hidden"]}
    for variant, knobs in (swept | {C: ["eta", "k", "dead_zone", "hidden"]}).items():
        plan.jobs.extend(_sweep(plan, focus, THROUGH_TIME, variant, knobs))
    for task in dict.fromkeys([tasks[0], *recorded[:1]]):
        plan.jobs.extend(_directions(plan, task))
    return plan


def _job(
    plan: Plan,
    task: Task,
    name: tuple[str, str],
    variant: str,
    neurons: int | None = None,
    hidden: float = 0,
    **changes: Any,
) -> Job:
    """Without `neurons`, it has as many as bring it nearest to the parameters of B."""
    material = task[0]
    shape = material.inputs.features, material.classes
    if isinstance(task, Recorded):
        epochs = min(_DATA_UPDATES * _BATCH / len(material.inputs), _MOST_EPOCHS)
    else:
        epochs = _EPOCHS[MODE if isinstance(task, Latched) else task]
    changes |= {"epochs": max(round(epochs * plan.scale.training), 1), "noise": 0.0}
    wiring = Wiring(INSTRUCTION, STIMULUS) if task == COMPASS else Wiring(hidden=int(hidden))

    def settings(neurons: int, variant: str = variant) -> Settings:
        return settings_of(variant, neurons, wiring, **changes).for_data(material.inputs)

    if neurons or variant in _AS_LARGE_AS_B:
        chosen = settings(neurons or NEURONS)
    else:
        chosen = matched(settings, trained_parameters(settings(NEURONS, B), *shape), *shape)
    return Job(task, *name, chosen, plan.scale.seeds, float_only=variant == STATE_SPACE)


def _variants(plan: Plan) -> Iterator[Job]:
    for task in plan.tasks.values():
        for variant in VARIANTS if task == plan.focus or not plan.quick else (A, B):
            job = _job(plan, task, (THROUGH_TIME, variant), variant)
            if task == RADAR and variant in (A, B):
                job = job._replace(on_rtl=(2 * plan.scale.rtl_sequences, RADAR.depth))
            yield job._replace(timed=task == plan.focus and not plan.quick)


def _sizes(plan: Plan) -> Iterator[Job]:
    for neurons, variant in product((*plan.scale.sizes, NEURONS), (A, B, C, GRU)):
        if variant in (A, B) or not plan.quick:
            yield _job(plan, plan.focus, (SIZES, sized(variant, neurons)), variant, neurons)


def _holding(variant: str) -> dict[str, Any]:
    return {"eta": SLOW} if variant == C else {}


def _reservoir(plan: Plan, task: Task, name: tuple[str, str], variant: str, **changes: Any) -> Job:
    changes = FROZEN | _holding(variant) | changes
    return _job(plan, task, name, variant, RESERVOIR_NEURONS, **changes)


def _mode_reservoirs(plan: Plan) -> Iterator[Job]:
    for arm, changes in {C: {}, C_WITHOUT_ALPHA: {"alpha": 0.0}}.items():
        job = _reservoir(plan, MODE, (ON_A_RESERVOIR, arm), C, **changes)
        yield job._replace(on_rtl=(plan.scale.rtl_sequences, HORIZON))
    for task, variant in (*product([MODE], (A, B, D)), *product([RADAR], (A, B))):
        yield _reservoir(plan, task, (ON_A_RESERVOIR, variant), variant)
    yield _reservoir(plan, Latched(MODE), (ON_A_RESERVOIR, LATCHED), A)
    yield from _sweep(plan, MODE, ON_A_RESERVOIR, C, ["alpha", "eta", "k", "dead_zone"])


def _sweep(plan: Plan, task: Task, regime: str, variant: str, knobs: list[str]) -> Iterator[Job]:
    values = {knob: plan.scale.knobs[knob] for knob in knobs if knob in plan.scale.knobs}
    if plan.quick and regime == THROUGH_TIME and task == DISTRACT:
        values.pop("dead_zone", None)  # which would be compiled once more
    if values:
        plan.sweeps.append(sweep := Sweep(task.name, regime, variant, values))
    for knob, value in ((knob, value) for knob, each in values.items() for value in each):
        make: Any = _job if regime == THROUGH_TIME else _reservoir
        yield make(plan, task, sweep.name(knob, value)[1:], variant, **{knob: float(value)})


def _directions(plan: Plan, task: Task) -> Iterator[Job]:
    for arm in (LEFT_FROZEN, REWARDED, FLIPPED) if plan.quick else LEARNING:
        yield _reservoir(plan, task, (DIRECTIONS, arm), B, **LEARNING[arm])


def _instructions(plan: Plan) -> Iterator[Job]:
    for variant in (C, D) if plan.quick else (A, B, C, D, GRU):
        job = _job(plan, COMPASS, (INSTRUCTIONS, variant), variant, **_holding(variant))
        yield job._replace(few_examples=plan.scale.few_examples, float_only=True)
