"""Test a block with streams `i` and `o` in cocotb, on Verilator."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cocotb_tools.config
from amaranth import Value
from amaranth.back.rtlil import convert
from amaranth.lib import data
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from axoncore.boards.tools import cached
from axoncore.model.errors import MismatchError, ToolError

from .verilator import find_verilator

Item = Mapping[str, Any]


@dataclass(frozen=True)
class Timing:
    """The cycle in which each item passed, in the run without gaps or stalls."""

    inputs: list[int]
    outputs: list[int]


def check_block(
    block: Any,
    inputs: Sequence[Item],
    outputs: Sequence[Item],
    *,
    seed: int = 0,
    stalls: bool = True,
    patience: int = 1000,
    starts: Sequence[tuple[int, int]] = ((0, 0),),
    waveform: Path | None = None,
    passes: str = "",
    tied: Mapping[str, int] | None = None,
) -> Timing:
    """Raise MismatchError unless `inputs` give exactly `outputs`, and nothing after them.

    Items map payload fields to integers; a field that an output leaves out is not compared. The
    block runs at full speed, then with seeded gaps and `stalls`, each time after a reset that cut
    a run short. Short runs begin at one of `starts`: an input's and an output's index, from which
    the lists hold for a block just reset. It has hung if nothing moves for `patience` cycles.

    `passes` are yosys commands that change the block first, such as a synthesis, and `tied` gives
    values to ports that they add.
    """
    program = _build(block, passes, tracing=waveform is not None)
    fields = _fields(block.o.p.shape())
    job = {
        "inputs": [block.i.p.shape().const(item).as_bits() for item in inputs],
        "input_bits": block.i.p.shape().size,
        "outputs": [{name: int(value) for name, value in item.items()} for item in outputs],
        "fields": fields,
        "seed": seed,
        "stalls": stalls,
        "patience": patience,
        "starts": [[int(index) for index in start] for start in starts],
        "tied": dict(tied or {}),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job))
        results, log, report = (folder / file for file in ("results.xml", "log", "report.json"))
        try:
            get_runner("verilator").test(
                test_module="axoncore.sim.stream_test",
                hdl_toplevel="top",
                hdl_toplevel_lang="verilog",
                build_dir=program,
                test_dir=folder,
                results_xml=str(results),
                log_file=log,
                test_args=["--trace", "--trace-file", str(waveform.resolve())] if waveform else [],
                plusargs=["+verilator+rand+reset+2", f"+verilator+seed+{seed + 1}"],
            )
            passed = get_results(results) == (1, 0)
        except SystemExit, RuntimeError:  # how cocotb's runner reports a failure
            passed = False
        found = json.loads(report.read_text()) if report.exists() else {}
        if "failure" in found:
            raise MismatchError(found["failure"])
        if not passed:
            raise ToolError(f"The simulation broke off:\n{log.read_text()}")
        return Timing(**found)


def _fields(layout: data.Layout) -> dict[str, tuple[int, int, bool]]:
    return {str(name): (f.offset, f.width, getattr(f.shape, "signed", False)) for name, f in layout}


def rtlil(block: Any) -> str:
    """The block as module `top`, with ports `i_valid`, `o_payload` and so on."""
    ports = {
        f"{side}_{name}": (Value.cast(getattr(getattr(block, side), name)), None)
        for side in "io"
        for name in ("valid", "ready", "payload")
    }
    return convert(block, ports=ports, emit_src=False)


def _build(block: Any, passes: str, tracing: bool) -> Path:
    design = rtlil(block)
    verilator, libraries = find_verilator(), cocotb_tools.config.libs_dir
    arguments = [
        *("--vpi", "--public-flat-rw", *["--trace"] * tracing),
        *("-LDFLAGS", f"-Wl,-rpath,'{libraries}' -L'{libraries}' -lcocotbvpi_verilator"),
        # Python is the slow side, so a quick compile is worth more than a quick model.
        *("-MAKEFLAGS", "OPT_FAST=-O0", "main.cpp"),
    ]
    main = (cocotb_tools.config.share_dir / "lib" / "verilator" / "verilator.cpp").read_text()

    def make(folder: Path) -> None:
        (folder / "design.il").write_text(design)
        (folder / "main.cpp").write_text(main)
        verilator.build(folder, arguments, "top", passes)

    inputs = [design, passes, main, arguments, verilator.recipe]
    return cached("benches", inputs, make)
