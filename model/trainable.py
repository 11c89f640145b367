"""A network as the arrays that training changes, and the form that it leaves alone."""

from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from .network import Array, Layer, Network, initial_state, layer_step
from .reflectron import SUM
from .wiring import by_column

Parameters = list[dict[str, Array]]
"""One dictionary for each hidden layer, and a last one for the readout."""

UNIT_ARRAYS = ("beta", "gamma", "back", "inner_bias", "peepholes")
"""Those of Reflectrons and gated units."""
_UNTRAINED = ("alpha", "eta", "k")  # outside the form, so that a sweep of them compiles once


def taken_apart(network: Network) -> tuple[Network, Parameters]:
    """The form has no arrays, so it can be compared and hashed."""
    layers, parameters = [], []
    for layer in network.layers:
        arrays = {name: getattr(layer, name) for name in ("weights", "bias", "recurrent_weights")}
        if layer.polarized:
            arrays |= {"directions": None, "alpha": layer.alpha, "eta": layer.eta}
        blank: dict[str, Any] = dict.fromkeys(arrays)
        if layer.polarized:
            arrays["angles"] = np.arctan2(*layer.directions.T[::-1]) % (2 * np.pi)
        if layer.steering:
            arrays["k"], blank["steering"] = layer.steering.k, layer.steering._replace(k=0)
        for key in ("reflectron", "gated"):
            if units := getattr(layer, key):
                own = {name: a for name, a in vars(units).items() if name in UNIT_ARRAYS}
                arrays, blank[key] = arrays | own, replace(units, **dict.fromkeys(own))
        layers.append(replace(layer, **blank))
        parameters.append({name: array for name, array in arrays.items() if array is not None})
    form = replace(network, layers=tuple(layers), readout_weights=None, readout_bias=None)
    return form, [*parameters, {"weights": network.readout_weights, "bias": network.readout_bias}]


def put_together(xp: ModuleType, form: Network, parameters: Parameters) -> Network:
    *hidden, readout = parameters
    layers = []
    for layer, arrays in zip(form.layers, hidden, strict=True):
        fields: dict[str, Any] = dict(arrays)
        if "angles" in fields:
            fields["directions"] = directions_of(xp, fields.pop("angles"))
        if layer.steering:
            fields["steering"] = layer.steering._replace(k=fields.pop("k"))
        own = {name: fields.pop(name) for name in UNIT_ARRAYS if name in fields}
        for key in ("reflectron", "gated"):
            if units := getattr(layer, key):
                fields[key] = replace(units, **own)
        layers.append(replace(layer, **fields))
    return replace(
        form, layers=tuple(layers), readout_weights=readout["weights"], readout_bias=readout["bias"]
    )


def directions_of(xp: ModuleType, angles: Array) -> Array:
    return xp.stack([xp.cos(angles), xp.sin(angles)], axis=1)


def group_of(form: Network, index: int, name: str) -> str | None:
    """The word of the setting `frozen` that holds this array; None if it is never trained."""
    if name in _UNTRAINED:
        return None
    if index == len(form.layers):
        return "readout"
    if index in form.controllers:
        return "controller"
    return "directions" if name == "angles" else "weights"


def quiet_layers(network: Network) -> list[int]:
    """Those of the polarization controllers that have a dead zone to fall silent in."""
    ports = {x.steering.layer for x in network.layers if x.steering and x.steering.dead_zone}
    return [index for index, port in network.controllers.items() if port in ports]


def silenced(xp: ModuleType, network: Network, rest: Array) -> Network:
    """With those controllers' biases such that the input `rest`, and no activity, give q = 0."""
    layers, vectors = list(network.layers), [rest, *(xp.zeros(n) for n in network.widths[1:])]
    for index in quiet_layers(network):
        layer, resting = layers[index], by_column(xp, network.connections[index], vectors)
        if network.controllers[index] == index or layer.recurrent_weights is not None:
            layers[index] = replace(layer, bias=-layer.weights @ resting)
        else:  # its own bias lets it saturate, and so ignore what goes on beside the rest
            vectors[index + 1] = layer_step(xp, layer, initial_state(xp, layer), resting).a
    return replace(network, layers=tuple(layers))


def deaf_to(network: Network, features: Array) -> Network:
    """With no weights on the inputs that `features` marks."""
    vectors = [~features, *(np.ones(n, bool) for n in network.widths[1:])]
    *heard, read = (by_column(np, each, vectors) for each in network.connections)
    pairs = zip(network.layers, heard, strict=True)
    layers: tuple[Layer, ...] = tuple(replace(x, weights=x.weights * kept) for x, kept in pairs)
    return replace(network, layers=layers, readout_weights=network.readout_weights * read)


def is_on_engine(name: str, shape: tuple[int, ...]) -> Array:
    """Which entries of an array are betas that the engine gets as they are."""
    chosen = np.full(shape, name == "beta")
    if len(shape) == 3:  # S2S, whose synapses' betas become weights
        chosen[..., :SUM] = False
    return chosen
