"""The memories that feed the dot product."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import Region
from axoncore.model.spec import Cells, EngineSpec

from .cells import SinglePortRam
from .dot import beat_fields
from .memories import HOST_BUS, block_ram, loaded_memory, unit_select
from .pipeline import Port, register, stream_of
from .sequencer import fetch_fields


def write_fields(spec: EngineSpec) -> dict[str, Any]:
    return {"address": range(spec.values), "a": signed(f.VALUE_BITS)}


class Operands(wiring.Component):
    """Read the values and weights of each beat, and store activations.

    A paired beat gets two values and two weights per lane. Any other gets one of each, with x1
    zero and w1 from the last pair word, which the layout keeps at zero.

    Latency: 2 cycles, or 4 on an ECP5. Throughput: a beat and a write in every cycle.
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
                "o": Out(stream_of(beat_fields(spec.lanes))),
                "write": In(stream_of(write_fields(spec))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, host, fetch, advance = self._spec, self.host, self.i.p, self.o.ready
        m.d.comb += [self.i.ready.eq(advance), self.write.ready.eq(1)]

        # Even and odd values live apart, so that a pair is one read.
        read_at = Mux(host.active, host.address, fetch.value)
        write_at = Mux(host.active, host.address, self.write.p.address)
        halves = []
        for parity, name in enumerate(("even_values", "odd_values")):
            write, read = block_ram(m, name, bits=f.VALUE_BITS, depth=spec.values // 2)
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

        # Values pass a register on their way to every lane, so weights are read a cycle later.
        word_bits = 8 * spec.lanes
        host_word, strobes = unit_select(m, host, Region.WEIGHTS, word_bits)
        weights_at = Mux(host.active, host_word, fetch.weights)[: len(fetch.weights)]
        weights_at = register(m, "weights_at", weights_at, when=advance)
        odd = register(m, "odd", read_at[0], when=advance)
        paired = register(m, "paired", fetch.paired, when=advance)
        rows = register(m, "rows", fetch.rows, when=advance)
        beat: Port = Signal.like(self.o.p, name="beat")
        valid = Signal(4 if self._cells == "ecp5" else 2)
        with m.If(advance):
            m.d.sync += [valid.eq(Cat(self.i.valid, valid)), beat.rows.eq(rows)]
        x0 = register(m, "x0", Mux(odd, halves[1], halves[0]), when=advance)
        x1 = register(m, "x1", Mux(paired, halves[1], 0), when=advance)

        columns = []
        for k, strobe in enumerate(strobes):
            ram = SinglePortRam(depth=spec.weight_words, cells=self._cells)
            m.submodules[f"weights_{k}"] = ram
            m.d.comb += [
                ram.address.eq(weights_at),
                ram.enable.eq(advance),
                ram.write.eq(strobe),
                ram.write_data.eq(host.data),
            ]
            columns.append(ram.read_data)
        pairs = loaded_memory(
            m,
            host,
            Region.PAIRS,
            bits=word_bits,
            depth=spec.pair_words,
            address=Mux(paired, weights_at, spec.pair_words - 1),
            enable=advance,
        )
        m.d.comb += [
            beat.x0.eq(x0),
            beat.x1.eq(x1),
            beat.w0.eq(Cat(*columns)),
            beat.w1.eq(pairs),
            self.host_data.eq(x0),
        ]
        # An ECP5's block RAM takes over half a cycle to answer. That leaves time to reach a
        # register nearby, and the way across the chip takes another cycle.
        if self._cells == "ecp5":
            beat = register(m, "crossed", register(m, "settled", beat, when=advance), when=advance)
        m.d.comb += [self.o.p.eq(beat), self.o.valid.eq(valid[-1])]
        return m
