"""Lower a float network to the integer graph, with formats chosen from data."""

import math
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from . import arithmetic as arith
from . import formats as f
from .builder import HEADROOM, TANH_STEP, Z_STEP, Builder, Readable, Real, Vector
from .controls import Gatherer, lower_steering
from .errors import CompileError
from .flattening import flattened
from .folding import fold
from .formats import Floats, Ints
from .gating import lower_gated
from .graph import Graph, Polarization, Reflection, Source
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
        scaled = (standardised / self.input_steps).clip(f.VALUE_MIN - 1.0, f.VALUE_MAX + 1.0)
        rounded = f.to_fixed(scaled)
        values = arith.saturate(rounded)
        return values, (values != rounded).sum(axis=0)


def layer_name(network: Network, index: int) -> str:
    if index == len(network.layers):
        return "the readout"
    return network.layers[index].name or f"layer {index + 1}"


def lower(network: Network, calibration: Calibration) -> Compiled:
    input_steps = np.maximum(HEADROOM * calibration.input_peaks, MIN_INPUT_RANGE) / f.VALUE_MAX
    builder, cells, layers = Builder(), {}, network.layers
    vectors = [Vector(Source(0), network.inputs, input_steps, HEADROOM * calibration.input_peaks)]
    vectors += [_promised(*each) for each in zip(count(1), layers, calibration.layer_peaks)]
    gather, read_early = Gatherer(builder, vectors), _read_early(network)
    for index, (layer, connections) in enumerate(zip(layers, network.connections, strict=False)):
        builder.name, builder.bits = layer_name(network, index), calibration.weight_bits[index]
        x = gather(connections)
        layer = flattened(layer, x.step)
        if layer.reflectron:
            assert isinstance(x, Vector)
            result = fold(builder, layer, x, calibration.signal_peaks[index])
        elif layer.gated:
            result, cell = lower_gated(builder, layer, x, calibration.signal_peaks.get(index, ()))
            if cell:
                cells[index] = cell.source.vector - 1, cell.step
        else:
            result = _neurons(builder, layer, x, vectors[index + 1], index in read_early)
        vectors[index + 1] = result
    builder.name, builder.bits = layer_name(network, len(layers)), calibration.weight_bits[-1]
    total = gather(network.connections[-1]).times(network.readout_weights) + network.readout_bias
    ends = tuple(result.source.vector - 1 for result in vectors[1:])
    for layer, end in zip(layers, ends, strict=True):
        if layer.steering and layer.steering.k:
            lower_steering(builder, layer.steering, vectors[layer.steering.layer + 1], end)
    output_step = builder.readout(total)

    def kept(source: Source) -> Source:
        return Source(vectors[-source.vector].source.vector, True) if source.vector < 0 else source

    operations = (replace(op, sources=tuple(map(kept, op.sources))) for op in builder.operations)
    return Compiled(
        graph=Graph(network.inputs, tuple(operations)),
        input_steps=input_steps,
        layer_steps=tuple(result.step for result in vectors[1:]),
        layer_ends=ends,
        cells=cells,
        output_step=output_step,
    )


def _read_early(network: Network) -> set[int]:
    """The layers that a connection reads before their turn, and so as they were a step ago."""
    return {
        layer
        for index, connections in enumerate(network.connections)
        for vector, _, control in connections
        for layer in (vector - 1, control.layer if control else -1)
        if layer >= index
    }


def _promised(number: int, layer: Layer, peak: float) -> Vector:
    """What a layer gave a step ago, before its operation exists; `-number` holds its place."""
    limit = 1.0 if layer.activation == "tanh" else HEADROOM * peak
    return Vector(Source(-number, True), layer.neurons, max(limit / f.VALUE_MAX, TANH_STEP), limit)


def pull_for(rate: float) -> int:
    """What `arithmetic.turn` takes for eta_d times a reward."""
    return int(f.to_fixed(-rate * f.TURN_ONE / f.CORDIC_GAIN))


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


def _neurons(builder: Builder, layer: Layer, x: Readable, own: Vector, is_read: bool) -> Vector:
    """A layer that is one operation. It keeps the step that `own` promised, if that `is_read`."""
    total = x.times(layer.weights)
    if layer.activation != "tanh":
        total += layer.bias
        own = own if is_read else replace(own, step=float(total.finest_step(own.limit).max()))
    elif not layer.polarized:  # rounded as a polarized layer's, which it equals at alpha = 0
        total += np.ldexp(f.to_fixed(layer.bias, f.BIAS_FRACTION), -f.BIAS_FRACTION)
    if layer.recurrent_weights is not None:
        total += own.times(layer.recurrent_weights)
    source = builder.hidden(
        total,
        Z_STEP if layer.activation == "tanh" else own.step,
        layer.activation,
        polarization=_polarization(layer, builder.name) if layer.polarized else None,
        reflection=Reflection() if layer.activation == "linear" else None,
    )
    return replace(own, source=source)


def _polarization(layer: Layer, name: str) -> Polarization:
    bias = f.to_fixed(np.clip(layer.bias, -1e6, 1e6), f.BIAS_FRACTION)
    if (arith.signed(bias, f.BIAS_BITS) != bias).any():
        limit = 2 ** (f.BIAS_BITS - 1 - f.BIAS_FRACTION)
        raise CompileError(f"A bias of {name} is beyond +-{limit}; lower learning_rate.")
    if not ((layer.alpha >= 0) & (layer.alpha < 2)).all():
        raise CompileError(f"An alpha of {name} is outside 0 <= alpha < 2.")
    per_radian = 2**f.DIRECTION_BITS / math.tau
    angles = f.to_angles(layer.directions, f.FINE_BITS)
    strength = f.to_fixed(np.arcsin(layer.alpha / 2) * per_radian)
    reach, mu = polarization_constants(layer.eta, layer.mu)
    return Polarization(
        fine_direction=f.to_fixed(angles - 0.5) % 2**f.FINE_BITS,
        strength=np.minimum(strength, 2**f.STRENGTH_BITS - 1),
        bias=bias,
        reach=reach,
        mu=mu,
    )
