"""The places where a model can run, and connections to those that have an engine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .boards.board import Board, find_board
from .data import Dataset, load_data
from .device import Device
from .link import Link
from .model.errors import DataError, SettingsError
from .model.golden import Golden
from .model.layout import check_streams, lay_out
from .model.model import Model
from .model.progress import Progress, silent
from .model.reference import Reference

if TYPE_CHECKING:
    from .sim.board import SimulatedBoard

ENGINE_TARGETS = ("sim",)
TARGETS = ("float", "golden", *ENGINE_TARGETS)
MEASURED_ON = "simulation"

Runner = Reference | Golden | Device


def check_target(on: str, allowed: tuple[str, ...]) -> str:
    if on.lower() not in allowed:
        cause = "has no engine to run on" if on.lower() in TARGETS else "is not a target"
        raise SettingsError(f"'{on}' {cause}; choose from {', '.join(allowed)}.")
    return on.lower()


def data_for(model: Model, data: Any) -> Dataset:
    dataset = load_data(data)
    check_shape(dataset, model.network.inputs, model.sequential, "The data")
    return dataset


def check_shape(data: Dataset, features: int, sequential: bool, name: str) -> None:
    """Refuse data that is not shaped as a model's training data was."""
    check_features(data.inputs.features, features, name)
    if sequential and not data.sequential:
        raise DataError(
            f"{name} is a table with no time axis, but the model classifies sequences; give "
            "samples by time by features (for one sequence x, that is x[None])."
        )
    if not sequential and data.inputs.longest > 1:
        raise DataError(
            f"{name} has a time axis, but the model classifies the rows of a table; "
            "give samples by features."
        )


def check_features(found: int, wanted: int, name: str) -> None:
    if found != wanted:
        raise DataError(
            f"{name} has {found} features but the model takes {wanted}; "
            "give the same features as in training, in the last axis."
        )


@contextmanager
def simulate(board: Board, waveform: Path | None = None) -> Iterator[tuple[Link, "SimulatedBoard"]]:
    from .sim.board import SimulatedBoard

    with closing(SimulatedBoard(board, waveform=waveform)) as pipe:
        yield Link(pipe), pipe


@contextmanager
def open_runner(
    model: Model, on: str, board: str | Board, streams: int = 1, progress: Progress = silent
) -> Iterator[Runner]:
    on, board, graph = check_target(on, TARGETS), find_board(board), model.compiled.graph
    check_streams(board.spec, streams)
    if on == "float":
        yield Reference(model.network, progress)
    elif on == "golden":
        yield Golden(graph, progress)
    else:
        lay_out(graph, board.spec, streams)  # refuse a misfit before compiling a simulator
        with simulate(board) as (link, _):
            yield Device(link, graph, streams=streams, progress=progress)
