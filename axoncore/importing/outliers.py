"""Decide whether the number formats should cover a column's rare extremes.

A format that reaches a value thousands of times the usual ones has few steps left for those.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from axoncore.data.table import listed
from axoncore.model.calibration import MAX_RISK, fixed_point_outputs, measure_peaks, risk
from axoncore.model.formats import Floats
from axoncore.model.model import Scaling
from axoncore.model.network import Network
from axoncore.model.progress import Progress, log
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences

from .conditioning import condition

_RARE = np.array([0.001, 0.003, 0.01])  # shares of a column's values
_FAR = 4.0  # times as far from the median as all the others
_NEARLY_BEST = 1.25
_TRIAL_STEPS = 1 << 16


def without_outliers(
    network: Network, inputs: Sequences, regression: bool, names: Sequence[str], progress: Progress
) -> Sequences:
    """The raw inputs to calibrate on: clipped, if that serves the unclipped ones better."""
    median = np.median(inputs.values, axis=0)
    if len(reaches := list(_reaches(np.abs(inputs.values - median)))) == 1:
        return inputs
    trial = inputs.take(np.arange(0, len(inputs), -(-len(inputs.values) // _TRIAL_STEPS)))
    wanted = Reference(network, progress).answers(trial)

    def clipped(reach: Floats) -> Sequences:
        return inputs.holding(inputs.values.clip(median - reach, median + reach))

    def loss(reach: Floats) -> float:
        conditioned, scaling = condition(network, usual := clipped(reach), progress)
        calibration, _ = measure_peaks(conditioned, scaling(usual), 16, progress)
        got = fixed_point_outputs(conditioned, calibration, scaling(trial), progress)
        if regression:
            return float(np.minimum(np.abs(got - wanted) / usual_deviation(wanted), 1).mean())
        return risk(wanted, got)

    losses = np.array(list(map(loss, reaches)))
    reach = reaches[np.argmax(losses <= max(MAX_RISK, _NEARLY_BEST * losses.min()))]
    if columns := [names[k] for k in np.flatnonzero(np.isfinite(reach)).tolist()]:
        log.warning(
            "Rare values of %s lie far beyond the rest. The model clips those, to keep its "
            "precision for the rest.",
            listed(columns),
        )
    return clipped(reach)


def usual_deviation(values: Floats) -> Floats:
    """Each column's standard deviation, unless a few of its values make most of that."""
    low, high = np.quantile(values, [_RARE[-1], 1 - _RARE[-1]], axis=0)
    deviation = Scaling.fit(values).deviation
    return np.where(high > low, np.minimum(deviation, (high - low) / 2), deviation)


def _reaches(distances: Floats) -> Iterator[Floats]:
    """How far from its median each column might be let go, from no limit to ever less."""
    peaks = distances.max(axis=0)
    yield np.full_like(peaks, np.inf)
    for usual in np.quantile(distances, 1 - _RARE, axis=0, method="lower"):
        if (far := (usual > 0) & (peaks > _FAR * usual)).any():
            yield np.where(far, usual, np.inf)
