"""Lower a float network to the integer graph, with formats chosen from data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from . import arithmetic as arith
from . import formats as f
from .errors import CompileError
from .formats import Floats, Ints
from .graph import Dense, Graph, Polarization, Source, largest_sums
from .network import Layer, Network

HEADROOM = 2.0
"""Inputs and ReLU activations may grow this far past their calibrated peak before they clip."""
_MIN_INPUT_RANGE = 8.0  # deviations; the range that tanh's own format has
_LARGEST_SUM = 2 ** (f.SUM_BITS - 1) - 2**f.SHIFT_MAX


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What compiling needs to know of the data, and the choices that were made on it."""

    input_peaks: Floats
    """The largest magnitude of each standardised input."""
    layer_peaks: tuple[float, ...]
    weight_bits: tuple[int, ...]
    """For each hidden layer, then the readout."""


@dataclass(frozen=True)
class Compiled:
    """A graph, and the real value of one integer step of each of its vectors."""

    graph: Graph
    input_steps: Floats
    layer_steps: tuple[float, ...]
    output_step: float

    def quantise(self, standardised: Floats) -> tuple[Ints, Ints]:
        """Integer inputs, and how many values of each feature were clipped."""
        scaled = np.clip(standardised / self.input_steps, f.VALUE_MIN - 1, f.VALUE_MAX + 1)
        rounded = f.to_fixed(scaled)
        values = arith.saturate(rounded)
        return values, (values != rounded).sum(axis=0)


def layer_name(network: Network, index: int) -> str:
    return f"layer {index + 1}" if index < len(network.layers) else "the readout"


def lower(network: Network, calibration: Calibration) -> Compiled:
    input_steps = np.maximum(HEADROOM * calibration.input_peaks, _MIN_INPUT_RANGE) / f.VALUE_MAX
    operations, steps = [], []
    incoming: Floats | float = input_steps
    for index in range(len(network.layers)):
        operation, incoming = _hidden(network, calibration, index, incoming)
        operations.append(operation)
        steps.append(incoming)
    readout, output_step = _readout(network, steps[-1], calibration.weight_bits[-1])
    graph = Graph(network.inputs, (*operations, readout))
    return Compiled(graph, input_steps, tuple(steps), output_step)


def polarization_constants(eta: float, mu: float) -> tuple[int, int]:
    """The integer reach and mu. Raises CompileError if the formats cannot serve the pair.

    The update works on vectors divided by eta: p counts (1 - eta) / eta times, or 1 / eta with
    momentum, and the velocity grows to 1 / (1 - mu).
    """
    reach = (1 if mu else 1 - eta) / eta
    if reach + 1 / (1 - mu) > f.VECTOR_LENGTH_MAX:
        raise CompileError(
            f"eta={eta:g} with mu={mu:g} is beyond the fixed-point format of p; raise eta or "
            f"lower mu until 1/eta + 1/(1 - mu) is at most {f.VECTOR_LENGTH_MAX}."
        )
    return int(f.to_fixed(reach / f.CORDIC_GAIN, f.VECTOR_FRACTION)), int(f.to_fixed(mu, f.MU_BITS))


