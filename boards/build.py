"""From a board's top level to a bitstream that meets its clock."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from axoncore.hw.memories import UNDEFINED_COLLISIONS
from axoncore.hw.pipeline import CLOSE_GATES, OPEN_GATES
from axoncore.model.errors import FitError, TimingError, ToolError
from axoncore.model.progress import log

from . import timing
from .board import Board, BoardLike, find_board
from .design import design_hash
from .families import FLOWS
from .platforms import chip_options, make_platform
from .tools import cached, run_tool, tool_version
from .top import TOP, elaborate, fingerprint

SEEDS = 8
"""Placements to try. The lowest seed that meets timing wins, so builds are repeatable."""
NETLIST = f"{TOP}.json"


@dataclass(frozen=True)
class Build:
    """The clock rates come from static timing, not from a board."""

    board: str
    bitstream: Path
    clock_hz: int
    baud: int
    fmax_hz: float
    """The lower of the next two."""
    fabric_fmax_hz: float
    dsp_fmax_hz: float
    resources: dict[str, int]
    available: dict[str, int]
    seed: int
    design: str


def build(
    board: BoardLike,
    folder: str | Path | None = None,
    *,
    baud: int | None = None,
    seeds: int = SEEDS,
) -> Build:
    """Write the bitstream and the tools' logs to `folder`, or raise TimingError and leave none."""
    board = find_board(board, baud)
    flow, design = FLOWS[board.family], design_hash(board.spec, board.family)
    folder = Path(folder or f"build/{board.name}")
    bitstream = folder / f"{board.name}.{flow.bitstream}"
    bitstream.unlink(missing_ok=True)  # a failed build must not leave an older design to flash
    synthesis = synthesise(board)
    folder.mkdir(parents=True, exist_ok=True)
    dsps = timing.working_dsps(json.loads((synthesis / NETLIST).read_text())["modules"][TOP])
    _check_fit(board, _report(_route(board, synthesis, None)))

    def attempt(seed: int) -> tuple[Build, Path]:
        routed = _route(board, synthesis, seed)
        report = _report(routed)
        (clock,) = report["fmax"].values()
        if abs(clock["constraint"] * 1e6 / board.clock_hz - 1) > 1e-3:
            raise TimingError(
                f"The PLL makes {clock['constraint']:.2f} MHz, not the board's clock."
            )
        fabric_hz = timing.fabric_fmax_hz(clock["achieved"] * 1e6, make_platform(board).device)
        dsp_hz = timing.ECP5_DSP_LIMIT_HZ
        if board.family == "ice40":
            dsp_hz = timing.dsp_fmax_hz((routed / f"{TOP}.sdf").read_text())
        use = _usage(board, report)
        log.info("Seed %d reaches %.2f MHz", seed, min(fabric_hz, dsp_hz) / 1e6)
        return Build(
            board=board.name,
            bitstream=bitstream,
            clock_hz=board.clock_hz,
            baud=board.baud,
            fmax_hz=min(fabric_hz, dsp_hz),
            fabric_fmax_hz=fabric_hz,
            dsp_fmax_hz=dsp_hz,
            resources={name: use[name]["used"] for name in use} | {"dsps": dsps},
            available={name: use[name]["available"] for name in use},
            seed=seed,
            design=f"{design:08x}",
        ), routed

    tried: list[tuple[Build, Path]] = []
    order = list(dict.fromkeys([board.seed, *range(1, seeds + 1)]))[:seeds]
    together = min(os.cpu_count() or 1, 2)
    with ThreadPoolExecutor(together) as pool:
        # The board's own seed usually closes, so it has the machine to itself.
        for some in (order[:1], *batched(order[1:], together, strict=False)):
            tried += pool.map(attempt, some)
            for result, routed in tried:
                if result.fmax_hz >= board.clock_hz:
                    shutil.copy(synthesis / "yosys.log", folder)
                    shutil.copy(routed / "nextpnr.log", folder)
                    shutil.copy(routed / f"{TOP}.{flow.bitstream}", bitstream)
                    return result
    best, routed = max(tried, key=lambda pair: pair[0].fmax_hz)
    raise TimingError(
        f"The design reaches {best.fmax_hz / 1e6:.2f} MHz at best in {seeds} placements and needs "
        f"{board.clock_hz / 1e6:g}, so no bitstream was written; lower the clock, or shorten the "
        f"critical path that {routed / 'nextpnr.log'} shows."
    )


def synthesise(board: Board) -> Path:
    """The folder that holds NETLIST, which is what gets placed and routed."""
    flow = FLOWS[board.family]
    script = f"read_rtlil {TOP}.il; {UNDEFINED_COLLISIONS}; "
    script += f"{CLOSE_GATES}; {flow.synthesis} -top {TOP}; {OPEN_GATES}; write_json {NETLIST}"

    def make(folder: Path) -> None:
        log.info("Synthesising the %s design", board.name)
        design = elaborate(board)
        (folder / f"{TOP}.il").write_text(design.rtlil)
        (folder / f"{TOP}.{flow.constraints}").write_text(design.constraints)
        options = ["-q", "-l", "yosys.log", "-p"]
        try:
            run_tool("yosys", [*options, script], folder)
        except ToolError:
            # yosys 0.72 hits an assertion on some sizes with closed gates. They only help timing.
            log.info("yosys failed; trying again with every gate open")
            run_tool("yosys", [*options, script.replace(f"{CLOSE_GATES}; ", "")], folder)

    return cached("netlists", [fingerprint(board), script, tool_version("yosys")], make)


def _route(board: Board, synthesis: Path, seed: int | None) -> Path:
    """Without a seed it only packs the cells, which is enough to count them."""
    flow = FLOWS[board.family]
    packer, *packing = flow.packer
    packing += [f"{TOP}.{flow.layout}", f"{TOP}.{flow.bitstream}"]
    arguments = [*chip_options(board), "-q", "--log", "nextpnr.log", "--report", "report.json"]
    placement = [*flow.placement, "--seed", str(seed), "--timing-allow-fail"]
    arguments += ["--pack-only"] if seed is None else placement
    inputs = ["json", flow.constraints]
    for kind in inputs if seed is None else [*inputs, flow.layout, "sdf"]:
        arguments += [f"--{kind}", f"{TOP}.{kind}"]

    def make(folder: Path) -> None:
        if seed is not None:
            log.info("Placing and routing with seed %d, which takes a few minutes", seed)
        for kind in inputs:
            shutil.copy(synthesis / f"{TOP}.{kind}", folder)
        run_tool(flow.router, arguments, folder)
        (folder / NETLIST).unlink()
        if seed is not None:
            run_tool(packer, packing, folder)
            (folder / f"{TOP}.{flow.layout}").unlink()

    tools = [tool_version(tool) for tool in (flow.router, packer)]
    return cached("placements", [synthesis.name, arguments, packing, tools], make)


def _report(routed: Path) -> dict[str, Any]:
    return json.loads((routed / "report.json").read_text())


def _usage(board: Board, report: dict[str, Any]) -> dict[str, dict[str, int]]:
    return {name: report["utilization"][c] for name, c in FLOWS[board.family].resources.items()}


def _check_fit(board: Board, report: dict[str, Any]) -> None:
    short = [
        f"{count['used']:,} {name} where the chip has {count['available']:,}"
        for name, count in _usage(board, report).items()
        if count["used"] > count["available"]
    ]
    if short:
        raise FitError(
            f"The {board.name}'s engine needs {', and '.join(short)}; "
            "lower the sizes in its [engine] table."
        )
