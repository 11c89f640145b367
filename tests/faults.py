"""A bad cable, and a soak through it."""

from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np

from axoncore.device import Device
from axoncore.link import Link
from axoncore.model.golden import Golden
from axoncore.model.graph import Graph, Source
from axoncore.model.random_graph import extreme_integers, random_dense
from axoncore.model.sequences import Sequences
from axoncore.sim.board import SimulatedBoard

KINDS = ["lost", "doubled", "flipped", "noise"]


def damage(data, rng, rate):
    """The bytes with faults at about this rate, and the kind of each fault."""
    data, kinds = bytearray(data), []
    for at in np.flatnonzero(rng.random(len(data)) < rate)[::-1]:
        kinds.append(kind := str(rng.choice(KINDS, p=[0.3, 0.3, 0.3, 0.1])))
        data[at : at + 1] = {
            "lost": b"",
            "doubled": bytes([data[at]] * 2),
            "flipped": bytes([data[at] ^ 1 << rng.integers(8)]),
            "noise": rng.bytes(rng.integers(1, 20)),
        }[kind]
    return bytes(data), kinds


class BadCable(SimulatedBoard):
    """Damages bytes both ways at `rate`, and resets the board at `reset_rate` for each read."""

    def __init__(self, board, rng, rate=0.0, reset_rate=0.0, **options):
        self.rng, self.rate, self.reset_rate, self.faults = rng, rate, reset_rate, Counter()
        super().__init__(board, **options)

    def write(self, data):
        super().write(self._damage(data))

    def read(self, timeout_s):
        if self.rng.random() < self.reset_rate:
            self.faults["reset"] += 1
            self.power_cycle()
        while (data := super().read(timeout_s)) and not (data := self._damage(data)):
            pass
        return data

    def _damage(self, data):
        data, kinds = damage(data, self.rng, self.rate)
        self.faults.update(kinds)
        return data


def forgetless_graph(rng):
    """A step done twice or not at all shows for ever after, since p integrates with momentum."""
    layer = random_dense(rng, (Source(0), Source(1, True)), 9, 13, "polarized", 8)
    layer = replace(layer, polarization=replace(layer.polarization, reach=60_000, mu=12_000))
    return Graph(4, (layer, random_dense(rng, (Source(1),), 3, 9, None, 8)))


def soak(board, rng, steps, rate, reset_rate, report=lambda *figures: None):
    """Asserts every output, the state and the count of saturations. Returns the faults."""
    graph, done = forgetless_graph(rng), 0
    with closing(BadCable(board, rng, rate, reset_rate, baud_error=0.02)) as cable:
        cable.write(rng.bytes(100))
        link = Link(cable)
        while done < steps:
            streams = int(rng.integers(1, board.spec.streams + 1))
            device, golden = Device(link, graph, streams=streams), Golden(graph)
            lengths = rng.integers(1, 100, 6)
            x = extreme_integers(rng, -32000, 32000, lengths.sum(), graph.inputs)
            for piece in np.split(x, np.cumsum(lengths)[:-1]):
                assert (device.feed(piece) == golden.feed(piece)).all()
            for got, wanted in zip(device.read_state(), golden.read_state(), strict=True):
                assert all((getattr(got, k) == v).all() for k, v in vars(wanted).items())
            batch, every_step = Sequences(x, lengths), bool(rng.integers(2))
            got = device.run(batch, every_step=every_step)
            assert (got == golden.run(batch, every_step=every_step)).all()
            assert device.saturations == golden.saturations
            done += 2 * len(x)
            report(done, cable.faults.total(), link.retries, cable.now_s)
    return cable.faults
