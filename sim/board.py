"""A board's own top level in Verilator, as a byte pipe."""

import struct
import subprocess
from functools import cache
from importlib.resources import files
from pathlib import Path

from axoncore.boards.board import Board
from axoncore.boards.build import synthesise
from axoncore.boards.tools import cached
from axoncore.boards.top import elaborate, fingerprint
from axoncore.model.errors import LinkError, ToolError
from axoncore.model.progress import log

from . import netlist as gates
from .verilator import find_verilator

_REQUEST = struct.Struct("=IIII")
_ANSWER = struct.Struct("=II")
_POWER_ON_S = 50e-6

_fingerprint = cache(fingerprint)  # it takes seconds, and a process imports the RTL once


def build_simulator(board: Board, *, netlist: bool = False, tracing: bool = False) -> Path:
    """The simulator of the RTL as it is now: its key is the elaborated design."""
    verilator, design = find_verilator(), _fingerprint(board)
    harness = files(__package__).joinpath("harness.cpp").read_text()
    pins = {"CLOCK_PIN": design.oscillator, "RX_PIN": "uart_0__rx__io", "TX_PIN": "uart_0__tx__io"}
    # Verilator spells a double underscore in a name as ___05F.
    defines = [f"-D{name}={pin.replace('__', '___05F')}" for name, pin in pins.items()]
    defines.append(f"-DHALF_PERIOD_PS={round(0.5e12 / board.clock_hz)}")
    arguments = ["harness.cpp", "-O3", "-CFLAGS", " ".join(defines)]
    arguments += ["-MAKEFLAGS", "OPT_FAST=-O1" if netlist else "OPT_FAST=-O2"]
    arguments += ["--trace"] if tracing else []
    synthesis = synthesise(board) if netlist else None
    passes = gates.READ if netlist else ""

    def make(folder: Path) -> None:
        what = "netlist" if netlist else "RTL"
        log.info("Compiling the simulated %s, once for this %s", board.name, what)
        (folder / "design.il").write_text("" if netlist else elaborate(board, simulated=True).rtlil)
        if synthesis:
            gates.copy_scrambled(synthesis, folder)
        (folder / "harness.cpp").write_text(harness)
        verilator.build(folder, arguments, "board", passes)

    inputs = [design, synthesis, passes, harness, arguments, verilator.recipe]
    return cached("simulators", inputs, make) / "board"


class SimulatedBoard:
    """Simulated time passes only inside `read`.

    Its USB bridge holds bytes back for `latency_s` each way, and is off the board's rate by
    `baud_error`. With a `waveform` path, every signal is written there while `tracing` is set.
    """

    simulated = True

    def __init__(
        self,
        board: Board,
        *,
        netlist: bool = False,
        latency_s: float = 0.0,
        baud_error: float = 0.0,
        seed: int = 1,
        waveform: Path | None = None,
    ) -> None:
        self.board, self.baud = board, board.baud
        self.name = f"the {board.name}'s {'netlist' if netlist else 'RTL'}"
        self.round_trip_s = 2 * latency_s + 100e-6
        self.patience_s = 64 * (self.round_trip_s + 10_000 / board.baud)
        self.cycles = 0
        self.tracing = False
        self._outgoing = bytearray()
        self._power_cycle = False
        program = build_simulator(board, netlist=netlist, tracing=waveform is not None)
        bit = board.clock_hz / board.baud / (1 + baud_error)
        settings = [bit, round(latency_s * board.clock_hz), seed, waveform or ""]
        self._process = subprocess.Popen(
            [program, *map(str, settings)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.read(_POWER_ON_S)

    @property
    def now_s(self) -> float:
        return self.cycles / self.board.clock_hz

    def power_cycle(self) -> None:
        """Configure the FPGA anew at the next `read`. The bridge keeps what it holds."""
        self._power_cycle = True

    def write(self, data: bytes) -> None:
        self._outgoing += data

    def read(self, timeout_s: float) -> bytes:
        """What the board sends up to the end of a frame, or until the time is up."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        if requests.closed:
            raise LinkError("The simulated board has been closed; open a new one.")
        cycles = min(round(timeout_s * self.board.clock_hz), 2**32 - 1)
        request = _REQUEST.pack(len(self._outgoing), cycles, self.tracing, self._power_cycle)
        try:
            requests.write(request + self._outgoing)
            requests.flush()
            count, cycles = _ANSWER.unpack(answers.read(_ANSWER.size))
        except (OSError, struct.error) as error:
            raise ToolError(f"The simulator stopped with status {self._process.wait()}.") from error
        self._outgoing.clear()
        self._power_cycle = False
        self.cycles += cycles
        return answers.read(count)

    def close(self) -> None:
        try:
            self._process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
