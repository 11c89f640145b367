"""Lower connections and their controllers; docs/engine.md says how each runs on the engine."""

import math
from dataclasses import replace

import numpy as np

from . import formats as f
from .builder import TANH_STEP, Z_STEP, Builder, Bundle, Readable, Sum, Vector
from .formats import Floats
from .gating import GATED, gate
from .network import Steering
from .steps import Steps
from .wiring import Connection, Control

# log(1 + exp(-u)) for u >= 0, within 1e-4: the sum of height * (1 - tanh(slope * u + start)).
_HEIGHTS, _SLOPES, _STARTS = np.array([[0.3908, 0.7], [0.7945, 0.4971], [0.849, 0.1847]])
_STEEPEST = 60  # a weight that a row's smallest shift holds exactly, in steps for each step
_DECIDED = 16  # a logit whose sigmoid is exactly 1


class Gatherer:
    """Does what `wiring.gather` does, with the `vectors` as they stand at each call."""

    def __init__(self, builder: Builder, vectors: list[Vector]) -> None:
        self._steps, self._vectors = Steps(builder), vectors
        self._logits: dict[tuple[Vector, str], Sum] = {}

    def __call__(self, connections: tuple[Connection, ...]) -> Readable:
        parts = []
        for index, elements, control in connections:
            vector = self._vectors[index]
            chosen = list(elements or range(vector.width))
            if control:
                vector, chosen = self._controlled(vector, chosen, control), list(range(len(chosen)))
            parts.append((vector, chosen))
        whole = len(parts) == 1 and chosen == list(range(vector.width))
        return vector if whole else Bundle(parts)

    def _controlled(self, vector: Vector, chosen: list[int], control: Control) -> Vector:
        """Each share is a sigmoid, so it scales a vector as a GRU's gate does."""
        steps, o = self._steps, self._vectors[control.layer + 1]
        if (key := (o, control.rule)) not in self._logits:
            rule = {"gate": _gate_logits, "soft": _soft_logits, "hard": _hard_logits}[control.rule]
            # These few rows take differences of large numbers.
            bits, steps.builder.bits = steps.builder.bits, 16
            self._logits[key], steps.builder.bits = rule(steps, o), bits
        gate(steps, _rows(self._logits[key], [control.output] * len(chosen)))
        step, limit = (
            np.broadcast_to(x, vector.width)[chosen] for x in (vector.step, vector.limit)
        )
        return steps.linear(_rows(vector.scaled(), chosen), step, limit, **GATED)


def _rows(total: Sum, chosen: list[int]) -> Sum:
    return Sum({vector: w[chosen] for vector, w in total.terms.items()}, total.bias[chosen])


def _mixed(matrix: Floats, total: Sum) -> Sum:
    return Sum({vector: matrix @ w for vector, w in total.terms.items()}, matrix @ total.bias)


def _gate_logits(steps: Steps, o: Vector) -> Sum:
    return o.scaled()


def _hard_logits(steps: Steps, o: Vector) -> Sum:
    """Far above zero for the output that beats all others, and far below it for the rest."""
    first, second = np.triu_indices(o.width, 1)
    pairs = np.eye(o.width)[first] - np.eye(o.width)[second]
    # In whole steps, so that a lead of one counts and a tie goes to the first. It takes two
    # operations to make +-1 of so little.
    leads = steps.tanh((replace(o, step=Z_STEP).times(pairs) + Z_STEP / 2) * _STEEPEST)
    signs = steps.tanh(replace(leads, step=Z_STEP).scaled(_STEEPEST))
    return (signs.times(pairs.T) + (2.0 - o.width)) * _DECIDED


def _soft_logits(steps: Steps, o: Vector) -> Sum:
    """With l = log(sigmoid(o)), the logit of a share is its l less log(sum(exp(l))) of others."""
    count = o.width
    lows = _softplus(steps, o.scaled(-1))
    logs = steps.value(lows, np.max(o.limit) + math.log(2))

    def later(by: int) -> Sum:
        return logs.times(-np.roll(np.eye(count), by, axis=1))

    others = later(1)
    for by in range(2, count):
        others = others + _softplus(steps, later(by) + others * -1)
        others = steps.value(others, logs.limit + math.log(count)).scaled()
    return later(0) + others * -1


def _softplus(steps: Steps, x: Sum) -> Sum:
    """log(1 + exp(x)), which is relu(x) and a correction that follows from |x|."""
    width, step = len(x.bias), np.maximum(x.finest_step(x.limit), Z_STEP / 4)
    positive = Vector(steps.builder.hidden(x, step, "relu"), width, step, x.limit).scaled()
    size = positive * 2 + x * -1
    spread = np.kron(_SLOPES[:, None], np.eye(width))
    bends = steps.tanh(_mixed(spread, size) + _STARTS.repeat(width))
    return positive + bends.times(np.kron(-_HEIGHTS, np.eye(width))) + _HEIGHTS.sum()


def lower_steering(builder: Builder, steering: Steering, q: Vector, steered: int) -> None:
    """Add the operation that makes the words of `arithmetic.blend` from q, which tanh bounds."""
    heaviest, k = f.WEIGHT_MAX[8], steering.k
    size = (1 - k) / f.CORDIC_GAIN**2
    size, push = (heaviest * part / max(size, k) for part in (size, k))
    reached = f.CORDIC_GAIN * steering.dead_zone / TANH_STEP
    gauge = 2**f.REQUEST_BITS / max(reached, 2**f.REQUEST_BITS / heaviest)
    words = replace(q, step=1.0).times(np.kron([[gauge], [size], [push]], np.eye(2)))
    builder.steering(words, steered)
