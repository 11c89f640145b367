"""A float network, and the equations that define it.

The equations are written against an array namespace `xp`: NumPy evaluates them as the float
reference, and JAX differentiates them for training.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Literal, NamedTuple

from .gated import LSTM, Gated
from .reflectron import Array, Reflectron

EPSILON = 2.0**-14
TOO_SHORT = 1e-9
"""A vector no longer than this has no direction."""


@dataclass(frozen=True, kw_only=True)
class Layer:
    """It is recurrent if it has `recurrent_weights`, and polarized if it has `directions`."""

    weights: Array
    """By neuron and input."""
    bias: Array
    activation: Literal["tanh", "relu"] = "tanh"
    recurrent_weights: Array = None
    directions: Array = None
    """A unit vector for each neuron."""
    alpha: Array = None
    eta: float = 0.5
    mu: float = 0.0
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
    """Any hidden layers, then a linear readout of the last one's final or mean state."""

    layers: tuple[Layer, ...]
    readout_weights: Array
    readout_bias: Array
    readout: Literal["last", "mean"] = "last"

    @property
    def inputs(self) -> int:
        return int((self.layers[0].weights if self.layers else self.readout_weights).shape[1])

    @property
    def widths(self) -> list[int]:
        """From the inputs to the outputs."""
        return [self.inputs, *(layer.neurons for layer in self.layers), len(self.readout_bias)]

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
    """A layer after a step. `p`, `v` and `c` keep their first values unless it is polarized."""

    a: Array
    p: Array
    v: Array
    c: Array
    cell: Array
    """Empty, unless it is an LSTM."""


def initial_state(xp: ModuleType, layer: Layer, *streams: int) -> LayerState:
    p = xp.zeros((*streams, 2)) + xp.asarray([1.0, 0.0])
    a, cell = (xp.zeros((*streams, size)) for size in (layer.neurons, layer.cells))
    return LayerState(a, p, 0 * p, 0 * p, cell)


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
    a = xp.tanh(z + layer.bias) if layer.activation == "tanh" else xp.maximum(z + layer.bias, 0)
    if not layer.polarized:
        return state._replace(a=a)

    magnitude = xp.abs(a)
    c = magnitude @ layer.directions / (EPSILON + xp.sum(magnitude, axis=-1, keepdims=True))
    if layer.mu > 0:
        v = layer.mu * state.v + layer.eta * c
        return state._replace(a=a, p=unit(xp, state.p + v, state.p), v=v, c=c)
    p = unit(xp, (1 - layer.eta) * state.p + layer.eta * c, state.p)
    return state._replace(a=a, p=p, c=c)


def step(
    xp: ModuleType, network: Network, before: list[LayerState], x: Array
) -> tuple[Array, list[LayerState]]:
    """The readout of this step's state, and that state.

    The readout is linear, so the mean of these outputs is the readout of the mean state.
    """
    after = []
    for layer, state in zip(network.layers, before, strict=True):
        after.append(layer_step(xp, layer, state, x))
        x = after[-1].a
    return x @ network.readout_weights.T + network.readout_bias, after
