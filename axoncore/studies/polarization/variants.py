"""The networks that the study compares, at any size."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from axoncore.model.blueprint import Blueprint, Part
from axoncore.model.network import Layer, Network
from axoncore.model.parameters import untrained
from axoncore.model.settings import Settings
from axoncore.model.wiring import Connection, Control

A, B, C = "A (alpha = 0)", "B (autonomous)", "C (controlled)"
D, E, F = "D (context input)", "E (random directions)", "F (p always reset)"
GRU, LSTM, STATE_SPACE, RESERVOIR, GATED = "GRU", "LSTM", "state-space", "reservoir", "gated"

FROZEN: dict[str, Any] = {"frozen": ("weights", "directions"), "readout_by": "ridge", "radius": 0.9}
"""The settings that make a reservoir."""
_LARGEST = 256  # neurons; a reservoir's cost grows with the square of what it trains


class Wiring(NamedTuple):
    """What the controller and the neurons read, where that is not every input."""

    observed: tuple[int, ...] | None = None
    sensed: tuple[int, ...] | None = None
    hidden: int = 0
    """The controller's neurons before its two outputs."""


def _cells(neurons: int, **fields: Any) -> Part:
    return Part(name="cells", neurons=neurons, recurrent=True, **fields)


def _alone(**fields: Any) -> Callable[[int, Wiring], Blueprint]:
    return lambda neurons, wiring: Blueprint((_cells(neurons, **fields),))


def _controlled(neurons: int, wiring: Wiring, as_input: bool = False) -> Blueprint:
    """With `as_input`, the neurons also read q, on the step after it, as they would feel p."""
    seen = (Connection(0, wiring.observed),)
    layers = [Part(name="steering", neurons=2, connections=seen, is_controller=True)]
    if wiring.hidden:
        first = msgspec.structs.replace(layers[0], name="steering.1", neurons=wiring.hidden)
        layers = [first, msgspec.structs.replace(layers[0], connections=())]
    read = (Connection(0, wiring.sensed), *[Connection(len(layers) + 1)] * as_input)
    cells = _cells(neurons, connections=read, polarized=True, steered_by=len(layers))
    return Blueprint((cells, *layers), (Connection(1),))


def _state_space(neurons: int, wiring: Wiring) -> Blueprint:
    """A linear state, x' = A x + B u + b, and a tanh layer that reads it."""
    return Blueprint((_cells(neurons, activation="linear"), Part(neurons=neurons)))


def _gated(neurons: int, wiring: Wiring) -> Blueprint:
    """A gate controller scales the input."""
    gate = Part(name="gate", neurons=1, activation="linear", is_controller=True)
    return Blueprint(
        (gate, _cells(neurons, connections=(Connection(0, None, Control(0, "gate")),)))
    )


class Variant(NamedTuple):
    blueprint: Callable[[int, Wiring], Blueprint]
    changes: dict[str, Any]
    description: str


# A, B and F differ in numbers alone, so they share a compiled program.
_POLARIZED = _alone(polarized=True)
VARIANTS = {
    A: Variant(_POLARIZED, {"alpha": 0.0}, "B with alpha = 0, which is a plain recurrent layer"),
    B: Variant(_POLARIZED, {}, "p follows the layer's own activity"),
    C: Variant(_controlled, {}, "a learned controller observes the input and steers p"),
    D: Variant(
        lambda neurons, wiring: _controlled(neurons, wiring, as_input=True),
        {"alpha": 0.0, "k": 0.0, "dead_zone": 0.0},
        "C's controller, whose q is two more inputs of a plain layer",
    ),
    E: Variant(_POLARIZED, {"frozen": ("directions",)}, "B, with its random directions frozen"),
    F: Variant(_POLARIZED, {"eta": 0.0}, "B, trained and tested with p reset at every step"),
    GRU: Variant(_alone(gates="gru"), {}, "gated recurrent units"),
    LSTM: Variant(_alone(gates="lstm"), {}, "long short-term memory"),
    STATE_SPACE: Variant(
        _state_space,
        {"radius": 0.9},
        "a learned linear state with a dense matrix, read by a tanh layer; not S4 or Mamba",
    ),
    RESERVOIR: Variant(
        _alone(),
        FROZEN,
        f"a frozen layer of up to {_LARGEST} neurons, whose ridge readout alone is counted",
    ),
    GATED: Variant(_gated, {}, "a plain layer whose input passes a learned gate controller"),
}


def settings_of(variant: str, neurons: int, wiring: Wiring, **changes: Any) -> Settings:
    """A variant's own settings win, since they are what it is."""
    plan, own = VARIANTS[variant].blueprint(neurons, wiring), VARIANTS[variant].changes
    return Settings(
        declaration=plan,
        task="classification",
        polarized=any(part.polarized for part in plan.parts),
        controlled=any(part.steered_by is not None for part in plan.parts),
        **changes | own,
    )


def trained_parameters(settings: Settings, features: int, classes: int) -> int:
    """Directions that change nothing do not count."""
    network = untrained(settings, 0, features, classes)
    frozen, cells = settings.frozen, network.layers[0]
    idle = cells.neurons * (cells.polarized and ("directions" in frozen or not settings.alpha))
    if "weights" in frozen:
        idle += cells.weights.size + cells.bias.size + cells.recurrent_weights.size
    return network.parameters - int(idle)


def matched(make: Callable[[int], Settings], parameters: int, *shape: int) -> Settings:
    """Of the size with the nearest number of trained parameters."""

    def excess(neurons: int) -> int:
        return trained_parameters(make(neurons), *shape) - parameters

    above = 1 + bisect_left(range(1, _LARGEST), 0, key=excess)
    return make(min(above, max(above - 1, 1), key=lambda neurons: abs(excess(neurons))))


def has_live_p(layer: Layer) -> bool:
    return layer.polarized and bool(layer.eta) and bool(np.any(layer.alpha))


def simplified(network: Network) -> Network:
    """As the chip should run it: where p cannot matter, as the plain layer that it equals."""
    cells, *others = network.layers
    if not cells.polarized or has_live_p(cells) or (cells.steering and cells.steering.k):
        return network
    gain = (1 + cells.alpha * cells.directions[:, 0])[:, None]
    weights = {name: gain * getattr(cells, name) for name in ("weights", "recurrent_weights")}
    plain = replace(cells, directions=None, alpha=None, steering=None, **weights)
    return replace(network, layers=(plain, *others))
