"""Measure a network on data, and choose the narrowest weights that keep its decisions."""

from dataclasses import replace

import numpy as np

from .compiler import Calibration, layer_name, lower
from .errors import CompileError
from .formats import Floats
from .golden import Golden
from .network import Network
from .progress import Progress
from .reference import Reference
from .sequences import Sequences

MAX_CHANGED = 0.01
NEAR_TIE = 0.05
"""A decision whose margin is below this share of the outputs' spread may go either way."""


def calibrate(
    network: Network,
    inputs: Sequences,
    weight_bits: int | None,
    progress: Progress,
    *,
    regression: bool = False,
) -> Calibration:
    """With no `weight_bits`, widen layers from 8 bits to 16, the most helpful first, until at most
    MAX_CHANGED of the decisions on `inputs` differ from float; raise CompileError if none helps.
    """
    peaks = np.zeros(len(network.layers))
    outputs = np.empty((len(inputs.values), len(network.readout_bias)))
    for rows, result, state in Reference(network, progress).trace(inputs):
        outputs[rows] = result
        peaks = np.maximum(peaks, [np.abs(layer.a).max() for layer in state])
    if not np.isfinite(outputs).all():
        raise CompileError("The float network overflows on its own data; use activation=tanh.")
    best = Calibration(
        input_peaks=np.abs(inputs.values).max(axis=0),
        layer_peaks=tuple(peaks.tolist()),
        weight_bits=(weight_bits or 8,) * (len(network.layers) + 1),
    )
    if weight_bits:
        return best

    mean = network.readout == "mean"
    wanted = inputs.pool(outputs, mean)

    def damage(calibration: Calibration) -> tuple[float, float]:
        compiled = lower(network, calibration)
        integers = Sequences(compiled.quantise(inputs.values)[0], inputs.lengths)
        got = inputs.pool(Golden(compiled.graph, progress).run(integers, every_step=True), mean)
        error = got * compiled.output_step - wanted
        if regression:  # the outputs are in deviations of their targets
            return float(np.sqrt((error**2).mean(axis=0)).max()), 0.0
        return changed_decisions(wanted, got), float(np.abs(error).mean())

    changed, _ = damage(best)
    while changed > MAX_CHANGED:
        bits = best.weight_bits
        options = {
            index: replace(best, weight_bits=(*bits[:index], 16, *bits[index + 1 :]))
            for index in range(len(bits))
            if bits[index] == 8
        }
        if not options:
            raise CompileError(
                f"Even with 16-bit weights, fixed point changes {changed:.1%} of the float "
                f"network's decisions, most of all through {_worst_layer(network, best, inputs)}; "
                "raise weight_decay for a steadier network, or accept it with weight_bits=16."
            )
        (changed, _), index = min((damage(option), index) for index, option in options.items())
        best = options[index]
    return best


def _worst_layer(network: Network, calibration: Calibration, inputs: Sequences) -> str:
    """The one that adds most to the relative error, over the longest few inputs end to end."""
    compiled = lower(network, calibration)
    inputs = inputs.take(np.argsort(-inputs.lengths)[:8])
    integers = Sequences(compiled.quantise(inputs.values)[0], inputs.lengths)
    reference, golden = Reference(network), Golden(compiled.graph)
    steps = [*compiled.layer_steps, compiled.output_step]
    error, size = np.zeros((2, len(steps)))
    for x, integer in zip(inputs.values, integers.values, strict=True):
        outputs = reference.feed(x[None])[0], golden.feed(integer[None])[0]
        states = zip(reference.read_state(), golden.read_state(), strict=True)
        for index, (real, got) in enumerate([*((r.a, g.a) for r, g in states), outputs]):
            error[index] += np.abs(got * steps[index] - real).sum()
            size[index] += np.abs(real).sum()
    return layer_name(network, int(np.diff(error / (size + 1e-300), prepend=0).argmax()))


def changed_decisions(wanted: Floats, got: Floats) -> float:
    chosen = np.take_along_axis(wanted, got.argmax(axis=1)[:, None], axis=1)[:, 0]
    spread = (wanted - wanted.mean(axis=1, keepdims=True)).std()
    return float(np.mean(wanted.max(axis=1) - chosen > NEAR_TIE * spread))
