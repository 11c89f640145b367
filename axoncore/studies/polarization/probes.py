"""What p and the directions do in a trained float network, found by meddling with them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from axoncore.model.formats import Floats, Ints
from axoncore.model.network import LayerState, Network, initial_state, step, unit

from .exams import Exam

Meddling = Callable[[Floats, Ints, np.random.Generator], Floats]
"""From each sequence's p and the steps since its turn, the p with which it takes this step."""

UNTOUCHED = "untouched"
RESET_ALWAYS, HALF_TURN = "p reset at every step", "p rotated by 180° once"
PERMUTED, SCATTERED = "directions permuted", "each direction rotated at random"
ALL_ROTATED = "all directions rotated by 90°"
OUTPUT_CHANGE, DECISION_CHANGE = "change of output", "change of decision"
WITHIN, BETWEEN, SPREAD = "distance within classes", "distance between classes", "spread of p"
ORDERED = "like pairs closer"
"""The chance that two paths of one class are closer than two of different classes."""
COLLAPSED_DEGREES = 5
"""A p whose final directions deviate by less has collapsed."""
_MOMENTS = 8  # at which two paths are compared
_FIRST = np.array([1.0, 0.0])


def rotated(vectors: Floats, degrees: Floats | float) -> Floats:
    turned = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(1j * np.radians(degrees))
    return np.stack([turned.real, turned.imag], axis=1)


def _once(change: Callable[[Floats], Floats]) -> Meddling:
    return lambda p, since, rng: np.where(since[:, None] == 0, change(p), p)


def _noise(deviation: float) -> Meddling:
    return lambda p, since, rng: unit(np, p + rng.normal(0, deviation, p.shape), p)


OF_P: dict[str, Meddling] = {
    "p reset once": _once(lambda p: _FIRST),
    RESET_ALWAYS: lambda p, since, rng: np.broadcast_to(_FIRST, p.shape),
    "p rotated by 30° once": _once(lambda p: rotated(p, 30)),
    "p rotated by 90° once": _once(lambda p: rotated(p, 90)),
    HALF_TURN: _once(np.negative),
    "noise of 0.1 on p at every step": _noise(0.1),
    "noise of 0.5 on p at every step": _noise(0.5),
}
OF_DIRECTIONS: dict[str, Callable[[Floats, np.random.Generator], Floats]] = {
    PERMUTED: lambda d, rng: rng.permutation(d),
    SCATTERED: lambda d, rng: rotated(d, rng.uniform(0, 360, len(d))),
    ALL_ROTATED: lambda d, rng: rotated(d, 90),
}


class Trace(NamedTuple):
    """A row for each step of an exam."""

    outputs: Floats
    p: Floats


def polarized_layer(network: Network) -> int:
    return next(index for index, layer in enumerate(network.layers) if layer.polarized)


def trace(network: Network, exam: Exam, meddle: Meddling | None = None, seed: int = 0) -> Trace:
    """The exam's inputs must be standardised. A sequence that has ended idles on its last step."""
    inputs, index, rng = exam.inputs, polarized_layer(network), np.random.default_rng(seed)
    state: list[LayerState] = [initial_state(np, layer, len(inputs)) for layer in network.layers]
    result = Trace(*(np.empty((len(inputs.values), n)) for n in (len(network.readout_bias), 2)))
    for time in range(inputs.longest):
        if meddle:
            state[index] = state[index]._replace(p=meddle(state[index].p, time - exam.turns, rng))
        rows, live = inputs.starts + np.minimum(time, inputs.lengths - 1), time < inputs.lengths
        outputs, state = step(np, network, state, inputs.values[rows])
        result.outputs[rows[live]], result.p[rows[live]] = outputs[live], state[index].p[live]
    return result


def probe(network: Network, exam: Exam, seed: int) -> dict[str, float]:
    """The accuracy under each kind of meddling, and the measures named above."""
    index, rng, plain = polarized_layer(network), np.random.default_rng(seed), trace(network, exam)
    traces = {UNTOUCHED: plain} | {name: trace(network, exam, f, seed) for name, f in OF_P.items()}
    for name, change in OF_DIRECTIONS.items():
        layers = list(network.layers)
        layers[index] = replace(layers[index], directions=change(layers[index].directions, rng))
        traces[name] = trace(replace(network, layers=tuple(layers)), exam)
    mean = network.readout == "mean"
    measures: dict[str, float] = {
        name: exam.by_depth(each.outputs, mean).mean() for name, each in traces.items()
    }

    rows = exam.inputs.starts + exam.turns  # the one step at which nothing but p differs
    before, after = (_centred(each.outputs[rows]) for each in (plain, traces[HALF_TURN]))
    size = np.linalg.norm(before)
    measures[OUTPUT_CHANGE] = np.linalg.norm(after - before) / size if size else 0
    measures[DECISION_CHANGE] = np.mean(before.argmax(axis=1) != after.argmax(axis=1))
    return {name: float(value) for name, value in (measures | geometry(plain.p, exam)).items()}


def _centred(outputs: Floats) -> Floats:
    """What all the outputs of a step share decides nothing."""
    return outputs - outputs.mean(axis=1, keepdims=True)


def geometry(p: Floats, exam: Exam) -> dict[str, float]:
    """How far apart the paths of p are from the turn on, and at their ends, in degrees."""
    inputs, classes = exam.inputs, exam.answers[:, 0]
    steps = np.linspace(exam.turns, inputs.lengths - 1, _MOMENTS).round().astype(int)
    paths = p[inputs.starts + steps]
    angles = np.degrees(np.arccos(np.clip(paths @ paths.transpose(0, 2, 1), -1, 1))).mean(axis=0)
    alike = classes[:, None] == classes
    within, between = angles[np.triu(alike, 1)], angles[np.triu(~alike, 1)]
    if not (len(within) and len(between)):  # without both kinds of pair, nothing tells them apart
        within = between = angles.ravel()
    ordered = mannwhitneyu(between, within, method="asymptotic").statistic
    measures = {WITHIN: within.mean(), BETWEEN: between.mean()}
    measures[ORDERED] = ordered / len(within) / len(between)
    resultant = min(float(np.linalg.norm(paths[-1].mean(axis=0))), 1)
    return measures | {SPREAD: float(np.degrees(np.sqrt(2 * (1 - resultant))))}
