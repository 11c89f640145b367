"""A board's own top level in Verilator, as a byte pipe."""

import struct
import subprocess
from importlib.resources import files
from pathlib import Path

from axoncore.boards.board import Board
from axoncore.boards.tools import cached
from axoncore.boards.top import design_hash, elaborate
from axoncore.model.errors import LinkError, ToolError
from axoncore.model.progress import log

from .verilator import find_verilator

_REQUEST = struct.Struct("=III")
_ANSWER = struct.Struct("=II")
_POWER_ON_S = 50e-6
_PINS = {"CLOCK_PIN": "clk12_0__io", "RX_PIN": "uart_0__rx__io", "TX_PIN": "uart_0__tx__io"}


def build_simulator(board: Board, *, tracing: bool = False) -> Path:
    """The simulator of the RTL as it is now: its key is the hash of the elaborated design."""
    verilator, design = find_verilator(), design_hash(board)
    harness = files(__package__).joinpath("harness.cpp").read_text()
    # Verilator spells a double underscore in a name as ___05F.
    defines = [f"-D{name}={pin.replace('__', '___05F')}" for name, pin in _PINS.items()]
    defines.append(f"-DHALF_PERIOD_PS={round(0.5e12 / board.clock_hz)}")
    arguments = ["harness.cpp", "-O3", "-CFLAGS", " ".join(defines), "-MAKEFLAGS", "OPT_FAST=-O2"]
    arguments += ["--trace"] if tracing else []

    def make(folder: Path) -> None:
        log.info("Compiling the simulated %s, once for this RTL", board.name)
        (folder / "design.il").write_text(elaborate(board, design).rtlil)
        (folder / "harness.cpp").write_text(harness)
        verilator.build(folder, arguments, "board")

    inputs = [design, harness, arguments, verilator.recipe]
    return cached("simulators", inputs, make) / "board"


class SimulatedBoard:
    """Simulated time passes only inside `read`.

    With a `waveform` path, every signal is written there as VCD while `tracing` is set.
    """

    def __init__(self, board: Board, *, seed: int = 1, waveform: Path | None = None) -> None:
        self.board = board
        self.cycles = 0
        self.tracing = False
        self._outgoing = bytearray()
        program = build_simulator(board, tracing=waveform is not None)
        self._process = subprocess.Popen(
            [program, str(board.clock_hz // board.baud), str(seed), waveform or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.read(_POWER_ON_S)

    def write(self, data: bytes) -> None:
        self._outgoing += data

    def read(self, timeout_s: float) -> bytes:
        """What the board sends up to the end of a frame, or until the time is up."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        if requests.closed:
            raise LinkError("The simulated board has been closed; open a new one.")
        cycles = min(round(timeout_s * self.board.clock_hz), 2**32 - 1)
        try:
            requests.write(
                _REQUEST.pack(len(self._outgoing), cycles, self.tracing) + self._outgoing
            )
            requests.flush()
            count, cycles = _ANSWER.unpack(answers.read(_ANSWER.size))
        except (OSError, struct.error) as error:
            raise ToolError(f"The simulator stopped with status {self._process.wait()}.") from error
        self._outgoing.clear()
        self.cycles += cycles
        return answers.read(count)

    def close(self) -> None:
        try:
            self._process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
