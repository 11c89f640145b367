"""All the variants side by side: by task, by depth, by size and by setting."""

from itertools import product

from ...comparisons import tally
from ...page import Plot, Section, Table
from ..plan import LATCHED, NEURONS, ON_A_RESERVOIR, SIZES, THROUGH_TIME, Plan, Sweep, sized
from ..runs import Name, Results
from ..tasks import HORIZON
from ..variants import VARIANTS, A, B, C, D, E, F
from . import plots
from .evidence import (
    Runs,
    accuracy,
    each_seed,
    evidence,
    finding,
    judged,
    label,
    percent,
    scored_on,
)

_ABLATIONS = A, B, C, D, E, F
_BY_DEPTH = (
    ("The variants, trained through time.", THROUGH_TIME, _ABLATIONS),
    ("B and its rivals.", THROUGH_TIME, (B, *VARIANTS.keys() - _ABLATIONS)),
    ("Frozen reservoirs.", ON_A_RESERVOIR, (*_ABLATIONS, LATCHED)),
)
_CHIP_HEADINGS = "Network", "Neurons", "Parameters", "Cycles a step", "What it is"


def _arms(results: Results, task: str, regime: str) -> dict[str, Runs]:
    return {name[2]: runs for name, runs in results.items() if name[:2] == (task, regime)}


def variants(plan: Plan, results: Results) -> Section:
    arms = {task: _arms(results, task, THROUGH_TIME) for task in plan.tasks}
    pairs = {
        (task, arm): (accuracy(each[B], 1, depth), accuracy(runs, 1, depth))
        for task, each in arms.items()
        for depth in [plan.tasks[task].depth]
        for arm, runs in each.items()
        if arm != B
    }
    family = dict(zip(pairs, judged(pairs), strict=True))
    rows = []
    for task, arm, runs in ((t, arm, runs) for t in arms for arm, runs in arms[t].items()):
        depth, against = plan.tasks[task].depth, family.get((task, arm))
        unseen = percent(accuracy(runs, depth + 1)) if len(runs[0].accuracy) > depth else ""
        scores = percent(accuracy(runs, 1, depth)), unseen
        difference = f"{against.interval}, {against.verdict}" if against else ""
        rows.append((task, arm, f"{runs[0].parameters:,}", scored_on(runs), *scores, difference))
    costs = [
        (arm, run.neurons, f"{run.parameters:,}", cycles, VARIANTS[arm].description)
        for arm, (run, *_) in arms[plan.focus.name].items()
        for cycles in [f"{run.simulated_cycles:,.0f}" if run.simulated_cycles else "not counted"]
    ]
    headings = "Task", "Network", "Parameters", "Model", "Accuracy", "Unseen depths", "B minus it"
    parts = [
        Table(
            f"The networks for {plan.focus.name}. Cycles are those of the first seed on the "
            "simulated RTL, with the fastest number of streams. A quick run counts none.",
            _CHIP_HEADINGS,
            costs,
        ),
        Table("Test accuracy in percent, at the depths that training saw.", headings, rows),
    ]
    text = f"B, the autonomous network, against each other one: {tally(list(family.values()))}."
    return Section("The variants and their rivals", text, parts)


def depths(plan: Plan, results: Results) -> list[Section]:
    parts = []
    for caption, regime, shown in _BY_DEPTH:
        trained = {t: d for t, d in plan.depths.items() if d > 1 and _arms(results, t, regime)}
        panels = {
            task: {
                arm: {depth: accuracy(runs, depth, depth) for depth in range(1, HORIZON + 1)}
                for arm, runs in _arms(results, task, regime).items()
                if arm in shown
            }
            for task in trained
        }
        if panels:
            caption += " Training saw the depths up to the dotted line."
            parts.append(Plot(caption, plots.curves(panels, "depth", trained=trained)))
    return [Section("Accuracy by depth", "", parts)] if parts else []


