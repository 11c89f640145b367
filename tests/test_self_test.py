import numpy as np
import pytest

from axoncore.boards.board import built_in_boards
from axoncore.model import program as p
from axoncore.model.errors import MismatchError
from axoncore.model.layout import lay_out
from axoncore.model.program import Region
from axoncore.model.protocol import Command
from axoncore.model.spec import SIZES, EngineSpec
from axoncore.self_test import filling_graphs, self_test
from axoncore.targets import Target

from .test_boards import TINY


def sizes(spec):
    """Of the memories that the host cannot read, in 16-bit units."""
    return {
        Region.WEIGHTS: spec.weight_words * spec.lanes // 2,
        Region.PAIRS: spec.pair_words * spec.lanes // 2,
        Region.OFFSETS: spec.rows * 2,
        Region.ROWS: spec.rows,
        Region.NEURONS: spec.polarized_neurons * 2,
        Region.DIRECTIONS: spec.polarized_neurons * 2,
        Region.PROGRAM: spec.instructions * p.units(p.instruction_bits(spec)),
    }


@pytest.mark.parametrize("board", built_in_boards().values(), ids=built_in_boards())
def test_every_word_of_every_memory_is_used(board):
    used = {region: np.zeros(size, bool) for region, size in sizes(board.spec).items()}
    for _, graph in filling_graphs(board.spec, np.random.default_rng(0)):
        for region, address, data in lay_out(graph, board.spec).blocks:
            if region in used:
                used[region][address : address + len(data) // 2] = True
    assert [region.name for region, words in used.items() if not words.all()] == []


def test_networks_are_found_for_any_sizes(rng):
    for _ in range(25):
        sizes = {name: int(rng.choice([low, 4 * low])) for name, (low, _) in SIZES.items()}
        name = rng.choice(list(sizes))
        sizes[name] = SIZES[name][1] if name != "instructions" else 256
        sizes["weight_words"] = max(sizes["weight_words"], sizes["pair_words"])
        sizes["streams"] = max(sizes["streams"], 2 * sizes["tiles"])
        spec = EngineSpec(spare_dsps=rng.random() < 0.5, **sizes)
        assert len(list(filling_graphs(spec, rng))) == 13


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize(
    ("region", "address", "bit", "name"),
    [
        (Region.VALUES, 255, 15, "values"),
        (Region.SLOTS, 63, 7, "slots"),
        (Region.WEIGHTS, 2047, 0, "weights"),
        (Region.OFFSETS, 127, 7, "offsets"),
        (Region.PAIRS, 123, 8, "paired weights"),
        (Region.ROWS, 60, 1, "rows"),  # bit 0 makes a readout steer, which stops an earlier network
        (Region.NEURONS, 63, 3, "neurons"),
        (Region.DIRECTIONS, 63, 3, "neurons"),  # the last write to that word
        (Region.BETAS, 41, 5, "betas"),
        (Region.PROGRAM, 120, 0, "program"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_stuck_bit_is_found(monkeypatch, region, address, bit, name, level):
    def send(number, requests):
        for index, request in enumerate(requests := list(requests)):
            at = address - request.address
            if request[:2] == (Command.WRITE, region) and 0 <= at < request.units:
                units = np.frombuffer(request.data, "<u2").copy()
                units[at] = int(units[at]) & ~(1 << bit) | level << bit
                requests[index] = request._replace(data=units.tobytes())
        return sound(number, requests)

    with Target("sim", TINY).connect() as link:
        sound = link._send
        monkeypatch.setattr(link, "_send", send)
        with pytest.raises(MismatchError, match=name):
            self_test(link)
