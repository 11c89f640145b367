"""Make a network of what a graph computes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, log_softmax, softmax

from axoncore.model.formats import Floats
from axoncore.model.network import Network

from .forms import MEAN, Form, Signal, Vectors
from .reading import Refusal

MAX_LAYERS = 32

_ENDINGS: dict[str, Callable[[Floats], Floats]] = {
    "ArgMax": lambda scores: scores,
    "Exp": np.exp,
    "Log": np.log,
    "LogSoftmax": partial(log_softmax, axis=-1),
    "Sigmoid": expit,
    "Softmax": partial(softmax, axis=-1),
    "Tanh": np.tanh,
}


@dataclass(frozen=True)
class Converted:
    network: Network
    """It reads raw inputs."""
    after: tuple[Callable[[Floats], Floats], ...]
    """What the graph goes on to do with the network's outputs, short of an ArgMax."""


def convert(result: Vectors, regression: bool) -> Converted:
    """A classifier stops at its scores. A single score z becomes the two outputs 0 and z."""
    form, pooled = result.form, bool((result.steps == MEAN).all())
    after = [_ENDINGS[op] for op in form.ending]
    if regression:
        if form.ending:
            raise Refusal(f"it ends in {form.ending[-1]}, which a regression cannot; classify")
        if len(form.bias) > 1:
            raise Refusal(f"it has {len(form.bias):,} outputs, and a regression has one target")
    else:
        if not pooled and (scores := _before_squashing(form)):
            squash, last = expit if form.signal.sigmoid else np.tanh, form
            after.insert(0, lambda z: squash(z) @ last.weights.T + last.bias)
            form = scores
        elif len(form.bias) == 1 and is_probability(form) and not form.ending:
            raise Refusal("its output is no plain logit or probability; give --task regression")
        if len(form.bias) == 1:
            after.insert(0, lambda z: z[..., 1:])
            form = form.then(np.array([[0.0], [1.0]]))

    weights, bias = _on_tanh(form.signal, form.weights, form.bias)
    layers, signal = [], form.signal
    while signal.layer and signal.source:
        layer, half = signal.layer, 0.5 if signal.sigmoid else 1.0
        w, b = _on_tanh(signal.source, layer.weights, layer.bias)
        layers.append(replace(layer, weights=half * w, bias=half * b))
        signal = signal.source
    if len(layers) > MAX_LAYERS:
        raise Refusal(f"it has {len(layers):,} hidden layers, over the limit of {MAX_LAYERS}")
    network = Network(
        layers=tuple(layers[::-1]),
        readout_weights=weights,
        readout_bias=bias,
        readout="mean" if pooled else "last",
    )
    return Converted(network, tuple(after))


def is_probability(form: Form) -> bool:
    """Whether a single output comes from one Sigmoid."""
    return form.ending == ("Sigmoid",) or (form.signal.sigmoid and form.signal.width == 1)


def _on_tanh(signal: Signal, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
    """The sigmoid of z is (1 + tanh(z / 2)) / 2."""
    return (weights / 2, bias + weights.sum(axis=1) / 2) if signal.sigmoid else (weights, bias)


def _before_squashing(form: Form) -> Form | None:
    """The sums of a last Sigmoid or Tanh, if they make the same decisions as its results."""
    signal, layer = form.signal, form.signal.layer
    if not (layer and signal.source) or layer.recurrent_weights is not None:
        return None
    plain = np.array_equal(form.weights, np.eye(signal.width)) and not form.bias.any()
    pair = signal.sigmoid and (form.weights.tolist(), form.bias.tolist()) == ([[-1], [1]], [1, 0])
    twice = len(form.bias) == 1 and bool(form.ending)
    if layer.activation == "tanh" and (plain or pair) and not twice:
        return Form(signal.source, layer.weights, layer.bias)
    return None
