"""A tile: all that belongs to a few streams alone."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import Region
from axoncore.model.protocol import HEADER
from axoncore.model.spec import Cells, EngineSpec

from .commands import RESULTS
from .dot import DotProduct, weight_fields
from .memories import HOST_BUS
from .neurons import WORDS
from .output_stage import OutputStage
from .pipeline import Port, register, stream_of
from .sequencer import fetch_fields, layer_fields
from .values import Values


class Tile(wiring.Component):
    """Run the sequencer's beats and layers on this tile's own streams.

                 weights ---v
        fetch -> Values -> DotProduct -> OutputStage -> results
                   ^                         |
                   '------ activations ------'

    No delay in it depends on its data, so two tiles that are driven alike keep in step. Only one
    that `leads` holds the neurons' `words`.

    Latency: 3 cycles from the host's address to `read_data`.
    """

    host: Port
    region: Port
    read_data: Port
    fetch: Port
    weights: Port
    layer: Port
    drained: Port
    results: Port
    senders: Port
    retired: Port
    saturated: Port
    idle: Port
    turned: Port
    words: Port
    READ_LATENCY = 3

    def __init__(self, spec: EngineSpec, *, cells: Cells, leads: bool = True) -> None:
        self._spec, self._cells, self._leads = spec, cells, leads
        super().__init__(
            {
                "host": In(HOST_BUS),
                "region": In(HEADER["option"]),
                "read_data": Out(16),
                "fetch": In(stream_of(fetch_fields(spec))),
                "weights": In(data.StructLayout(weight_fields(spec.lanes))),
                "layer": In(stream_of(layer_fields(spec))),
                "drained": In(1),
                "results": Out(RESULTS),
                "senders": Out(spec.tiles),
                "words": Out(WORDS) if leads else In(WORDS),
                **dict.fromkeys(("retired", "saturated", "idle", "turned"), Out(1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, cells = self._spec, self._cells
        m.submodules.values = values = Values(spec, cells=cells)
        m.submodules.dot = dot = DotProduct(lanes=spec.lanes, spread=spec.spare_dsps, cells=cells)
        m.submodules.output_stage = output = OutputStage(spec, cells=cells, leads=self._leads)

        wiring.connect(m, wiring.flipped(self.host), values.host, output.host)
        wiring.connect(m, wiring.flipped(self.fetch), values.i)
        wiring.connect(m, wiring.flipped(self.layer), output.layer)
        wiring.connect(m, dot.o, output.sums)
        wiring.connect(m, output.write, values.write)
        wiring.connect(m, output.results, wiring.flipped(self.results))
        m.d.comb += [
            dot.i.p[name].eq(source[name])
            for source in (values.o.p, self.weights)
            for name, _ in source.shape()
        ]
        m.d.comb += [
            dot.i.valid.eq(values.o.valid),
            values.o.ready.eq(dot.i.ready),
            output.drained.eq(self.drained),
            output.learned_a.eq(values.host_data),
            self.words.eq(output.words) if self._leads else output.words.eq(self.words),
            self.senders.eq(output.senders),
            self.retired.eq(output.retired),
            self.saturated.eq(output.saturated),
            self.idle.eq(output.idle),
            self.turned.eq(output.turned),
        ]

        reads_values = register(m, "reads_values", self.region == Region.VALUES)
        reads_slots = register(m, "reads_slots", self.region == Region.SLOTS)
        unit = Mux(reads_slots, output.host_data, output.direction)
        m.d.comb += self.read_data.eq(Mux(reads_values, values.host_data, unit))
        return m
