"""The page's curves, and its pictures of p."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ...comparisons import Scores
from ..plan import LATCHED
from ..variants import VARIANTS
from .evidence import interval

Curve = Mapping[Any, Scores]

_WIDTH = 10
_PALETTE = ["black", *(f"C{k}" for k in (0, 3, 2, 9, 7, 1, 4, 5, 8, 6))]
_COLOURS = dict(zip(VARIANTS, _PALETTE, strict=True)) | {LATCHED: "C1"}
_MOST_MARKERS = 12


def _grid(titles: Sequence[str], columns: int, height: float) -> tuple[Figure, list[Any]]:
    columns = min(columns, len(titles))
    rows, width = math.ceil(len(titles) / columns), min(_WIDTH, 2 + 4 * columns)
    figure = Figure(figsize=(width, 1 + height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, parse_math=False, fontsize=10)
        panel.tick_params(labelsize=9)
        panel.grid(alpha=0.25)
    return figure, axes


def curves(
    panels: Mapping[str, Mapping[str, Curve]],
    across: str,
    columns: int = 3,
    trained: Mapping[str, int] | None = None,
) -> Figure:
    """Means and their intervals, by panel and line. `trained` has each panel's greatest depth."""
    figure, axes = _grid(list(panels), columns, 2.5)
    handles = {}
    for panel, (title, lines) in zip(axes, panels.items(), strict=True):
        for index, (name, curve) in enumerate(lines.items()):
            mean, low, high = 100 * np.array([interval(each)[:3] for each in curve.values()]).T
            x = list(curve) if trained else range(len(curve))
            colour, marker = _COLOURS.get(name, f"C{index}"), "o" * (len(curve) < _MOST_MARKERS)
            dashes = "-" if index % 2 == 0 else "--"  # so that one line does not hide its equal
            (handles[name],) = panel.plot(x, mean, marker + dashes, color=colour, markersize=4)
            panel.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
            if not trained:
                panel.set_xticks(x, [f"{value:g}" for value in curve])
        if trained:
            panel.set_xscale("log")
            panel.set_xticks(ticks := [1, 3, 10, 30, 100], ticks)
            panel.xaxis.set_minor_locator(NullLocator())
            panel.axvline(trained[title], color="0.4", linestyle=":")
        panel.set_ylim(0, 103)
    figure.supxlabel(across, fontsize=10)
    figure.supylabel("accuracy, in percent", fontsize=10)
    legend = {"ncols": min(len(handles), 2 * len(axes), 6), "frameon": False, "fontsize": 9}
    figure.legend(handles.values(), handles, loc="outside upper center", **legend)
    return figure


def paths(panels: Mapping[str, Sequence[tuple[int, list[int]]]]) -> Figure:
    """The angle of p by step, coloured by class."""
    figure, axes = _grid(list(panels), 4, 2)
    for panel, drawn in zip(axes, panels.values(), strict=True):
        classes = max(each for each, _ in drawn) + 1
        for each, degrees in drawn:
            colour = f"C{each % 10}" if classes <= 10 else colormaps["hsv"](each / classes)
            steps, angles = np.arange(1, len(degrees) + 1), np.array(degrees, float)
            jumps = np.flatnonzero(np.abs(np.diff(angles)) > 180) + 1
            broken = (np.insert(x.astype(float), jumps, np.nan) for x in (steps, angles))
            panel.plot(*broken, color=colour, alpha=0.5, linewidth=0.8)
        panel.set_ylim(-185, 185)
        panel.set_yticks([-180, 0, 180])
    figure.supxlabel("step", fontsize=10)
    figure.supylabel("angle of p, in degrees", fontsize=10)
    return figure
