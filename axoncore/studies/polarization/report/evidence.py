"""Scores drawn from runs, and the verdicts that follow from them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...comparisons import Comparison, Scores, compare, interval_plot, tally
from ...page import Plot, Table
from ...statistics import LEVEL, Difference, paired
from ..plan import ON_A_RESERVOIR, THROUGH_TIME, Plan
from ..probes import UNTOUCHED
from ..runs import Name, Results, Run
from ..variants import B, C

Runs = Sequence[Run]
Pairs = Mapping[tuple[str, str], tuple[Scores, Scores]]


def each_seed(runs: Runs, score: Callable[[Run], Any]) -> Scores:
    return Scores(np.array([np.mean(score(run)) for run in runs]), 1 / runs[0].test_sequences)


def accuracy(runs: Runs, first: int = 1, last: int | None = None) -> Scores:
    """The mean over these depths."""
    return each_seed(runs, lambda run: run.accuracy[first - 1 : last])


def measure(runs: Runs, name: str) -> Scores:
    """Of the seeds that have it."""
    return each_seed([run for run in runs if name in run.measures], lambda r: r.measures[name])


def constant(like: Scores, value: float) -> Scores:
    return like._replace(by_seed=np.full(len(like.by_seed), value))


def interval(scores: Scores) -> Difference:
    """Of the mean of a share."""
    found = paired(scores.by_seed, 0, scores.step)
    return found._replace(low=max(found.low, 0), high=min(found.high, 1))


def percent(scores: Scores) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * x for x in interval(scores)[:3]))


def scored_on(runs: Runs) -> str:
    count = sum(bool(run.golden_accuracy) for run in runs)
    return {0: "float", len(runs): "golden"}.get(count, f"golden for {count} seeds, else float")


def probed(plan: Plan, results: Results, variants: Sequence[str] = (B, C)) -> dict[Name, Runs]:
    """The main networks that have a p, where enough seeds trained."""
    return {
        (task, regime, arm): runs
        for regime in (THROUGH_TIME, ON_A_RESERVOIR)
        for (task, experiment, arm), runs in results.items()
        if experiment == regime and arm in variants
        if sum(UNTOUCHED in run.measures for run in runs) > 1
    }


def labelled(plan: Plan, results: Results) -> dict[tuple[str, str], Runs]:
    """B and C of `probed`, by task and label."""
    return {(t, label(r, arm)): runs for (t, r, arm), runs in probed(plan, results).items()}


def label(regime: str, name: str) -> str:
    return name if regime == THROUGH_TIME else f"{name}, {regime}"


def judged(pairs: Pairs) -> list[Comparison]:
    return compare(pairs, lambda scores: scores)


def verdict(family: Sequence[Comparison]) -> str:
    """On a claim that every difference is positive."""
    found = {each.verdict for each in family}
    if not found:
        return "Not tested"
    if "higher" in found:
        partly = "Mixed" if "lower" in found else "Supported in places"
        return "Supported" if len(found) == 1 else partly
    if "lower" in found:
        return "Contradicted" if len(found) == 1 else "Not supported, and contradicted in places"
    return "Not supported" if found == {"tie"} else "Not shown"


def finding(
    family: Sequence[Comparison],
    what: str,
    higher: str = "better",
    lower: str = "worse",
    named: bool = True,
) -> str:
    counts = tally(family, higher, lower, named)
    return f"{verdict(family)}. " + f"{what}: {counts}." * bool(family)


def evidence(
    pairs: Pairs,
    family: Sequence[Comparison],
    caption: str,
    sides: tuple[str, str],
    of: str = "accuracy",
) -> list[Plot | Table]:
    if not family:
        return []
    rows = [
        (each.data, each.label, *map(percent, pair), each.interval, each.verdict)
        for each, pair in zip(family, pairs.values(), strict=True)
    ]
    named = [each._replace(data="", label=f"{each.data}: {each.label}") for each in family]
    headings = "Task", "Network", *sides, "Difference", ""
    return [
        Plot(caption, interval_plot(named, of)),
        Table(f"The same in percent, with {LEVEL:.0%} intervals.", headings, rows),
    ]
