"""What the compiler made of a model, and whether it fits each board."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .boards.board import built_in_boards
from .model import formats as f
from .model.compiler import layer_name
from .model.errors import FitError, SettingsError
from .model.layout import lay_out
from .model.model import Model
from .model.precision import LARGEST, Precision, measure
from .model.progress import Progress, silent
from .targets import data_for


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    name: str
    kind: str
    inputs: int
    neurons: int
    weight_bits: int
    largest_weight: float
    result_bits: int
    result_step: float
    result_limit: float
    calibrated_peak: float | None
    saturations: int | None
    """On the data given to `inspect`."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    fits: bool
    reason: str | None
    usage: dict[str, dict[str, int]]


@dataclass(frozen=True, kw_only=True)
class Inspection:
    parameters: int
    labels: tuple[Any, ...]
    readout: str
    input_ranges: list[tuple[float, float]]
    """For each feature, in its own units: what lies outside is clipped."""
    clipped_inputs: int | None
    clipped_by_feature: list[int] | None
    layers: list[LayerReport]
    precision: list[Precision] | None
    """On the data, from the inputs to the readout. An LSTM's cells come before its result."""
    boards: dict[str, Fit]
    training: dict[str, Any]


def inspect(
    model: Model, data: Any = None, *, progress: Progress = silent, **columns: Any
) -> Inspection:
    """Formats, ranges and fit. With `data`, also each layer's range and error on it."""
    network, compiled, measured = model.network, model.compiled, None
    if data is not None:
        inputs = data_for(model, data, False, progress, **columns).inputs
        measured = measure(network, compiled, inputs, model.scaling.apply, progress)
    elif columns:
        raise SettingsError(f"--{next(iter(columns))} describes data; give DATA, or leave it out.")

    kinds, largest = [], []
    for index, layer in enumerate(network.layers):
        recurrent = layer.recurrent_weights is not None
        kind = "polarized " * layer.polarized + "recurrent " * recurrent + layer.activation
        kind = "steered " * bool(layer.steering) + str(layer.reflectron or layer.gated or kind)
        kinds.append(kind + ", controller" * (index in network.controllers))
        weights = np.hstack([layer.weights, *[layer.recurrent_weights] * recurrent])
        largest.append(np.abs(weights).max())
    kinds.append(f"linear, {network.readout} state" if model.sequential else "linear")
    largest.append(np.abs(network.readout_weights).max())
    steps = [*(float(np.max(step)) for step in compiled.layer_steps), compiled.output_step]
    operations = [compiled.graph.operations[end] for end in (*compiled.layer_ends, -1)]
    bits = [f.VALUE_BITS] * len(network.layers) + [f.SUM_BITS]
    peaks = [*model.calibration.layer_peaks, None]
    matrices = [*(layer.weights for layer in network.layers), network.readout_weights]
    layers = [
        LayerReport(
            name=layer_name(network, index).removeprefix("the "),
            kind=kinds[index],
            inputs=matrices[index].shape[1],
            neurons=op.neurons,
            weight_bits=model.calibration.weight_bits[index],
            largest_weight=float(largest[index]),
            result_bits=bits[index],
            result_step=steps[index],
            result_limit=steps[index] * LARGEST[bits[index]],
            calibrated_peak=peaks[index],
            saturations=measured.layers[index].saturations if measured else None,
        )
        for index, op in enumerate(operations)
    ]
    low, high = (
        (model.scaling.mean + limit * compiled.input_steps * model.scaling.deviation).tolist()
        for limit in (f.VALUE_MIN, f.VALUE_MAX)
    )
    return Inspection(
        parameters=network.parameters,
        labels=model.labels,
        readout=network.readout,
        input_ranges=list(zip(low, high, strict=True)),
        clipped_inputs=measured.inputs.saturations if measured else None,
        clipped_by_feature=measured.clipped.tolist() if measured else None,
        layers=layers,
        precision=measured.in_order if measured else None,
        boards=fit_on_boards(model),
        training=model.training,
    )


def fit_on_boards(model: Model) -> dict[str, Fit]:
    fits = {}
    for name, board in built_in_boards().items():
        try:
            usage = lay_out(model.compiled.graph, board.spec).usage
        except FitError as error:
            fits[name] = Fit(fits=False, reason=str(error), usage={})
        else:
            fits[name] = Fit(
                fits=True, reason=None, usage={k: v._asdict() for k, v in usage.items()}
            )
    return fits
