"""The numbers that training changes: their first values, and the network that they make."""

from types import ModuleType
from typing import Any

import numpy as np

from .gated import GRU, LSTM
from .network import Array, Layer, Network
from .reflectron import N2S, S2S, SUM
from .settings import Settings

Parameters = list[dict[str, Array]]
"""One dictionary for each hidden layer, and a last one for the readout."""

_RECURRENT_RADIUS = 0.5
_KEEP_BIAS = 1.0  # a gated layer starts by keeping most of its state, so that gradients reach back
# Neurons that all bend gently at the origin settle on a straight line through a wavy function.
_SPREAD_WEIGHTS, _SPREAD_BIAS = 3, 2


def initial_parameters(
    rng: np.random.Generator, settings: Settings, features: int, outputs: int
) -> Parameters:
    parameters = []
    sizes = [features, *settings.hidden, outputs]
    fits_a_curve = settings.task == "regression" and not settings.recurrent
    spread = fits_a_curve and settings.initial_weights == "auto"
    for index, neurons in enumerate(sizes[1:]):
        bound = 1 if settings.initial_weights == "unit" else sizes[index] ** -0.5
        layer = {
            "weights": rng.uniform(-bound, bound, (neurons, sizes[index])),
            "bias": np.zeros(neurons),
        }
        if index == 0 and spread:
            layer["weights"] *= _SPREAD_WEIGHTS
            layer["bias"] = rng.uniform(-_SPREAD_BIAS, _SPREAD_BIAS, neurons)
        if index < len(settings.hidden):
            # Drawn for every preset, so that one seed gives them all the same weights.
            square = rng.standard_normal((neurons, neurons))
            angles = rng.uniform(0, 2 * np.pi, neurons)
            if settings.recurrent:
                layer["recurrent_weights"] = _RECURRENT_RADIUS * np.linalg.qr(square).Q
            if settings.polarized:
                layer["angles"] = angles
            layer |= _initial_betas(settings, neurons, sizes[index])
            if settings.gates != "none":
                layer = _with_gates(rng, settings, layer, bound)
        parameters.append({name: array.astype(np.float32) for name, array in layer.items()})
    return parameters


def _with_gates(
    rng: np.random.Generator, settings: Settings, candidate: dict[str, Array], bound: float
) -> dict[str, Array]:
    """A plain recurrent layer becomes the last gate."""
    neurons, inputs = candidate["weights"].shape
    kind = GRU if settings.gates == "gru" else LSTM
    rows = (kind.GATES - 1) * neurons
    bias = np.zeros((kind.GATES - 1, neurons))
    bias[kind.KEEP] = _KEEP_BIAS
    gates = {
        "weights": rng.uniform(-bound, bound, (rows, inputs)),
        "recurrent_weights": rng.uniform(-1, 1, (rows, neurons)) * neurons**-0.5,
        "bias": bias.ravel(),
    }
    layer = {name: np.concatenate([gates[name], candidate[name]]) for name in gates}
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


def untrained(settings: Settings, seed: int, features: int, outputs: int) -> Network:
    """The network from which training starts."""
    rng = np.random.default_rng(seed)
    return network_of(np, settings, initial_parameters(rng, settings, features, outputs))


def network_of(xp: ModuleType, settings: Settings, parameters: Parameters) -> Network:
    *hidden, readout = parameters
    alphas = np.split(np.resize(settings.alpha, sum(settings.hidden)), np.cumsum(settings.hidden))
    layers = []
    for arrays, alpha in zip(hidden, alphas, strict=False):
        fields: dict[str, Any] = dict(arrays)
        if (angles := fields.pop("angles", None)) is not None:
            directions = xp.stack([xp.cos(angles), xp.sin(angles)], axis=1)
            fields.update(directions=directions, alpha=alpha, eta=settings.eta, mu=settings.mu)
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
        if settings.gates != "none":
            fields["gated"] = GRU(fields.pop("inner_bias")) if settings.gates == "gru" else LSTM()
        layers.append(Layer(activation=settings.activation, **fields))
    return Network(
        layers=tuple(layers),
        readout_weights=readout["weights"],
        readout_bias=readout["bias"],
        readout="mean" if settings.readout == "mean" else "last",
    )


def is_on_engine(name: str, shape: tuple[int, ...]) -> Array:
    """Which entries of an array are betas that the engine gets as they are."""
    chosen = np.full(shape, name == "beta")
    if len(shape) == 3:  # S2S, whose synapses' betas become weights
        chosen[..., :SUM] = False
    return chosen
