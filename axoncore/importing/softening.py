"""Flatten the tanh units and gates that are too steep for fixed point.

A network that was trained on unscaled inputs may have sums in the thousands. Such a unit is a step,
and a somewhat less steep one has the same result for nearly every input.
"""

from dataclasses import replace

import numpy as np

from axoncore.model import formats as f
from axoncore.model.builder import HEADROOM, Z_STEP
from axoncore.model.compiler import MIN_INPUT_RANGE
from axoncore.model.formats import Floats
from axoncore.model.gated import GRU, LSTM
from axoncore.model.network import Layer, Network

_UNIT = 0.99 * Z_STEP / 2**f.SHIFT_MIN  # of a sum, with the smallest shift
_HEAVIEST = f.WEIGHT_MAX[8] * _UNIT * f.VALUE_MAX  # a weight times its input's range
_LARGEST_BIAS = f.OFFSET_MAX * _UNIT


def soften(network: Network) -> tuple[Network, int]:
    """For a conditioned network: one that can be compiled, and the number of rows that differ."""
    layers, count, reach = [], 0, MIN_INPUT_RANGE
    for layer in network.layers:
        heaviest = np.abs(layer.weights).max(axis=1) * reach
        excess = np.maximum(heaviest / _HEAVIEST, np.abs(layer.bias) / _LARGEST_BIAS).clip(1)
        if layer.activation == "relu":
            layers.append(layer)
        else:
            layers.append(_scaled(layer, 1 / excess))
            count += int((excess > 1).sum())
        reach = HEADROOM if layer.activation == "relu" else MIN_INPUT_RANGE
    return replace(network, layers=tuple(layers)), count


def _scaled(layer: Layer, factors: Floats) -> Layer:
    """With each row's whole sum times its factor."""
    gated, recurrent = layer.gated, layer.recurrent_weights
    by_gate = factors.reshape(-1, layer.neurons)
    if isinstance(gated, GRU) and gated.inner_bias is not None:
        gated = GRU(gated.inner_bias * by_gate[-1])
    if isinstance(gated, LSTM) and gated.peepholes is not None:
        gated = LSTM(gated.peepholes * by_gate[:-1])
    return replace(
        layer,
        weights=layer.weights * factors[:, None],
        bias=layer.bias * factors,
        recurrent_weights=None if recurrent is None else recurrent * factors[:, None],
        gated=gated,
    )
