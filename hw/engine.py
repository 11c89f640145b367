"""The dense engine."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import Region
from axoncore.model.protocol import Identity

from .commands import BYTES, PACKETS, Commands
from .pipeline import Port, register
from .sequencer import Sequencer
from .tile import Tile
from .tiles import Tiles
from .weights import Weights


class Engine(wiring.Component):
    """Runs any model that fits its EngineSpec. Its port is a stream of command bytes.

        i -> Commands -> Sequencer -> Weights -> one Tile, or Tiles
        o <-    ^            '-------------------^        |
                '------------------ results --------------'

    Two 32-bit counters run on freely, and the host takes differences: the cycles spent in RUN
    commands, and the values that saturated. `link_state` is only passed on, for the host to read.
    """

    i: Port
    o: Port
    link_state: Port

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        super().__init__({"i": In(BYTES), "o": Out(PACKETS), "link_state": In(16)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, cells = self._identity.spec, self._identity.cells
        tiles = Tiles(spec, cells=cells) if spec.tiles > 1 else Tile(spec, cells=cells)
        m.submodules.commands = commands = Commands(spec, read_latency=tiles.READ_LATENCY)
        m.submodules.sequencer = sequencer = Sequencer(spec)
        m.submodules.weights = weights = Weights(spec, cells=cells)
        m.submodules.tiles = tiles

        wiring.connect(m, wiring.flipped(self.i), commands.i)
        wiring.connect(m, commands.o, wiring.flipped(self.o))
        wiring.connect(m, commands.host, sequencer.host, weights.host, tiles.host)
        wiring.connect(m, commands.step, sequencer.step)
        wiring.connect(m, sequencer.fetch, tiles.fetch)
        wiring.connect(m, sequencer.layer, tiles.layer)
        wiring.connect(m, tiles.results, commands.results)
        m.d.comb += [
            weights.fetch.eq(sequencer.fetch.p),
            weights.advance.eq(tiles.fetch.ready),
            tiles.weights.eq(weights.o),
            tiles.drained.eq(sequencer.drained),
            tiles.region.eq(commands.region),
            sequencer.retired.eq(tiles.retired),
            sequencer.output_idle.eq(register(m, "output_idle", tiles.idle)),
            commands.turned.eq(tiles.turned),
        ]
        m.d.sync += commands.idle.eq(sequencer.idle & tiles.idle)

        cycles = Signal(32)
        saturations = Signal(32)
        with m.If(commands.running):
            m.d.sync += cycles.eq(cycles + 1)
        m.d.sync += saturations.eq(saturations + tiles.saturated)
        identity = int.from_bytes(self._identity.to_bytes(), "little")
        status = Cat(cycles, saturations, Const(identity, 8 * Identity.SIZE), self.link_state)

        unit = register(m, "status", status.word_select(commands.host.address[:4], 16))
        reads_status = register(m, "reads_status", commands.region == Region.STATUS)
        m.d.comb += commands.read_data.eq(Mux(reads_status, unit, tiles.read_data))
        return m
