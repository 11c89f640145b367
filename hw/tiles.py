"""Several tiles that look like one."""

from itertools import pairwise
from typing import Any

from amaranth import (
    Array,
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    Mux,
    ResetSignal,
    Signal,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from axoncore.model.program import TILE_REGIONS, TILE_SHIFT, Region
from axoncore.model.spec import Cells, EngineSpec, address_bits

from .memories import HOST_BUS
from .pipeline import Port, own_register, register, valid_after
from .tile import Tile


class Tiles(wiring.Component):
    """The first tile answers for all. Each other does the same, a cycle behind the one before.

        fetch, weights, layer -> Tile 0 -> register -> Tile 1 -> register -> Tile 2 ...
                                    '--------------------'---------------------'--> results

    So no signal has to reach every tile at once, and only the first can hold anything up.
    A result leaves once for each tile that is among its `senders`, in their order.

    Throughput: a result every 2 cycles, and a few more for each row.
    """

    host: Port
    region: Port
    read_data: Port
    fetch: Port
    weights: Port
    layer: Port
    drained: Port
    results: Port
    retired: Port
    saturated: Port
    idle: Port
    turned: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells) -> None:
        self._tiles = [Tile(spec, cells=cells, leads=k == 0) for k in range(spec.tiles)]
        self.READ_LATENCY = Tile.READ_LATENCY + spec.tiles + 2
        members = dict(self._tiles[0].signature.members)
        del members["senders"], members["words"]
        super().__init__(members | {"saturated": Out(range(spec.tiles + 1))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tiles, first = self._tiles, self._tiles[0]
        for k, tile in enumerate(tiles):
            m.submodules[f"tile_{k}"] = _reset_late(m, f"reset_{k}", tile)
        stale = register(m, "stale", ResetSignal())  # the tiles have yet to see the reset
        self._share_host(m)

        wiring.connect(m, wiring.flipped(self.fetch), first.fetch)
        wiring.connect(m, wiring.flipped(self.layer), first.layer)
        m.d.comb += [
            first.weights.eq(self.weights),
            first.drained.eq(self.drained),
            self.retired.eq(first.retired & ~stale),
            self.idle.eq(first.idle),
            self.turned.eq(first.turned & ~stale),
        ]
        for k, (ahead, tile) in enumerate(pairwise(tiles), 1):
            m.d.sync += _strobes(tile).eq(_strobes(ahead))
            m.d.comb += [
                tile.fetch.p.eq(register(m, f"fetch_{k}", ahead.fetch.p)),
                tile.weights.eq(register(m, f"weights_{k}", ahead.weights)),
                tile.words.eq(register(m, f"words_{k}", ahead.words)),
                tile.layer.p.eq(register(m, f"layer_{k}", ahead.layer.p)),
                # A tile goes by the lowest bit.
                tile.layer.p.live.eq(register(m, f"live_{k}", ahead.layer.p.live[1:])),
            ]
        saturated = register(m, "saturated", Cat(tile.saturated for tile in tiles))
        m.d.sync += self.saturated.eq(sum(saturated))
        self._gather(m, stale)
        return m

    def _share_host(self, m: Module) -> None:
        tiles, host, region = self._tiles, self.host, self.region
        chosen = register(m, "chosen", host.address[TILE_SHIFT:][: address_bits(len(tiles))])
        shared = sum(1 << each for each in Region if each not in TILE_REGIONS)
        units = []
        for k, tile in enumerate(tiles):
            before, host = host, HOST_BUS.create(path=(f"host_{k}",))
            for name in HOST_BUS.members:
                m.d.sync += getattr(host, name).eq(getattr(before, name))
                m.d.comb += getattr(tile.host, name).eq(getattr(host, name))
            # The address moves on before a strobe has reached the last tile.
            is_chosen = valid_after(m, f"is_chosen_{k}", chosen == k, k + 1)[-1]
            region = register(m, f"region_{k}", region)
            m.d.comb += [
                tile.host.write.eq(Mux(is_chosen, host.write, host.write & shared)),
                tile.region.eq(region),
            ]
            units.append(register(m, f"unit_{k}", tile.read_data))
        m.d.sync += self.read_data.eq(Array(units)[chosen])

    def _gather(self, m: Module, stale: Port) -> None:
        """The tiles hold a row's results until all that are wanted have left."""
        tiles, o = self._tiles, self.results
        held = valid_after(m, "held", tiles[-1].results.valid & ~stale, 1)
        sums = Array(register(m, f"sum_{k}", tile.results.p.sum) for k, tile in enumerate(tiles))
        senders = register(m, "senders", tiles[0].senders)
        index = Signal(range(len(tiles)))
        looking = Signal()
        m.d.sync += [looking.eq(held[0] & ~held[1]), tiles[0].results.ready.eq(0)]
        wanted = senders.bit_select(index, 1)
        with m.If(looking):
            m.d.sync += [o.valid.eq(wanted), o.p.sum.eq(sums[index])]
        with m.If((looking & ~wanted) | (o.valid & o.ready)):
            is_last = index == len(tiles) - 1
            m.d.sync += [
                o.valid.eq(0),
                index.eq(index + 1),
                looking.eq(~is_last),
                tiles[0].results.ready.eq(is_last),
            ]


def _reset_late(m: Module, name: str, tile: Tile) -> Port:
    """From a register of its own, since the way from the reset's source takes a whole cycle."""
    domain: Port = ClockDomain(name, local=True)
    m.domains += domain
    late = own_register(m, f"late_{name}", ResetSignal())
    m.d.comb += [domain.clk.eq(ClockSignal()), domain.rst.eq(late)]
    return DomainRenamer(name)(tile)


def _strobes(tile: Tile) -> Port:
    return Cat(tile.fetch.valid, tile.layer.valid, tile.drained, tile.results.ready)
