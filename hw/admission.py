"""The door of the output stage: which row the next sum belongs to, and when it may come in."""

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import ROW, STEERS, Region, RowKind
from axoncore.model.spec import Cells, EngineSpec

from .memories import HOST_BUS, loaded_memory
from .pipeline import Port, gate, register, stream_of
from .sequencer import layer_fields

_FLAGS = ("polarized", "live", "emit", "steers", "rewind")
_ROW = data.StructLayout({**ROW, **dict.fromkeys(_FLAGS, 1)})


class Admission(wiring.Component):
    """Walk the rows of each `layer`, and be `ready` with the `row` and `offset` of the next sum.

    While `walking` a layer, the word of one row is `pending` at the memory's output. It is
    admitted into `row`, where it waits for its sum, unless the p that it needs is not yet `opened`,
    the Polarizer is not ready for another neuron, or a result is not yet `emitted`.
    `senders` says which tiles' streams asked for that result.

    Latency: 3 cycles from a layer to its first row. `ready` is a register.
    Throughput: a row a cycle, or without spare DSPs a polarized one every 2; an idle cycle
    between layers.
    """

    host: Port
    layer: Port
    sum_valid: Port
    ready: Port
    row: Port
    offset: Port
    start: Port
    opened: Port
    emitted: Port
    senders: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells) -> None:
        self._spec, self._cells = spec, cells
        super().__init__(
            {
                "host": In(HOST_BUS),
                "layer": In(stream_of(layer_fields(spec))),
                "sum_valid": In(1),
                "ready": Out(1),
                "row": Out(_ROW),
                "offset": Out(f.OFFSET_BITS),
                "start": Out(stream_of({"slot": layer_fields(spec)["slot"], "steers": 1})),
                "opened": In(1),
                "emitted": In(1),
                "senders": Out(spec.tiles),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, layer = self._spec, self.layer
        walking = Signal()
        pending = Signal()
        advance = Signal()
        admit = Signal()
        current = register(m, "current", layer.p, when=~pending)
        m.d.comb += layer.ready.eq(walking & ~pending)

        ahead = Signal(range(spec.rows), reset_less=True)
        layout: Port = data.StructLayout(dict(ROW))
        memory = partial(loaded_memory, m, self.host, depth=spec.rows)
        words = partial(memory, Region.ROWS, bits=layout.size)
        offsets = partial(memory, Region.OFFSETS, bits=f.OFFSET_BITS)
        room = self.sum_valid | ~self.ready
        # An offset is a stage behind its word. An iCE40 saves cells by delaying its address, and
        # an ECP5, whose block RAM is slow to answer, reads both early and delays what it has read.
        if self._cells == "ecp5":
            early_at = Signal.like(ahead, name="early_at")
            early = Cat(each(address=early_at, enable=advance) for each in (words, offsets))
            early = register(m, "early", early, when=advance)
            word = layout(early[: layout.size])
            offset = register(m, "offset", early[layout.size :], when=room)
        else:
            word = layout(words(address=ahead, enable=advance))
            offset = offsets(address=register(m, "index", ahead, when=advance), enable=room)
        within = walking & ~(pending & word.last)
        following = Mux(within, ahead + 1, layer.p.first_row)
        if self._cells == "ecp5":
            m.d.comb += early_at.eq(following)

        row: Port = Signal(_ROW, reset_less=True)
        polarized = word.kind == RowKind.POLARIZED
        steers = (word.kind == RowKind.OUTPUT) & (word.shift & STEERS).any()
        emit = ((word.kind == RowKind.OUTPUT) & current.emit.any()) | steers
        opened = Signal()
        emitting = Signal()
        spaced = 1 if spec.spare_dsps else ~(self.ready & row.polarized)
        needs_p = gate(m, "needs_p", polarized | steers)
        has_p = gate(m, "has_p", opened & spaced)
        passes = gate(m, "passes", room & ~emitting)
        m.d.comb += [
            admit.eq(pending & passes & (has_p | ~needs_p)),
            advance.eq(gate(m, "advances", admit | ~pending)),
            self.start.p.slot.eq(current.slot),
        ]
        m.d.sync += self.start.valid.eq(pending & needs_p & ~opened)
        m.d.sync += self.start.p.steers.eq(steers)

        with m.If(advance):
            m.d.sync += [ahead.eq(following), pending.eq(within), walking.eq(within | layer.valid)]
        with m.If(room):
            m.d.sync += [
                self.ready.eq(admit),
                row.shift.eq(word.shift),
                row.kind.eq(word.kind),
                row.last.eq(word.last),
                row.polarized.eq(polarized),
                row.live.eq(current.live[0]),
                row.emit.eq(emit),
                row.steers.eq(steers),
                row.rewind.eq(current.rewind & word.last),
            ]
        m.d.sync += opened.eq(pending & (opened | self.opened))
        with m.If(self.emitted):
            m.d.sync += emitting.eq(0)
        with m.If(admit & emit):
            m.d.sync += emitting.eq(1)
        m.d.comb += self.senders.eq(register(m, "senders", current.emit, when=~emitting))
        m.d.comb += [self.row.eq(row), self.offset.eq(offset)]
        return m
