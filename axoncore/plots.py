"""Plots of a model at work."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .model.errors import DataError, SettingsError
from .model.golden import Golden
from .model.model import Model
from .targets import data_for

_MAX_PANELS = 36
_MAX_PATHS = 100  # in each panel


def plot_paths(model: Model, data: Any, path: str | Path) -> None:
    """Draw p's path in the first polarized layer, as the golden model has it, by class.

    p stays on the unit circle, so the angle shows p and the radius shows time.
    """
    dataset = data_for(model, data)
    layer = next((k for k, x in enumerate(model.network.layers) if x.polarized), None)
    if layer is None:
        raise SettingsError("The model has no polarized layer, so there is no p to plot.")
    if dataset.y is None:
        raise DataError("The data has no class labels to group the paths by.")
    inputs, _ = model.quantise(dataset.inputs)
    angles = np.zeros(len(inputs.values))
    for rows, _, state in Golden(model.compiled.graph).trace(inputs):
        angles[rows] = state[layer].radians

    classes = np.unique(dataset.y)[:_MAX_PANELS]
    columns = math.ceil(math.sqrt(len(classes)))
    lines = math.ceil(len(classes) / columns)
    figure = Figure(figsize=(max(3.2 * columns, 8), 3.3 * lines + 0.7), layout="constrained")
    for panel, label in enumerate(classes):
        axes: Any = figure.add_subplot(lines, columns, panel + 1, projection="polar")
        members, colour = np.flatnonzero(dataset.y == label)[:_MAX_PATHS], f"C{panel}"
        for start, length in zip(inputs.starts[members], inputs.lengths[members], strict=True):
            walk = np.unwrap(np.append(0, angles[start : start + length]))
            axes.plot(walk, np.arange(length + 1), color=colour, alpha=0.35, linewidth=0.9)
            axes.plot(walk[-1], length, "o", color=colour, markersize=3)
        axes.set_title(f"class {label} ({len(members)} {dataset.noun}s)", parse_math=False)
        axes.set_ylim(0, inputs.longest + 1)
        axes.set_xticks(np.arange(4) * math.pi / 2)
        axes.tick_params(labelsize=8, labelcolor="0.35", pad=0)
        axes.grid(alpha=0.4)
    figure.suptitle(
        "Paths of the polarization p, by class\n"
        "Angle: the direction of p.  Radius: the time step.  Dot: the end of a sequence."
    )
    figure.savefig(path, dpi=110)
