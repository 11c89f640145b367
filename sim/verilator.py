"""Find or fetch Verilator, and compile designs with it."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from axoncore.boards.tools import cache_dir, cached, in_cache, run, run_tool, tool_version
from axoncore.hw.memories import UNDEFINED_COLLISIONS
from axoncore.model.errors import ToolError
from axoncore.model.progress import log

from .cell_models import cell_models

OLDEST = "5.036"  # cocotb 2 hangs or fails with older ones
READ_DESIGN = f"read_rtlil design.il; {UNDEFINED_COLLISIONS}"
# Verilator skips the branches that are not taken, so conditions stay as they are.
_WRITE = "proc -nomux -norom; memory_collect; write_verilog -norename design.v"
_FLAGS = [
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--timescale", "1ns/1ps"),
    *("--x-assign", "unique", "--x-initial", "unique", "-DNO_ICE40_DEFAULT_ASSIGNMENTS"),
    "-Werror-USERERROR",  # how a cell's model refuses its parameters
    "-Wno-ASSIGNIN",  # TRELLIS_IO has an inout port, even on an input pin
    *("--no-assert-case", "-MAKEFLAGS", "OPT_GLOBAL=-O2"),  # each makes it some percent faster
]
_RUNTIME_SWITCHES = "--vpi", "--public-flat-rw", "--trace"  # each adds to Verilator's library


@dataclass(frozen=True)
class Verilator:
    version: str
    path: str
    """The PATH on which it finds itself, make and a compiler."""

    @property
    def recipe(self) -> list[object]:
        """All that decides what `build` makes of a design and its arguments."""
        return [self.version, tool_version("yosys"), READ_DESIGN, _WRITE, _FLAGS, cell_models()]

    @property
    def _program(self) -> str:
        return shutil.which("verilator", path=self.path) or "verilator"

    def build(self, folder: Path, arguments: Sequence[str], program: str, passes: str = "") -> None:
        """Compile `design.il` in `folder`, with the vendor's cells, into `folder / program`.

        `passes` are yosys commands that change the design first.
        """
        script = "; ".join(filter(None, [READ_DESIGN, passes, _WRITE]))
        run_tool("yosys", ["-q", "-p", script], folder)
        (folder / "cells.v").write_text(cell_models())
        runtime = self._runtime([switch for switch in _RUNTIME_SWITCHES if switch in arguments])
        linking = ["--exe", "-o", f"../{program}", "-MAKEFLAGS", "VM_GLOBAL_FAST="]
        self._compile(folder, ["design.v", "-v", "cells.v", *linking, *runtime, *arguments])
        shutil.rmtree(folder / "objects")

    def _runtime(self, switches: list[str]) -> list[Path]:
        """Verilator's own library, which takes several times as long to compile as a block."""

        def make(folder: Path) -> None:
            (folder / "empty.v").write_text("module top; endmodule")
            self._compile(folder, ["empty.v", *switches])

        folder = cached("runtimes", [self.version, self._program, _FLAGS, switches], make)
        return sorted(folder.glob("objects/verilated*.o"))

    def _compile(self, folder: Path, arguments: Sequence[str | Path]) -> None:
        command = [self._program, "--cc", "--build", "-j", "0", "--Mdir", "objects"]
        command += ["--prefix", "Vtop", "--top-module", "top", *_FLAGS]
        # Verilator's makefile wants a python3, and conda's cannot run under this one's settings.
        command += ["-MAKEFLAGS", f"PYTHON3='\"{sys.executable}\"'"]
        env = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "VERILATOR_ROOT")}
        run([*command, *arguments], folder, "verilator", env | {"PATH": self.path})


@cache
def find_verilator() -> Verilator:
    """The one on PATH if it will do, or else conda-forge's, which brings its own compiler."""
    return installed_verilator() or _fetched(cached("verilator", [OLDEST], _fetch))


def installed_verilator() -> Verilator | None:
    """The same, if that takes no download."""
    if any(character.isspace() for character in str(cache_dir())):
        raise ToolError(
            f"Verilator cannot build in '{cache_dir()}', whose path has a space; "
            "set AXONCORE_CACHE to a folder without one."
        )
    path = os.environ.get("PATH", os.defpath)
    found = _version(path)
    has_compiler = all(shutil.which(tool, path=path) for tool in ("make", "c++"))
    if found and float(found) >= float(OLDEST) and has_compiler:
        return Verilator(found, path)
    prefix = in_cache("verilator", [OLDEST])
    return _fetched(prefix) if prefix else None


def _fetched(prefix: Path) -> Verilator:
    path = f"{prefix / 'env' / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    found = _version(path)
    if found is None:
        raise ToolError(f"The Verilator in {prefix} does not run; delete that folder and retry.")
    return Verilator(found, path)


def _version(path: str) -> str | None:
    program = shutil.which("verilator", path=path)
    if program is None:
        return None
    answer = subprocess.run(
        [program, "--version"], capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    match = re.match(r"Verilator (\d+\.\d+)", answer.stdout)
    return match[1] if match else None


def _fetch(folder: Path) -> None:
    import rattler

    log.warning(
        "This machine has no Verilator %s or newer with make and a C++ compiler. "
        "Fetching them from conda-forge into %s (250 MB to download, 1.2 GB on disk, once).",
        OLDEST,
        folder,
    )

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"verilator>={OLDEST}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder / "env", show_progress=sys.stderr.isatty())

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise ToolError(
            f"Could not fetch Verilator ({str(error).strip()}); check the network, "
            f"or put Verilator {OLDEST} or newer on PATH."
        ) from error
