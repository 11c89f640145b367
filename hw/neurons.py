"""The memory of each neuron's constants, which polarized and reflecting layers share."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import NEURON, SPLIT, Region
from axoncore.model.spec import Cells, EngineSpec

from .memories import DATA_SETUP, HOST_BUS, small_ram
from .pipeline import Port
from .sigmoid import Sigmoid

assert Sigmoid.latency <= DATA_SETUP, "a beta must be a share by the time of its strobe"

WORDS = data.StructLayout({"before": sum(NEURON.values()), "after": 16})


def neuron_port(spec: EngineSpec, *, strobed: bool = False) -> wiring.Signature:
    """The word follows its address, and a `strobed` port's `read`, by a cycle."""
    members = {"address": Out(range(spec.polarized_neurons)), "word": In(sum(NEURON.values()))}
    return wiring.Signature(members | {"read": Out(1)} if strobed else members)


class Neurons(wiring.Component):
    """One word to read before a neuron's activation, and one to read after it.

        Region.NEURONS --------------> before: direction, strength, bias
        Region.DIRECTIONS, `turned` -> before: direction                   after: with guard bits
        Region.BETAS -> Sigmoid -----> before: T or R, and flags           after: the same

    A second memory costs one block RAM, where carrying the word along would cost 100 cells.
    A reflecting port takes its memory from the polarized one while it reads. All writes go to the
    address of `polarized_after`, which follows the host's.

    Only the tile that `leads` has the memories. It hands on the `words` that it has read, and the
    others are given them, so they also share what the first one learns.

    Latency: 1 cycle. Throughput: a word a cycle from each memory.
    """

    host: Port
    polarized_before: Port
    polarized_after: Port
    reflecting_before: Port
    reflecting_after: Port
    turned: Port
    direction: Port
    words: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells, leads: bool) -> None:
        self._spec, self._cells, self._leads = spec, cells, leads
        polarized, reflecting = In(neuron_port(spec)), In(neuron_port(spec, strobed=True))
        super().__init__(
            {
                "host": In(HOST_BUS),
                "polarized_before": polarized,
                "polarized_after": polarized,
                "reflecting_before": reflecting,
                "reflecting_after": reflecting,
                "turned": In(1),
                "direction": In(f.FINE_BITS),
                "words": Out(WORDS) if leads else In(WORDS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += [
            self.polarized_before.word.eq(self.words.before),
            self.reflecting_before.word.eq(self.words.before),
            self.polarized_after.word.eq(self.words.after),
            self.reflecting_after.word.eq(self.words.after),
        ]
        if self._leads:
            self._remember(m)
        return m

    def _remember(self, m: Module) -> None:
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
        turned = host.write[Region.DIRECTIONS] | self.turned
        low = Mux(beta, Cat(sigmoid.o.p.share, host.data[len(split.beta) :]), host.data)
        low = Mux(self.turned, self.direction.rotate_right(f.GUARD_BITS), low)

        # A direction leaves alone the bits of strength that share its unit.
        whole = (neuron | beta) & ~odd
        by_pairs = [whole | turned if k < f.DIRECTION_BITS else whole for k in range(0, 16, 2)]
        before = [(low, Cat(by_pairs)), (host.data, neuron & odd)]
        after = [(low, (beta & odd) | turned)]
        for name, units, polarized, reflecting in (
            ("before", before, self.polarized_before, self.reflecting_before),
            ("after", after, self.polarized_after, self.reflecting_after),
        ):
            address, columns = Mux(reflecting.read, reflecting.address, polarized.address), []
            for k, (unit, strobe) in enumerate(units):
                sizes = {"depth": self._spec.polarized_neurons, "granularity": 16 // len(strobe)}
                write, read = small_ram(m, f"neurons_{name}_{k}", self._cells, bits=16, **sizes)
                m.d.comb += [
                    write.addr.eq(self.polarized_after.address),
                    write.data.eq(unit),
                    write.en.eq(strobe),
                    read.addr.eq(address),
                ]
                columns.append(read.data)
            m.d.comb += self.words[name].eq(Cat(*columns))
