"""The article's five hypotheses."""

from ...comparisons import Scores
from ...page import Section, Table
from .. import probes
from ..plan import (
    C_WITHOUT_ALPHA,
    COMPASS,
    INSTRUCTIONS,
    LATCHED,
    MODE,
    ON_A_RESERVOIR,
    THROUGH_TIME,
    Plan,
)
from ..runs import Results
from ..tasks import HORIZON
from ..variants import A, B, C, D
from .evidence import (
    accuracy,
    constant,
    evidence,
    finding,
    judged,
    label,
    labelled,
    measure,
    percent,
    probed,
)


def causality(plan: Plan, results: Results) -> Section:
    networks = labelled(plan, results)
    changes = {name: measure(runs, probes.DECISION_CHANGE) for name, runs in networks.items()}
    sizes = {name: measure(runs, probes.OUTPUT_CHANGE) for name, runs in networks.items()}
    family = judged({name: (each, constant(each, 0)) for name, each in sizes.items()})
    text = finding(family, "The output's change", "above zero", "below zero", named=False)
    if family:
        shares = [each.by_seed.mean() for each in changes.values()]
        text += f" That one step changes {min(shares):.0%} to {max(shares):.0%} of the decisions."
    rows = [
        (*name, each.interval, each.verdict, percent(changes[name]))
        for name, each in zip(networks, family, strict=True)
    ]
    how = (
        "Given the same input and weights, changing only p should change the output. We rotate p "
        "by 180° before one step, and leave the activations as they were. With alpha = 0 nothing "
        "would change. The equations all but ensure this hypothesis, so the size is what counts."
    )
    headings = "Task", "Network", "Change of the outputs", "", "Decisions changed"
    caption = "In percent, in float. The outputs' change is a share of their size."
    return Section("H1: contextual causality", text, [how, Table(caption, headings, rows)])


def retention(plan: Plan, results: Results) -> Section:
    pairs: dict[tuple[str, str], tuple[Scores, Scores]] = {}
    for task, regime, arm in results:
        depth = plan.depths[task]
        if regime in (THROUGH_TIME, ON_A_RESERVOIR) and arm in (B, C) and depth > 1:
            rival = C_WITHOUT_ALPHA if (regime, arm) == (ON_A_RESERVOIR, C) else A
            ours, theirs = (
                accuracy(results[task, regime, each], depth + 1) for each in (arm, rival)
            )
            pairs[task, label(regime, arm)] = ours, theirs
    family = judged(pairs)
    text = finding(family, "Against alpha = 0, at depths that training never saw")
    text += "It needs a task with a tail; leave out --data." * (not family)
    how = (
        "After the informative input ends, a polarized network should retain it longer than a "
        "plain one with as many parameters. The score is the mean accuracy from the first unseen "
        f"depth to {HORIZON}. Where both score 100%, the task cannot tell them apart."
    )
    shown = evidence(pairs, family, "Polarized minus plain.", ("Polarized", "alpha = 0"))
    return Section("H2: useful retention", text, [how, *shown])


def structure(plan: Plan, results: Results) -> Section:
    networks = labelled(plan, results)
    ordered = {name: measure(runs, probes.ORDERED) for name, runs in networks.items()}
    family = judged({name: (each, constant(each, 0.5)) for name, each in ordered.items()})
    text = finding(family, "Like paths are closer", "above chance", "below chance", named=False)
    if family:
        shares = [each.by_seed.mean() for each in ordered.values()]
        text += f" A like pair is the closer {min(shares):.0%} to {max(shares):.0%} of the time."
    rows = [
        (
            *name,
            *(f"{measure(runs, x).by_seed.mean():.1f}°" for x in (probes.WITHIN, probes.BETWEEN)),
            *(percent(ordered[name]), each.verdict),
        )
        for (name, runs), each in zip(networks.items(), family, strict=True)
    ]
    how = (
        "Sequences of one class should have closer paths of p than sequences of different classes, "
        "on test data. Two paths' distance is the mean angle between them along the tail, or along "
        "the second half of a recorded sequence. Chance is 50%. Any activity that depends on the "
        "class moves p, so this does not show that the network uses p."
    )
    headings = "Task", "Network", "Within a class", "Between classes", "Like pair closer", ""
    return Section("H3: state-space structure", text, [how, Table("In float.", headings, rows)])


def control(plan: Plan, results: Results) -> Section:
    places = [(task, THROUGH_TIME) for task in plan.tasks]
    places += [(MODE.name, ON_A_RESERVOIR), (COMPASS.name, INSTRUCTIONS)]
    pairs = {
        (task, f"{regime}{note}"): (accuracy(results[task, regime, C]), accuracy(rival))
        for task, regime in places
        for arm, note in ((D, ""), (LATCHED, f", against a {LATCHED}"))
        if (rival := results.get((task, regime, arm)))
    }
    family = judged(pairs)
    how = (
        "A controller that steers p (C) should beat the same controller whose two outputs are "
        "ordinary inputs (D). The score is the mean accuracy over all depths. p holds a request "
        "when the controller falls silent and an input does not, so a plain reservoir is also "
        "given the instruction through a latch, which nothing has to learn."
    )
    shown = evidence(pairs, family, "Steering minus an input.", ("Steering", "Input"))
    return Section("H4: benefit of control", finding(family, "Against an input"), [how, *shown])


def orientations(plan: Plan, results: Results) -> Section:
    pairs = {
        (task, f"{arm}, {change}"): (measure(runs, probes.UNTOUCHED), measure(runs, change))
        for (task, regime, arm), runs in probed(plan, results).items()
        for change in (probes.PERMUTED, probes.SCATTERED)
        if regime == THROUGH_TIME
    }
    family = judged(pairs)
    text = finding(family, "Disturbing learned directions", "harmful", "helpful", named=False)
    if family:
        losses = [100 * each.difference.mean for each in family]
        text += f" The loss is {min(losses):z.1f} to {max(losses):z.1f} points."
    how = (
        "Permuting or rotating the learned directions should do harm. The weights were trained "
        "beside them, so harm shows that they are used, not that they were worth learning: E, "
        "whose directions stay random, and F, whose p never moves, answer that below."
    )
    sides = "As trained", "Disturbed"
    shown = evidence(pairs, family, "As trained minus disturbed.", sides, "float accuracy")
    return Section("H5: significance of neuron orientations", text, [how, *shown])
