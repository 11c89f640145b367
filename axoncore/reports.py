"""Each command's result, as rows and tables for a person to read."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .console import Rows, show, table
from .model.progress import log

if TYPE_CHECKING:
    from .benchmark import Benchmark
    from .boards.build import Build
    from .diagnosis import Boards, Finding
    from .flashing import Flashed
    from .inspection import Inspection
    from .model.model import Model
    from .model.precision import Precision
    from .suite import Suite
    from .verification import Verification

_MATRIX_CLASSES = 30  # more are too wide to read


def _place(result: Benchmark | Suite | Verification) -> str:
    if result.measured_on == "board":
        return f"a board, on {result.target}"
    return f"a simulation, not a board: {result.target}"


def _shape(model: Model) -> str:
    bits = ", ".join(map(str, model.calibration.weight_bits))
    readout = f" readout of the {model.network.readout} state," * model.sequential
    return (
        f"{model.network.shape},{readout} "
        f"{model.network.parameters:,} parameters; weight bits by layer: {bits}"
    )


def training_rows(model: Model) -> Rows:
    record = model.training
    scope = f" on {record['test_samples']:,} held out" if "test_samples" in record else ""
    if "imported" in record and not record["test_samples"]:
        scope = f" on the {record['samples']:,} of the data"
    why = f"{record['changed_by']} changed it" if "changed_by" in record else "nothing was held out"
    scores = _score_rows(record, scope) or {"Scores": f"not measured: {why}"}
    return {"Network": _shape(model)} | scores


def _score_rows(scores: Mapping[str, Any], scope: str = "") -> Rows:
    rows = {}
    for name, prefix, suffix in (("Integer", "", scope), ("Float", "float_", "")):
        if (accuracy := scores.get(f"{prefix}accuracy")) is not None:
            rows[f"{name} accuracy"] = f"{accuracy:.2%}{suffix}"
        if (rmse := scores.get(f"{prefix}rmse")) is not None:
            r2 = "" if (r2 := scores[f"{prefix}r2"]) is None else f", R2 {r2:.4f}"
            rows[f"{name} error"] = f"RMSE {rmse:.5g}, MAE {scores[f'{prefix}mae']:.5g}{r2}{suffix}"
    if (agreement := scores.get("float_agreement")) is not None:
        rows["Agreement with float"] = f"{agreement:.2%}"
    if (difference := scores.get("float_difference")) is not None:
        rows["Difference from float"] = f"{difference:.2%} of the target's deviation, RMS"
    return rows


def show_classes(scores: Mapping[str, Any]) -> None:
    """Each class's recall, beside its row of the confusion matrix."""
    if not (recall := scores["recall"]):
        return
    rows = [[name, share if share is None else f"{share:.1%}"] for name, share in recall.items()]
    headings = ["class", "recall"]
    if len(recall) <= _MATRIX_CLASSES:
        headings += ["confusion: predicted as", *recall]
        rows = [[*row, "", *counts] for row, counts in zip(rows, scores["confusion"], strict=True)]
    table(headings, rows, width=sum(len(name) + 12 for name in [*headings, *recall]))


def verification_rows(result: Verification) -> Rows:
    rows = {
        "Compared": f"{result.samples:,} samples, {result.steps:,} steps",
        "Checked on": _place(result),
        "Mismatches": f"{result.mismatches:,}",
    }
    if result.first_difference:
        rows["First difference"] = str(result.first_difference)
    rows |= _score_rows(vars(result))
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


def benchmark_rows(result: Benchmark) -> Rows:
    megahertz = result.clock_hz / 1e6
    rows = {
        "Measured on": _place(result),
        "On the chip": "by the engine's cycle counter, with the link left out",
        "Cycles a step": f"{result.cycles_per_step:,.1f} with {_streams(result.streams)}",
        f"At {megahertz:g} MHz": f"{result.steps_per_second:,.0f} steps a second",
        "Latency": f"{result.latency_cycles:,} cycles, {result.latency_cycles / megahertz:.2f} us",
        "MACs a cycle": f"{result.macs_per_cycle:.1f}, with {result.activation_bits}-bit "
        f"activations and {' and '.join(map(str, sorted(set(result.weight_bits))))}-bit weights",
    }
    for streams, cycles in result.cycles_by_streams.items():
        if streams != result.streams:
            rows[f"With {_streams(streams)}"] = f"{cycles:,.1f} cycles a step"
    link = result.link
    percentiles = (f"{name} {1e3 * s:.2f} ms" for name, s in link.latency_percentiles_s.items())
    return rows | {
        "Through the link": f"one stream at {link.baud:,} baud, in {link.timed_by}",
        "Loading": f"{1e3 * link.load_s:,.1f} ms",
        "Round trip": f"{', '.join(percentiles)}, of {len(link.round_trips_s)} single steps",
        "End to end": f"{link.steps_per_second:,.0f} steps a second, over {link.steps:,} steps "
        "that all match the golden model",
        "Time on the link": f"{link.share_of_time:.1%}, with data filling "
        f"{link.share_of_wire:.0%} of the wire and {link.retries:,} retries",
    }


