"""Measure a network on data, and choose the narrowest weights that keep its decisions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .compiler import Calibration, layer_name, lower
from .errors import CompileError, FitError
from .formats import Floats
from .golden import Golden
from .layout import lay_out
from .network import Network
from .precision import measure
from .progress import Progress, log
from .reference import Reference
from .sequences import Sequences
from .spec import EngineSpec

MAX_DAMAGE = 0.01
"""The share of decisions that may change, or in regression the RMS error in deviations."""
NEAR_TIE = 0.05
"""A decision whose margin is below this share of the outputs' spread may go either way."""
MAX_RISK = 0.001
"""The share of unseen decisions that a strict calibration expects to change, at most."""
MAX_RECURRENT_RISK = 0.003
"""The same for a recurrent network, in which wide weights cost far more cycles."""
_SETTLED = 100  # steps; after fewer, an LSTM's cells would grow further in a stream
_CLOSE_CALLS = 0.5  # the share of unseen margins that are taken to lie below the median


def calibrate(
    network: Network,
    inputs: Sequences,
    weight_bits: int | None,
    progress: Progress,
    *,
    regression: bool = False,
    strict: bool = False,
) -> Calibration:
    """With no `weight_bits`, widen layers from 8 bits to 16, the most helpful first, until the
    damage on `inputs` is at most MAX_DAMAGE. Raise CompileError if that is not enough, or if a
    model that fitted the smallest engine no longer does.

    In `regression`, the network's outputs must be in deviations of their targets. If `strict`, a
    classifier is first widened, as far as it fits, until its `risk` is small enough.
    """
    best, outputs = measure_peaks(network, inputs, weight_bits or 8, progress)
    wanted = inputs.pool(outputs, network.readout == "mean")

    def fixed_point(calibration: Calibration) -> Floats:
        return fixed_point_outputs(network, calibration, inputs, progress)

    def damage(calibration: Calibration) -> tuple[float, float]:
        error = (got := fixed_point(calibration)) - wanted
        if regression:
            return float(np.sqrt((error**2).mean(axis=0)).max()), 0.0
        return changed_decisions(wanted, got), float(np.abs(error).mean())

    def harm() -> str:
        if regression:
            return f"fixed point moves the outputs by {changed:.1%} of the target's deviation"
        return f"fixed point changes {changed:.1%} of the float network's decisions"

    if strict and not (regression or weight_bits):
        best = _safest(network, best, lambda option: risk(wanted, fixed_point(option)))
    changed, _ = damage(best)
    if changed <= MAX_DAMAGE:
        return best
    if weight_bits:
        log.warning("With weight_bits=%d, %s.", weight_bits, harm())
        return best
    must_fit = not _misfit(network, best)
    while changed > MAX_DAMAGE:
        if not (options := _wider(best)):
            raise CompileError(
                f"Even with 16-bit weights, {harm()}, most of all through "
                f"{_worst_layer(network, best, inputs)}; train a steadier network (more "
                "weight decay, or inputs of one scale), or accept it with weight_bits=16."
            )
        ranked = sorted((damage(option), index) for index, option in options.items())
        fitting = (each for each in ranked if not (must_fit and _misfit(network, options[each[1]])))
        if (choice := next(fitting, None)) is None:
            index = ranked[0][1]
            raise CompileError(
                f"With 8-bit weights in {layer_name(network, index)}, {harm()}, and 16 bits do not "
                f"fit the iCEBreaker. {_misfit(network, options[index])} Or set weight_bits: 16 "
                "for a larger board, or 8 to accept the loss."
            )
        (changed, _), index = choice
        best = options[index]
    return best


def fixed_point_outputs(
    network: Network, calibration: Calibration, inputs: Sequences, progress: Progress
) -> Floats:
    """For each sample, in real units."""
    compiled = lower(network, calibration)
    integers = Sequences(compiled.quantise(inputs.values)[0], inputs.lengths)
    sums = Golden(compiled.graph, progress).run(integers, every_step=True)
    return inputs.pool(sums, network.readout == "mean") * compiled.output_step


def _wider(calibration: Calibration) -> dict[int, Calibration]:
    """By each layer that has 8 bits, the calibration in which it has 16."""
    bits = calibration.weight_bits
    return {
        index: replace(calibration, weight_bits=(*bits[:index], 16, *bits[index + 1 :]))
        for index in range(len(bits))
        if bits[index] == 8
    }


