"""The normalize pipeline."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f

from .pipeline import Port, add, fits, invert_if, register, stream_of


class Normalize(wiring.Component):
    """unit(CORDIC_GAIN * reach * p + push), as a heading, from one CORDIC used twice.

    A job is four words: p's heading, the reach, and the push's x and y. The first two start a
    rotation that makes the vector along p; the engine sends them early, so that it is hidden
    behind the layer's neurons. The sum is then turned onto the x axis, which gives its angle.
    A heading cannot leave the unit circle, and needs neither a root nor a division.
    If `short` is set, the sum had no direction and the caller keeps the old heading.

    Latency: 38 cycles from the last word. Throughput: a job every 79 cycles.
    Format: headings have 22 bits a turn, vectors are Q9.14 and no longer than VECTOR_LENGTH_MAX.
    The CORDIC's own shifts floor.
    """

    i: Port
    o: Port
    latency = 2 * f.CORDIC_STEPS + 2

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(stream_of({"word": signed(f.VECTOR_BITS)})),
                "o": Out(stream_of({"heading": f.HEADING_BITS, "short": 1})),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word = self.i.p.word
        x = Signal(signed(f.VECTOR_BITS))
        y = Signal(signed(f.VECTOR_BITS))
        z = Signal(signed(f.HEADING_BITS))
        step = Signal(range(f.CORDIC_STEPS))

        # The job's phase, one-hot.
        phase = Signal(7, init=1)
        heading, reach, rotating, push_x, push_y, _measuring, done = (phase[k] for k in range(7))
        turning = Signal()
        adding = Signal()
        m.d.comb += self.i.ready.eq(~turning & ~done)
        taken = self.i.valid & self.i.ready

        # The rotation covers the right half plane; a p in the left one gets a negative reach.
        behind = Signal()
        m.d.sync += behind.eq(
            Mux(heading, word[f.HEADING_BITS - 1] ^ word[f.HEADING_BITS - 2], behind)
        )

        # An iteration shifts in one cycle and adds in the next; a word takes the same path.
        iterate = turning & ~adding
        anticlockwise = Mux(rotating, ~z[-1], x[-1] ^ y[-1])
        arctangent = Array(Const(angle, signed(len(z))) for angle in f.ARCTANGENTS)[step]
        right_half = word[: f.HEADING_BITS - 1].as_signed()
        for total, turned, loaded, subtract, load in (
            (x, y >> step, word, Mux(turning, anticlockwise, reach & behind), reach | push_x),
            (y, x >> step, word, turning & ~anticlockwise, push_y),
            (z, arctangent, right_half, turning & anticlockwise, heading),
        ):
            name = total.name
            operand = invert_if(subtract, Mux(turning, turned, loaded))
            operand = register(m, f"{name}_operand", operand)
            carry = register(m, f"{name}_carry", subtract)
            enable = Signal(name=f"{name}_enable")
            m.d.sync += enable.eq(iterate | (load & self.i.valid))
            with m.If(enable):
                m.d.sync += total.eq(add(total, operand, carry))

        m.d.sync += adding.eq(taken | iterate)
        last_step = Signal()
        with m.If(iterate):
            m.d.sync += [step.eq(step + 1), last_step.eq(step == f.CORDIC_STEPS - 1)]
        with m.If(taken):
            m.d.sync += [phase.eq(phase.rotate_left(1)), turning.eq(reach | push_y)]
        with m.If(last_step):
            m.d.sync += [phase.eq(phase.rotate_left(1)), turning.eq(0), step.eq(0), last_step.eq(0)]

        # A sum in the left half plane ends on the negative x axis, half a turn from z.
        m.d.comb += [
            self.o.valid.eq(done),
            self.o.p.heading.eq(Cat(z[:-1], z[-1] ^ x[-1])),
            self.o.p.short.eq(fits(x, f.SHORT_BITS + 1)),
        ]
        with m.If(done & self.o.ready):
            m.d.sync += [phase.eq(1), x.eq(0), y.eq(0), z.eq(0)]
        return m
