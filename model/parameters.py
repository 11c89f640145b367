"""The network from which training starts, with its first values drawn."""

from typing import Any

import numpy as np

from .blueprint import Blueprint, Part
from .errors import SettingsError
from .gated import GRU, LSTM
from .network import Array, Layer, Network, Steering
from .reflectron import N2S, S2S
from .settings import Settings
from .trainable import directions_of
from .wiring import Connection

_KEEP_BIAS = 1.0  # a gated layer starts by keeping most of its state, so that gradients reach back
# Neurons that all bend gently at the origin settle on a straight line through a wavy function.
_SPREAD_WEIGHTS, _SPREAD_BIAS = 3, 2
# Without biases, a reservoir's activity dies away on a still input, and p has nothing to scale.
_RESERVOIR_BIAS = 0.5
_UNDECIDED = 0.1  # a gate or a select that starts by shutting out what matters rarely recovers


def untrained(settings: Settings, seed: int, features: int, outputs: int) -> Network:
    rng, plan = np.random.default_rng(seed), settings.blueprint
    columns, arrays = _columns(plan, features), {}
    modules = [index for index, part in enumerate(plan.parts) if not part.is_controller]
    fits_a_curve = settings.task == "regression" and not settings.recurrent
    for index in modules:
        spread = fits_a_curve and settings.initial_weights == "auto" and index == modules[0]
        arrays[index] = _drawn(rng, settings, plan.parts[index], columns[index], spread)
    bound = _bound(settings, columns[-1])
    readout = rng.uniform(-bound, bound, (outputs, columns[-1]))
    for index in modules if "weights" in settings.frozen else ():
        bias = arrays[index]["bias"]
        bias += rng.uniform(-_RESERVOIR_BIAS, _RESERVOIR_BIAS, len(bias))
    # Controllers come last, so that a seed gives the same network with them and without.
    for index, part in enumerate(plan.parts):
        if part.is_controller:
            arrays[index] = _drawn(rng, settings, part, columns[index], spread=False)
    return Network(
        layers=tuple(_layer(settings, part, arrays[k]) for k, part in enumerate(plan.parts)),
        readout_connections=plan.readout,
        readout_weights=_single(readout),
        readout_bias=np.zeros(outputs),
        readout="mean" if settings.readout == "mean" else "last",
        features=features if plan.parts[0].connections else None,
    )


def _columns(plan: Blueprint, features: int) -> list[int]:
    """How many values each part reads, and then the readout."""
    widths, columns = [features, *(part.neurons for part in plan.parts)], []
    readers = [*((part.name, part.connections) for part in plan.parts), ("readout", plan.readout)]
    for index, (name, given) in enumerate(readers):
        connections = given or (Connection(index),)
        for vector, elements, _ in connections:
            if elements and max(elements) >= widths[vector]:
                raise SettingsError(
                    f"{name} reads input[{max(elements)}], and the data has {features} inputs; "
                    f"choose from 0 to {features - 1}."
                )
        columns.append(sum(len(x.elements or ()) or widths[x.vector] for x in connections))
    return columns


def _bound(settings: Settings, inputs: int) -> float:
    return 1 if settings.initial_weights == "unit" else inputs**-0.5


def _single(array: Array) -> Array:
    """Rounded as training will hold it."""
    return array.astype(np.float32).astype(np.float64)


def _drawn(
    rng: np.random.Generator, settings: Settings, part: Part, inputs: int, spread: bool
) -> dict[str, Array]:
    neurons, bound = part.neurons, _bound(settings, inputs)
    layer = {"weights": rng.uniform(-bound, bound, (neurons, inputs)), "bias": np.zeros(neurons)}
    if part.is_controller and part.activation == "linear":
        layer["weights"] *= _UNDECIDED
    if spread:
        layer["weights"] *= _SPREAD_WEIGHTS
        layer["bias"] = rng.uniform(-_SPREAD_BIAS, _SPREAD_BIAS, neurons)
    # Drawn for every preset, so that one seed gives them all the same weights.
    square, angles = rng.standard_normal((neurons, neurons)), rng.uniform(0, 2 * np.pi, neurons)
    if part.recurrent:
        layer["recurrent_weights"] = settings.radius * np.linalg.qr(square).Q
    if part.polarized:
        layer["angles"] = angles
    layer |= _initial_betas(settings, neurons, inputs)
    return layer if part.gates == "none" else _with_gates(rng, part.gates, layer, bound)


def _with_gates(
    rng: np.random.Generator, gates: str, candidate: dict[str, Array], bound: float
) -> dict[str, Array]:
    """A plain recurrent layer becomes the last gate."""
    neurons, inputs = candidate["weights"].shape
    kind = GRU if gates == "gru" else LSTM
    rows = (kind.GATES - 1) * neurons
    bias = np.zeros((kind.GATES - 1, neurons))
    bias[kind.KEEP] = _KEEP_BIAS
    first = {
        "weights": rng.uniform(-bound, bound, (rows, inputs)),
        "recurrent_weights": rng.uniform(-1, 1, (rows, neurons)) * neurons**-0.5,
        "bias": bias.ravel(),
    }
    layer = {name: np.concatenate([first[name], candidate[name]]) for name in first}
    return layer | ({"inner_bias": np.zeros(neurons)} if kind is GRU else {})


def _initial_betas(settings: Settings, units: int, inputs: int) -> dict[str, Array]:
    """At zero, every split is even."""
    count, shapes = settings.reflections, dict[str, tuple[int, ...]]()
    if settings.reflectron == "n2s":
        shapes["beta"] = count + 1, units
        shapes["gamma"] = count, units, inputs if settings.unique else 1
    if settings.reflectron == "s2s":
        shapes["beta"] = count + 1, units, inputs + 2
        if settings.layer == "full":
            shapes["back"] = count, units, inputs + 2
    return {name: np.zeros(shape) for name, shape in shapes.items()}


def _layer(settings: Settings, part: Part, arrays: dict[str, Array]) -> Layer:
    fields: dict[str, Any] = {name: _single(array) for name, array in arrays.items()}
    given: Any = part  # a blueprint from the settings leaves nothing open
    if part.polarized:
        fields["directions"] = directions_of(np, fields.pop("angles"))
        fields.update(alpha=np.resize(given.alpha, part.neurons), eta=part.eta, mu=part.mu)
    if part.steered_by is not None:
        fields["steering"] = Steering(part.steered_by, given.k, given.dead_zone)
    if settings.reflectron == "n2s":
        fields["reflectron"] = N2S(
            beta=fields.pop("beta"),
            gamma=fields.pop("gamma"),
            mix=settings.mix,
            cross=settings.cross,
            mixing=settings.mixing,
        )
    if settings.reflectron == "s2s":
        beta, back = fields.pop("beta"), fields.pop("back", None)
        fields["reflectron"] = S2S(beta=beta, back=back, mixing=settings.mixing)
    if part.gates != "none":
        fields["gated"] = GRU(fields.pop("inner_bias")) if part.gates == "gru" else LSTM()
    return Layer(name=part.name, connections=part.connections, activation=part.activation, **fields)
