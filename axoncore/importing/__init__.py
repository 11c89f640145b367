"""Import a network from an ONNX file. See docs/import.md."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from axoncore.data import Dataset, Expected, load_in_order, load_like
from axoncore.data.table import counted
from axoncore.model.calibration import MAX_DAMAGE, calibrate
from axoncore.model.errors import ModelFileError, SettingsError
from axoncore.model.model import Model, Scaling
from axoncore.model.network import Network
from axoncore.model.progress import Progress, log, silent
from axoncore.model.reference import Reference
from axoncore.prediction import predict
from axoncore.scores import Scores, score

from .checking import check
from .conditioning import condition
from .conversion import convert
from .forms import Vectors
from .graph import Graph
from .layouts import Layout
from .meaning import TASKS, name_classes, task_by_labels, task_in_file
from .outliers import usual_deviation, without_outliers
from .reading import Refusal, quoted, read_model
from .tracing import follow

FEW_SAMPLES = 30


def import_onnx(
    path: str | Path,
    data: Any,
    *,
    test: Any = None,
    task: str = "auto",
    classes: Sequence[Any] | None = None,
    result: str | None = None,
    weight_bits: int | None = None,
    progress: Progress = silent,
    **columns: Any,
) -> Model:
    """Convert the ONNX file at `path`, and compile it for inputs like those of `data`.

    `data` and `test` are whatever `load_data` takes, and need no labels. The scores in
    `Model.training` come from `test`, else from a built-in data set's test split, else from `data`.
    `classes` names the outputs, and `result` chooses among several of the graph's.
    """
    if task not in TASKS:
        raise SettingsError(f"The task is {', '.join(TASKS[:-1])} or {TASKS[-1]}, not {task!r}.")
    if weight_bits not in (None, 8, 16):
        raise SettingsError(f"Weights have 8 or 16 bits, not {weight_bits!r}.")
    if classes is not None:
        if task == "regression":
            raise SettingsError("A regression has no classes; leave out --classes.")
        task, classes = (
            "classification",
            classes.split(",") if isinstance(classes, str) else classes,
        )
    try:
        proto, files = read_model(Path(path))
        graph = Graph(proto, result)
        layout, output = follow(graph)
        if task == "auto":
            task = task_in_file(graph, output.form)
        sample, held_out = _load(layout, data, task, progress, columns)
        _describe(layout, output, sample, chosen=result is not None)

        inputs = sample.inputs.holding(sample.inputs.values)
        with np.errstate(all="ignore"):  # what overflows is refused
            if task == "auto":
                task = task_by_labels(
                    output.form,
                    sample.y,
                    lambda: Reference(convert(output, True).network, progress).answers(inputs),
                )
            converted = convert(output, task == "regression")
            names = sample.schema.inputs if sample.schema else _numbered(inputs.features)
            usual = without_outliers(
                converted.network, inputs, task == "regression", names, progress
            )
            network, scaling = condition(converted.network, usual, progress)
            checked = check(layout, replace(converted, network=network), scaling, inputs)
            outputs = Reference(network, progress).answers(scaling(inputs))
            target = (
                Scaling(np.median(outputs, 0), usual_deviation(outputs))
                if task == "regression"
                else None
            )
            if target:
                network, outputs = _standardised(network, target), target.apply(outputs)
            if not np.isfinite(outputs).all():
                raise Refusal("it overflows on this data")
    except Refusal as refusal:
        raise ModelFileError(f"Cannot import '{path}': {refusal}.") from refusal

    labels: tuple[Any, ...] = ((sample.schema and sample.schema.label) or "y",)
    scorable = True
    if not target:
        labels, scorable = name_classes(output.form, classes, sample.y, outputs)
    model = Model(
        network=network,
        scaling=scaling,
        calibration=calibrate(
            network, scaling(usual), weight_bits, progress, regression=bool(target), strict=True
        ),
        labels=labels,
        sequential=_takes_sequences(layout),
        target=target,
        schema=sample.schema,
    )

    if test is not None:
        expected = Expected(scaling.mean, model.sequential, task, model.schema)
        held_out = load_like(expected, test, True, progress, "The test data")
    record = {
        "imported": {
            "files": sorted(file.name for file in files),
            "producer": quoted(graph.producer)[1:-1],
            "input": str(layout),
            "result": quoted(graph.result)[1:-1],
            "checked_samples": checked,
        },
        "task": task,
        "samples": len(sample),
        "test_samples": len(held_out) if held_out else 0,
        **sample.notes,
        **asdict(_scores(model, held_out or sample, scorable, progress)),
    }
    return replace(model, training=record)


def _takes_sequences(layout: Layout) -> bool:
    """A graph of one step does if it is handed its state, step after step."""
    return layout.length != 1 or bool(layout.graph.states)


def _load(
    layout: Layout, data: Any, task: str, progress: Progress, columns: dict[str, Any]
) -> tuple[Dataset, Dataset | None]:
    features, inputs = sum(layout.widths), layout.graph.inputs
    names = [each.name for each in inputs] if len(inputs) == features > 1 else []
    return load_in_order(data, features, _takes_sequences(layout), names, task, progress, **columns)


def _describe(layout: Layout, output: Vectors, data: Dataset, chosen: bool) -> None:
    """Say what was assumed."""
    graph = layout.graph
    log.info("Reading the graph's input as %s", layout)
    if graph.states:
        names = ", ".join(quoted(each.name) for each in graph.states)
        log.info("Starting each sequence with zeros for %s", names)
    if len(graph.outputs) > 1 and not chosen and not output.form.labels:
        log.warning(
            "Taking the output %s, not %s; --result chooses.", *map(quoted, graph.outputs[:2])
        )
    if len(data) < FEW_SAMPLES:
        log.warning("The number formats rest on %s; give more data.", counted(len(data), "sample"))
    if np.ptp(output.steps):
        log.info("The graph answers at every step: predict gives the last, and a Stream each one")
    if layout.length and not graph.states and (data.inputs.lengths != layout.length).any():
        log.warning(
            "The graph takes %d steps, and the data has other lengths; the model runs each "
            "sequence to its own end, with no padding.",
            layout.length,
        )


def _numbered(features: int) -> list[str]:
    return [f"feature {index}" for index in range(features)]


def _standardised(network: Network, target: Scaling) -> Network:
    weights, bias = network.readout_weights / target.deviation, target.apply(network.readout_bias)
    return replace(network, readout_weights=weights, readout_bias=bias)


def _scores(model: Model, data: Dataset, labelled: bool, progress: Progress) -> Scores:
    integer, real = (predict(model, data, on=on, progress=progress) for on in ("golden", "float"))
    scores = score(model, integer, real, data.y if labelled else None)
    damage = scores.float_difference if model.target else 1 - (scores.float_agreement or 0)
    if (damage or 0) > MAX_DAMAGE:
        log.warning(
            "Fixed point is over %.0f%% from the float model, with %d input values clipped and %d "
            "inner ones; `axoncore inspect` shows where.",
            *(100 * MAX_DAMAGE, integer.clipped_inputs, integer.saturations),
        )
    guessing = max(map(sum, scores.confusion or [[0]])) / len(data)  # the commonest class
    if (scores.float_accuracy or 0) < guessing or (scores.float_r2 or 0) < 0:
        log.warning(
            "The float network does worse than a constant guess; check that the features have "
            "the order and the units of its training."
        )
    return scores
