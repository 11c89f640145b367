import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings
from serial.tools import list_ports

import axoncore
from axoncore.boards.families import FLOWS
from axoncore.cli import main
from axoncore.model.progress import log
from axoncore.sim.bench import check_block
from axoncore.sim.verilator import find_verilator
from axoncore.targets import Target

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--waveform", type=Path, help="write a block's cocotb test to this VCD file")
    parser.addoption("--seed", type=int, default=0, help="seed of the tests' random values")


@pytest.fixture(autouse=True)
def nothing_plugged_in(monkeypatch):
    """So that no test finds a real board."""
    monkeypatch.setattr(list_ports, "comports", list)


@pytest.fixture(autouse=True)
def messages_reach_caplog(monkeypatch):
    """A command that an earlier test ran keeps them to itself."""
    monkeypatch.setattr(log, "propagate", True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Hide the real programmers, and give a way to install a shell script as one."""
    find_verilator()  # which keeps the PATH that it was found on
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("OPENFPGALOADER", raising=False)
    monkeypatch.delenv("ICEPROG", raising=False)

    def install(name, script=""):
        version = '[ "$1" = -V ] && echo openFPGALoader v0.12.1 && exit'
        (tmp_path / name).write_text(f"#!/bin/sh\nPATH='{path}'\n{version}\n{script}\nexit 0\n")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return install


@pytest.fixture
def bitstream(tmp_path):
    def empty(board):
        (path := tmp_path / f"top.{FLOWS[board.family].bitstream}").touch()
        return path

    return empty


@pytest.fixture
def rng(request):
    return np.random.default_rng(request.config.getoption("seed"))


@pytest.fixture
def check(request):
    option = request.config.getoption
    return partial(check_block, seed=option("seed"), waveform=option("waveform"))


@pytest.fixture
def link():
    with Target("sim").connect() as link:
        yield link


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, words)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def vowels():
    return axoncore.load_data("japanese-vowels:test")


@pytest.fixture(scope="session")
def demo_model():
    return axoncore.train("polarized", "japanese-vowels")


@pytest.fixture(scope="session")
def small_model():
    """Two polarized layers with momentum and a mean readout: every kind of state there is."""
    settings = {"hidden": [11, 6], "mu": 0.6, "eta": 0.3, "readout": "mean", "epochs": 10}
    return axoncore.train("polarized", "japanese-vowels", **settings)


@pytest.fixture(scope="session")
def small_model_file(small_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "small.axon"
    small_model.save(path)
    return path
