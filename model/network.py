"""A float network, and the equations that define it.

The equations are written against an array namespace `xp`: NumPy evaluates them as the float
reference, and JAX differentiates them for training.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Literal, NamedTuple

from .gated import LSTM, Gated
from .reflectron import Array, Reflectron
from .wiring import Connection, gather, reads_last_step, with_slope

EPSILON = 2.0**-14
TOO_SHORT = 1e-9
"""A vector no longer than this has no direction."""
_NARROWEST_FADE = 0.05  # bounds the slope of a short q's direction


class Steering(NamedTuple):
    """A polarization controller, whose q is the two tanh neurons of a `layer`."""

    layer: int
    k: float = 0.75
    dead_zone: float = 0.2


@dataclass(frozen=True, kw_only=True)
class Layer:
    """It is recurrent if it has `recurrent_weights`, and polarized if it has `directions`."""

    name: str = ""
    connections: tuple[Connection, ...] = ()
    """Its inputs. Without any, it reads the layer before it."""
    weights: Array
    """By neuron and input."""
    bias: Array
    activation: Literal["tanh", "relu", "linear"] = "tanh"
    recurrent_weights: Array = None
    directions: Array = None
    """A unit vector for each neuron."""
    alpha: Array = None
    eta: float = 0.5
    mu: float = 0.0
    steering: Steering | None = None
    reflectron: Reflectron | None = None
    """With it, the layer is neither recurrent nor polarized."""
    gated: Gated | None = None
    """With it, the layer is recurrent, and each neuron has a row of weights for each gate."""

    @property
    def neurons(self) -> int:
        return len(self.bias) // (self.gated.GATES if self.gated else 1)

    @property
    def cells(self) -> int:
        return self.neurons if isinstance(self.gated, LSTM) else 0

    @property
    def polarized(self) -> bool:
        return self.directions is not None


@dataclass(frozen=True, kw_only=True)
class Network:
    """Any hidden layers, then a linear readout of their final or mean state."""

    layers: tuple[Layer, ...]
    readout_connections: tuple[Connection, ...] = ()
    """Without any, it reads the last layer."""
    readout_weights: Array
    readout_bias: Array
    readout: Literal["last", "mean"] = "last"
    features: int | None = None
    """The width of the input, where the first layer has `connections`."""

    @property
    def inputs(self) -> int:
        first = self.layers[0].weights if self.layers else self.readout_weights
        return self.features or int(first.shape[1])

    @property
    def connections(self) -> list[tuple[Connection, ...]]:
        """Those of each layer, then the readout's."""
        given = [*(layer.connections for layer in self.layers), self.readout_connections]
        return [each or (Connection(index),) for index, each in enumerate(given)]

    @property
    def remembers(self) -> bool:
        """Whether any activations reach the next step."""
        return any(
            layer.recurrent_weights is not None or reads_last_step(index, layer.connections)
            for index, layer in enumerate(self.layers)
        )

    @property
    def controllers(self) -> dict[int, int]:
        """For each layer of a controller, its last one. They are named as in x.1, x.2 and x."""
        ports = {layer.steering.layer for layer in self.layers if layer.steering}
        ports |= {x.control.layer for each in self.connections for x in each if x.control}
        return {
            index: port
            for port in sorted(ports)
            for index, layer in enumerate(self.layers)
            if index == port or layer.name.startswith(f"{self.layers[port].name}.")
        }

    @property
    def widths(self) -> list[int]:
        """From the inputs to the outputs."""
        return [self.inputs, *(layer.neurons for layer in self.layers), len(self.readout_bias)]

    @property
    def shape(self) -> str:
        """Such as 4-8-3, or 3-(cells 48, steering 2)-2 if the layers are no plain chain."""
        first, *hidden, last = self.widths
        if any(layer.connections for layer in self.layers):
            named = (f"{x.name} {n}".strip() for x, n in zip(self.layers, hidden, strict=True))
            return f"{first}-({', '.join(named)})-{last}"
        return "-".join(map(str, self.widths))

    @property
    def parameters(self) -> int:
        """The trained numbers. A direction counts as one, its angle."""
        count = self.readout_weights.size + self.readout_bias.size
        for layer in self.layers:
            count += layer.weights.size + layer.bias.size + layer.neurons * layer.polarized
            count += 0 if layer.recurrent_weights is None else layer.recurrent_weights.size
            count += sum(units.parameters for units in (layer.reflectron, layer.gated) if units)
        return int(count)