def sizes(plan: Plan, results: Results) -> Section:
    task, counts = plan.focus, sorted((*plan.scale.sizes, NEURONS))
    found = {
        (variant, count): runs
        for variant, count in product(VARIANTS, counts)
        if (runs := results.get((task.name, SIZES, sized(variant, count))))
    }
    scores = {name: accuracy(runs, 1, task.depth) for name, runs in found.items()}
    pairs = {
        (variant, f"{count} neurons"): (each, scores[A, count])
        for (variant, count), each in scores.items()
        if variant in (B, C)
    }
    family = dict(zip(pairs, judged(pairs), strict=True))
    lines = {variant: {count: scores[variant, count] for count in counts} for variant, _ in found}
    rows = [
        (variant, count, f"{runs[0].parameters:,}", percent(scores[variant, count]), difference)
        for (variant, count), runs in found.items()
        for each in [family.get((variant, f"{count} neurons"))]
        for difference in [f"{each.interval}, {each.verdict}" if each else ""]
    ]
    headings = "Network", "Neurons", "Parameters", "Accuracy", "Minus A"
    parts: list[Plot | Table] = [
        Plot("At the depths that training saw.", plots.curves({task.name: lines}, "neurons")),
        Table("A GRU's neuron has three times the weights.", headings, rows),
    ]
    text = finding(list(family.values()), f"On {task.name}, against A with as many neurons")
    return Section("More accuracy from as many neurons?", text, parts)


def _validation(runs: Runs) -> float:
    return float(each_seed(runs, lambda run: run.validation).by_seed.mean())


def _choice(sweep: Sweep, results: Results) -> Name:
    names = (sweep.name(knob, value) for knob, each in sweep.knobs.items() for value in each)
    return max(names, key=lambda name: _validation(results[name]))


def sweeps(plan: Plan, results: Results) -> Section:
    panels, rows, sentences, tuned = {}, [], [], {}
    for sweep in plan.sweeps:
        chosen, place = _choice(sweep, results), label(sweep.regime, sweep.task)
        test = accuracy(results[chosen])
        sentences.append(f"{chosen[2]} on {sweep.task} ({test.by_seed.mean():.1%})")
        if sweep.regime == THROUGH_TIME:
            tuned[sweep.variant] = test
        for knob, values in sweep.knobs.items():
            tried = {value: results[sweep.name(knob, value)] for value in values}
            panels[f"{place}\n{sweep.variant}\nby {knob}"] = {
                "test": {value: accuracy(runs) for value, runs in tried.items()},
                "validation": {
                    v: each_seed(r, lambda run: run.validation) for v, r in tried.items()
                },
            }
            for value, runs in tried.items():
                name, validation = sweep.name(knob, value), f"{100 * _validation(runs):.1f}"
                scores = validation, percent(accuracy(runs)), "chosen" * (name == chosen)
                rows.append((place, name[2], *scores))
    pairs = {
        (plan.focus.name, f"{ours} minus {theirs}"): (tuned[ours], tuned[theirs])
        for ours, theirs in ((B, A), (C, A), (C, D))
        if {ours, theirs} <= tuned.keys()
    }
    family = judged(pairs)
    text = f"Validation chooses, with the test accuracy: {'; '.join(sentences)}."
    text += f" Between the chosen ones: {tally(family)}." * bool(family)
    how = (
        "One setting is changed at a time, and the network is trained again. The choice is the "
        "best mean on validation data, over all depths; the first of equals wins, and the test "
        "data has no say. 'hidden' counts the controller's hidden neurons. B with alpha 0 is A."
    )
    headings = "Task", "Setting", "Validation", "Test", ""
    parts = [
        Plot("Mean accuracy over all depths.", plots.curves(panels, "the setting's value", 4)),
        Table("The same in percent.", headings, rows),
        *evidence(pairs, family, "Each with its chosen setting.", ("First", "Second")),
    ]
    return Section("Sweeps", text, [how, *parts])