def _hidden(
    network: Network, calibration: Calibration, index: int, incoming: Floats | float
) -> tuple[Dense, float]:
    """The operation, and the step of its activations."""
    layer, name = network.layers[index], layer_name(network, index)
    bits, peak = calibration.weight_bits[index], calibration.layer_peaks[index]
    z_step, step = 2.0**-f.Z_FRACTION, 2.0**-f.TANH_FRACTION
    weights = layer.weights * incoming
    bias = f.to_fixed(layer.bias, f.BIAS_FRACTION) * 2.0**-f.BIAS_FRACTION
    if layer.activation == "relu":
        # However quiet the layer was, its format must leave a shift for its weights and bias.
        heaviest = max(np.abs(weights).max() / 8, np.abs(layer.bias).max() / 2**28, 2.0**-40)
        z_step = step = max(HEADROOM * peak / f.VALUE_MAX, heaviest)
        bias = layer.bias

    sources = [Source(index)]
    if layer.recurrent_weights is not None:
        sources.append(Source(index + 1, delayed=True))
        weights = np.hstack([weights, layer.recurrent_weights * step])
    polarization = _polarization(layer, name) if layer.polarized else None
    offset = 0 * bias if polarization else bias / z_step

    # Each row takes the largest shift at which it still fits.
    shift = np.full(layer.neurons, f.SHIFT_MAX)
    while True:
        scale = 2.0**shift
        dense = _dense(weights / z_step * scale[:, None], offset * scale, bits, layer.activation)
        over = _overflows(dense)
        if not over.any():
            dense = replace(dense, sources=tuple(sources), shift=shift, polarization=polarization)
            return dense, step
        shift = shift - over
        if shift.min() < f.SHIFT_MIN:
            raise CompileError(f"The weights of {name} are too large for fixed point.")


def _readout(network: Network, incoming: float, bits: int) -> tuple[Dense, float]:
    """All rows share one step, so that the class is the argmax of the raw sums."""
    weights, bias = network.readout_weights * incoming, network.readout_bias
    heaviest = np.abs(weights).max() * 2 ** (bits - 8) / f.WEIGHT_MAX[bits]
    step = max(heaviest, np.abs(bias).max() / 2 ** (f.SUM_BITS - 2), 2.0**-40)
    while _overflows(dense := _dense(weights / step, bias / step, bits, None)).any():
        step *= 2
    return replace(dense, sources=(Source(len(network.layers)),)), float(step)


def _dense(
    weights: Floats, offset: Floats, bits: int, activation: Literal["tanh", "relu"] | None
) -> Dense:
    """Round weights and offsets that are given in units of the sum."""
    too_large = 2.0**40  # to be refused, without overflowing an int64 on the way
    return Dense(
        sources=(),
        weights=f.to_fixed(np.clip(weights, -too_large, too_large), bits - 8),
        weight_bits=bits,
        offset=f.to_fixed(np.clip(offset, -too_large, too_large)),
        shift=np.full(len(weights), f.SHIFT_MIN),
        activation=activation,
    )


def _overflows(dense: Dense) -> Ints:
    """For each row, whether a weight or, on the worst inputs, its sum would not fit."""
    too_wide = np.abs(dense.weights).max(axis=1) > f.WEIGHT_MAX[dense.weight_bits]
    worst = largest_sums(np.clip(dense.weights, -(2**16), 2**16), dense.weight_bits)
    return too_wide | (worst + np.abs(dense.offset) > _LARGEST_SUM)


def _polarization(layer: Layer, name: str) -> Polarization:
    bias = f.to_fixed(np.clip(layer.bias, -1e6, 1e6), f.BIAS_FRACTION)
    if (arith.signed(bias, f.BIAS_BITS) != bias).any():
        limit = 2 ** (f.BIAS_BITS - 1 - f.BIAS_FRACTION)
        raise CompileError(f"A bias of {name} is beyond +-{limit}; lower learning_rate.")
    if not ((layer.alpha >= 0) & (layer.alpha < 2)).all():
        raise CompileError(f"An alpha of {name} is outside 0 <= alpha < 2.")
    per_radian = 2**f.DIRECTION_BITS / math.tau
    angles = np.arctan2(layer.directions[:, 1], layer.directions[:, 0])
    strength = f.to_fixed(np.arcsin(layer.alpha / 2) * per_radian)
    reach, mu = polarization_constants(layer.eta, layer.mu)
    return Polarization(
        direction=f.to_fixed(angles * per_radian - 0.5) % 2**f.DIRECTION_BITS,
        strength=np.minimum(strength, 2**f.STRENGTH_BITS - 1),
        bias=bias,
        reach=reach,
        mu=mu,
    )
