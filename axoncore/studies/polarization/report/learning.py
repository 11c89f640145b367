"""What is learned from little: a new task, new instructions, and directions from a reward."""

from ...comparisons import tally
from ...page import Plot, Section, Table
from ..plan import (
    COMPASS,
    DIRECTIONS,
    FLIPPED,
    INSTRUCTIONS,
    LEFT_FROZEN,
    RESERVOIR_NEURONS,
    REWARDED,
    Plan,
)
from ..runs import ADAPTING_UPDATES, NEW_MEANING, UNSEEN, Results, after
from ..tasks import TAUGHT, UNTAUGHT
from ..variants import C
from . import plots
from .evidence import Runs, accuracy, evidence, finding, judged, measure, percent


def _instructed(results: Results) -> dict[str, Runs]:
    return {arm: runs for (_, regime, arm), runs in results.items() if regime == INSTRUCTIONS}


def combinations(results: Results) -> Section:
    arms = _instructed(results)
    scores = {arm: measure(runs, UNSEEN) for arm, runs in arms.items()}
    pairs = {(COMPASS.name, f"against {arm}"): (scores[C], scores[arm]) for arm in arms if arm != C}
    family = judged(pairs)
    text = finding(family, f"C scores {scores[C].by_seed.mean():.1%} on unseen combinations")
    how = (
        "In the compass task, two steps of instruction name a side, and each of the "
        f"{COMPASS.depth} random points that follow lies on that side or not. There is an input "
        "for each of E, N, W and S, and two together name the side between. Training has "
        f"{', '.join(TAUGHT)}; the test has {' and '.join(UNTAUGHT)}. Obeying just one half of a "
        "pair would score 75%. In C and D the controller alone sees the instruction. The task "
        "suits a p, since its instructions are directions in a plane."
    )
    rows = [(arm, percent(accuracy(runs)), percent(scores[arm])) for arm, runs in arms.items()]
    table = Table("Float accuracy in percent.", ("Network", "Taught", "Unseen"), rows)
    shown = evidence(pairs, family, "C minus each rival.", ("C", "Rival"), "float accuracy")
    return Section("Unseen combinations of instructions", text, [how, table, *shown])


def adaptation(plan: Plan, results: Results) -> Section:
    lines = {
        arm: {float(count): measure(runs, after(count)) for count in plan.scale.few_examples}
        for arm, runs in _instructed(results).items()
    }
    pairs = {
        (f"{count:g} examples", f"against {arm}"): (ours, lines[arm][count])
        for count, ours in lines[C].items()
        for arm in lines
        if count and arm != C
    }
    family = judged(pairs)
    reached = ", ".join(f"{x.by_seed.mean():.1%} from {n:g}" for n, x in lines[C].items() if n)
    how = (
        f"After the compass task, every instruction comes to mean the side {NEW_MEANING}° further "
        f"on. C and D train only their controllers, and the others all their weights, for "
        f"{ADAPTING_UPDATES} updates. An example is one instruction and one labelled point. This "
        "is the best case for a controller: the new task needs no new computation."
    )
    plot = Plot("In float.", plots.curves({"the new task": lines}, "examples"))
    shown = evidence(pairs, family, "C minus each rival.", ("C", "Rival"), "float accuracy")
    text = finding(family, f"C reaches {reached} examples")
    return Section("Adapting by the controller alone", text, [how, plot, *shown])


def local_rule(plan: Plan, results: Results) -> Section:
    scores = {
        (task, arm): accuracy(runs, 1, plan.depths[task])
        for (task, regime, arm), runs in results.items()
        if regime == DIRECTIONS
    }
    pairs = {
        (task, f"{arm} minus {rival}"): (each, scores[task, rival])
        for (task, arm), each in scores.items()
        for rival in (LEFT_FROZEN, FLIPPED)
        if arm != LEFT_FROZEN and (rival == LEFT_FROZEN or arm == REWARDED)
    }
    family = judged(pairs)
    local = [each for each in family if each.label.startswith(f"{REWARDED} minus")]
    lost = {each.data for each in local if each.verdict != "higher"}
    won = list({each.data: None for each in local if each.data not in lost})
    text = f"The local rule beats both controls on {', '.join(won)}." if won else "No gain shown."
    text += (
        " " + "; ".join(f"{x.data}: {x.label} is {x.interval}, {x.verdict}" for x in local) + "."
    )
    if others := [x for x in family if not x.label.startswith(REWARDED)]:
        text += f" By gradient or contrast: {tally(others)}."
    how = (
        f"The weights of {RESERVOIR_NEURONS} neurons are frozen, and the readout is a ridge "
        "regression, so only the directions differ. The local rule runs in float here, rewarded "
        "for right answers less a running mean. It must beat frozen random directions, and also "
        "itself with the reward's sign flipped: a gain that survives that is not learning."
    )
    shown = evidence(pairs, family, "At the depths that training saw.", ("First", "Second"))
    return Section("Learning directions from a local reward", text, [how, *shown])
