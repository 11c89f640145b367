"""The two memories that polarized layers keep their state in, and reflecting rows their queues."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import SLOT_WORDS
from axoncore.model.spec import Cells, EngineSpec

from .memories import small_ram
from .pipeline import Port


def _depth(spec: EngineSpec) -> int:
    return max(spec.slots * SLOT_WORDS, spec.polarized_neurons)


def scratch_port(spec: EngineSpec) -> wiring.Signature:
    """The `word` follows `read_at` by a cycle."""
    address = Out(range(_depth(spec)))
    members = {"write_at": address, "data": Out(16), "write": Out(1), "read_at": address}
    return wiring.Signature(members | {"word": In(16)})


class Scratch(wiring.Component):
    """Both memories are `lent` to the `queues`, unless they are `needed` for the `slots`.

    The slots in use lie at the end, and the queues start from the first word. On an iCE40 the two
    block RAMs that this saves go to paired weights.

    Latency: 1 cycle to change hands, and 1 to read. Throughput: a read and a write in each memory.
    """

    needed: Port
    lent: Port
    slots: Port
    queues: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells) -> None:
        self._cells = cells
        self._depth, ports = _depth(spec), In(scratch_port(spec)).array(2)
        super().__init__({"needed": In(1), "lent": Out(1), "slots": ports, "queues": ports})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lent = self.lent
        m.d.sync += lent.eq(~self.needed)
        for k, (slots, queue) in enumerate(zip(self.slots, self.queues, strict=True)):
            write, read = small_ram(m, f"scratch_{k}", self._cells, bits=16, depth=self._depth)
            m.d.comb += [
                write.addr.eq(Mux(lent, queue.write_at, slots.write_at)),
                write.data.eq(Mux(lent, queue.data, slots.data)),
                write.en.eq(queue.write | slots.write),
                read.addr.eq(Mux(lent, queue.read_at, slots.read_at)),
                slots.word.eq(read.data),
                queue.word.eq(read.data),
            ]
        return m
