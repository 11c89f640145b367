from dataclasses import replace

import numpy as np

from axoncore.model.gated import GRU, LSTM
from axoncore.model.model import Model, Scaling
from axoncore.model.network import Layer, Network, Steering
from axoncore.model.reflectron import N2S, S2S
from axoncore.model.sequences import Sequences
from axoncore.model.wiring import Connection, Control


def random_layer(rng, inputs, neurons, *, recurrent=True, polarized=True, alpha=0.9, **changes):
    fields = {
        "weights": rng.normal(0, inputs**-0.5, (neurons, inputs)),
        "bias": rng.normal(0, 0.2, neurons),
        "recurrent_weights": rng.normal(0, 0.4 * neurons**-0.5, (neurons, neurons)),
    }
    angles = rng.uniform(0, 2 * np.pi, neurons)
    if not recurrent:
        del fields["recurrent_weights"]
    if polarized:
        fields["directions"] = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        fields["alpha"] = np.resize(alpha, neurons)
    return Layer(**fields | changes)


def random_reflectron(rng, inputs, neurons, reflections, *, unique=False, layer=None, **variant):
    """S2S if it has a `layer`, else N2S."""
    if layer:
        beta = rng.normal(0, 1, (reflections + 1, neurons, inputs + 2))
        back = rng.normal(0, 1, beta[1:].shape) if layer == "full" else None
        units = S2S(beta=beta, back=back, **variant)
    else:
        gamma = rng.normal(0, 1, (reflections, neurons, inputs if unique else 1))
        units = N2S(beta=rng.normal(0, 1, (reflections + 1, neurons)), gamma=gamma, **variant)
    return random_layer(rng, inputs, neurons, recurrent=False, polarized=False, reflectron=units)


GATED = ["gru", "gru, reset first", "lstm", "lstm, peepholes"]


def random_gated(rng, inputs, neurons, kind):
    if kind.startswith("gru"):
        unit = GRU(rng.normal(0, 0.3, neurons) if kind == "gru" else None)
    else:
        unit = LSTM(None if kind == "lstm" else rng.normal(0, 0.3, (3, neurons)))
    rows = unit.GATES * neurons
    return Layer(
        weights=rng.normal(0, inputs**-0.5, (rows, inputs)),
        bias=rng.normal(0, 0.5, rows),
        recurrent_weights=rng.normal(0, neurons**-0.5, (rows, neurons)),
        gated=unit,
    )


def random_inputs(rng, features, count=20, longest=15):
    lengths = rng.integers(1, longest + 1, count)
    return Sequences(rng.normal(0, 1, (lengths.sum(), features)), lengths)


def model_of(rng, *layers, classes=2, inputs=None, weight_bits=8, **readout):
    """A model that takes standard scores as they are."""
    fields = {
        "readout_weights": rng.normal(0, 0.3, (classes, layers[-1].neurons)),
        "readout_bias": rng.normal(0, 0.1, classes),
    }
    network = Network(layers=layers, **fields | readout)
    return Model.compile(
        network,
        Scaling(np.zeros(network.inputs), np.ones(network.inputs)),
        random_inputs(rng, network.inputs) if inputs is None else inputs,
        weight_bits=weight_bits,
        labels=tuple(range(classes)),
        sequential=True,
    )


def plain_layer(rng, inputs, neurons, *connections, **changes):
    kind = {"recurrent": False, "polarized": False, "connections": connections}
    return random_layer(rng, inputs, neurons, **kind | changes)


def steered_model(rng, neurons=12, *, k=0.75, dead_zone=0.2, **changes):
    """A controller of 3 inputs, and the polarized layer that it steers."""
    steering, reads = Steering(0, k, dead_zone), (Connection(0),)
    cells = random_layer(rng, 3, neurons, steering=steering, connections=reads, **changes)
    return model_of(rng, plain_layer(rng, 3, 2), cells, weight_bits=16)


def controlled_model(rng):
    """Two steered layers among all other controllers, with a connection from a later layer."""
    gate, soft, hard = (Control(0, "gate"), Control(3, "soft"), Control(0, "hard"))
    layers = [
        plain_layer(rng, 2, 2, Connection(0, (2, 0)), activation="linear"),
        random_layer(
            rng, 3 + 5, 7, steering=Steering(2), mu=0.5,
            connections=(Connection(0, None, gate), Connection(5, None, soft)),
        ),
        plain_layer(rng, 7, 2),
        plain_layer(rng, 7, 2, Connection(2), activation="linear"),
        replace(random_gated(rng, 7, 5, "gru"), connections=(Connection(2, None, hard),)),
        random_layer(rng, 5, 6, steering=Steering(2, 0.3, 0)),
    ]  # fmt: skip
    return model_of(rng, *layers, features=3, weight_bits=16)
