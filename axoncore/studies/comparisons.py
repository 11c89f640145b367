"""Families of paired comparisons, as sentences, tables and plots."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from .statistics import MARGIN, Difference, Verdict, paired, verdicts

_COLOURS = {
    "higher": "#116329",
    "leans higher": "#7fbf7f",
    "lower": "#b3261e",
    "leans lower": "#f0a080",
    "tie": "#17508c",
    "cannot tell": "#777777",
}


class Comparison(NamedTuple):
    data: str
    label: str
    difference: Difference
    verdict: Verdict

    @property
    def interval(self) -> str:
        return "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*(100 * x for x in self.difference[:3]))


class Scores(NamedTuple):
    by_seed: Any
    step: float
    """The least by which one of them can move."""


def compare[Arm](
    pairs: Mapping[tuple[str, str], tuple[Arm, Arm]],
    scores: Callable[[Arm], Scores],
    test: Callable[..., Difference] = paired,
) -> list[Comparison]:
    """One family, by data and label, on the seeds that both arms of a pair have."""
    differences = []
    for first, second in pairs.values():
        (a, step), (b, _) = scores(first), scores(second)
        differences.append(test(a[: len(b)], b[: len(a)], step))
    judged = zip(pairs, differences, verdicts(differences), strict=True)
    return [Comparison(*name, difference, verdict) for name, difference, verdict in judged]


def tally(
    family: Sequence[Comparison], higher: str = "better", lower: str = "worse", named: bool = True
) -> str:
    """How many comparisons fell which way, and if `named` which ones show a difference."""
    words = {"higher": higher, "lower": lower, "tie": "tied within a point"}
    words |= {"leans higher": f"leaning {higher}", "leans lower": f"leaning {lower}"}
    parts = []
    for verdict in _COLOURS:
        members = [each for each in family if each.verdict == verdict]
        gains: dict[str, list[str]] = {}
        for each in members if named and verdict in ("higher", "lower") else ():
            gains.setdefault(each.data, []).append(
                f"{each.label} {100 * each.difference.mean:+.1f}"
            )
        names = "; ".join(f"{data}: {' and '.join(each)}" for data, each in gains.items())
        if members:
            word = words.get(verdict, "undecided")
            parts.append(f"{len(members)} {word}" + f" ({names})" * bool(names))
    return ", ".join(parts)


def panels(rows: dict[str, list[str]], label: str) -> tuple[Figure, dict[str, Any]]:
    """A panel for each data set, side by side, with the first one's rows named at the left."""
    names = next(iter(rows.values()))
    size = min(4.5 + 2.5 * len(rows), 10), 1.2 + 0.27 * len(names)
    figure = Figure(figsize=size, layout="constrained")
    axes = dict(
        zip(rows, figure.subplots(1, len(rows), sharey=True, squeeze=False)[0], strict=True)
    )
    for data, panel in axes.items():
        panel.set_title(data, parse_math=False, fontsize=11)
        panel.set_yticks(range(len(names)), names, parse_math=False)
        panel.set_ylim(len(names) - 0.5, -0.5)
        panel.locator_params(axis="x", nbins=4)
        panel.grid(axis="y", alpha=0.25)
    figure.supxlabel(label, fontsize=10)
    return figure, axes


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    style = {"ncols": len(handles), "frameon": False, "handletextpad": 0.2, "columnspacing": 1}
    figure.legend(handles.values(), handles, loc="outside upper right", **style)


def interval_plot(family: Sequence[Comparison], of: str = "float accuracy") -> Figure:
    """Every data set must have the same labels."""
    rows = {each.data: [c.label for c in family if c.data == each.data] for each in family}
    figure, axes = panels(rows, f"difference in {of}, in points; a tie lies within the grey band")
    for panel in axes.values():
        panel.axvspan(-100 * MARGIN, 100 * MARGIN, color="0.92")
        panel.axvline(0, color="0.3", linewidth=0.8)
    handles: dict[str, Any] = {}
    for each in family:
        mean, low, high = 100 * np.array(each.difference[:3])
        row, colour = rows[each.data].index(each.label), _COLOURS[each.verdict]
        axes[each.data].plot([low, high], [row, row], color=colour)
        (handles[each.verdict],) = axes[each.data].plot(mean, row, "o", color=colour, markersize=5)
    add_legend(figure, {verdict: handles[verdict] for verdict in _COLOURS if verdict in handles})
    return figure
