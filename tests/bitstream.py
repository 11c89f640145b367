"""Placing and routing takes minutes, so `make bitstream` runs this and `make test` does not."""

import json
from dataclasses import replace

import pytest

import axoncore
from axoncore.boards.board import changed, find_board
from axoncore.model.errors import FitError, TimingError

from .test_boards import TINY


def test_the_icebreaker_closes_timing_within_its_size(cli, tmp_path):
    report = json.loads(cli("build", "icebreaker", "--json").stdout)
    assert report["clock_hz"] == 48_000_000 <= report["fmax_hz"] <= 50_000_000
    assert report["resources"]["dsps"] == 8
    assert report["resources"]["cells"] <= 5150
    assert report["resources"]["block_rams"] == 30
    bitstream = (tmp_path / report["bitstream"]).read_bytes()
    assert b"\x7e\xaa\x99\x7e" in bitstream[:32]  # the iCE40's synchronisation word
    assert len(bitstream) > 104_000


def test_a_build_that_misses_timing_fails_and_writes_no_bitstream(tmp_path):
    (tmp_path / "tiny.bit").write_bytes(b"an older design")
    with pytest.raises(TimingError, match="needs 200, so no bitstream"):
        axoncore.build(changed(find_board(TINY), clock_hz=200_000_000), tmp_path, seeds=1)
    assert not list(tmp_path.glob("*.bit"))


def test_an_engine_too_large_for_its_chip_is_refused_before_routing(tmp_path):
    board = find_board(TINY)
    with pytest.raises(FitError, match="37 dsps where the chip has 28"):
        axoncore.build(changed(board, spec=replace(board.spec, lanes=32)), tmp_path)
