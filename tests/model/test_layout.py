from collections import Counter

import numpy as np
import pytest

from axoncore.boards.board import built_in_boards, find_board
from axoncore.model.errors import FitError
from axoncore.model.layout import lay_out
from axoncore.model.program import SLOT_WORDS
from axoncore.model.random_graph import random_case
from axoncore.model.spec import EngineSpec
from axoncore.suite import graph_of

from .networks import model_of, random_layer


@pytest.mark.parametrize(
    ("inputs", "neurons", "polarized", "streams", "message"),
    [
        (4, 400, False, 1, r"\d+,\d+ bytes of weights where the engine holds 131,072"),
        (4, 257, True, 1, "257 polarized neurons where the engine holds 256"),
        (1100, 4, False, 1, "1,108 inputs and activations where the engine holds 1,024"),
        (4, 256, False, 2, "inputs and activations .* fewer streams"),
    ],
)
def test_a_misfit_names_the_resource(rng, inputs, neurons, polarized, streams, message):
    model = model_of(rng, random_layer(rng, inputs, neurons, polarized=polarized))
    with pytest.raises(FitError, match=message):
        lay_out(model.compiled.graph, EngineSpec(), streams)


def test_pairing_in_part_gives_way_to_a_full_program():
    graph = graph_of("rnn", (4, 96))
    roomy, tight = (lay_out(graph, EngineSpec(instructions=count)) for count in (128, 64))
    assert roomy.operations[0].shape.pairs == 39 and tight.operations[0].shape.pairs == 0


@pytest.mark.parametrize(
    ("board", "neurons", "depth"), [("icebreaker", 8, 9), ("ulx3s-25f", 24, 8)]
)
def test_a_deep_model_gives_up_speed_to_fit_the_program(rng, board, neurons, depth):
    layers = [random_layer(rng, neurons, neurons, polarized=False) for _ in range(depth)]
    spec = find_board(board).spec
    needed, available = lay_out(model_of(rng, *layers).compiled.graph, spec, 3).usage[
        "instructions"
    ]
    assert available / 2 < needed <= available


@pytest.mark.parametrize("board", built_in_boards().values(), ids=built_in_boards())
def test_every_board_has_the_icebreaker_s_room_for_queues(board):
    free = board.spec.slots - board.spec.layer_slots
    assert free * SLOT_WORDS >= 224


def test_a_few_random_networks_take_every_path():
    seen = Counter()
    for seed in range(200):
        graph, streams, _ = random_case(np.random.default_rng(seed), EngineSpec())
        seen[streams] += 1
        for placed in lay_out(graph, EngineSpec(), streams).operations:
            shape, op = placed.shape, placed.shape.op
            seen["polarized" if op.polarization else op.activation, op.weight_bits] += 1
            seen["paired", bool(shape.pairs), op.weight_bits] += 1
            seen["x term", bool(shape.pairs), shape.measures] += 1
            seen["in part", 0 < shape.pairs < shape.most_pairs] += 1
            seen["banded", not shape.pairs and any(r.columns.start for r in shape.runs[-1])] += 1
            if how := op.reflection:
                seen["echo", how.echo] += 1
                seen["queues", how.takes_carry, how.gives_carry, how.gives_echo] += 1
                seen["betas", len(how.before.beta) > 1, len(how.after.beta) > 1] += 1
            if op.polarization:
                seen["momentum", op.polarization.mu > 1] += 1
                seen["eta 1", op.polarization.reach == 0] += 1
    assert len(seen) == 8 + 5 * 2 + 2 * 2 + 2 + 2 + 3 + 6 + 8 + 4 + 2 + 2
