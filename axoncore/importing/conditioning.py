"""Rescale a network's inputs and ReLU units so that fixed point serves them well.

The function stays the same. A row of weights shares one scale, and so does a ReLU layer's result,
whereas a trained network's columns and units may differ in size by any factor.
"""

from dataclasses import replace

import numpy as np

from axoncore.model import formats as f
from axoncore.model.builder import HEADROOM, TANH_STEP
from axoncore.model.compiler import MIN_INPUT_RANGE
from axoncore.model.formats import Floats
from axoncore.model.model import Scaling
from axoncore.model.network import Network
from axoncore.model.progress import Progress
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences

from .reading import Refusal

_MAX_STRETCH = 4.0  # costs a value 2 of its 16 bits
_BIAS_RANGES = 16.0  # an offset holds this many of its unit's ranges with ease
_MAX_RECURRENT, _ROUNDS = 2.0, 8


def condition(network: Network, inputs: Sequences, progress: Progress) -> tuple[Network, Scaling]:
    """For a `network` that reads the raw `inputs`: one that reads them scaled."""
    scaling = Scaling.fit(inputs.values)
    peaks = np.abs(inputs.values - scaling.mean).max(axis=0)
    ranges = np.maximum(HEADROOM * peaks, MIN_INPUT_RANGE * scaling.deviation * (peaks > 0))
    scaling = Scaling(scaling.mean, _stretched(network, 0, ranges) / MIN_INPUT_RANGE)
    network = _reading(network, 0, scaling.deviation, scaling.mean)
    if not any(layer.activation == "relu" for layer in network.layers):
        return network, scaling

    sizes = _unit_sizes(network, scaling(inputs), progress)
    for index, size in enumerate(sizes):
        if (layer := network.layers[index]).activation != "relu":
            continue
        if (recurrent := layer.recurrent_weights) is None:
            size = _stretched(network, index + 1, HEADROOM * size) / HEADROOM
        else:
            size = np.where(size > 0, size, 1)
            for _ in range(_ROUNDS):  # a quiet unit must not get an enormous weight on a loud one
                size = np.maximum(size, (np.abs(recurrent) * size).max(axis=1) / _MAX_RECURRENT)
            recurrent = recurrent * size / size[:, None]
        layers = list(network.layers)
        layers[index] = replace(
            layer,
            weights=layer.weights / size[:, None],
            bias=layer.bias / size,
            recurrent_weights=recurrent,
        )
        network = _reading(replace(network, layers=tuple(layers)), index + 1, size, 0 * size)
    return network, scaling


def _unit_sizes(network: Network, inputs: Sequences, progress: Progress) -> list[Floats]:
    """Each unit's peak. One that is seldom or never on is sized by how far its sum swings."""
    peaks = [np.zeros(layer.neurons) for layer in network.layers]
    squares = [np.zeros(width) for width in network.widths[:-1]]
    for rows, _, state in Reference(network, progress).trace(inputs):
        values = [inputs.values[rows], *(layer.a for layer in state)]
        peaks = [
            np.maximum(p, np.abs(a).max(axis=0)) for p, a in zip(peaks, values[1:], strict=True)
        ]
        squares = [s + (a**2).sum(axis=0) for s, a in zip(squares, values, strict=True)]
    if not all(np.isfinite(each).all() for each in squares):
        raise Refusal("it overflows on this data")
    for index, layer in enumerate(network.layers):
        if layer.activation == "relu":
            swing = np.sqrt(layer.weights**2 @ squares[index] / len(inputs.values))
            peaks[index] = np.max([peaks[index], swing, np.abs(layer.bias) / _BIAS_RANGES], axis=0)
    return peaks


def _weights(network: Network, index: int) -> tuple[Floats, Floats]:
    """Of a layer, or after the last one of the readout."""
    if index == len(network.layers):
        return network.readout_weights, network.readout_bias
    return network.layers[index].weights, network.layers[index].bias


def _reading(network: Network, index: int, scale: Floats, offset: Floats) -> Network:
    """With a layer that is given (x - offset) / scale in place of x."""
    weights, bias = _weights(network, index)
    weights, bias = weights * scale, bias + weights @ offset
    if index == len(network.layers):
        return replace(network, readout_weights=weights, readout_bias=bias)
    layers = list(network.layers)
    layers[index] = replace(layers[index], weights=weights, bias=bias)
    return replace(network, layers=tuple(layers))


def _stretched(network: Network, index: int, ranges: Floats) -> Floats:
    """Widen the ranges of a layer's inputs until each has the largest weight of some row.

    That leaves more room for unseen values, and more bits for the weights. An input that never
    varied has the range 0, and gets one in the same way.
    """
    weights = np.abs(_weights(network, index)[0])
    largest = (weights * ranges).max(axis=1)
    if index == len(network.layers):
        largest[:] = largest.max()
    elif (layer := network.layers[index]).recurrent_weights is not None:
        limit = TANH_STEP * f.VALUE_MAX if layer.activation == "tanh" else 0  # not yet known
        largest = np.maximum(largest, limit * np.abs(layer.recurrent_weights).max(axis=1))
    used = (weights > 0) & (largest[:, None] > 0)
    room = np.where(used, largest[:, None] / np.where(used, weights, 1), np.inf).min(axis=0)
    unknown = np.where(np.isfinite(room), room, MIN_INPUT_RANGE)
    return np.where(ranges > 0, np.minimum(room, _MAX_STRETCH * ranges), unknown)
