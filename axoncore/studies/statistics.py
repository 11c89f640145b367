"""Comparisons of two arms that share their seeds, and so their splits."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

LEVEL = 0.95
MARGIN = 0.01
"""A difference in accuracy that is smaller than this counts as none."""

RULES = (
    f"Intervals are Student's, at {LEVEL:.0%}, on differences paired by seed. A difference counts "
    "as higher or lower only if it passes Holm's correction among the comparisons that are counted "
    "with it, and otherwise only leans, if its interval excludes zero. A tie has its whole "
    "interval within one point."
)

Verdict = Literal["higher", "lower", "leans higher", "leans lower", "tie", "cannot tell"]


class Difference(NamedTuple):
    """A mean difference, and its confidence interval."""

    mean: float
    low: float
    high: float
    p: float


def paired(first: ArrayLike, second: ArrayLike, step: float) -> Difference:
    """`first` minus `second`, by Student's t.

    Scores move by `step`, so a few seeds often differ by the very same amount. The interval is
    therefore never narrower than if one of them had been a step off.
    """
    differences = np.subtract(first, second)
    count, mean = len(differences), float(differences.mean())
    error = max(differences.std(ddof=1) / count**0.5, step / count)
    low, high = stats.t.interval(LEVEL, count - 1, mean, error)
    return Difference(mean, low, high, 2 * stats.t.sf(abs(mean) / error, count - 1))


def paired_spread(first: ArrayLike, second: ArrayLike, step: float) -> Difference:
    """The difference in mean distance from the median, which a few outliers do not mislead."""
    first, second = (np.abs(np.asarray(x) - np.median(np.asarray(x))) for x in (first, second))
    return paired(first, second, step)


def paired_events(only_first: int, only_second: int) -> float:
    """McNemar's exact p, from the seeds on which just one of the arms had the event."""
    count = only_first + only_second
    return float(stats.binomtest(only_first, count).pvalue) if count else 1.0


def significant(ps: Sequence[float]) -> list[bool]:
    """Holm's rule: the chance that any of them is wrongly so stays within 1 - LEVEL."""
    order = np.argsort(ps)
    passed = np.asarray(ps)[order] <= (1 - LEVEL) / np.arange(len(ps), 0, -1)
    return np.logical_and.accumulate(passed)[np.argsort(order)].tolist()


def verdicts(family: Sequence[Difference]) -> list[Verdict]:
    """A difference must pass Holm's rule, or it only leans. A tie is wholly within MARGIN."""

    def verdict(each: Difference, real: bool) -> Verdict:
        if real:
            return "higher" if each.mean > 0 else "lower"
        if each.low > -MARGIN and each.high < MARGIN:
            return "tie"
        return "leans higher" if each.low > 0 else "leans lower" if each.high < 0 else "cannot tell"

    return list(map(verdict, family, significant([each.p for each in family]), strict=True))
