"""From a board's top level to a bitstream that meets its clock."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from axoncore.hw.memories import UNDEFINED_COLLISIONS
from axoncore.model.errors import TimingError
from axoncore.model.progress import log

from . import timing
from .board import Board, find_board
from .tools import cached, run_tool, tool_version
from .top import TOP, design_hash, elaborate

SEEDS = 8
"""Placements to try. The lowest seed that meets timing wins, so builds are repeatable."""

# The flip-flops of a tile share one enable, so enables with few users would spread the design out.
_SYNTHESIS = (
    f"read_rtlil {TOP}.il; {UNDEFINED_COLLISIONS}; "
    f"synth_ice40 -device u -dffe_min_ce_use 4 -top {TOP} -json {TOP}.json"
)
_PLACEMENT = ["--up5k", "--package", "sg48", "--timing-allow-fail"]
_RESOURCES = {
    "cells": "ICESTORM_LC",
    "block_rams": "ICESTORM_RAM",
    "sprams": "ICESTORM_SPRAM",
    "dsps": "ICESTORM_DSP",
}


@dataclass(frozen=True)
class Build:
    """The clock rates come from static timing, not from a board."""

    bitstream: Path
    clock_hz: int
    fmax_hz: float
    """The lower of the next two."""
    fabric_fmax_hz: float
    dsp_fmax_hz: float
    resources: dict[str, int]
    available: dict[str, int]
    seed: int
    design: str


def build(board: str | Board, folder: str | Path | None = None, *, seeds: int = SEEDS) -> Build:
    """Write the bitstream and the tools' logs to `folder`, or raise TimingError and leave none."""
    board = find_board(board)
    folder = Path(folder or f"build/{board.name}")
    design = design_hash(board)
    bitstream = folder / f"{board.name}.bin"
    folder.mkdir(parents=True, exist_ok=True)
    bitstream.unlink(missing_ok=True)  # a failed build must not leave an older design to flash
    synthesis = _synthesise(board, design)
    dsps = timing.working_dsps(json.loads((synthesis / f"{TOP}.json").read_text())["modules"][TOP])

    def attempt(seed: int) -> tuple[Build, Path]:
        routed = _route(synthesis, seed)
        report = json.loads((routed / "report.json").read_text())
        (clock,) = report["fmax"].values()
        if abs(clock["constraint"] * 1e6 / board.clock_hz - 1) > 1e-3:
            raise TimingError(
                f"The PLL makes {clock['constraint']:.2f} MHz, not the board's clock."
            )
        fabric_hz = clock["achieved"] * 1e6
        dsp_hz = timing.dsp_fmax_hz((routed / f"{TOP}.sdf").read_text())
        use = {name: report["utilization"][cell] for name, cell in _RESOURCES.items()}
        log.info("Seed %d reaches %.2f MHz", seed, min(fabric_hz, dsp_hz) / 1e6)
        return Build(
            bitstream=bitstream,
            clock_hz=board.clock_hz,
            fmax_hz=min(fabric_hz, dsp_hz),
            fabric_fmax_hz=fabric_hz,
            dsp_fmax_hz=dsp_hz,
            resources={name: use[name]["used"] for name in use} | {"dsps": dsps},
            available={name: use[name]["available"] for name in use},
            seed=seed,
            design=f"{design:08x}",
        ), routed

    tried: list[tuple[Build, Path]] = []
    together = min(os.cpu_count() or 1, 2)
    with ThreadPoolExecutor(together) as pool:
        for first in range(1, seeds + 1, together):
            tried += pool.map(attempt, range(first, min(first + together, seeds + 1)))
            for result, routed in tried:
                if result.fmax_hz >= board.clock_hz:
                    shutil.copy(synthesis / "yosys.log", folder)
                    shutil.copy(routed / "nextpnr.log", folder)
                    shutil.copy(routed / f"{TOP}.bin", bitstream)
                    return result
    best, routed = max(tried, key=lambda pair: pair[0].fmax_hz)
    raise TimingError(
        f"The design reaches {best.fmax_hz / 1e6:.2f} MHz at best in {seeds} placements and needs "
        f"{board.clock_hz / 1e6:g}, so no bitstream was written; shorten the critical path that "
        f"{routed / 'nextpnr.log'} shows."
    )


def _synthesise(board: Board, design: int) -> Path:
    def make(folder: Path) -> None:
        log.info("Synthesising the %s design", board.name)
        rtlil, constraints = elaborate(board, design)
        (folder / f"{TOP}.il").write_text(rtlil)
        (folder / f"{TOP}.pcf").write_text(constraints)
        run_tool("yosys", ["-q", "-l", "yosys.log", "-p", _SYNTHESIS], folder)

    return cached("netlists", [board, design, _SYNTHESIS, tool_version("yosys")], make)


def _route(synthesis: Path, seed: int) -> Path:
    def make(folder: Path) -> None:
        log.info("Placing and routing with seed %d, which takes a minute or two", seed)
        arguments = [*_PLACEMENT, "--seed", str(seed), "-q", "--log", "nextpnr.log"]
        for kind in ("json", "pcf"):
            shutil.copy(synthesis / f"{TOP}.{kind}", folder)
        for kind in ("json", "pcf", "asc", "sdf"):
            arguments += [f"--{kind}", f"{TOP}.{kind}"]
        run_tool("nextpnr-ice40", [*arguments, "--report", "report.json"], folder)
        run_tool("icepack", [f"{TOP}.asc", f"{TOP}.bin"], folder)
        (folder / f"{TOP}.json").unlink()

    tools = [tool_version(tool) for tool in ("nextpnr-ice40", "icepack")]
    return cached("placements", [synthesis.name, seed, _PLACEMENT, tools], make)
