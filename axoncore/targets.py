"""The places where a model can run, and connections to those that have an engine."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .boards.board import BoardLike, boards_to_look_for, built_in_boards, find_board
from .data import Dataset, Expected, load_like
from .device import Device
from .link import Link
from .model.errors import LinkError, SettingsError
from .model.golden import Golden
from .model.graph import Graph
from .model.layout import check_streams, lay_out
from .model.model import Model
from .model.progress import Progress, silent
from .model.reference import Reference

SOFTWARE = ("float", "golden")
_SIMULATED = ("sim", "netlist")

Runner = Reference | Golden | Device


class Target:
    """An engine: `sim`, `netlist`, `board` or a serial port.

    `board` names the one to simulate, or narrows the search for a real one.
    """

    def __init__(self, on: str | Path, board: BoardLike = None, baud: int | None = None) -> None:
        self._on, self._board = str(on), find_board(board, baud)
        self._candidates = boards_to_look_for(board and self._board)
        name = self._on.lower()
        self.simulated = name in _SIMULATED
        if self.simulated or name == "board":
            self._on = name
        elif name in SOFTWARE:
            raise SettingsError(
                f"'{on}' has no engine to run on; choose sim, netlist, board or a serial port."
            )
        elif name in built_in_boards():
            raise SettingsError(
                f"'{on}' is a kind of board; use --on board for one that is plugged in, or "
                f"--on sim --board {name}."
            )
        elif not re.search(r"[/\\]|^com\d+$", name):
            raise SettingsError(
                f"'{on}' is not a target; choose float, golden, sim, netlist, board or the path "
                "of a serial port."
            )

    def check_fit(self, graph: Graph, streams: int) -> None:
        """Refuse a misfit before a simulator is compiled. A real board says what it holds."""
        if self.simulated:
            lay_out(graph, self._board.spec, streams)

    @contextmanager
    def connect(self, **simulation: Any) -> Iterator[Link]:
        """`simulation` is for a SimulatedBoard, and a real one ignores it."""
        if self.simulated:
            from .sim.board import SimulatedBoard

            netlist = self._on == "netlist"
            with closing(SimulatedBoard(self._board, netlist=netlist, **simulation)) as pipe:
                yield Link(pipe)
            return
        from .boards.ports import choose_port
        from .serial_port import connect_port

        port = choose_port(self._candidates, None if self._on == "board" else self._on, "--on")
        if port is None:
            raise LinkError(
                "No board was found on USB; plug one in, or name its serial port with --on."
            )
        with connect_port(port.path, self._board.baud) as link:
            yield link


def check_target(on: str | Path, board: BoardLike, streams: int) -> None:
    """Refuse what is wrong whatever the model, and connect to nothing."""
    check_streams(find_board(board).spec, streams)
    if str(on).lower() not in SOFTWARE:
        Target(on, board)


def data_for(
    model: Model, data: Any, labelled: bool = False, progress: Progress = silent, **columns: Any
) -> Dataset:
    expected = Expected(model.scaling.mean, model.sequential, model.task, model.schema)
    return load_like(expected, data, labelled, progress, **columns)


@contextmanager
def open_runner(
    model: Model, on: str | Path, board: BoardLike, streams: int = 1, progress: Progress = silent
) -> Iterator[Runner]:
    graph, name = model.compiled.graph, str(on).lower()
    if name in SOFTWARE:
        check_streams(find_board(board).spec, streams)
        yield Reference(model.network, progress) if name == "float" else Golden(graph, progress)
        return
    target = Target(on, board)
    target.check_fit(graph, streams)
    with target.connect() as link:
        yield Device(link, graph, streams=streams, progress=progress)
