"""Lower a float network to the integer graph, with formats chosen from data."""

import math
from dataclasses import dataclass, field

import numpy as np

from . import arithmetic as arith
from . import formats as f
from .builder import HEADROOM, TANH_STEP, Z_STEP, Builder, Real, Vector
from .errors import CompileError
from .flattening import flattened
from .folding import fold
from .formats import Floats, Ints
from .gating import lower_gated
from .graph import Graph, Polarization, Source
from .network import Layer, Network

MIN_INPUT_RANGE = 8.0  # deviations; the range that tanh's own format has


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What compiling needs to know of the data, and the choices that were made on it."""

    input_peaks: Floats
    """The largest magnitude of each standardised input."""
    layer_peaks: tuple[float, ...]
    signal_peaks: dict[int, tuple[float, ...]] = field(default_factory=dict)
    """By layer, for each stage of a Reflectron or each cell of an LSTM."""
    weight_bits: tuple[int, ...]
    """For each hidden layer, then the readout."""


@dataclass(frozen=True)
class Compiled:
    """A graph, and the real value of one integer step of its inputs, layers and outputs."""

    graph: Graph
    input_steps: Floats
    layer_steps: tuple[Real, ...]
    layer_ends: tuple[int, ...]
    """The operation that gives each hidden layer's result. Some layers take several."""
    cells: dict[int, tuple[int, Real]]
    """By layer, the operation that gives an LSTM's cells, and their step."""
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
    input_steps = np.maximum(HEADROOM * calibration.input_peaks, MIN_INPUT_RANGE) / f.VALUE_MAX
    builder, results, cells = Builder(), [], {}
    x = Vector(Source(0), network.inputs, input_steps, HEADROOM * calibration.input_peaks)
    for index, layer in enumerate(network.layers):
        builder.name, builder.bits = layer_name(network, index), calibration.weight_bits[index]
        layer = flattened(layer, x.step)
        if layer.reflectron:
            x = fold(builder, layer, x, calibration.signal_peaks[index])
        elif layer.gated:
            x, cell = lower_gated(builder, layer, x, calibration.signal_peaks.get(index, ()))
            if cell:
                cells[index] = cell.source.vector - 1, cell.step
        else:
            x = _neurons(builder, layer, x, calibration.layer_peaks[index])
        results.append(x)
    builder.bits = calibration.weight_bits[-1]
    output_step = builder.readout(x.times(network.readout_weights) + network.readout_bias)
    return Compiled(
        graph=Graph(network.inputs, tuple(builder.operations)),
        input_steps=input_steps,
        layer_steps=tuple(result.step for result in results),
        layer_ends=tuple(result.source.vector - 1 for result in results),
        cells=cells,
        output_step=output_step,
    )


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


def _neurons(builder: Builder, layer: Layer, x: Vector, peak: float) -> Vector:
    """A layer that is one operation."""
    total, z_step, step, limit = x.times(layer.weights), Z_STEP, TANH_STEP, 1.0
    if layer.activation == "relu":
        total, limit = total + layer.bias, HEADROOM * peak
        z_step = step = float(total.finest_step(limit).max())
    elif not layer.polarized:  # rounded as a polarized layer's, which it equals at alpha = 0
        total += np.ldexp(f.to_fixed(layer.bias, f.BIAS_FRACTION), -f.BIAS_FRACTION)
    if layer.recurrent_weights is not None:
        before = Vector(Source(builder.next_vector, delayed=True), layer.neurons, step, limit)
        total += before.times(layer.recurrent_weights)
    polarization = _polarization(layer, builder.name) if layer.polarized else None
    source = builder.hidden(total, z_step, layer.activation, polarization=polarization)
    return Vector(source, layer.neurons, step, limit)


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