def _safest(
    network: Network, best: Calibration, risk_of: Callable[[Calibration], float]
) -> Calibration:
    """Widen the most helpful layer while the risk is too high and the model can still fit."""
    current, must_fit = risk_of(best), not _misfit(network, best)
    recurrent = any(layer.recurrent_weights is not None for layer in network.layers)
    while current > (MAX_RECURRENT_RISK if recurrent else MAX_RISK):
        options = [c for c in _wider(best).values() if not (must_fit and _misfit(network, c))]
        if not options:
            if _wider(best):
                log.warning(
                    "Close decisions may differ from the float network's, since wider weights "
                    "would not fit the iCEBreaker; check on unseen data, or ask for 16 bits."
                )
            break
        current, best = min(((risk_of(c), c) for c in options), key=lambda pair: pair[0])
    return best


def measure_peaks(
    network: Network, inputs: Sequences, bits: int, progress: Progress
) -> tuple[Calibration, Floats]:
    """The peaks, and the float outputs of each step."""
    peaks = np.zeros(len(network.layers))
    signal_peaks: dict[int, Floats] = {}
    outputs = np.empty((len(inputs.values), len(network.readout_bias)))
    for rows, result, state in Reference(network, progress).trace(inputs):
        outputs[rows] = result
        peaks = np.maximum(peaks, [np.abs(layer.a).max() for layer in state])
        for index, layer in enumerate(network.layers):
            if layer.reflectron:
                x = state[index - 1].a if index else inputs.values[rows]
                signals = layer.reflectron.respond(np, layer.weights, layer.bias, x).signals
                found = [np.abs(signal).max() for signal in signals]
            elif layer.cells:
                found = np.abs(state[index].cell).max(axis=0) * (
                    2 if inputs.longest < _SETTLED else 1
                )
            else:
                continue
            signal_peaks[index] = np.maximum(signal_peaks.get(index, 0), found)
    if not np.isfinite(outputs).all():
        raise CompileError("The float network overflows on its own data; use activation=tanh.")
    return Calibration(
        input_peaks=np.abs(inputs.values).max(axis=0),
        layer_peaks=tuple(peaks.tolist()),
        signal_peaks={index: tuple(found.tolist()) for index, found in signal_peaks.items()},
        weight_bits=(bits,) * (len(network.layers) + 1),
    ), outputs


def _misfit(network: Network, calibration: Calibration) -> FitError | None:
    try:
        lay_out(lower(network, calibration).graph, EngineSpec())
    except FitError as error:
        return error
    return None


def _worst_layer(network: Network, calibration: Calibration, inputs: Sequences) -> str:
    """The one that adds most to the relative error, over the longest few inputs."""
    inputs = inputs.take(np.argsort(-inputs.lengths)[: max(8, 1024 // inputs.longest)])
    layers = measure(network, lower(network, calibration), inputs).layers
    added = np.diff([layer.relative_error for layer in layers], prepend=0)
    return layer_name(network, int(added.argmax()))


def changed_decisions(wanted: Floats, got: Floats) -> float:
    chosen = np.take_along_axis(wanted, got.argmax(axis=1)[:, None], axis=1)[:, 0]
    spread = (wanted - wanted.mean(axis=1, keepdims=True)).std()
    return float(np.mean(wanted.max(axis=1) - chosen > NEAR_TIE * spread))


def risk(wanted: Floats, got: Floats) -> float:
    """The share of decisions that would change on unseen data, near ties included.

    Counting those that did change says little on a few hundred samples. So each sample's error in
    its margin is tried on every margin, in either direction. A network is also surer of its own
    training data than of any other, so some margins are taken to lie evenly below the median.
    """
    first_two = np.argsort(-wanted, axis=1, kind="stable")[:, :2]
    margins, fixed = (-np.diff(np.take_along_axis(x, first_two, 1))[:, 0] for x in (wanted, got))
    errors = np.abs(fixed - margins)
    seen = np.searchsorted(np.sort(margins), errors).mean() / len(margins) / 2
    unseen = _CLOSE_CALLS * np.minimum(errors / (np.median(margins) + 1e-300), 1).mean() / 2
    return float(max(seen, unseen))
