"""Which vectors a layer reads, and the gate and select controllers that scale them.

A controller is made of ordinary layers, and its last one gives the outputs o. A layer reads those
before it as this step left them, and itself and later ones as the last step did.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Literal, NamedTuple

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


def shares(xp: ModuleType, rule: Rule, o: Array) -> Array:
    """sigmoid(o) for a gate. A select's add up to 1; if `hard`, the first largest o takes all."""
    if rule == "hard":
        return (xp.argmax(o, axis=-1)[..., None] == xp.arange(o.shape[-1])) * 1.0
    if rule == "gate":
        return sigmoid(xp, o)
    logarithms = -xp.logaddexp(0, -o)  # very low sigmoids would all round to zero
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
