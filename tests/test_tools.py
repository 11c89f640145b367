import logging
import os

import pytest

from axoncore.boards import tools
from axoncore.boards.tools import cached
from axoncore.model.errors import ToolError
from axoncore.sim import verilator


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AXONCORE_CACHE", str(tmp_path / "cache"))


def test_what_a_failed_build_left_is_not_used(empty_cache):
    def crash(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("things", [1], crash)
    folder = cached("things", [1], lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists() and not (folder / "half").exists()
    assert cached("things", [1], crash) == folder


@pytest.mark.parametrize(("installed", "used"), [("5.006", "5.999"), ("5.036", "5.036")])
def test_verilator_is_fetched_only_if_the_one_on_path_is_too_old(
    empty_cache, tmp_path, monkeypatch, installed, used
):
    def install(folder, version):
        folder.mkdir(parents=True)
        for name in ("verilator", "make", "c++"):
            (folder / name).write_text(f"#!/bin/sh\necho Verilator {version} 2025-01-01\n")
            (folder / name).chmod(0o755)

    install(tmp_path / "bin", installed)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(verilator, "_fetch", lambda folder: install(folder / "env/bin", "5.999"))
    assert verilator.find_verilator.__wrapped__().version == used


def test_a_cache_path_with_a_space_gets_its_mend(tmp_path, monkeypatch):
    monkeypatch.setenv("AXONCORE_CACHE", str(tmp_path / "my cache"))
    with pytest.raises(ToolError, match="set AXONCORE_CACHE"):
        verilator.find_verilator.__wrapped__()


def test_a_slow_tool_shows_progress_and_is_ended(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(tools, "_REPORT_S", 1)
    monkeypatch.setattr(tools, "TIMEOUT_S", 1)
    caplog.set_level(logging.INFO, "axoncore")
    with pytest.raises(ToolError, match="sleep did not finish in 1 s"):
        tools.run(["sleep", "600"], tmp_path, "sleep")
    assert "sleep has been at work for 1 s" in caplog.messages
