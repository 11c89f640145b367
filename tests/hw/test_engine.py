"""The sequencer, memories, output stage and commands together, at the engine's byte port."""

import numpy as np
import pytest

from axoncore.device import Device
from axoncore.hw.engine import Engine
from axoncore.link import Link
from axoncore.model.golden import Golden
from axoncore.model.graph import Graph, Source
from axoncore.model.protocol import Command, Identity, header
from axoncore.model.random_graph import extreme_integers, random_dense
from axoncore.model.sequences import Sequences
from axoncore.model.spec import EngineSpec

from .items import items

SMALL = EngineSpec(
    lanes=4,
    streams=2,
    weight_words=256,
    pair_words=32,
    values=128,
    rows=64,
    polarized_neurons=16,
    polarized_layers=2,
    instructions=128,
)
WIDE = EngineSpec(
    tiles=2, lanes=16, spare_dsps=True, weight_words=512, values=256, instructions=512
)


class Recorder:
    """A link that notes the commands, and answers with zeros."""

    resets = 0
    exchange = Link.exchange

    def __init__(self, spec):
        self.identity = Identity(spec=spec, clock_hz=48_000_000, baud=3_000_000)
        self.commands = b""

    def carry_out(self, backlog):
        while requests := backlog.take(1000):
            for request in requests:
                if request.command != Command.READ:  # the counters depend on the stalls
                    self.commands += request.encode()
                yield request, bytes(request.reply_bytes)


@pytest.mark.parametrize("spec", [SMALL, WIDE], ids=["4 lanes", "2 tiles of 16"])
@pytest.mark.slow
def test_other_sizes_with_portable_cells_equal_the_golden_model(check, rng, spec):
    operations = (
        random_dense(rng, (Source(0), Source(1, True)), 7, 10, "polarized", 8),
        random_dense(rng, (Source(1),), 4, 7, "relu", 16),
        random_dense(rng, (Source(2), Source(1)), 3, 11, None, 8),
    )
    graph = Graph(3, operations)
    inputs = Sequences(extreme_integers(rng, -9000, 9000, 8, 3), np.array([4, 4]))
    link = Recorder(spec)
    device = Device(link, graph, streams=2)
    device.run(inputs, every_step=True)

    sums = Golden(graph).run(inputs, every_step=True).reshape(2, 4, 3).swapaxes(0, 1)
    sums = sums.swapaxes(1, 2) if spec.tiles > 1 else sums  # tiles send each output side by side
    replies = sums.astype("<i4").tobytes() + b"\x2a"
    wanted = items(data=list(replies), last=np.arange(len(replies)) == len(replies) - 1)
    commands = link.commands + header(Command.SYNC, address=0x2A)
    check(Engine(link.identity), items(data=list(commands)), wanted, patience=3000)