def show_suite(result: Suite) -> None:
    def rounded(value: float | None, scale: float = 1, places: int = 2) -> str | None:
        return None if value is None else f"{value * scale:,.{places}f}"

    rows = {
        "Measured on": _place(result),
        "Clock": f"{result.clock_hz / 1e6:g} MHz; 8-bit weights, 16-bit activations",
        "Baseline": f"{result.baseline} at {result.baseline_clock_hz / 1e6:g} MHz, as stated and "
        "not run here; 8-bit weights and activations",
        "Geometric mean": f"{rounded(result.times_baseline) or '-'} times the baseline",
    }
    show(None, rows, as_json=False)
    table(
        [
            "shape",
            "streams",
            "cycles a step",
            "latency",
            "MACs a cycle",
            "us",
            "baseline us",
            "times",
            "most streams",
            "cycles then",
        ],
        [
            [
                speed.shape,
                speed.streams,
                rounded(speed.cycles_per_step, places=1),
                speed.latency_cycles,
                rounded(speed.macs_per_cycle, places=1),
                rounded(speed.step_s, 1e6),
                rounded(speed.baseline_step_s, 1e6),
                rounded(speed.times_baseline),
                most := max(speed.cycles_by_streams),
                rounded(speed.cycles_by_streams[most], places=1),
            ]
            for speed in result.shapes
        ],
    )


def _streams(count: int) -> str:
    return f"{count} stream{'s' * (count > 1)}"


def build_rows(result: Build) -> Rows:
    names = {"cells": "Cells", "flip_flops": "Flip-flops", "block_rams": "Block RAMs"}
    names |= {"sprams": "SPRAMs", "dsps": "DSPs"}
    return {
        "Bitstream": str(result.bitstream),
        "Clock": f"{result.clock_hz / 1e6:g} MHz, and {result.baud:,} baud",
        "Fmax": f"{result.fmax_hz / 1e6:.2f} MHz by static timing (fabric "
        f"{result.fabric_fmax_hz / 1e6:.2f}, DSP paths {result.dsp_fmax_hz / 1e6:.2f})",
        **{names[k]: f"{n:,} of {result.available[k]:,}" for k, n in result.resources.items()},
    }


def flash_rows(result: Flashed) -> Rows:
    lasting = " (it lasts until the power goes)" * (result.written_to == "SRAM")
    return {
        "Bitstream": str(result.build.bitstream),
        "Written to": f"{result.written_to}{lasting}, with {result.programmer}",
        "Port": f"{result.port} ({result.measured_on}), at {result.build.baud:,} baud",
        "Self-test passed": f"{', '.join(result.tested)}; {result.retries:,} retries",
    }


def show_boards(result: Boards) -> None:
    rows = {f"{port}": f"may be the {' or '.join(port.boards)}" for port in result.ports}
    show(None, rows or {"Plugged in": "none"}, as_json=False)
    table(
        ["board", "family", "MHz", "baud", "lanes", "KiB of weights", "USB ids"],
        [
            [
                board.name,
                board.family,
                f"{board.clock_hz / 1e6:g}",
                board.baud,
                board.spec.lanes,
                board.spec.lanes * board.spec.weight_words // 1024,
                ", ".join(bridge.usb_id for bridge in board.bridges) or None,
            ]
            for board in result.boards
        ],
    )


def finding_rows(findings: list[Finding]) -> Rows:
    return {each.subject: f"{'ok     ' if each.ok else 'PROBLEM'} {each.text}" for each in findings}


def percent(share: float) -> str:
    """To three digits, however small it is."""
    return f"{100 * share:,.0f}%" if 1 <= share < 1e4 else f"{100 * share:.3g}%"


def _show_precision(parts: list[Precision]) -> None:
    ranges = ["peak", "limit", "range used", "bits used"]
    table(
        ["on the data", *ranges, "RMS error", "largest error", "relative error", "saturated"],
        [
            [
                part.name,
                part.peak,
                part.limit,
                percent(part.range_used),
                f"{part.bits_used} of {part.bits}",
                part.rms_error,
                part.largest_error,
                percent(part.relative_error),
                part.saturations,
            ]
            for part in parts
        ],
    )


def show_inspection(model: Model, result: Inspection) -> None:
    labels = ", ".join(map(str, result.labels))
    rows = {"Network": _shape(model), "Target" if model.target else "Labels": labels}
    if schema := model.schema:
        for role in ("sequence", "time", "window", *["stride", "gap"] * bool(schema.window)):
            if (value := getattr(schema, role)) is not None:
                rows[role.title()] = f"{value:g}" if role == "gap" else str(value)
    if result.clipped_inputs is None:
        rows["Saturated"] = "give DATA to see what saturates, and each layer's range and error"
    else:
        inner = sum(layer.saturations or 0 for layer in result.layers)
        rows["Saturated"] = _saturated(result.clipped_inputs, inner)
    show(result, (training_rows(model) if model.training else {}) | rows, as_json=False)
    table(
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
    if result.precision:
        _show_precision(result.precision)
    clipped = result.clipped_by_feature
    names: Any = schema.inputs if schema else range(model.network.inputs)
    ranges = [
        [names[index], f"{low:.6g}", f"{high:.6g}", clipped and clipped[index]]
        for index, (low, high) in enumerate(result.input_ranges)
    ]
    table(["feature", "lowest", "highest", "saturated"], ranges)
    fitting = {board: fit.usage for board, fit in result.boards.items() if fit.fits}
    if fitting:
        names = next(iter(fitting.values()))
        usage = [
            [name, *("{needed:,} of {available:,}".format(**use[name]) for use in fitting.values())]
            for name in names
        ]
        table(["", *(f"fits the {board}" for board in fitting)], usage)
    for board, fit in result.boards.items():
        if not fit.fits:
            print(f"\nDoes not fit the {board}. {fit.reason}")
