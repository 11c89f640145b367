"""Train a network on data, compile it and score it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .data import Dataset, Expected, training_splits
from .data.options import NAMES
from .data.table import listed
from .model.compiler import polarization_constants
from .model.errors import CompileError, DataError
from .model.model import Model, Scaling
from .model.model_file import is_model_file, load
from .model.progress import Progress, log, silent
from .model.settings import PRESETS, Net, Settings, make_settings, settings_to_continue
from .prediction import predict
from .scores import Scores, score

MAX_CLASSES = 4096
MAX_LOSS = 0.02
"""Of held-out accuracy to fixed point, beyond which training says so."""
# Of an input that is 0 or 1. Its own deviation would make a rare category's 1 enormous.
_CATEGORY_DEVIATION = 0.5


def train(
    net: Net | Model, data: Any, *, test: Any = None, progress: Progress = silent, **settings: Any
) -> Model:
    """Train `net` and compile it. `settings` are those of docs/training.md.

    `net` is a preset, a network file or a dictionary like one, or a model to go on from.

    `data` and `test` are whatever `load_data` takes. The scores in `Model.training` come from
    `test`, else from a built-in data set's test split, else from a held-out fifth of `data`.
    A table's columns are named as for `load_data`.
    """
    if "y" in settings:
        raise DataError("Labels go with the data: give load_data(x, y) in place of x.")
    columns = {name: settings.pop(name) for name in NAMES if name in settings}
    return train_with(net, settings, data, test, progress, **columns)


def train_with(
    net: Net | Model,
    changes: dict[str, Any],
    data: Any,
    test: Any,
    progress: Progress,
    **columns: Any,
) -> Model:
    if isinstance(net, str | Path) and str(net).lower() not in PRESETS and is_model_file(Path(net)):
        net = load(net)
    start = like = None
    if isinstance(net, Model):
        start, settings = net, settings_to_continue(net.network, {"task": net.task} | changes)
        like = Expected(net.scaling.mean, net.sequential, net.task, net.schema)
    else:
        settings = make_settings(net, changes)
    splits = training_splits(data, test, settings.task, settings.seed, progress, like, **columns)
    return train_on(settings, *splits, progress, start)


def train_on(
    settings: Settings,
    training: Dataset,
    held_out: Dataset | None,
    progress: Progress,
    start: Model | None = None,
) -> Model:
    _check_formats(settings)
    labels, targets, target = targets_of(training, say_why=settings.task == "auto")
    settings = settings_for(settings, training)
    scaling = start.scaling if start else scaling_of(training)
    if (settings.recurrent or settings.polarized) and training.inputs.longest == 1:
        log.warning(
            "Each sample is a single step, so the network's memory does nothing. If the columns "
            "are time, give x[..., None]; if they are features, train an mlp."
        )

    from .model.training import fit, with_new_readout

    first = start.network if start else None
    if start and start.target and target:
        if "readout" in settings.frozen:
            targets, target = start.target.apply(np.asarray(training.y)[:, None]), start.target
    elif start:
        places = {str(label): index for index, label in enumerate(start.labels)}
        if start.task == training.task and places.keys() >= set(map(str, labels)):
            labels, targets = start.labels, np.array([places[str(x)] for x in labels])[targets]
        else:
            first = with_new_readout(settings, start.network, len(labels))
    model = Model.compile(
        fit(settings, scaling(training.inputs), targets, len(labels), progress, first),
        scaling,
        training.inputs,
        weight_bits=None if settings.weight_bits == "auto" else settings.weight_bits,
        progress=progress,
        labels=labels,
        target=target,
        schema=training.schema,
        sequential=training.sequential,
    )
    record = {
        "settings": msgspec.json.decode(msgspec.json.encode(settings)),
        "task": model.task,
        "samples": len(training),
        "test_samples": len(held_out or ()),
        **training.notes,
        **asdict(_held_out_scores(model, held_out, progress) if held_out else Scores()),
    }
    return replace(model, training=record)


def _check_formats(settings: Settings) -> None:
    """Refuse now what the compiler would refuse after training."""
    for part in settings.blueprint.parts:
        try:
            if part.polarized:
                polarization_constants(part.eta or settings.eta, part.mu or 0)
        except CompileError as error:
            raise CompileError(
                f"In modules.{part.name}: " * bool(part.name) + str(error)
            ) from error


def settings_for(settings: Settings, data: Dataset) -> Settings:
    """With all that was left to the data chosen."""
    changing = data.notes.get("changing_windows", 0.0)
    return msgspec.structs.replace(settings, task=data.task).for_data(data.inputs, changing)


def targets_of(data: Dataset, say_why: bool) -> tuple[tuple[Any, ...], Any, Scaling | None]:
    """The name of each output, what `fit` is to aim for, and for regression its scale."""
    assert data.y is not None
    labels, classes = np.unique(data.y, return_inverse=True)
    if data.task == "regression":
        if len(labels) < 2:
            raise DataError(f"The target is always {labels[0]:g}, so there is nothing to learn.")
        if say_why:
            log.info(
                "Regression, on %d different values; --set task=classification makes them classes",
                len(labels),
            )
        target = Scaling.fit(data.y[:, None])
        return ((data.schema and data.schema.label) or "y",), target.apply(data.y[:, None]), target
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise DataError(
            f"Training needs 2 to {MAX_CLASSES} classes, and the data has {len(labels)}."
        )
    if say_why and data.y.dtype.kind == "i" and len(labels) > 2:
        log.info(
            "Classification, of %d classes; --set task=regression makes them amounts", len(labels)
        )
    if len(lone := labels[np.bincount(classes) == 1]):
        log.warning("Only one %s to learn from for class %s.", data.noun, listed(lone))
    return tuple(labels.tolist()), classes, None


def scaling_of(data: Dataset) -> Scaling:
    scaling = Scaling.fit(data.inputs.values)
    if len(constant := np.flatnonzero(np.ptp(data.inputs.values, axis=0) == 0)):
        log.warning("Ignoring features that never vary: %s", ", ".join(map(str, constant)))
    if data.schema:
        one_hot = [bool(each.categories) for each in data.schema.features for _ in each.inputs]
        scaling.deviation[one_hot] = _CATEGORY_DEVIATION
    return scaling


def _held_out_scores(model: Model, data: Dataset, progress: Progress) -> Scores:
    integer, real = (predict(model, data, on=on, progress=progress) for on in ("golden", "float"))
    scores = score(model, integer, real, data.y)
    if model.target:
        loss, unit = (scores.float_r2 or 0) - (scores.r2 or 0), "R2"
    else:
        loss, unit = (scores.float_accuracy or 0) - (scores.accuracy or 0), "accuracy"
        if missed := sorted(set(map(str, model.labels)) - set(integer.labels.astype(str))):
            log.warning("Never predicted on the held-out data: class %s", ", ".join(missed))
    if loss > MAX_LOSS:
        log.warning(
            "Fixed point loses %.1f points of held-out %s, with %d input values clipped; "
            "`axoncore inspect MODEL DATA` shows where.",
            *(100 * loss, unit, integer.clipped_inputs),
        )
    return scores
