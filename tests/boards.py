"""The builds that CI leaves out. `make boards` runs this, which takes about two hours."""

import json
from pathlib import Path

import pytest

import axoncore
from axoncore.benchmark import count_cycles, random_inputs
from axoncore.boards.board import changed, find_board
from axoncore.model.progress import silent
from axoncore.suite import graph_of
from axoncore.targets import Target

from . import test_tiles


def quickly(name):
    """Most of a simulation's time goes to the UART."""
    return changed(find_board(name), baud=25_000_000, fastest_baud=None)


@pytest.mark.parametrize("board", ["ulx3s-25f", "ulx3s-85f", "ecpix-5"])
def test_an_ecp5_closes_at_100_mhz(board):
    build = axoncore.build(board)
    assert build.fmax_hz >= build.clock_hz == 100_000_000
    assert build.resources["dsps"] == (21 if board == "ulx3s-25f" else 148)
    assert b"\xff\xff\xbd\xb3" in build.bitstream.read_bytes()[:100]  # the ECP5's preamble


@pytest.mark.parametrize(
    ("board", "shape", "streams", "most_cycles"),
    [
        ("ulx3s-25f", ("rnn", (4, 128)), 1, 128 * 132 / 30),
        ("ulx3s-85f", ("rnn", (4, 256)), 8, 256 * 260 / 200),
        ("ulx3s-85f", ("polarized", (4, 48)), 8, 100 / 3),
        ("ulx3s-85f", ("polarized", (4, 48)), 1, 120),
    ],
)
def test_an_ecp5_keeps_its_speed(board, shape, streams, most_cycles):
    graph = graph_of(*shape)
    with Target("sim", quickly(board)).connect() as link:
        cycles = count_cycles(link, graph, random_inputs(graph), streams, silent)
    assert cycles.by_streams[streams] <= most_cycles


def test_four_tiles_equal_the_golden_model():
    assert axoncore.verify_random(30, board=quickly("ulx3s-85f"), deep=True).mismatches == 0


def test_the_netlist_of_two_tiles_equals_the_golden_model():
    result = axoncore.verify_random(4, seed=3, on="netlist", board=test_tiles.BOARD, deep=True)
    assert result.mismatches == 0


def test_the_icebreaker_closes_at_12_mbaud(tmp_path):
    build = axoncore.build("icebreaker", tmp_path, baud=12_000_000)
    assert build.fmax_hz >= 48_000_000 and build.baud == 12_000_000


@pytest.mark.parametrize("board", ["icebreaker", "ulx3s-25f"])
def test_the_netlist_of_a_build_equals_the_golden_model(cli, demo_model, board):
    demo_model.save("demo.axon")
    words = ["japanese-vowels:test", "--limit", 10, "--on", "netlist", "--board", board]
    report = json.loads(cli("verify", "demo.axon", *words, "--json").stdout)
    assert (report["samples"], report["mismatches"]) == (10, 0)


def test_flash_and_self_test_the_emulated_icebreaker(cli, install, tmp_path):
    """All is real but the programmer, which has no board to write to."""
    install("openFPGALoader", f"echo $@ > '{tmp_path}/arguments'")
    with axoncore.Emulator("icebreaker", baud=3_000_000) as emulator:
        result = cli("flash", "icebreaker", "--port", emulator.port)
    assert "flash, not SRAM" in result.stderr and "program; 0 retries" in result.stdout
    *options, bitstream = (tmp_path / "arguments").read_text().split()
    assert options == ["-b", "ice40_generic", "--write-flash", "--verify"]
    assert Path(bitstream).stat().st_size > 104_000
