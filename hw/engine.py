"""The dense engine."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import Region
from axoncore.model.protocol import Identity

from .commands import BYTES, PACKETS, Commands
from .dot import DotProduct
from .operands import Operands
from .output_stage import OutputStage
from .pipeline import Port, register
from .sequencer import Sequencer


class Engine(wiring.Component):
    """Runs any model that fits its EngineSpec. Its port is a stream of command bytes.

        i -> Commands -> Sequencer -> Operands -> DotProduct -> OutputStage
        o <-    ^                        ^                        |  |
                |                        '----- activations ------'  |
                '------------------------------ results -------------'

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
        m.submodules.commands = commands = Commands(spec)
        m.submodules.sequencer = sequencer = Sequencer(spec)
        m.submodules.operands = operands = Operands(spec, cells=cells)
        m.submodules.dot = dot = DotProduct(lanes=spec.lanes, cells=cells)
        m.submodules.output_stage = output = OutputStage(spec, cells=cells)

        wiring.connect(m, wiring.flipped(self.i), commands.i)
        wiring.connect(m, commands.o, wiring.flipped(self.o))
        wiring.connect(m, commands.host, sequencer.host, operands.host, output.host)
        wiring.connect(m, commands.step, sequencer.step)
        wiring.connect(m, sequencer.fetch, operands.i)
        wiring.connect(m, sequencer.layer, output.layer)
        wiring.connect(m, operands.o, dot.i)
        wiring.connect(m, dot.o, output.sums)
        wiring.connect(m, output.write, operands.write)
        wiring.connect(m, output.results, commands.results)
        m.d.comb += [
            sequencer.retired.eq(output.retired),
            sequencer.output_idle.eq(register(m, "output_idle", output.idle)),
            output.drained.eq(sequencer.drained),
            output.learned_a.eq(operands.host_data),
            commands.turned.eq(output.turned),
        ]
        m.d.sync += commands.idle.eq(sequencer.idle & output.idle)

        cycles = Signal(32)
        saturations = Signal(32)
        with m.If(commands.running):
            m.d.sync += cycles.eq(cycles + 1)
        with m.If(output.saturated):
            m.d.sync += saturations.eq(saturations + 1)
        identity = int.from_bytes(self._identity.to_bytes(), "little")
        status = Cat(cycles, saturations, Const(identity, 8 * Identity.SIZE), self.link_state)

        unit = status.word_select(commands.host.address[:4], 16)
        reads_directions = register(m, "reads_directions", commands.region == Region.DIRECTIONS)
        unit = Mux(reads_directions, output.direction, register(m, "status", unit))
        reads_values = register(m, "reads_values", commands.region == Region.VALUES)
        reads_slots = register(m, "reads_slots", commands.region == Region.SLOTS)
        m.d.comb += commands.read_data.eq(
            Mux(reads_values, operands.host_data, Mux(reads_slots, output.host_data, unit))
        )
        return m
