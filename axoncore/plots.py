"""Plots of a model at work, and of its speed."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .benchmark import Benchmark
from .model.errors import DataError, SettingsError
from .model.golden import Golden
from .model.model import Model
from .suite import Suite
from .targets import data_for

_MAX_PANELS = 36
_MAX_PATHS = 100  # in each panel


def plot_paths(model: Model, data: Any, path: str | Path) -> None:
    """Draw p's path in the first polarized layer, as the golden model has it, by class.

    p stays on the unit circle, so the angle shows p and the radius shows time.
    """
    dataset = data_for(model, data, labelled=True)
    layer = next((k for k, x in enumerate(model.network.layers) if x.polarized), None)
    if layer is None:
        raise SettingsError("The model has no polarized layer, so there is no p to plot.")
    if dataset.y is None or model.target:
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


def check_plot_path(path: str | Path) -> None:
    """So that a mistake shows before a long measurement."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf") or not Path(path).parent.is_dir():
        raise SettingsError(
            f"Cannot draw into '{path}'; name a .png, .svg or .pdf file in a folder that exists."
        )


def plot_benchmark(result: Benchmark | Suite, path: str | Path) -> None:
    """Draw what `bench` or `bench_suite` returned."""
    check_plot_path(path)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    if isinstance(result, Suite):
        _draw_suite(figure.subplots(), result)
    else:
        _draw_speeds(figure.add_subplot(121), figure.add_subplot(122), result)
    place = "a board" if result.measured_on == "board" else "a simulation, not a board"
    figure.suptitle(
        f"Measured on {place}: {result.target}, at {result.clock_hz / 1e6:g} MHz", parse_math=False
    )
    figure.savefig(path, dpi=110)


def _draw_speeds(rates: Any, latencies: Any, result: Benchmark) -> None:
    link = result.link
    speeds = {
        f"on the chip, {streams} stream{'s' * (streams > 1)}": result.clock_hz / cycles
        for streams, cycles in result.cycles_by_streams.items()
    }
    speeds[f"end to end,\n{link.baud:,} baud"] = link.steps_per_second
    colours = ["C0"] * (len(speeds) - 1) + ["C1"]
    rates.bar_label(rates.barh(list(speeds), list(speeds.values()), color=colours), fmt=" {:,.0f}")
    rates.set(xlabel="steps a second", title=f"{link.share_of_time:.0%} of the time is the link's")
    rates.xaxis.set_major_formatter(EngFormatter())
    rates.margins(x=0.25)
    rates.invert_yaxis()

    milliseconds = 1e3 * np.array(link.round_trips_s)
    latencies.ecdf(milliseconds, color="C1")
    for name, seconds in link.latency_percentiles_s.items():
        label = f"{name}: {1e3 * seconds:.2f} ms"
        latencies.plot(1e3 * seconds, int(name[1:]) / 100, "o", label=label, clip_on=False)
    latencies.set(
        xlim=(0, 1.15 * milliseconds.max()),
        xlabel=f"ms, in {link.timed_by}",
        ylabel="share of steps",
        title=f"Round trips of {len(milliseconds)} single steps",
    )
    latencies.legend(loc="upper left")


def _draw_suite(axes: Any, result: Suite) -> None:
    ratios = {each.shape: each.times_baseline for each in result.shapes if each.times_baseline}
    axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt=" {:.2f}")
    label = f"{result.baseline} at {result.baseline_clock_hz / 1e6:g} MHz, as stated"
    axes.axvline(1, color="0.2", linestyle="--", label=label)
    axes.set_xlabel(f"steps a second on the chip, as a multiple of {result.baseline}'s")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
