"""Lower a Reflectron layer to reflecting operations; docs/reflectron.md has the algebra.

The betas of a unit's sum and output pass through as they are. No weight and no format depends on
them, so one can change on a running engine. All other betas, and the gammas, end up in weights.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from . import formats as f
from .builder import HEADROOM, TANH_STEP, Z_STEP, Builder, Sum, Vector
from .errors import CompileError
from .formats import Floats
from .graph import Split
from .network import Layer
from .reflectron import N2S, OUTPUT, S2S, SUM, reflected
from .steps import HALF, TO_BOTH, TO_ECHO, Steps

_MOST_TERMS = f.VALUE_MAX >> f.TANH_FRACTION  # of tanh's results, in a sum of their own format
_MOST_EXPANDED = 3  # reflections; each doubles the products
_MOST_SYNAPSES = 4096  # that each get a product
# Multiplicative S2S sums have long tails, which would leave no bits for the part that tanh tells
# apart. Up to here, the product of two of them still comes out fine enough to be tanh's input.
_WIDEST_SUM = 10.0
_POWER_HEADROOM = 1.5  # of an input, before it is raised


def fold(builder: Builder, layer: Layer, x: Vector, peaks: tuple[float, ...]) -> Vector:
    """The layer's result. `peaks` are those of its `signals`."""
    steps, limits = Steps(builder), [HEADROOM * peak for peak in peaks]
    unit = layer.reflectron
    if isinstance(unit, N2S):
        if unit.mix == "inputs":
            return _mix_inputs(steps, layer, unit, x, limits)
        if unit.mixing == "additive":
            return _add_outputs(steps, layer, unit, x)
        return _multiply_outputs(steps, layer, unit, x, limits)
    assert isinstance(unit, S2S)
    if unit.mixing == "additive":
        return _additive_s2s(steps, layer, unit, x)
    return _multiplicative_s2s(steps, layer, unit, x, limits)


def _split(beta: Floats, reflected: bool = False) -> Split:
    most = f.BETA_MAX / 2**f.BETA_FRACTION
    return Split(f.to_fixed(np.clip(beta, -most, most), f.BETA_FRACTION), reflected)


def _heard(unit: N2S) -> Floats:
    """How much each unit hears of each unit's reflection."""
    units = unit.beta.shape[1]
    return (1 - np.eye(units)) / (units - 1) if unit.cross else np.eye(units)


def _reflection(layer: Layer, unit: N2S, k: int, r: Vector) -> Sum:
    """w . u of reflection k, which is one weight on each unit's R(beta) h."""
    weights = layer.weights if unit.unique else layer.weights.sum(axis=1, keepdims=True)
    return r.times(weights @ reflected(np, unit.gamma[k]).T * _heard(unit))


def _add_outputs(steps: Steps, layer: Layer, unit: N2S, x: Vector) -> Vector:
    """Each stage but the last has R h as its result, and adds T h to y in the echoes."""
    total, last = x.times(layer.weights) + layer.bias, len(unit.gamma)
    for k, beta in enumerate(unit.beta[:last]):
        r = steps.tanh(
            total, after=_split(beta, True), echo="passed" if k else None, gives_echo=True
        )
        total = _reflection(layer, unit, k, r) + layer.bias
    if last < _MOST_TERMS:
        y = steps.tanh(total, after=_split(unit.beta[last]), echo="result" if last else None)
        return replace(y, limit=last + 1.0)
    passed = steps.tanh(total, after=_split(unit.beta[last]))
    return steps.linear(passed.scaled(), Z_STEP, last + 1.0, echo="added")


def _multiply_outputs(
    steps: Steps, layer: Layer, unit: N2S, x: Vector, limits: list[float]
) -> Vector:
    """Each stage has R h as its result, and the next operation takes T h from the echoes into y."""
    total = x.times(layer.weights) + layer.bias
    r = steps.tanh(total, after=_split(unit.beta[0], True), gives_echo=True)
    y = steps.linear(r.scaled(0), TANH_STEP, 1.0, echo="result")
    for k, beta in enumerate(unit.beta[1:]):
        total = _reflection(layer, unit, k, r) + layer.bias
        r = steps.tanh(total, after=_split(beta, True), gives_echo=True)
        # A gain of a half and the echo is (1 + T h) / 2.
        y = steps.product(y.scaled(), TANH_STEP, limits[k + 1], before=HALF)
    return y


