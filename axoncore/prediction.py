"""Run a model on whole samples or sequences."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .boards.board import BoardLike
from .model.formats import Floats
from .model.model import Model
from .model.progress import Progress, silent
from .model.reference import Reference
from .targets import data_for, open_runner


@dataclass(frozen=True, eq=False)
class Prediction:
    labels: NDArray[Any]
    """A class for each sample, or for regression a value in the target's units."""
    outputs: Floats
    """In real units, with a column for each of the model's labels."""
    clipped_inputs: int
    saturations: int
    """Values inside the network that were clipped where that can change a result."""
    origin: dict[str, NDArray[Any]] = field(default_factory=dict)
    """For a table, columns that say where each sample came from."""

    @classmethod
    def of(cls, model: Model, outputs: Floats, clipped: int, saturations: int) -> Prediction:
        """From the network's `outputs`."""
        if model.target:
            outputs = outputs * model.target.deviation + model.target.mean
        labels = outputs[:, 0] if model.target else np.array(model.labels)[outputs.argmax(axis=1)]
        return cls(labels, outputs, clipped, saturations)


def predict(
    model: Model,
    data: Any,
    *,
    on: str = "golden",
    board: BoardLike = None,
    streams: int = 1,
    progress: Progress = silent,
    **columns: Any,
) -> Prediction:
    """Answer each sample, sequence or window of `data`, which is whatever `load_data` takes.

    On an engine, `streams` of them are interleaved; the results do not depend on it. `columns`
    replace what the model remembers of its table.
    """
    dataset, mean = (
        data_for(model, data, False, progress, **columns),
        model.network.readout == "mean",
    )
    outputs: list[Any] = []
    done, steps, clipped = 0, int(dataset.inputs.lengths.sum()), 0

    def overall(task: str, part_done: int, part_total: int) -> None:
        progress(task, done + part_done, steps if task.startswith("Running") else part_total)

    with open_runner(model, on, board, streams, overall) as runner:
        for inputs in dataset.inputs.parts():
            if isinstance(runner, Reference):
                outputs.append(
                    inputs.pool(runner.run(model.scaling(inputs), every_step=True), mean)
                )
            else:
                integers, count = model.quantise(inputs)
                sums = runner.run(integers, every_step=mean)
                outputs.append(
                    (inputs.pool(sums, mean) if mean else sums) * model.compiled.output_step
                )
                clipped += int(count.sum())
            done += len(inputs.values)
        result = Prediction.of(model, np.concatenate(outputs), clipped, runner.saturations)
    return replace(result, origin=dataset.origin)
