"""The normalize pipeline."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f

from .pipeline import Port, add, fits, gate, invert_if, register, stream_of
from .shifter import shift_right


class Normalize(wiring.Component):
    """unit(CORDIC_GAIN * reach * p + push), as a heading, from one CORDIC used twice.

    A job is four words: p's heading, the reach, and the push's x and y. The first two start a
    rotation that makes the vector along p; the engine sends them early, so that it is hidden
    behind the layer's neurons. The sum is then turned onto the x axis, which gives its angle.
    A heading cannot leave the unit circle, and needs neither a root nor a division.
    If `short` is set, the sum had no direction and the caller keeps the old heading.

    A flag beside the first word asks for another job, as in `model.arithmetic`:

    - `blend` has the heading and three vectors. The length of the first decides whether it counts,
      that of the second is the reach, and the third is the push. After each of the first two, p's
      own heading comes out, as `unchanged`.
    - `turn` has only the heading and the reach. The x of the rotated vector becomes TURN_ONE.

    Latency: 38 cycles from the last word. Throughput: a job every 79 cycles, or a blend every 157.
    A `quick` one shifts and adds in the same cycle: 19 from the last word, and a job every 41.
    Format: headings have 22 bits a turn, vectors are Q9.14 and no longer than VECTOR_LENGTH_MAX.
    The CORDIC's own shifts floor.
    """

    i: Port
    o: Port

    def __init__(self, *, quick: bool = False) -> None:
        self._quick = quick
        self.latency = (f.CORDIC_STEPS + 1) * (1 if quick else 2)
        super().__init__(
            {
                "i": In(stream_of({"word": signed(f.VECTOR_BITS), "blend": 1, "turn": 1})),
                "o": Out(stream_of({"heading": f.HEADING_BITS, "short": 1, "unchanged": 1})),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word = self.i.p.word
        x = Signal(signed(f.VECTOR_BITS))
        y = Signal(signed(f.VECTOR_BITS))
        z = Signal(signed(f.HEADING_BITS))
        step = Signal(range(f.CORDIC_STEPS))

        # The job's phase, one-hot. A blend measures lengths first, and z then stands still.
        phase = Signal(7, init=1)
        heading, reach, rotating, push_x, push_y, _measuring, done = (phase[k] for k in range(7))
        lengths, sizing = Signal(), Signal(name="sizing")
        turning = Signal()
        adding = Signal()
        unfed = Signal()  # a turn goes through the phases of the push without words
        m.d.comb += self.i.ready.eq(~turning & ~done & ~unfed)
        taken = (self.i.valid | unfed) & ~turning & ~done
        is_turn = register(m, "is_turn", self.i.p.turn, when=heading)

        # The rotation covers the right half plane; a p in the left one gets a negative reach.
        # A blend's reach keeps the sign that it has, and the rest of the sum is `flipped` to match.
        behind, flipped, silent = Signal(), Signal(), Signal()
        m.d.sync += behind.eq(
            Mux(heading, word[f.HEADING_BITS - 1] ^ word[f.HEADING_BITS - 2], behind)
        )

        # An iteration shifts in one cycle and adds in the next; a word takes the same path.
        iterate = turning & ~adding
        anticlockwise = Mux(rotating, ~z[-1], x[-1] ^ y[-1])
        # The step is counted again with a bit for each shift; `ones` is zero between turns.
        fours, ones = Signal(-(-f.CORDIC_STEPS // 4), init=1), Signal(4)
        x_shifted = shift_right(m, "x", x, fours, ones)
        y_shifted = shift_right(m, "y", y, fours, ones)
        angles = Array(Const(angle, signed(len(z))) for angle in f.ARCTANGENTS)
        arctangent = Mux(turning, angles[step], 0)
        lifts = unfed & push_y  # a turn has just cleared x, and now adds TURN_ONE
        given = gate(m, "given", Mux(turning | unfed, 0, word))
        to_x, offered = Signal.like(given, name="to_x"), self.i.valid & ~unfed
        one = f.TURN_ONE.bit_length() - 1
        lifted = gate(m, "lifted", (word[one] & ~turning & ~unfed) | lifts)
        m.d.comb += [to_x.eq(given), to_x[one].eq(lifted)]
        right_half = given[: f.HEADING_BITS - 1].as_signed()
        x_negated = Mux(reach, behind, flipped)
        x_loads, y_loads = (offered & (reach | push_x)) | lifts, offered & push_y
        for total, turned, loaded, subtract, loads, moves in (
            (x, y_shifted, to_x, Mux(turning, anticlockwise, x_negated), x_loads, 1),
            (y, x_shifted, given, Mux(turning, ~anticlockwise, flipped), y_loads, 1),
            (z, arctangent, right_half, turning & anticlockwise, offered & heading, ~lengths),
        ):
            name = total.name
            subtract = gate(m, f"{name}_subtract", subtract)
            operand = invert_if(subtract, (turned | loaded)[: len(total)].as_signed())
            operand = operand if total is z else gate(m, f"{name}_term", operand)
            enable = Signal(name=f"{name}_enable")
            due = enable.eq((iterate & moves) | loads)
            if self._quick:
                m.d.comb += due
            else:
                m.d.sync += [due, adding.eq(taken | iterate)]
                operand = register(m, f"{name}_operand", operand)
                subtract = register(m, f"{name}_carry", subtract)
            with m.If(enable):
                m.d.sync += total.eq(add(total, operand, subtract))

        last_step = Signal()
        with m.If(iterate):
            m.d.sync += [step.eq(step + 1), last_step.eq(step == f.CORDIC_STEPS - 1 - self._quick)]
            m.d.sync += ones.eq(ones.rotate_left(1))
            with m.If(ones[-1]):
                m.d.sync += fours.eq(fours << 1)
        with m.If(taken):
            m.d.sync += ones[0].eq(reach | push_y)
            m.d.sync += [phase.eq(phase.rotate_left(1)), turning.eq(reach | push_y)]
            with m.If(heading & self.i.p.blend):
                m.d.sync += [reach.eq(0), push_x.eq(1), lengths.eq(1)]
        with m.If(last_step):
            m.d.sync += [phase.eq(phase.rotate_left(1)), turning.eq(0), step.eq(0), last_step.eq(0)]
            m.d.sync += [unfed.eq(is_turn & rotating), fours.eq(1), ones.eq(0)]

        # A sum in the left half plane ends on the negative x axis, half a turn from z.
        m.d.comb += [
            self.o.valid.eq(done),
            self.o.p.heading.eq(Cat(z[:-1], z[-1] ^ Mux(lengths, behind, x[-1] ^ flipped))),
            self.o.p.short.eq(~lengths & (silent | fits(x, f.SHORT_BITS + 1))),
            self.o.p.unchanged.eq(lengths),
        ]
        ends = done & self.o.ready
        with m.If(ends):
            m.d.sync += [done.eq(0), sizing.eq(lengths & ~sizing)]
            with m.If(sizing):
                m.d.sync += [lengths.eq(0), rotating.eq(1), turning.eq(1), ones[0].eq(1)]
                m.d.sync += flipped.eq(behind ^ x[-1])
            with m.Elif(lengths):
                m.d.sync += [push_x.eq(1), silent.eq(fits(x, f.REQUEST_BITS + 1))]
            with m.Else():
                m.d.sync += [heading.eq(1), flipped.eq(0), silent.eq(0)]
        # Stated last and flatly, these become resets, so that no LUT follows the adders.
        x_ends = (ends & ~sizing) | (unfed & push_x)
        for total, clears in ((x, x_ends), (y, ends), (z, ends & ~lengths)):
            with m.If(clears):
                m.d.sync += total.eq(0)
        return m