class LayerState(NamedTuple):
    """A layer after a step. Unless it is polarized, all but `a` and `cell` stay as at first."""

    a: Array
    p: Array
    v: Array
    c: Array
    cell: Array
    """Empty, unless it is an LSTM."""
    intrinsic: Array = None
    """p before its controller had a say."""
    q: Array = None
    """What its controller asked for."""


def initial_state(xp: ModuleType, layer: Layer, *streams: int) -> LayerState:
    p = xp.zeros((*streams, 2)) + xp.asarray([1.0, 0.0])
    a, cell = (xp.zeros((*streams, size)) for size in (layer.neurons, layer.cells))
    return LayerState(a, p, 0 * p, 0 * p, cell, p, 0 * p)


def unit(xp: ModuleType, vector: Array, otherwise: Array) -> Array:
    squared = xp.sum(vector * vector, axis=-1, keepdims=True)
    long = squared > TOO_SHORT**2
    return xp.where(long, vector / xp.sqrt(xp.where(long, squared, 1.0)), otherwise)


def layer_step(xp: ModuleType, layer: Layer, state: LayerState, x: Array) -> LayerState:
    if layer.reflectron:
        return state._replace(a=layer.reflectron.respond(xp, layer.weights, layer.bias, x).y)
    z = x @ layer.weights.T
    if layer.gated:
        a, cell = layer.gated.step(xp, z + layer.bias, layer.recurrent_weights, state.a, state.cell)
        return state._replace(a=a, cell=cell)
    if layer.recurrent_weights is not None:
        z = z + state.a @ layer.recurrent_weights.T
    if layer.polarized:
        z = z * (1 + layer.alpha * (state.p @ layer.directions.T))
    a = z + layer.bias
    if layer.activation != "linear":
        a = xp.tanh(a) if layer.activation == "tanh" else xp.maximum(a, 0)
    if not layer.polarized:
        return state._replace(a=a)

    magnitude = xp.abs(a)
    c = magnitude @ layer.directions / (EPSILON + xp.sum(magnitude, axis=-1, keepdims=True))
    if layer.mu > 0:
        state = state._replace(v=layer.mu * state.v + layer.eta * c)
        p = unit(xp, state.p + state.v, state.p)
    else:
        p = unit(xp, (1 - layer.eta) * state.p + layer.eta * c, state.p)
    return state._replace(a=a, p=p, c=c, intrinsic=p)


def steered(xp: ModuleType, steering: Steering, p: Array, q: Array) -> Array:
    """The blend of the intrinsic p with a controller's request, if q is long enough to be one."""
    _, k, dead_zone = steering

    def exact(q: Array) -> Array:
        blended = unit(xp, (1 - k) * p + k * unit(xp, q, p), p)
        return xp.where(xp.sum(q * q, axis=-1, keepdims=True) < dead_zone**2, p, blended)

    def fading(q: Array) -> Array:
        """A short q counts for less, so that training feels the way out of the dead zone."""
        squared = xp.sum(q * q, axis=-1, keepdims=True)
        padded = squared + max(dead_zone, _NARROWEST_FADE) ** 2
        return unit(xp, (1 - k * squared / padded) * p + k * q / xp.sqrt(padded), p)

    return with_slope(xp, exact, fading, q)


def turned(xp: ModuleType, directions: Array, state: LayerState, rate: Array) -> Array:
    """The directions after the local rule, where `rate` is eta_d times the reward."""
    across = state.p[..., None, :] - (state.p @ directions.T)[..., None] * directions
    return unit(xp, directions + (rate * state.a)[..., None] * across, directions)


def step(
    xp: ModuleType, network: Network, before: list[LayerState], x: Array
) -> tuple[Array, list[LayerState]]:
    """The readout of this step's state, and that state.

    The readout is linear, so the mean of these outputs is the readout of the mean state.
    """
    after, vectors, connections = [], [x, *(state.a for state in before)], network.connections
    for index, (layer, state) in enumerate(zip(network.layers, before, strict=True)):
        after.append(layer_step(xp, layer, state, gather(xp, connections[index], vectors)))
        vectors[index + 1] = after[-1].a
    for index, layer in enumerate(network.layers):
        if layer.steering:
            q = after[layer.steering.layer].a
            p = steered(xp, layer.steering, after[index].p, q)
            after[index] = after[index]._replace(p=p, q=q)
    read = gather(xp, connections[-1], vectors)
    return read @ network.readout_weights.T + network.readout_bias, after
