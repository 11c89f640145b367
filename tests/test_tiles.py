"""An engine of several tiles, as a large ECP5 has, but with few lanes so that it is quick."""

from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore.boards.board import changed, find_board
from axoncore.device import Device
from axoncore.model.errors import MismatchError
from axoncore.model.golden import Golden
from axoncore.model.layout import in_tile
from axoncore.model.program import Region
from axoncore.model.protocol import Command
from axoncore.self_test import self_test
from axoncore.targets import Target

from .faults import forgetless_graph, soak
from .test_boards import TINY

pytestmark = pytest.mark.slow
_TINY = find_board(TINY)
BOARD = changed(_TINY, baud=25_000_000, spec=replace(_TINY.spec, tiles=2, streams=4))


def test_random_networks_equal_the_golden_model():
    result = axoncore.verify_random(12, seed=3, board=BOARD, deep=True)
    assert result.mismatches == 0 and result.saturations > 0


def test_every_tile_learns_from_the_first_stream(rng):
    graph, x = forgetless_graph(rng), rng.integers(-9000, 9000, (4, 3, 4))
    with Target("sim", BOARD).connect() as link:
        device, golden = Device(link, graph, streams=4), Golden(graph)
        for runner in (device, golden):
            runner.feed_streams(x)
            runner.learn(0, 1 << 19)
        assert np.array_equal(device.feed_streams(x), golden.feed_streams(x))
    assert not np.array_equal(golden.read_directions()[0], graph.polarized[0].fine_direction)


def test_no_tile_loses_its_state_to_a_fault(rng):
    faults = soak(BOARD, rng, 1500, rate=3e-4, reset_rate=0.01)
    assert faults["reset"] > 0 and faults.total() > 10


def test_the_self_test_finds_a_stuck_bit_in_the_last_tile(monkeypatch):
    def send(number, requests):
        stuck = (Command.WRITE, Region.VALUES, in_tile(1, 0))
        return sound(
            number,
            [
                r._replace(data=bytes([r.data[0] | 1]) + r.data[1:]) if r[:3] == stuck else r
                for r in requests
            ],
        )

    with Target("sim", BOARD).connect() as link:
        assert "program" in self_test(link)
        sound = link._send
        monkeypatch.setattr(link, "_send", send)
        with pytest.raises(MismatchError, match="values"):
            self_test(link)
