"""The memory of each neuron's constants, which polarized and reflecting layers share."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import NEURON, SPLIT, Region
from axoncore.model.spec import EngineSpec

from .memories import DATA_SETUP, HOST_BUS, block_ram
from .pipeline import Port
from .sigmoid import Sigmoid

assert Sigmoid.latency <= DATA_SETUP, "a beta must be a share by the time of its strobe"


def neuron_port(spec: EngineSpec, *, strobed: bool = False) -> wiring.Signature:
    """The word follows its address, and a `strobed` port's `read`, by a cycle."""
    members = {"address": Out(range(spec.polarized_neurons)), "word": In(sum(NEURON.values()))}
    return wiring.Signature(members | {"read": Out(1)} if strobed else members)


class Neurons(wiring.Component):
    """One word to read before a neuron's activation, and one to read after it.

        Region.NEURONS --------------> before: direction, strength, bias   after: direction
        Region.BETAS -> Sigmoid -----> before: T or R, and flags           after: the same

    A second memory costs one block RAM, where carrying the word along would cost 100 cells.
    A reflecting port takes its memory from the polarized one while it reads.

    Latency: 1 cycle. Throughput: a word a cycle from each memory.
    """

    host: Port
    polarized_before: Port
    polarized_after: Port
    reflecting_before: Port
    reflecting_after: Port

    def __init__(self, spec: EngineSpec) -> None:
        self._spec = spec
        polarized, reflecting = In(neuron_port(spec)), In(neuron_port(spec, strobed=True))
        super().__init__(
            {
                "host": In(HOST_BUS),
                "polarized_before": polarized,
                "polarized_after": polarized,
                "reflecting_before": reflecting,
                "reflecting_after": reflecting,
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        host = self.host
        m.submodules.sigmoid = sigmoid = Sigmoid()
        split: Port = data.StructLayout(dict(SPLIT))(host.data[: sum(SPLIT.values())])
        m.d.comb += [
            sigmoid.i.valid.eq(1),
            sigmoid.i.p.beta.eq(split.beta),
            sigmoid.i.p.reflected.eq(split.reflected),
            sigmoid.o.ready.eq(1),
        ]
        beta, neuron, odd = host.write[Region.BETAS], host.write[Region.NEURONS], host.address[0]
        low = Mux(beta, Cat(sigmoid.o.p.share, host.data[len(split.beta) :]), host.data)

        before = [(low, (neuron | beta) & ~odd), (host.data, neuron & odd)]
        after = [(low, Mux(odd, beta, neuron))]
        for name, units, polarized, reflecting in (
            ("before", before, self.polarized_before, self.reflecting_before),
            ("after", after, self.polarized_after, self.reflecting_after),
        ):
            address, columns = Mux(reflecting.read, reflecting.address, polarized.address), []
            for k, (unit, strobe) in enumerate(units):
                depth = self._spec.polarized_neurons
                write, read = block_ram(m, f"neurons_{name}_{k}", bits=16, depth=depth)
                m.d.comb += [
                    write.addr.eq(host.address[1:]),
                    write.data.eq(unit),
                    write.en.eq(strobe),
                    read.addr.eq(address),
                ]
                columns.append(read.data)
            m.d.comb += [port.word.eq(Cat(*columns)) for port in (polarized, reflecting)]
        return m
