"""The driver of a real board, on the emulator's pseudo-terminal."""

import errno
import json
import os
import signal
import subprocess
import sys
import termios
from contextlib import closing

import pytest
import serial
from matplotlib.image import imread

import axoncore
from axoncore import flashing, serial_port
from axoncore.boards import design
from axoncore.boards.board import find_board
from axoncore.boards.build import Build
from axoncore.boards.ports import open_port
from axoncore.model.errors import GatewareError, LinkError
from axoncore.sim import board as simulation

from .test_boards import TINY
from .test_ports import listed, one_sentence, plug

VOWELS = "japanese-vowels:test"


@pytest.fixture(scope="module")
def port():
    with axoncore.Emulator(TINY) as emulator:
        yield emulator.port


@pytest.fixture
def plugged_in(monkeypatch, port):
    plug(monkeypatch, [listed(port, 0x6015, "1-2", "K00123")])
    return port


@pytest.fixture
def built(monkeypatch, bitstream):
    """`make bitstream` flashes a real build. Here the minutes of routing are left out."""

    def build(board):
        rates = board.clock_hz, board.baud, *[1e8] * 3
        return Build(board.name, bitstream(board), *rates, {}, {}, 1, "0")

    monkeypatch.setattr(flashing, "build", build)


def test_emulate_serves_one_host_after_another(cli, small_model_file):
    command = [sys.executable, "-m", "axoncore", "emulate", "icebreaker"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            port = emulator.stdout.readline().strip()
            host = [*command[:3], "predict", small_model_file, "-", "--on", port]
            with subprocess.Popen(host, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as killed:
                killed.stdin.write(b"1 2 3 4 5 6 7 8 9 10 11 12\n" * 500)
                killed.stdin.flush()
                assert all(killed.stdout.readline() for _ in range(3))
                killed.kill()
            words = ["verify", small_model_file, VOWELS, "--limit", 3, "--deep", "--on", port]
            report = json.loads(cli(*words, "--json").stdout)
        finally:
            emulator.send_signal(signal.SIGTERM)
    assert (report["mismatches"], report["measured_on"]) == (0, "simulation")
    assert emulator.returncode == 0


@pytest.mark.slow
def test_bench_on_a_port(cli, plugged_in, small_model_file, tmp_path):
    words = ["bench", small_model_file, VOWELS, "--on", "board", "--json", "--plot", "speed.png"]
    report = json.loads(cli(*words).stdout)
    assert (report["measured_on"], report["target"]) == ("simulation", plugged_in)
    simulated = axoncore.bench(axoncore.load(small_model_file), board=TINY)
    assert report["cycles_per_step"] == simulated.cycles_per_step
    link = report["link"]
    assert (link["timed_by"], simulated.link.timed_by) == ("wall clock", "simulated time")
    assert link["baud"] == 12_000_000
    assert 0 < link["latency_percentiles_s"]["p50"] <= link["latency_percentiles_s"]["p99"]
    assert 0 < simulated.link.share_of_time < link["share_of_time"] < 1
    assert imread(tmp_path / "speed.png").std() > 0.05
    assert "a simulation, not a board" in cli("bench", small_model_file, "--on", plugged_in).stdout


def test_gateware_as_it_is_flashed_counts_as_a_board(monkeypatch, tmp_path):
    real = simulation.elaborate, simulation.cached
    monkeypatch.setattr(simulation, "elaborate", lambda board, simulated: real[0](board))
    monkeypatch.setattr(simulation, "cached", lambda _, *rest: real[1]("as-flashed", *rest))
    with axoncore.Emulator(TINY) as emulator:
        assert axoncore.verify_random(1, on=emulator.port).measured_on == "board"
    assert axoncore.verify_random(1, board=TINY).measured_on == "simulation"


def test_the_host_finds_the_board_s_baud_rate(monkeypatch, port):
    write = serial_port.SerialPipe.write

    def write_at_a_rate(pipe, data):
        write(pipe, data if pipe._port.baudrate == 12_000_000 else b"\xf8\x80")

    monkeypatch.setattr(serial_port.SerialPipe, "write", write_at_a_rate)
    assert axoncore.verify_random(1, on=port).mismatches == 0


def test_rates_that_the_bridge_refuses_are_passed_over(monkeypatch, port):
    configure = serial.Serial._reconfigure_port

    def refuse_3_mbaud(self, **options):
        if self.baudrate == 3_000_000:
            raise termios.error(errno.EINVAL, "Invalid argument")
        configure(self, **options)

    monkeypatch.setattr(serial.Serial, "_reconfigure_port", refuse_3_mbaud)
    assert axoncore.verify_random(1, on=port).mismatches == 0


def test_gateware_of_another_design_is_refused(monkeypatch, port, small_model, vowels, tmp_path):
    monkeypatch.setenv("AXONCORE_CACHE", str(tmp_path))
    monkeypatch.setattr(design, "design_hash", lambda *_: 0x1234)
    with one_sentence("from another design .* 00001234.* `axoncore flash BOARD`", GatewareError):
        axoncore.predict(small_model, vowels, on=port)


@pytest.mark.parametrize("program", ["sleep 60", "cat", "yes Hello"])
def test_a_port_without_our_gateware_gets_its_mend(monkeypatch, program):
    monkeypatch.setattr(serial_port, "_SEARCH_S", (0.02,))
    ours, theirs = os.openpty()
    with subprocess.Popen(program.split(), stdin=ours, stdout=ours) as other:
        try:
            with one_sentence("another design or none; run `axoncore flash", GatewareError):
                axoncore.verify_random(1, on=os.ttyname(theirs))
        finally:
            other.kill()
            os.close(ours), os.close(theirs)


def test_a_board_unplugged_in_mid_run(small_model, vowels):
    with axoncore.Emulator(TINY) as emulator, axoncore.Stream(small_model, on=emulator.port) as s:
        emulator.close()
        with one_sentence("Lost the port .* plug the board in again", LinkError):
            s.feed(vowels.x[0])


def test_no_board(cli, small_model_file):
    assert "No board was found" in cli("bench", small_model_file, "--on", "board", status=2).stderr


@pytest.mark.parametrize("permanent", [False, True])
def test_flash(cli, plugged_in, install, built, tmp_path, permanent):
    install("openFPGALoader", f"echo $@ > '{tmp_path}/arguments'")
    result = cli("flash", TINY, "--port", "K00123", "--json", *["--permanent"] * permanent)
    report, memory = json.loads(result.stdout), "flash" if permanent else "SRAM"
    assert f"--write-{memory.lower()} --ftdi-serial=K00123" in (tmp_path / "arguments").read_text()
    assert ("flash, not SRAM" in result.stderr) == permanent
    assert (report["written_to"], report["port"]) == (memory, plugged_in)
    assert {"link", "values", "program"} < set(report["tested"])


def test_flash_stops_at_once_at_what_it_can_foresee(cli, plugged_in, install, monkeypatch):
    monkeypatch.delattr(flashing, "build")
    assert "sudo apt install openfpgaloader" in cli("flash", TINY, status=2).stderr
    install("openFPGALoader")
    with closing(open_port(plugged_in, 115200)):
        assert "is busy; close" in cli("flash", TINY, status=2).stderr


def test_flash_notices_that_the_old_gateware_still_runs(plugged_in, install, built):
    install("openFPGALoader")
    with one_sentence("is not the one just written", GatewareError):
        axoncore.flash(find_board(TINY, 3_000_000))


def test_doctor(cli, plugged_in, install):
    def findings():
        report = json.loads(cli("doctor", TINY, "--json").stdout)
        return {each["subject"]: (each["ok"], each["text"]) for each in report["findings"]}

    ok, text = findings()["Programmer, tiny"]
    assert not ok and "apt install" in text
    install("openFPGALoader")
    found = findings()
    assert all(ok for ok, _ in found.values())
    assert "0.12.1" in found["Programmer, tiny"][1] and "12,000,000 baud" in found[plugged_in][1]
    with closing(open_port(plugged_in, 115200)):
        assert "PROBLEM" in cli("doctor", TINY).stdout
