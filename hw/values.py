"""The memory of a tile's inputs and activations."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import Region
from axoncore.model.spec import Cells, EngineSpec

from .dot import value_fields
from .memories import HOST_BUS, block_ram, crossing
from .pipeline import Port, delay, register, stream_of
from .sequencer import fetch_fields


def write_fields(spec: EngineSpec) -> dict[str, Any]:
    return {"address": range(spec.values), "a": signed(f.VALUE_BITS)}


class Values(wiring.Component):
    """Read two values for a paired beat, or one with x1 zero, and store activations.

    Latency: 2 cycles, or 3 on an ECP5. Throughput: a beat and a write in every cycle.
    Backpressure: `o.ready` is `i.ready`; writes never wait.
    """

    host: Port
    host_data: Port
    i: Port
    o: Port
    write: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells) -> None:
        self._spec, self._cells = spec, cells
        super().__init__(
            {
                "host": In(HOST_BUS),
                "host_data": Out(16),
                "i": In(stream_of(fetch_fields(spec))),
                "o": Out(stream_of(value_fields(spec.lanes))),
                "write": In(stream_of(write_fields(spec))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        host, fetch, advance = self.host, self.i.p, self.o.ready
        m.d.comb += [self.i.ready.eq(advance), self.write.ready.eq(1)]

        # Even and odd values live apart, so that a pair is one read.
        read_at = Mux(host.active, host.address, fetch.value)
        write_at = Mux(host.active, host.address, self.write.p.address)
        halves = []
        for parity, name in enumerate(("even_values", "odd_values")):
            write, read = block_ram(m, name, bits=f.VALUE_BITS, depth=self._spec.values // 2)
            m.d.comb += [
                write.addr.eq(write_at[1:]),
                write.data.eq(Mux(host.active, host.data, self.write.p.a)),
                write.en.eq(
                    (self.write.valid | host.write[Region.VALUES]) & (write_at[0] == parity)
                ),
                read.addr.eq(read_at[1:]),
                read.en.eq(advance),
            ]
            halves.append(read.data)

        odd = register(m, "odd", read_at[0], when=advance)
        paired = register(m, "paired", fetch.paired, when=advance)
        beat: Port = Signal.like(self.o.p, name="beat")
        m.d.comb += [
            beat.x0.eq(register(m, "x0", Mux(odd, halves[1], halves[0]), when=advance)),
            beat.x1.eq(register(m, "x1", Mux(paired, halves[1], 0), when=advance)),
            beat.paired.eq(register(m, "was_paired", paired, when=advance)),
            beat.rows.eq(delay(m, "rows", fetch.rows, 2, when=advance)),
            self.host_data.eq(beat.x0),
        ]
        more = crossing(self._cells)
        valid = Signal(2 + more)
        with m.If(advance):
            m.d.sync += valid.eq(Cat(self.i.valid, valid))
        m.d.comb += [
            self.o.p.eq(delay(m, "crossing", beat, more, when=advance)),
            self.o.valid.eq(valid[-1]),
        ]
        return m
