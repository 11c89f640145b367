"""How well predictions match labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .data.cells import factorise, key
from .data.labels import for_task, known
from .model.model import Model
from .model.progress import log
from .prediction import Prediction

MAX_CONFUSION = 256
"""Classes, past which there is no confusion matrix."""


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Of the integer model, unless they start with `float`. What does not apply is None."""

    accuracy: float | None = None
    float_accuracy: float | None = None
    float_agreement: float | None = None
    recall: dict[str, float | None] | None = None
    """For each of the model's classes, and then any others that the labels name."""
    confusion: list[list[int]] | None = None
    """Counts by true and then by predicted class, both in the order of `recall`."""
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    float_rmse: float | None = None
    float_mae: float | None = None
    float_r2: float | None = None
    float_difference: float | None = None
    """The RMS difference from the float model, in deviations of the training targets."""


def score(model: Model, integer: Prediction, real: Prediction, y: NDArray[Any] | None) -> Scores:
    if model.target:
        difference = _rms((integer.labels - real.labels) / model.target.deviation)
        scores = Scores(float_difference=difference)
    else:
        scores = Scores(float_agreement=float(np.mean(integer.labels == real.labels)))
    if y is None or not (labelled := known(y)).any():
        return scores
    if not labelled.all():
        log.warning("Not scoring the %d of %d that have no label.", (~labelled).sum(), len(y))
    y = for_task(y[labelled], model.task)
    if model.target:
        errors: dict[str, Any] = _errors(integer.labels[labelled], y)
        errors |= {f"float_{k}": v for k, v in _errors(real.labels[labelled], y).items()}
        return replace(scores, **errors)

    names, wanted = _classes(model, y)
    got, float_got = (each.outputs[labelled].argmax(axis=1) for each in (integer, real))
    size = len(names)
    totals, right = (np.bincount(x, minlength=size) for x in (wanted, wanted[got == wanted]))
    confusion = None
    if size <= MAX_CONFUSION:
        confusion = np.bincount(wanted * size + got, minlength=size**2).reshape(size, -1).tolist()
    return replace(
        scores,
        accuracy=float(np.mean(got == wanted)),
        float_accuracy=float(np.mean(float_got == wanted)),
        recall={
            n: float(r / t) if t else None for n, r, t in zip(names, right, totals, strict=True)
        },
        confusion=confusion,
    )


def _rms(values: NDArray[Any]) -> float:
    size = np.abs(values).max() or 1  # keeps the squares in range
    return float(size * np.sqrt(np.mean((values / size) ** 2)))


def _errors(got: NDArray[Any], wanted: NDArray[Any]) -> dict[str, float | None]:
    rmse, spread = _rms(got - wanted), _rms(wanted - wanted.mean())
    r2 = 1 - (rmse / spread) ** 2 if np.ptp(wanted) else None
    return {"rmse": rmse, "mae": float(np.abs(got - wanted).mean()), "r2": r2}


def _classes(model: Model, y: NDArray[Any]) -> tuple[list[str], NDArray[Any]]:
    """The names of the classes, and the place of each label among them.

    Labels are compared as text, and in any letter case unless that tells two of the model's apart.
    """
    names = list(map(str, model.labels))
    same = key if len(set(map(key, names))) == len(names) else str
    places = {same(name): index for index, name in enumerate(names)}
    codes, labels = factorise(map(str, y.tolist()))
    for label in labels:
        if places.setdefault(same(label), len(names)) == len(names):
            names.append(label)
    wanted = np.array([places[same(label)] for label in labels])[codes]
    if unknown := int((wanted >= len(model.labels)).sum()):
        log.warning(
            "%d have a label that the model does not know, such as '%s'; they count as wrong.",
            *(unknown, names[len(model.labels)]),
        )
    return names, wanted
