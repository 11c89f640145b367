"""The article's side claims, and the one about the size of its steps that we add."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..comparisons import compare, interval_plot, tally
from ..page import Plot, Section, Table
from ..statistics import paired_events, paired_spread, significant
from . import article
from .plan import (
    ARTICLE,
    BATCH,
    BATCHES,
    DEEPER,
    DEFAULTS,
    INPUTS_SMALL,
    INPUTS_UNIT,
    MLP,
    MLP_UNIT,
    REFINEMENTS,
    REGIMES,
    Plan,
    with_batch,
)
from .runs import SATURATED, Results, Run, accuracies, scores

UNDER = {ARTICLE: "under the article's training", DEFAULTS: "under our defaults"}


def mean_and_spread(runs: Sequence[Run]) -> str:
    percent = 100 * accuracies(runs)
    return f"{percent.mean():.1f} ± {percent.std(ddof=1):.1f}"


def collapses(runs: Sequence[Run]) -> str:
    single = sum(run.classes_predicted == 1 for run in runs)
    count = sum(run.collapsed for run in runs)
    return f"{count} of {len(runs)}" + f" ({single} flat)" * bool(single)


def steps(plan: Plan, results: Results) -> Section:
    data = next(iter(plan.experiments))
    pairs = {
        (data, f"batch {batch}"): (
            results[data, ARTICLE, with_batch("N2S", batch)],
            results[data, ARTICLE, with_batch(MLP, batch)],
        )
        for batch in BATCHES
    }
    family = compare(pairs, scores)
    rows = [
        (
            each.label,
            *map(mean_and_spread, pair),
            *map(collapses, pair),
            each.interval,
            each.verdict,
        )
        for each, pair in zip(family, pairs.values(), strict=True)
    ]
    gaps = ", ".join(f"{100 * c.difference.mean:+.1f} at {c.label} ({c.verdict})" for c in family)
    means = {
        c.label: accuracies(mlp).mean() for c, (_, mlp) in zip(family, pairs.values(), strict=True)
    }
    best = max(means, key=means.__getitem__)
    finding = (
        f"Over {len(pairs[data, best][0])} seeds on {data}, N2S minus the MLP is {gaps}. "
        f"The MLP itself is best at {best}, with "
        f"{means[best]:.1%}."
    )
    why = (
        "The article does not say how many samples make a step. We sum their losses, so at "
        f"its learning rate a larger batch takes larger steps. The rest of this page uses {BATCH}."
    )
    headings = "Step", "N2S", "MLP", "N2S collapsed", "MLP collapsed", "N2S minus MLP", ""
    table = Table(f"Accuracy on {data} in percent, {UNDER[ARTICLE]}.", headings, rows)
    return Section("Does the gap follow from the size of the steps?", finding, [why, table])


def rescue(plan: Plan, results: Results) -> Section:
    data, rows, counts = next(iter(plan.experiments)), [], {}
    for regime, arm in product(REGIMES, REFINEMENTS):
        plain, refined = (results[data, regime, name] for name in ("N2S", arm))
        before, after = (np.array([run.collapsed for run in runs]) for runs in (plain, refined))
        saved, lost = int((before & ~after).sum()), int((after & ~before).sum())
        p = paired_events(saved, lost)
        rows.append((regime, arm, collapses(plain), collapses(refined), saved, lost, f"{p:.2g}"))
        if regime == ARTICLE:
            counts[arm] = saved, lost, p

    plain = results[data, ARTICLE, "N2S"]
    finding = f"On {data} {UNDER[ARTICLE]}, the seeds of N2S that collapse are {collapses(plain)}."
    if any(run.collapsed for run in plain):
        real = significant([p for *_, p in counts.values()])
        for (arm, (saved, lost, _)), is_real in zip(counts.items(), real, strict=True):
            verdict = ("it helps" if saved > lost else "it harms") if is_real else "no gain shown"
            finding += f" With {arm}, {saved} recover and {lost} others collapse: {verdict}."
    else:
        finding += " Cannot tell: there is nothing to rescue."
    why = (
        "The article saw one iris seed in ten collapse to a single class, and both cross and "
        "unique mended it. Any change to a network may mend one unlucky seed and spoil another, so "
        "we count both, on more seeds where the data is iris. A seed that loses any class counts."
    )
    headings = (
        "Training",
        "Arm",
        "N2S collapsed",
        "Arm collapsed",
        "Rescued",
        "Newly collapsed",
        "p",
    )
    table = Table(f"Seeds on {data}, with McNemar's exact test.", headings, rows)
    return Section("Do cross and unique rescue collapsed seeds?", finding, [why, table])


def spread(plan: Plan, results: Results) -> Section:
    pairs = {
        (data, f"{arm} ({regime})"): (results[data, regime, arm], results[data, regime, "N2S"])
        for data, regime, arm in product(plan.experiments, REGIMES, REFINEMENTS)
    }
    family = compare(pairs, scores, paired_spread)
    rows = [
        (
            *(each.data, each.label, len(pair[0])),
            *(f"{100 * accuracies(runs).std(ddof=1):.1f}" for runs in pair[::-1]),
            *(each.interval, each.verdict),
        )
        for each, pair in zip(family, pairs.values(), strict=True)
    ]
    narrower = any(each.verdict == "lower" for each in family)
    finding = f"{'In places' if narrower else 'Not shown'}: {tally(family, 'wider', 'narrower')}."
    why = f"In the article, unique narrowed the standard deviation: {article.SPREADS}."
    table = Table(
        "Standard deviations over seeds, in points. The test is on the seeds' mean distance from "
        "their median: the arm's minus that of N2S.",
        ("Data", "Arm", "Seeds", "N2S", "The arm", "Change in distance", ""),
        rows,
    )
    return Section("Do they narrow the spread?", finding, [why, table])


def reflections(plan: Plan, results: Results) -> Section:
    pairs = {
        (data, f"{arm} ({regime})"): (results[data, regime, arm], results[data, regime, shallow])
        for data, regime, (arm, (shallow, _)) in product(plan.experiments, REGIMES, DEEPER.items())
        if (data, regime, arm) in results
    }
    family = compare(pairs, scores)
    found = {each.verdict for each in family}
    if found & {"higher", "lower"}:
        answer = "Yes, in places"
    else:
        answer = "No" if found == {"tie"} else "No change shown"
    rows = [
        (each.data, each.label, mean_and_spread(deep), collapses(deep), each.interval, each.verdict)
        for each, (deep, _) in zip(family, pairs.values(), strict=True)
    ]
    caption = "Each arm, with K reflections, minus the same network with one."
    parts: list[str | Plot | Table] = [
        "The article found that three reflections or more changed nothing.",
        Plot(caption, interval_plot(family)),
        Table(caption, ("Data", "Arm", "Accuracy", "Collapsed", "Difference", ""), rows),
    ]
    return Section("Do more reflections change anything?", f"{answer}: {tally(family)}.", parts)


def saturation(plan: Plan, results: Results) -> Section:
    arms = INPUTS_SMALL, INPUTS_UNIT, MLP, MLP_UNIT
    runs = {key: results[key[0], ARTICLE, key[1]] for key in product(plan.experiments, arms)}

    def saturated(arm: str, names: Sequence[str] = tuple(plan.experiments)) -> float:
        return float(np.mean([run.saturated_at_start for data in names for run in runs[data, arm]]))

    family = compare(
        {
            (data, "unit weights"): (runs[data, INPUTS_UNIT], runs[data, INPUTS_SMALL])
            for data in plan.experiments
        },
        scores,
    )
    large = [run for data in plan.experiments for run in runs[data, INPUTS_UNIT]]
    if all(run.classes_predicted == 1 for run in large):
        outcome = "Every seed then ends with flat predictions, as in the article."
    else:
        outcome = f"Unlike in the article, some seeds still learn; collapsed: {collapses(large)}."
    more = saturated(INPUTS_UNIT) > saturated(MLP_UNIT)
    finding = (
        f"{'More' if more else 'No more'} than a plain MLP does. "
        f"With first weights in ±1, {saturated(INPUTS_UNIT):.0%} of the outputs start saturated, "
        f"against {saturated(INPUTS_SMALL):.0%} with small ones; in the MLP it is "
        f"{saturated(MLP_UNIT):.0%} against {saturated(MLP):.0%}. {outcome} "
        f"Accuracy against small weights: {tally(family)}."
    )
    rows = [
        (data, arm, f"{saturated(arm, [data]):.0%}", mean_and_spread(each), collapses(each))
        for (data, arm), each in runs.items()
    ]
    why = (
        "In the article, mixing inputs gave flat predictions on every seed until the first weights "
        "were drawn from ±1/√n. It does not say what they were before; we take ±1. The MLP shows "
        "how much of the saturation comes from the weights alone."
    )
    table = Table(
        f"Hidden outputs beyond {SATURATED:.0%} of their bound before training, and the accuracy "
        f"after it, {UNDER[ARTICLE]}.",
        ("Data", "Arm", "Saturated at first", "Accuracy", "Collapsed"),
        rows,
    )
    return Section("Does mixing inputs saturate without small weights?", finding, [why, table])