def _mix_inputs(steps: Steps, layer: Layer, unit: N2S, x: Vector, limits: list[float]) -> Vector:
    total, last = x.times(layer.weights), len(unit.gamma)
    reflections: list[Vector] = []
    for k, beta in enumerate(unit.beta[:last]):
        r = steps.tanh(total + layer.bias, after=_split(beta, True))
        reflections.append(r)
        if unit.mixing == "additive":
            total += _reflection(layer, unit, k, r)
        elif unit.unique and last <= _MOST_EXPANDED:
            total = _expand(steps, unit, reflections, x, layer.weights, total)
        else:  # the terms of w . x stay in the echoes, and each reflection scales them
            if unit.gamma[k].size > _MOST_SYNAPSES:
                raise CompileError(
                    f"With over {_MOST_EXPANDED} reflections, {steps.builder.name} needs a row for "
                    f"each of {unit.gamma[k].size:,} synapses, more than any engine holds; take "
                    "fewer reflections, or unique=false."
                )
            if k == 0:
                each = np.eye(x.width) if unit.unique else np.ones((1, x.width))
                first = x.times((layer.weights[:, None, :] * each).reshape(-1, x.width))
                terms = steps.value(first, limits[0], **TO_BOTH)
            u = _heard(unit)[:, None, :] * reflected(np, unit.gamma[k]).T
            factor = r.times(u.reshape(-1, r.width)) + 1.0
            terms = steps.product(
                factor, terms.step, limits[k + 1], **TO_BOTH if k + 1 < last else {}
            )
            total = terms.times(np.repeat(np.eye(r.width), terms.width // r.width, axis=1))
    return steps.tanh(total + layer.bias, after=_split(unit.beta[last]))


def _expand(
    steps: Steps,
    unit: N2S,
    reflections: list[Vector],
    x: Vector,
    weights: Floats,
    known: Sum | None = None,
) -> Sum:
    """weights . (x (1 + u) (1 + u')...), with no product for each synapse.

    The last factor is 1 + R(gamma) r, or with `cross` 1 + (all units' such terms - its own) / their
    number. Multiplied out, what belongs to the input scales x, and the unit's r scales a sum.
    `known` is the result without the last reflection.
    """
    if not reflections:
        return x.times(weights)
    *earlier, r = reflections
    share, scaled = reflected(np, unit.gamma[len(earlier)]), x
    if unit.cross:
        share = -share / (r.width - 1)
        scaled, known = steps.multiply(r.times(-share.T) + 1.0, x.scaled()), None
    own = steps.multiply(r.scaled(), _expand(steps, unit, earlier, x, weights * share))
    return (known or _expand(steps, unit, earlier, scaled, weights)) + own.scaled()


def _back(unit: S2S, k: int) -> Floats:
    """What a full layer leaves of each reflection into stage k."""
    full = unit.back is not None and k > 0
    return reflected(np, unit.back[k - 1]) if full else np.ones(unit.beta.shape[1:])


def _synapses(layer: Layer, unit: S2S, k: int, powers: list[Vector]) -> Sum:
    """b + sum(T m) of stage k. Each m is a polynomial in its input, of degree 1 if additive."""
    m: list[Floats] = []
    for stage in range(k + 1):
        returned = reflected(np, unit.beta[stage - 1, :, :SUM]) * _back(unit, stage)[:, :SUM]
        m = [layer.weights, *(layer.weights * returned * term for term in m)]
        if unit.mixing == "additive":
            m = [np.sum(m, axis=0)]
    passed = 1 - reflected(np, unit.beta[k, :, :SUM])
    return Sum({x: passed * term for x, term in zip(powers, m, strict=False)}, layer.bias)


def _additive_s2s(steps: Steps, layer: Layer, unit: S2S, x: Vector) -> Vector:
    last = len(unit.beta) - 1
    at_sum = h = x
    for k, beta in enumerate(unit.beta):
        total, more = _synapses(layer, unit, k, [x]), k < last
        if unit.back is None:  # both reflections wait in the queues
            h = steps.tanh(
                total,
                before=_split(beta[:, SUM]),
                after=_split(beta[:, OUTPUT]),
                takes_carry=k > 0,
                gives_carry=more,
                echo="added" if k else None,
                gives_echo=more,
            )
            continue
        # They need weights, so they are results, and T z waits.
        back = _back(unit, k)
        total += at_sum.scaled(back[:, SUM]) if k else 0.0
        before = _split(beta[:, SUM], True)
        at_sum = steps.linear(total, Z_STEP, Z_STEP * f.VALUE_MAX, before=before, gives_carry=True)
        total = h.scaled(back[:, OUTPUT]) if k else at_sum.scaled(0)
        h = steps.tanh(total, takes_carry=True, after=_split(beta[:, OUTPUT], more))
    return h


def _multiplicative_s2s(
    steps: Steps, layer: Layer, unit: S2S, x: Vector, limits: list[float]
) -> Vector:
    last = len(unit.beta) - 1
    powers = _powers(steps, x, last + 1)
    at_sum = h = x
    for k, beta in enumerate(unit.beta):
        total, back = _synapses(layer, unit, k, powers), _back(unit, k)
        limit = min(limits[k], _WIDEST_SUM)
        how: dict[str, Any] = {"after": _split(beta[:, SUM], True), "gives_echo": True}
        if k == 0:
            at_sum = steps.value(total, limit, **how)
            factor = at_sum.scaled(0) + 1.0
        else:
            echo = steps.value(total, limit, **TO_ECHO)
            at_sum = steps.product(at_sum.scaled(back[:, SUM]) + 1.0, echo.step, limit, **how)
            factor = h.scaled(back[:, OUTPUT]) + 1.0
        h = steps.tanh(factor, at_sum.step, after=_split(beta[:, OUTPUT], k < last))
    return h


def _powers(steps: Steps, x: Vector, degree: int) -> list[Vector]:
    """x, and its powers up to `degree`."""
    powers = [x]
    if degree > 1:
        limit = x.limit * (_POWER_HEADROOM / HEADROOM if x.source.vector == 0 else 1)
        base = replace(x, limit=limit).scaled()
        power = steps.value(base, limit, **TO_ECHO)
        for p in range(2, degree + 1):
            power = steps.product(base, power.step, limit**p, **TO_BOTH if p < degree else {})
            powers.append(power)
    return powers
