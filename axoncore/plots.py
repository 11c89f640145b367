"""Plots of a model at work, of its precision and of its speed."""

import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from .benchmark import Benchmark
from .inspection import Inspection
from .model.errors import DataError, SettingsError
from .model.golden import Golden
from .model.model import Model
from .model.precision import Precision
from .reports import percent
from .suite import Suite
from .targets import data_for

_MAX_PANELS = 36
_MAX_PATHS = 100  # in each panel
_MAX_EXCESS = 1e3  # times a limit; a longer bar would squeeze the others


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


def check_inspection_plot(path: str | Path, has_data: bool) -> None:
    check_plot_path(path)
    if not has_data:
        raise SettingsError("The plot shows ranges and errors on data; give inspect some DATA.")


def plot_inspection(result: Inspection, path: str | Path) -> None:
    """Draw each layer's range against its format, and its error against float."""
    parts = result.precision or []
    check_inspection_plot(path, has_data=bool(parts))
    figure = Figure(figsize=(12, 2 + 0.6 * len(parts)), layout="constrained")
    ranges, errors = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    _draw_ranges(ranges, parts)
    _draw_errors(errors, parts)
    names = {part.name: part.name for part in parts}
    for layer in result.layers:
        kind = textwrap.fill(f"{layer.neurons} {layer.kind}".replace(" = ", "="), 32)
        names[layer.name] += f", {layer.weight_bits}-bit weights\n{kind}"
    ranges.set_yticks(range(len(parts)), names.values(), fontsize=9)
    ranges.set_ylim(len(parts) - 0.4, -0.6)
    for axes in (ranges, errors):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="x", alpha=0.3)
        axes.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle("Where precision goes, from the inputs down to the readout", weight="bold")
    figure.savefig(path, dpi=110)


def _draw_ranges(axes: Any, parts: list[Precision]) -> None:
    rows = np.arange(len(parts))
    step, limit, peak = np.array([(part.step, part.limit, part.peak) for part in parts]).T
    peak = np.clip(peak, step, _MAX_EXCESS * limit)
    held = "what the format holds: one step up to its limit"
    axes.barh(rows, limit - step, 0.7, step, color="0.87", edgecolor="0.55", label=held)
    used = "what the data uses: up to its peak"
    axes.barh(rows, np.minimum(peak, limit) - step, 0.36, step, color="C0", label=used)
    if (over := peak > limit).any():
        lost = "beyond the limit: clipped"
        axes.barh(rows[over], (peak - limit)[over], 0.36, limit[over], color="C3", label=lost)
    for row, part in enumerate(parts):
        text = f"{part.bits_used} of {part.bits} bits"
        text += f", {part.saturations:,} saturated" * bool(part.saturations)
        text += f"\npeak {part.peak:.3g}, limit {part.limit:.3g}"
        colour = "C3" if part.saturations or over[row] else "0.15"
        place = axes.get_yaxis_transform()
        axes.text(1.01, row, text, transform=place, va="center", fontsize=9, color=colour)
    axes.set(
        xscale="log",
        xlim=(step.min() / 2, 2 * max(limit.max(), peak.max())),
        xlabel="size of a value, on a log scale\n(inputs as the network sees them)",
        title="Range against the fixed-point format",
    )


def _draw_errors(axes: Any, parts: list[Precision]) -> None:
    shares = [part.relative_error for part in parts]
    bars = axes.barh(range(len(parts)), shares, 0.36, color="C1")
    axes.bar_label(bars, list(map(percent, shares)), padding=3, fontsize=9)
    axes.set(
        xlim=(0, 1.3 * max(shares) or 0.01),
        xlabel="RMS error over RMS value\n(with what the rows above pass on)",
        title="Error against float",
    )
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(left=False)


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
