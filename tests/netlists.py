"""The synthesised netlists equal the golden model. `make netlists` runs this."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore.boards.board import changed, find_board
from axoncore.boards.build import NETLIST, synthesise
from axoncore.model import formats as f
from axoncore.model.graph import Graph, Source
from axoncore.model.program import Region
from axoncore.model.progress import silent
from axoncore.model.random_graph import random_dense
from axoncore.model.sequences import Sequences
from axoncore.requests import read
from axoncore.targets import Target
from axoncore.verification import compare

from .model.networks import controlled_model, model_of, random_gated, random_reflectron

# Nearly all of a netlist's time goes to the UART, so these are built for a fast one.
# `make boards` checks the netlists at the boards' own rates.
BOARDS = [
    find_board(baud=12_000_000),
    changed(find_board("ulx3s-25f"), baud=25_000_000, fastest_baud=None),
]
pytestmark = pytest.mark.parametrize("board", BOARDS, ids=lambda board: board.family)


def test_ten_of_the_demo_s_sequences(demo_model, vowels, board):
    result = axoncore.verify(demo_model, vowels, limit=10, on="netlist", board=board)
    assert (result.samples, result.mismatches) == (10, 0)
    assert result.target == f"the {board.name}'s netlist"


def test_extreme_operands(rng, board):
    """Every pair of the largest and smallest weights and values, in each lane, paired or not."""
    values = [f.VALUE_MIN, f.VALUE_MAX, -1, 7]
    with Target("netlist", board).connect() as link:
        for bits, columns in ((8, 1), (8, 16), (16, 16)):
            ends = np.array([-f.WEIGHT_MAX[bits] - 1, f.WEIGHT_MAX[bits], -1])
            rows = 3 * link.identity.spec.lanes
            weights = ends[(np.arange(rows)[:, None] + np.arange(columns) // 11) % 3]
            op = random_dense(rng, (Source(0),), rows, columns, None, bits)
            graph = Graph(columns, (replace(op, weights=weights, offset=0 * op.offset),))
            x = np.array([np.resize([a, b], columns) for a in values for b in values[:2]])
            result, sums = compare(link, graph, Sequences.of([x]), 1, False, silent)
            assert result.mismatches == 0 and np.abs(sums).max() > 4_000_000


def test_random_networks_in_all_their_state(board):
    result = axoncore.verify_random(3, seed=6, on="netlist", board=board, deep=True)
    assert result.mismatches == 0 and result.saturations > 0


def test_both_kinds_of_reflectron(rng, board):
    layers = random_reflectron(rng, 3, 9, 2), random_reflectron(rng, 9, 4, 2, layer="half")
    last = random_reflectron(rng, 4, 3, 1, layer="full", mixing="multiplicative")
    model, x = model_of(rng, *layers, last), rng.normal(0, 2, (8, 1, 3))
    assert axoncore.verify(model, x, on="netlist", board=board, streams=2).mismatches == 0


def test_a_gru_and_an_lstm(rng, board):
    model = model_of(rng, random_gated(rng, 3, 5, "gru"), random_gated(rng, 5, 9, "lstm"))
    assert (
        axoncore.verify(model, rng.normal(0, 2, (1, 6, 3)), on="netlist", board=board).mismatches
        == 0
    )


def test_controllers_and_rewards(rng, board):
    model, x = controlled_model(rng), rng.normal(0, 1, (1, 4, 3))
    assert axoncore.verify(model, x, on="netlist", board=board).mismatches == 0


def test_the_rams_start_with_random_contents(board):
    with Target("netlist", board).connect() as link:
        for region in (Region.VALUES, Region.SLOTS):
            assert len(set(link.exchange([read(region, 0, 64)]))) > 40


def test_the_cells_are_those_intended(board):
    netlist = json.loads((synthesise(board) / NETLIST).read_text())
    cells = netlist["modules"]["top"]["cells"].values()
    counts = Counter(cell["type"] for cell in cells)
    wanted = {
        "icebreaker": {"SB_MAC16": 8, "SB_SPRAM256KA": 4, "SB_RAM40_4K": 30},
        "ulx3s-25f": {"MULT18X18D": 21, "DP16KD": 50},
    }[board.name]
    assert {kind: counts[kind] for kind in wanted} == wanted
    # Logic that yosys moves onto a block RAM's output reset has read as zero on real ECP5s.
    rams = [cell["connections"] for cell in cells if cell["type"] == "DP16KD"]
    assert all(ram["RSTA"] == ram["RSTB"] == ["0"] for ram in rams)
