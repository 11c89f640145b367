"""Plain float32 forward passes in NumPy, which `figures.py` times beside the golden model.

They cover the presets with their default settings. Whatever depends on the weights alone is
worked out once, and samples go through in batches, so that the temporaries can stay in the cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from axoncore.model.network import EPSILON, TOO_SHORT, Layer, Network
from axoncore.model.reflectron import N2S, OUTPUT, S2S, SUM, reflected

Array = Any
Step = Callable[[Array, Any], tuple[Array, Any]]
"""From a layer's input and its state, which is None at first, to its result and its next state."""


def forward(network: Network, x: Array, batch: int) -> Array:
    """The last outputs for `x`, which is float32 sequences by steps by standardised features."""
    layers = [_step_of(layer) for layer in network.layers]
    weights, bias = _single(network.readout_weights.T, network.readout_bias)
    outputs = np.empty((len(x), len(bias)), np.float32)
    for first in range(0, len(x), batch):
        states = [None] * len(layers)
        for a in x[first : first + batch].swapaxes(0, 1):
            for index, step in enumerate(layers):
                a, states[index] = step(a, states[index])
        np.add(a @ weights, bias, out=outputs[first : first + batch])
    return outputs


def _step_of(layer: Layer) -> Step:
    if layer.reflectron:
        return _n2s(layer) if isinstance(layer.reflectron, N2S) else _s2s(layer)
    if layer.gated:
        return _lstm(layer) if layer.cells else _gru(layer)
    if layer.polarized:
        return _polarized(layer)
    return _dense(layer) if layer.recurrent_weights is None else _rnn(layer)


def _single(*arrays: Array) -> list[Array]:
    return [np.ascontiguousarray(array, np.float32) for array in arrays]


def _zeros(x: Array, width: int) -> Array:
    return np.zeros((len(x), width), np.float32)


def _sigmoid(half: Array) -> Array:
    """Of twice `half`, in place."""
    np.tanh(half, out=half)
    half *= 0.5
    half += 0.5
    return half


def _dense(layer: Layer) -> Step:
    weights, bias = _single(layer.weights.T, layer.bias)

    def step(x: Array, _: None) -> tuple[Array, None]:
        z = x @ weights
        z += bias
        return np.tanh(z, out=z) if layer.activation == "tanh" else np.maximum(z, 0, out=z), None

    return step


def _affine(weights: Array, recurrent: Array, bias: Array) -> Callable[[Array, Array], Array]:
    weights, recurrent, bias = _single(weights.T, recurrent.T, bias)

    def total(x: Array, h: Array) -> Array:
        z = x @ weights
        z += h @ recurrent
        z += bias
        return z

    return total


def _gates(layer: Layer, sigmoids: int) -> list[Callable[[Array, Array], Array]]:
    """Each gate's sum in an array of its own. Those of the first `sigmoids` come halved."""
    arrays = layer.weights, layer.recurrent_weights, layer.bias
    gates = zip(*(np.split(a, len(a) // layer.neurons) for a in arrays), strict=True)
    return [_affine(*(a / 2 if k < sigmoids else a for a in gate)) for k, gate in enumerate(gates)]


def _rnn(layer: Layer) -> Step:
    total = _affine(layer.weights, layer.recurrent_weights, layer.bias)

    def step(x: Array, h: Array) -> tuple[Array, Array]:
        z = total(x, _zeros(x, layer.neurons) if h is None else h)
        return np.tanh(z, out=z), z

    return step


def _polarized(layer: Layer) -> Step:
    assert not layer.mu
    weights, recurrent, bias = _single(layer.weights.T, layer.recurrent_weights.T, layer.bias)
    pulls, moments = _single(
        layer.alpha * layer.directions.T, np.vstack([layer.directions.T, np.ones(layer.neurons)])
    )

    def step(x: Array, state: Any) -> tuple[Array, Any]:
        h, p = state or (_zeros(x, layer.neurons), _zeros(x, 2).T + np.float32([[1], [0]]))
        z = x @ weights
        z += h @ recurrent
        gain = p.T @ pulls
        gain += 1
        z *= gain
        z += bias
        np.tanh(z, out=z)
        sums = moments @ np.abs(z, out=gain).T
        p = (1 - layer.eta) * p + layer.eta / (EPSILON + sums[2]) * sums[:2]
        p /= np.maximum(np.sqrt(p[0] ** 2 + p[1] ** 2), TOO_SHORT)
        return z, (z, p)

    return step


def _gru(layer: Layer) -> Step:
    update, reset, _ = _gates(layer, 2)
    rows, inner = slice(2 * layer.neurons, None), layer.gated.inner_bias
    weights, recurrent, bias, inner_bias = _single(
        layer.weights[rows].T,
        layer.recurrent_weights[rows].T,
        layer.bias[rows],
        0 if inner is None else inner,
    )

    def step(x: Array, h: Array) -> tuple[Array, Array]:
        h = _zeros(x, layer.neurons) if h is None else h
        z = _sigmoid(reset(x, h))
        z = (z * h) @ recurrent if inner is None else z * (h @ recurrent + inner_bias)
        z += x @ weights
        z += bias
        np.tanh(z, out=z)
        z += _sigmoid(update(x, h)) * (h - z)
        return z, z

    return step


def _lstm(layer: Layer) -> Step:
    assert layer.gated.peepholes is None
    admit, show, keep, candidate = _gates(layer, 3)

    def step(x: Array, state: Any) -> tuple[Array, Any]:
        h, cell = state or (_zeros(x, layer.neurons), _zeros(x, layer.neurons))
        cell *= _sigmoid(keep(x, h))
        cell += _sigmoid(admit(x, h)) * np.tanh(candidate(x, h))
        h = _sigmoid(show(x, h)) * np.tanh(cell)
        return h, (h, cell)

    return step


def _n2s(layer: Layer) -> Step:
    unit = layer.reflectron
    assert (unit.mix, unit.mixing, unit.cross, unit.unique) == ("outputs", "additive", False, False)
    r = reflected(np, unit.beta)
    returned = layer.weights.sum(axis=1) * reflected(np, unit.gamma[..., 0]) * r[:-1]
    weights, bias, passed, returned = _single(layer.weights.T, layer.bias, 1 - r, returned)

    def step(x: Array, _: None) -> tuple[Array, None]:
        h = x @ weights
        h += bias
        y = passed[0] * np.tanh(h, out=h)
        for back, on in zip(returned, passed[1:], strict=True):
            h *= back
            h += bias
            y += on * np.tanh(h, out=h)
        return y, None

    return step


def _s2s(layer: Layer) -> Step:
    """Each stage's synapses are linear in x, so they fold into one matrix."""
    unit = layer.reflectron
    assert isinstance(unit, S2S) and unit.mixing == "additive" and unit.back is None
    stages, returned = [], 0.0
    for r in reflected(np, unit.beta):
        m = layer.weights * (1 + returned)
        returned = r[:, :SUM] * m
        stages.append(_single((m - returned).T, 1 - r[:, SUM], r[:, SUM], r[:, OUTPUT]))
    bias, passed = _single(layer.bias, 1 - r[:, OUTPUT])

    def step(x: Array, _: None) -> tuple[Array, None]:
        at_sum = at_output = None
        for index, (weights, t_sum, r_sum, r_output) in enumerate(stages):
            z = x @ weights
            z += bias
            if index:
                z += at_sum
            h = t_sum * z
            if index:
                h += at_output
            np.tanh(h, out=h)
            if index + 1 < len(stages):
                at_sum, at_output = r_sum * z, r_output * h
        h *= passed
        return h, None

    return step
