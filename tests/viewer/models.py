"""Untrained models, which take no time to make."""

import numpy as np

from axoncore.model.model import Model, Scaling
from axoncore.model.network import Layer, Network, Steering
from axoncore.model.schema import Feature, Schema
from axoncore.model.sequences import Sequences
from axoncore.model.wiring import Connection

_rng = np.random.default_rng(0)
X = _rng.normal(size=(4, 6, 3)).round(3)
"""Sequences by steps by features."""


def _layer(rng, inputs, neurons, polarized=False, **more):
    if polarized:
        angles = rng.uniform(0, 2 * np.pi, neurons)
        more["directions"] = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        more["alpha"] = np.full(neurons, 0.9)
        more["recurrent_weights"] = rng.normal(0, 0.2, (neurons, neurons))
    return Layer(weights=rng.normal(0, 0.5, (neurons, inputs)), bias=np.zeros(neurons), **more)


def _model(rng, layers, labels, readout="last", **details):
    network = Network(
        layers=layers,
        readout_weights=rng.normal(size=(len(labels), layers[-1].neurons)),
        readout_bias=np.zeros(len(labels)),
        readout=readout,
        features=3,
    )
    scaling = Scaling(np.zeros(3), np.ones(3))
    return Model.compile(network, scaling, Sequences.of(list(X)), labels=labels, **details)


def steered(labels=("left", "ahead", "right"), names=("pilot", "memory", "motor")):
    """A controller, the module that it steers, and a second module with momentum."""
    rng = np.random.default_rng(1)
    layers = (
        _layer(rng, 3, 2, name=names[0]),
        _layer(rng, 3, 12, True, name=names[1], connections=(Connection(0),), steering=Steering(0)),
        _layer(rng, 12, 8, True, name=names[2], mu=0.5),
    )
    return _model(rng, layers, labels, "mean", sequential=True)


def pricer():
    """A regression on a table's rows, with no polarized layer."""
    rng = np.random.default_rng(2)
    features = (Feature("area"), Feature("town", categories=("ayr", "ely")))
    return _model(
        rng,
        (_layer(rng, 3, 5, activation="relu"),),
        ("price",),
        sequential=False,
        target=Scaling(np.array([1000.0]), np.array([100.0])),
        schema=Schema(features=features, label="price"),
    )
