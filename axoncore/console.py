"""What the command line prints: results on stdout, progress and messages on stderr."""

import csv
import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec
import rich.progress
from rich.console import Console
from rich.table import Table

from .model.progress import Progress, log

if TYPE_CHECKING:
    from .benchmark import Benchmark
    from .boards.build import Build
    from .inspection import Inspection
    from .model.model import Model
    from .prediction import Prediction
    from .verification import Verification

Rows = dict[str, str]

_QUIET_S = 5  # between progress lines, when stderr is not a terminal


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up now: a progress bar replaces it


_MESSAGES = _Messages()


def show_messages() -> None:
    log.setLevel(logging.INFO)
    log.addHandler(_MESSAGES)
    log.propagate = False


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line every few seconds."""
    if not sys.stderr.isatty():
        shown = time.monotonic()

        def line(task: str, done: int, total: int) -> None:
            nonlocal shown
            if time.monotonic() - shown > _QUIET_S:
                shown = time.monotonic()
                log.info("%s: %d%%", task, 100 * done // total)

        yield line
        return
    with rich.progress.Progress(console=Console(stderr=True), transient=True) as bars:
        bar, current = bars.add_task("", visible=False), ""

        def update(task: str, done: int, total: int) -> None:
            nonlocal current
            if task != current:
                current = task
                bars.reset(bar)
            bars.update(bar, description=task, completed=done, total=total, visible=done < total)

        yield update


def show(result: Any, rows: Rows, as_json: bool) -> None:
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)).decode())
        return
    width = max(map(len, rows))
    for name, text in rows.items():
        print(f"{name:{width}}  {text}")


def _share(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.2%}"


def _shape(model: "Model") -> str:
    bits = ", ".join(map(str, model.calibration.weight_bits))
    readout = f" readout of the {model.network.readout} state," * model.sequential
    return (
        f"{'-'.join(map(str, model.compiled.graph.widths))},{readout} "
        f"{model.network.parameters:,} parameters; weight bits by layer: {bits}"
    )


def training_rows(model: "Model") -> Rows:
    record = model.training
    return {
        "Network": _shape(model),
        "Integer accuracy": f"{_share(record['accuracy'])} on {record['test_samples']:,} held out",
        "Float accuracy": _share(record["float_accuracy"]),
        "Agreement with float": _share(record["float_agreement"]),
    }


def verification_rows(result: "Verification") -> Rows:
    rows = {
        "Compared": f"{result.samples:,} samples, {result.steps:,} steps, in {result.measured_on}",
        "Mismatches": f"{result.mismatches:,}",
    }
    if result.first_difference:
        rows["First difference"] = str(result.first_difference)
    if result.accuracy is not None:
        rows["Integer accuracy"] = _share(result.accuracy)
    if result.float_agreement is not None:
        rows["Agreement with float"] = _share(result.float_agreement)
    return rows | {"Saturated": _saturated(result.clipped_inputs, result.saturations)}


def _saturated(inputs: int, inner: int) -> str:
    return f"{inputs:,} input values, {inner:,} inner values"


def warn_of_saturation(inputs: int, inner: int) -> None:
    if inputs or inner:
        log.warning(
            "Saturated: %s. The data lies outside the range seen in training; "
            "`axoncore inspect MODEL DATA` shows where.",
            _saturated(inputs, inner),
        )


def benchmark_rows(result: "Benchmark") -> Rows:
    megahertz = result.clock_hz / 1e6
    rows = {
        "Measured on": f"{result.measured_on}, by the engine's cycle counter; link time left out",
        "Cycles a step": f"{result.cycles_per_step:,.1f} with {_streams(result.streams)}",
        f"At {megahertz:g} MHz": f"{result.steps_per_second:,.0f} steps a second",
        "Latency": f"{result.latency_cycles:,} cycles, {result.latency_cycles / megahertz:.2f} us",
        "MACs a cycle": f"{result.macs_per_cycle:.1f}, with {result.activation_bits}-bit "
        f"activations and {' and '.join(map(str, sorted(set(result.weight_bits))))}-bit weights",
    }
    for streams, cycles in result.cycles_by_streams.items():
        if streams != result.streams:
            rows[f"With {_streams(streams)}"] = f"{cycles:,.1f} cycles a step"
    return rows


def _streams(count: int) -> str:
    return f"{count} stream{'s' * (count > 1)}"


def build_rows(result: "Build") -> Rows:
    names = {"cells": "Cells", "block_rams": "Block RAMs", "sprams": "SPRAMs", "dsps": "DSPs"}
    return {
        "Bitstream": str(result.bitstream),
        "Clock": f"{result.clock_hz / 1e6:g} MHz",
        "Fmax": f"{result.fmax_hz / 1e6:.2f} MHz by static timing (fabric "
        f"{result.fabric_fmax_hz / 1e6:.2f}, DSP paths {result.dsp_fmax_hz / 1e6:.2f})",
        **{names[k]: f"{n:,} of {result.available[k]:,}" for k, n in result.resources.items()},
    }


def show_inspection(model: "Model", result: "Inspection") -> None:
    rows = {"Network": _shape(model), "Labels": ", ".join(map(str, result.labels))}
    if result.clipped_inputs is None:
        rows["Saturated"] = "give DATA to count what saturates on it"
    else:
        inner = sum(layer.saturations or 0 for layer in result.layers)
        rows["Saturated"] = _saturated(result.clipped_inputs, inner)
    show(result, (training_rows(model) if model.training else {}) | rows, as_json=False)
    _table(
        ["", "kind", "weights", "largest", "result", "step", "limit", "peak", "saturated"],
        [
            [
                layer.name,
                f"{layer.neurons} {layer.kind}",
                f"{layer.weight_bits} bits",
                layer.largest_weight,
                f"{layer.result_bits} bits",
                layer.result_step,
                layer.result_limit,
                layer.calibrated_peak,
                layer.saturations,
            ]
            for layer in result.layers
        ],
    )
    clipped = result.clipped_by_feature
    ranges = [
        [index, f"{low:.6g}", f"{high:.6g}", clipped and clipped[index]]
        for index, (low, high) in enumerate(result.input_ranges)
    ]
    _table(["feature", "lowest", "highest", "saturated"], ranges)
    for board, fit in result.boards.items():
        if fit.fits:
            usage = [[name, *use.values()] for name, use in fit.usage.items()]
            _table([f"fits the {board}", "needed", "available"], usage)
        else:
            print(f"\nDoes not fit the {board}. {fit.reason}")


def _table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, int | float):
            return f"{cell:,}" if isinstance(cell, int) else f"{cell:.3g}"
        return "-" if cell is None else str(cell)

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(text, row))
    print()
    Console(markup=False, highlight=False, width=120).print(table)


class PredictionWriter:
    """CSV on stdout."""

    def __init__(self, model: "Model", raw: bool) -> None:
        self._raw = raw
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._cells = {label: _as_text(label) for label in model.labels}
        outputs = [f"out_{k}" for k in range(len(model.labels))] if raw else []
        self._writer.writerow(["prediction", *outputs])

    def write(self, result: "Prediction") -> None:
        cells = (self._cells[label] for label in result.labels.tolist())
        if self._raw:
            pairs = zip(cells, result.outputs, strict=True)
            self._writer.writerows([cell, *outputs.tolist()] for cell, outputs in pairs)
        else:
            self._writer.writerows([cell] for cell in cells)
        sys.stdout.flush()


def _as_text(label: str | int) -> str:
    """A spreadsheet would run a label that looks like a formula; a leading quote stops it."""
    text = str(label)
    harmless = re.fullmatch(r"[-+]?\d*\.?\d*", text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not harmless else text
