"""The sequencer, which turns the program into beats for the dot product."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.program import Opcode, Region, instruction_bits, instructions, wait_max
from axoncore.model.spec import EngineSpec, address_bits

from .memories import HOST_BUS, loaded_memory
from .pipeline import Port, gate, register, stream_of


def step_fields(spec: EngineSpec) -> dict[str, Any]:
    """One step of all streams. After one with `rewind`, inputs start at the first record again."""
    return {"live": spec.streams, "emit": spec.streams, "rewind": 1}


def fetch_fields(spec: EngineSpec) -> dict[str, Any]:
    """Where the operands of one beat are."""
    return {
        "value": range(spec.values),
        "weights": range(spec.weight_words),
        "pair": range(spec.pair_words),
        "paired": 1,
        "rows": range(spec.lanes + 1),
    }


def layer_fields(spec: EngineSpec) -> dict[str, Any]:
    """One layer for one turn, as the output stage needs it. `live` and `emit` go by tile."""
    return {
        "first_row": range(spec.rows),
        "slot": range(spec.slots),
        "live": spec.tiles,
        "emit": spec.tiles,
        "rewind": 1,
    }


class Sequencer(wiring.Component):
    """Run the program up to its next STEP instruction for each item of `step`.

    It knows nothing of dependencies. Rows finish in order, so the layout can say how many may
    still be unfinished when a MAC instruction starts, and the sequencer counts them.
    Arming the engine puts it back at the start.

    Throughput: a beat a cycle. An instruction takes 2 cycles, hidden behind the beats before it.
    Two layers can wait for the output stage.
    """

    host: Port
    step: Port
    fetch: Port
    layer: Port
    retired: Port
    idle: Port
    output_idle: Port
    drained: Port

    def __init__(self, spec: EngineSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "host": In(HOST_BUS),
                "step": In(stream_of(step_fields(spec))),
                "fetch": Out(stream_of(fetch_fields(spec))),
                "layer": Out(stream_of(layer_fields(spec))),
                "retired": In(1),
                "idle": Out(1),
                "output_idle": In(1),
                "drained": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, fetch, step = self._spec, self.fetch, self.step

        counter = Signal(range(spec.instructions), reset_less=True)
        fetched = Signal()
        read = Signal()
        word = loaded_memory(
            m,
            self.host,
            Region.PROGRAM,
            bits=instruction_bits(spec),
            depth=spec.instructions,
            address=counter,
            enable=read,
        )
        views: dict[Opcode, Port] = {
            opcode: data.StructLayout(dict(fields))(word[: sum(fields.values())])
            for opcode, fields in instructions(spec).items()
        }
        mac, layer, end = views[Opcode.MAC], views[Opcode.LAYER], views[Opcode.STEP]

        # Beats of the MAC instruction in hand.
        left = Signal(len(mac.more_beats), reset_less=True)
        rows = Signal(len(mac.rows), reset_less=True)
        more = Signal()  # after the beat on offer
        m.d.comb += fetch.p.rows.eq(Mux(more, 0, rows))
        with m.If(fetch.valid & fetch.ready):
            m.d.sync += [
                fetch.p.value.eq(fetch.p.value + Cat(~fetch.p.paired, fetch.p.paired)),
                fetch.p.weights.eq(fetch.p.weights + 1),
                fetch.p.pair.eq(fetch.p.pair + fetch.p.paired),
                left.eq(left - 1),
                more.eq(more & (left != 1)),
                fetch.valid.eq(more),
            ]
        free = gate(m, "free", ~fetch.valid | (~more & fetch.ready))

        # An instruction is checked in one cycle and carried out in a later one.
        # The unfinished rows count downwards from zero, so that the check is one addition.
        behind = Signal(range(-2 * wait_max(spec), 1))
        mac_due = Signal()
        layer_due = Signal()
        end_due = Signal()
        passing = Signal()  # a STEP or a DRAIN is due
        fresh = step.valid & fetched & ~passing
        ends = fresh & (mac.opcode == Opcode.STEP)
        drains = fresh & (mac.opcode == Opcode.DRAIN) & ~behind[-1] & self.output_idle
        m.d.sync += [end_due.eq(ends), self.drained.eq(drains), passing.eq(ends | drains)]
        take_mac = mac_due & free
        moves_on = gate(m, "moves_on", layer_due | passing | (step.valid & ~fetched))
        m.d.comb += read.eq(gate(m, "reads", take_mac | moves_on))
        allowed = ~(behind + mac.wait)[len(behind) - 1]
        queued = Signal()  # a layer waits behind the one on offer
        moves = ~self.layer.valid | self.layer.ready
        m.d.sync += [
            mac_due.eq(Mux(mac_due, ~free, fresh & (mac.opcode == Opcode.MAC) & allowed)),
            layer_due.eq(~layer_due & fresh & (mac.opcode == Opcode.LAYER) & (~queued | moves)),
        ]
        restart = gate(m, "restart", (ends & end.wrap) | self.host.write[Region.STATUS])
        with m.If(gate(m, "counts", take_mac | moves_on | restart)):
            m.d.sync += counter.eq(Mux(restart, 0, counter + 1))
        with m.If(step.valid):
            m.d.sync += fetched.eq(1)
        with m.If(self.host.write[Region.STATUS]):
            m.d.sync += fetched.eq(0)

        record = Signal(range(spec.values))
        remaining = behind + self.retired
        m.d.sync += behind.eq(Mux(take_mac, remaining - mac.rows, remaining))
        with m.If(take_mac):
            m.d.sync += [
                fetch.valid.eq(1),
                fetch.p.value.eq(Mux(mac.in_record, mac.source + record, mac.source)),
                fetch.p.paired.eq(mac.paired),
                left.eq(mac.more_beats),
                more.eq(mac.more_beats != 0),
                rows.eq(mac.rows),
            ]

        # A layer's first MAC instruction starts both addresses at its weights.
        weights = register(m, "weights", layer.weights, when=layer_due)
        starting = Signal()
        m.d.sync += starting.eq(layer_due | (starting & ~take_mac))
        with m.If(starting & free):
            m.d.sync += [fetch.p.weights.eq(weights), fetch.p.pair.eq(weights)]

        following: Port = Signal.like(self.layer.p, name="following", reset_less=True)
        with m.If(~queued):
            m.d.sync += [
                following.first_row.eq(layer.first_row),
                following.slot.eq(
                    Cat(layer.turn[: address_bits(spec.layer_slots)], layer.polarized_layer)
                ),
                following.live.eq(step.p.live.word_select(layer.turn, spec.tiles)),
                following.emit.eq(step.p.emit.word_select(layer.turn, spec.tiles)),
                following.rewind.eq(layer.rewind),
            ]
        m.d.sync += [queued.eq(layer_due | (queued & ~moves)), self.layer.valid.eq(queued | ~moves)]
        m.d.comb += self.layer.p.eq(register(m, "offer", following, when=moves))

        m.d.comb += step.ready.eq(end_due)
        with m.If(end_due):
            m.d.sync += record.eq(Mux(step.p.rewind, 0, record + end.stride))
        m.d.sync += self.idle.eq(~behind[-1])
        return m
