"""The memories of the weights, which all tiles share."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import Region
from axoncore.model.spec import Cells, EngineSpec

from .cells import SinglePortRam
from .dot import weight_fields
from .memories import HOST_BUS, crossing, loaded_memory, unit_select
from .pipeline import Port, delay, register
from .sequencer import fetch_fields


class Weights(wiring.Component):
    """Read two weights a lane for each beat.

    Unless the beat is paired, w1 comes from the last pair word, which the layout keeps at zero.

    Latency: that of Values, counting the cycles with `advance`. Throughput: a beat a cycle.
    """

    host: Port
    fetch: Port
    advance: Port
    o: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells) -> None:
        self._spec, self._cells = spec, cells
        super().__init__(
            {
                "host": In(HOST_BUS),
                "fetch": In(data.StructLayout(fetch_fields(spec))),
                "advance": In(1),
                "o": Out(data.StructLayout(weight_fields(spec.lanes))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, host, fetch, advance = self._spec, self.host, self.fetch, self.advance
        word_bits = 8 * spec.lanes
        host_word, strobes = unit_select(m, host, Region.WEIGHTS, word_bits)
        weights_at = Mux(host.active, host_word, fetch.weights)[: len(fetch.weights)]
        weights_at = register(m, "weights_at", weights_at, when=advance)
        pair_at = Mux(fetch.paired, fetch.pair, spec.pair_words - 1)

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
            address=register(m, "pair_at", pair_at, when=advance),
            enable=advance,
        )
        both = Cat(*columns, pairs)
        m.d.comb += self.o.eq(delay(m, "crossing", both, crossing(self._cells), when=advance))
        return m
