"""A board's top level. The bitstream and the simulated board are made from the same one."""

import hashlib
import pkgutil
from typing import Any, NamedTuple

from amaranth import ClockDomain, Elaboratable, Module
from amaranth.lib import io

from axoncore.hw.clocking import Ice40Clock
from axoncore.hw.serial_engine import SerialEngine
from axoncore.model.protocol import Identity

from .board import Board

TOP = "top"


class Top(Elaboratable):
    def __init__(self, board: Board, design: int) -> None:
        self._board = board
        self._identity = Identity(board.spec, board.clock_hz, design)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        board = self._board
        m.domains.sync = ClockDomain()
        m.submodules.clock = Ice40Clock(
            platform.request(platform.default_clk, dir="-").io,
            input_hz=round(platform.default_clk_frequency),
            output_hz=board.clock_hz,
        )
        m.submodules.core = core = SerialEngine(self._identity, baud=board.baud, cells="ice40")
        uart = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, uart.rx)
        m.submodules.tx = tx = io.Buffer(io.Direction.Output, uart.tx)
        m.d.comb += [core.rx.eq(rx.i), tx.o.eq(core.tx)]
        return m


class Design(NamedTuple):
    rtlil: str
    constraints: str


def elaborate(board: Board, design: int) -> Design:
    """The top level that reports `design` as its hash."""
    platform = pkgutil.resolve_name(board.platform)()
    # Source paths would make the hash, and the placement, depend on where axoncore is installed.
    files = platform.prepare(Top(board, design), TOP, emit_src=False).files
    return Design(files[f"{TOP}.il"], files[f"{TOP}.pcf"])


def design_hash(board: Board) -> int:
    """32 bits that follow from the elaborated RTL, so that any change to its logic shows."""
    return int.from_bytes(hashlib.sha256(repr(elaborate(board, 0)).encode()).digest()[:4])
