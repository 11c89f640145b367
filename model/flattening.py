"""Flatten the tanh units and gates that are too steep for fixed point.

A network that was trained on unscaled inputs may have sums in the thousands. Such a unit is a step,
and a somewhat less steep one has the same result for nearly every input.
"""

from dataclasses import replace

import numpy as np

from . import formats as f
from .builder import TANH_STEP, Z_STEP, Real
from .gated import GRU, LSTM
from .network import Layer

_UNIT = 0.99 * Z_STEP / 2**f.SHIFT_MIN  # of a sum, with the smallest shift


def flattened(layer: Layer, input_step: Real) -> Layer:
    """With each row's whole sum scaled down until its weights and its bias fit their formats."""
    if layer.activation != "tanh" or layer.polarized or layer.reflectron:
        return layer
    gated, recurrent = layer.gated, layer.recurrent_weights
    heaviest = np.abs(layer.weights * input_step).max(axis=1)
    if recurrent is not None:
        heaviest = np.maximum(heaviest, np.abs(recurrent).max(axis=1) * TANH_STEP)
    needed = np.maximum(heaviest / f.WEIGHT_MAX[8], np.abs(layer.bias) / f.OFFSET_MAX)
    factors = _UNIT / np.maximum(needed, _UNIT)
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
