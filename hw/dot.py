"""The dot-product pipeline."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.spec import Cells

from .cells import Mac
from .pipeline import Port, gate, own_register, register, stream_of

_VALUE, _SUM = signed(f.VALUE_BITS), signed(f.SUM_BITS)
SUMS = stream_of({"sum": _SUM, "paired": 1, "minus_x_term": _SUM})
_SECTION = 8  # lanes
_SHARED = data.StructLayout(
    {"x0": _VALUE, "x1": _VALUE} | dict.fromkeys(("clear", "hold", "capture", "shifts"), 1)
)


def value_fields(lanes: int) -> dict[str, Any]:
    return {"x0": _VALUE, "x1": _VALUE, "paired": 1, "rows": range(lanes + 1)}


def weight_fields(lanes: int) -> dict[str, Any]:
    return dict.fromkeys(("w0", "w1"), data.ArrayLayout(signed(8), lanes))


class DotProduct(wiring.Component):
    """Multiply a vector by up to `lanes` rows of weights, two columns in each beat.

    Every lane sums (x0 + w1)(x1 + w0), Winograd's inner product: x0 w0 + x1 w1, plus the terms
    x0 x1 and w0 w1, which `RowSum` takes out. With x1 and w1 zero the sum is the plain one.
    A beat whose `rows` is not zero ends the group, and that many sums leave, lane 0 first.
    They are `paired` if any beat was.

    If it is `spread` over a large chip, one more multiplier gives `minus_x_term`, and each section
    of lanes has a register for what they all share. The lanes then run a cycle late, so `sum` comes
    a cycle after the rest of its item.

    Latency: 4 cycles from a group's last beat to its first sum.
    Throughput: a beat and a sum a cycle, each with one idle cycle between groups.
    Format: x in VALUE_MIN..VALUE_MAX, w in signed bytes, sums modulo 2**32.
    Backpressure: one finished group waits in the drain and another in the accumulators.
    `i.ready` is a register.
    """

    i: Port
    o: Port
    latency = 4

    def __init__(self, *, lanes: int, spread: bool = False, cells: Cells = "portable") -> None:
        self._lanes, self._spread, self._cells = lanes, spread, cells
        beats = stream_of(value_fields(lanes) | weight_fields(lanes))
        super().__init__({"i": In(beats), "o": Out(SUMS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat = self.i.p
        taken = self.i.valid & self.i.ready
        popped = self.o.valid & self.o.ready

        # A finished group claims the drain, is captured into it, and then shifts out.
        accepting = Signal(init=1)
        claimed = Signal()
        capture = Signal()
        just_ended = Signal()
        settling = Signal()
        in_adders = Signal()
        rows = register(m, "rows", beat.rows, when=accepting)
        left = Signal.like(rows, name="left")
        ends = taken & beat.rows.any()
        one_left = Signal()
        emptied = one_left & self.o.ready
        claim = gate(m, "claim", ~accepting & (~claimed | emptied))
        will_capture = (claim & ~just_ended) | settling
        m.d.comb += self.i.ready.eq(accepting)
        m.d.sync += [
            just_ended.eq(ends),
            settling.eq(claim & just_ended),
            capture.eq(will_capture),
            in_adders.eq(taken),
        ]
        with m.If(ends):
            m.d.sync += accepting.eq(0)
        with m.If(popped):
            m.d.sync += [left.eq(left - 1), one_left.eq(~one_left & (left == 2))]
        with m.If(~claimed | one_left):
            m.d.sync += left.eq(rows)
        with m.If(emptied):
            m.d.sync += [self.o.valid.eq(0), claimed.eq(0)]
        paired = Signal()
        m.d.sync += paired.eq(~claim & (paired | (taken & beat.paired)))
        with m.If(claim):
            m.d.sync += self.o.p.paired.eq(paired)
            m.d.sync += [accepting.eq(1), claimed.eq(1)]
        with m.If(capture):
            m.d.sync += [self.o.valid.eq(1), one_left.eq(left == 1)]

        # The accumulators have no reset of their own, so they are cleared after one.
        was_reset = Signal(init=1)
        m.d.sync += was_reset.eq(0)
        clear = register(m, "clear", will_capture | was_reset)
        hold = register(m, "hold", ~(in_adders | will_capture | was_reset))

        def total(name: str, a: Port, b: Port, control: Port) -> Port:
            m.submodules[name] = mac = Mac(cells=self._cells)
            m.d.comb += [mac.a.eq(a), mac.b.eq(b)]
            m.d.comb += [mac.clear.eq(control.clear), mac.hold.eq(control.hold)]
            return mac.total

        shared: Port = Signal(_SHARED, name="shared")
        shifts = gate(m, "shifts", capture | popped)
        m.d.comb += shared.eq(Cat(beat.x0, beat.x1, clear, hold, capture, shifts))
        sections, w0, w1 = [shared] * -(-self._lanes // _SECTION), beat.w0, beat.w1
        if self._spread:
            measured = total("mac_x", -beat.x0, beat.x1, shared)
            m.d.comb += self.o.p.minus_x_term.eq(register(m, "measured", measured, when=capture))
            sections = [own_register(m, f"section_{k}", shared) for k in range(len(sections))]
            w0, w1 = register(m, "w0", w0), register(m, "w1", w1)

        behind: Any = None
        for lane in reversed(range(self._lanes)):
            near = sections[lane // _SECTION]
            own = total(f"mac_{lane}", near.x0 + w1[lane], near.x1 + w0[lane], near)
            incoming = own if behind is None else Mux(near.capture, own, behind)
            behind = register(m, f"drain_{lane}", incoming, when=near.shifts)
        m.d.comb += self.o.p.sum.eq(behind)
        return m
