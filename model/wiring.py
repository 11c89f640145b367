"""Which vectors a layer reads, and the gate and select controllers that scale them.

A controller is made of ordinary layers, and its last one gives the outputs o. A layer reads those
before it as this step left them, and itself and later ones as the last step did.
"""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Literal, NamedTuple

import numpy as np

from .reflectron import Array
from .reflectron import transmitted as sigmoid

Rule = Literal["gate", "soft", "hard"]


class Control(NamedTuple):
    """One of the `shares` that a layer's outputs give."""

    layer: int
    rule: Rule
    output: int = 0


class Connection(NamedTuple):
    """Vector 0 is the input, and vector k + 1 the activations of layer k."""

    vector: int
    elements: tuple[int, ...] | None = None
    """Those that it takes, if not all."""
    control: Control | None = None


def with_slope(xp: ModuleType, jumps: Callable, smooth: Callable, x: Array) -> Array:
    """jumps(x), which JAX differentiates by x as if it were smooth(x)."""
    if xp is np:
        return jumps(x)
    from jax.lax import stop_gradient

    held = stop_gradient(x)
    return jumps(held) + (smooth(x) - smooth(held))


def shares(xp: ModuleType, rule: Rule, o: Array) -> Array:
    """sigmoid(o) for a gate. A select's add up to 1; if `hard`, the first largest o takes all."""
    if rule == "hard":
        return with_slope(xp, partial(_largest, xp), partial(_softmax, xp), o)
    if rule == "gate":
        return sigmoid(xp, o)
    return _softmax(xp, -xp.logaddexp(0, -o))  # very low sigmoids would all round to zero


def _largest(xp: ModuleType, o: Array) -> Array:
    return (xp.argmax(o, axis=-1)[..., None] == xp.arange(o.shape[-1])) * 1.0


def _softmax(xp: ModuleType, logarithms: Array) -> Array:
    scaled = xp.exp(logarithms - xp.max(logarithms, axis=-1, keepdims=True))
    return scaled / xp.sum(scaled, axis=-1, keepdims=True)


def gather(xp: ModuleType, connections: Sequence[Connection], vectors: Sequence[Array]) -> Array:
    """What the connections carry, side by side."""
    parts = []
    for vector, elements, control in connections:
        part = vectors[vector] if elements is None else vectors[vector][..., list(elements)]
        if control:
            share = shares(xp, control.rule, vectors[control.layer + 1])
            part = part * share[..., control.output, None]
        parts.append(part)
    return parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=-1)


def by_column(xp: ModuleType, connections: Sequence[Connection], vectors: Sequence[Array]) -> Array:
    """The element of `vectors` that each column of a layer's weights meets, with no control."""
    return gather(xp, [each._replace(control=None) for each in connections], vectors)


def reads_last_step(layer: int, connections: Sequence[Connection]) -> bool:
    return any(each.vector > layer for each in connections)
