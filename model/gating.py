"""Lower a GRU or an LSTM to reflecting operations; docs/gated.md has the steps.

A gate is tanh of half its sum. It waits in the echoes, and the operation that takes it from there
makes (1 + tanh) / 2 of it, which is the sigmoid of the whole sum.
"""

from typing import Any

import numpy as np

from . import formats as f
from .builder import HEADROOM, TANH_STEP, Z_STEP, Builder, Readable, Real, Sum, Vector
from .gated import GRU, LSTM
from .graph import Source
from .network import Layer
from .steps import HALF, TO_ECHO, Steps

GATED: dict[str, Any] = {"before": HALF, "echo": "gain"}
# A cell's step is this times a power of two. With TANH_STEP in its place, rounding would meet many
# ties, whose bias a cell adds up. The ratio and its inverse both suit weights: 91 * 90 = 8,190.
_FINEST_CELL = TANH_STEP * 128 / 91
_COARSEST_CELL = _FINEST_CELL * 128  # any more would be too heavy a weight for tanh's input


def lower_gated(
    builder: Builder, layer: Layer, x: Readable, peaks: tuple[float, ...]
) -> tuple[Vector, Vector | None]:
    """The layer's result and, for an LSTM, its cells, of which `peaks` are the largest sizes."""
    if isinstance(layer.gated, GRU):
        return _gru(Steps(builder), layer, layer.gated, x), None
    assert isinstance(layer.gated, LSTM)
    return _lstm(Steps(builder), layer, layer.gated, x, np.array(peaks))


def _previous(steps: Steps, layer: Layer, operation: int, step: Real, limit: Real) -> Vector:
    """What one of the operations to come, counted from 0, gave a step ago."""
    source = Source(steps.builder.next_vector + operation, delayed=True)
    return Vector(source, layer.neurons, step, limit)


def _sums(layer: Layer, x: Readable) -> list[tuple[Sum, Any]]:
    """For each gate, the input's part of its sum, and its recurrent weights."""
    arrays = (layer.weights, layer.bias, layer.recurrent_weights)
    gates = zip(*(np.split(a, len(a) // layer.neurons) for a in arrays), strict=True)
    return [(x.times(weights) + bias, recurrent) for weights, bias, recurrent in gates]


def gate(steps: Steps, total: Sum) -> None:
    steps.tanh(total * 0.5, **TO_ECHO)


def _carry_rest(steps: Steps, total: Sum, step: Real) -> None:
    """Give the carries the total times 1 less the next gate."""
    steps.linear(total, step, total.limit, gives_carry=True, **GATED)


def _gru(steps: Steps, layer: Layer, unit: GRU, x: Readable) -> Vector:
    h = _previous(steps, layer, 5, TANH_STEP, 1.0)
    *gates, (ahead, recurrent) = _sums(layer, x)
    update, reset = (total + h.times(weights) for total, weights in gates)
    inside = unit.inner_bias is not None
    gate(steps, reset * (-1 if inside else 1))
    gate(steps, update)
    if inside:
        _carry_rest(steps, h.times(recurrent) + unit.inner_bias, Z_STEP)
    else:
        ahead += steps.linear(h.scaled(), TANH_STEP, 1.0, **GATED).times(recurrent)
    candidate = steps.tanh(ahead, takes_carry=inside)
    _carry_rest(steps, h.scaled(-1) + candidate.scaled(), TANH_STEP)
    return steps.linear(h.scaled(), TANH_STEP, 1.0, takes_carry=True)


def _lstm(
    steps: Steps, layer: Layer, unit: LSTM, x: Readable, peaks: f.Floats
) -> tuple[Vector, Vector]:
    """The output gate comes early, to share the other gates' x term, unless it needs the cells."""
    peeps = unit.peepholes is not None
    needed = np.clip(HEADROOM * peaks / f.VALUE_MAX, _FINEST_CELL, _COARSEST_CELL)
    step = _FINEST_CELL * 2 ** np.ceil(np.log2(needed / _FINEST_CELL))
    h = _previous(steps, layer, 6, TANH_STEP, 1.0)
    cell = _previous(steps, layer, 4 if peeps else 5, step, step * f.VALUE_MAX)
    admit, show, keep, candidate = (total + h.times(w) for total, w in _sums(layer, x))
    if peeps:
        admit, keep = admit + cell.scaled(unit.peepholes[0]), keep + cell.scaled(unit.peepholes[2])

    gate(steps, admit)
    gate(steps, keep * -1)
    admitted = steps.tanh(candidate, echo="share")
    if not peeps:
        gate(steps, show)
    _carry_rest(steps, cell.scaled(), step)
    cell = steps.linear(admitted.scaled(), step, cell.limit, takes_carry=True)
    if peeps:
        gate(steps, show + cell.scaled(unit.peepholes[1]))
    return steps.tanh(cell.scaled(), echo="share"), cell
