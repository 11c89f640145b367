"""The centroid pipeline."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.spec import address_bits

from . import multiplier, sine
from .pipeline import Port, add, invert_if, register, stream_of, valid_after

_FINER = f.VECTOR_FRACTION - f.TANH_FRACTION
_QUOTIENT_STEPS = f.VECTOR_FRACTION + 1  # the last bit rounds

BORROWED_MULTIPLIER = wiring.Signature(
    {
        "magnitude": Out(f.TANH_FRACTION),
        "sine": Out(signed(f.SINE_BITS)),
        "product": In(signed(f.TANH_FRACTION + f.SINE_BITS)),
    }
)
"""The `product` is exact, and comes `multiplier.LATENCY` cycles after its factors."""


class Centroid(wiring.Component):
    """c = sum(|a| d) / (eps + sum(|a|)) over a layer of up to `neurons`; x leaves first, then y.

    Latency: 26 cycles from the `last` neuron to x, and 17 more to y.
    Throughput: a neuron every 2 cycles; none while it divides.
    Format: a is Q0.12 and above -1, d an angle of 1,024 steps, eps 2**-14. The sums are exact and
    c is rounded once, to Q1.14. A silent layer gives zero.
    Backpressure: `i.ready` is a register, and `o.p.c` is zero unless `o.valid`.
    """

    i: Port
    o: Port
    multiplier: Port
    latency = 26

    def __init__(self, *, neurons: int) -> None:
        self._mass_bits = f.TANH_FRACTION + address_bits(neurons)
        neuron = {"a": signed(f.TANH_BITS), "direction": f.DIRECTION_BITS, "last": 1}
        component = {"c": signed(f.CENTROID_BITS)}
        streams = {"i": In(stream_of(neuron)), "o": Out(stream_of(component))}
        super().__init__(streams | {"multiplier": Out(BORROWED_MULTIPLIER)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        neuron = self.i.p
        taken = self.i.valid & self.i.ready
        busy = Signal()
        ended = Signal()
        m.d.comb += self.i.ready.eq(~busy)
        m.d.sync += busy.eq(taken | ended)
        with m.If(taken & neuron.last):
            m.d.sync += ended.eq(1)

        # |a| cos, then |a| sin, through one table and one multiplier.
        to_product = 1 + sine.LATENCY + multiplier.LATENCY
        valid = valid_after(m, "valid", taken, to_product + 1)
        angle = Signal(f.DIRECTION_BITS, reset_less=True)
        with m.If(valid[1]):
            m.d.sync += angle[-2:].eq(angle[-2:] - 1)
        with m.Else():
            m.d.sync += angle.eq(Cat(neuron.direction[:-2], neuron.direction[-2:] + 1))
        a = register(m, "a", neuron.a, when=~busy)
        magnitude = (invert_if(a[-1], a[:-1]) + a[-1])[: f.TANH_FRACTION]
        magnitude = register(m, "magnitude", magnitude, when=valid[2])
        m.d.comb += [
            self.multiplier.magnitude.eq(magnitude),
            self.multiplier.sine.eq(sine.sine(m, angle)),
        ]

        # The two sums take turns at one adder; between neurons, x is in front.
        mass = Signal(self._mass_bits)
        front = Signal(signed(self._mass_bits + f.SINE_BITS))
        back = Signal.like(front)
        rotate = Signal()
        turn = Signal()
        finished = Signal()
        m.d.sync += rotate.eq(valid[to_product - 1] | valid[to_product] | turn)
        with m.If(rotate):
            m.d.sync += [back.eq(front + self.multiplier.product), front.eq(back)]
        with m.If(valid[3]):
            m.d.sync += mass.eq(mass + magnitude)
        with m.If(finished):
            m.d.sync += [mass.eq(0), front.eq(0), back.eq(0), ended.eq(0)]

        summed = register(m, "summed", ended & valid[-2] & ~valid[1:-2].any())
        self._divide(m, front, Cat(Const(1, _FINER), mass), summed, turn, finished)
        return m

    def _divide(
        self, m: Module, dividend: Port, divisor: Port, start: Port, turn: Port, finished: Port
    ) -> None:
        """Non-restoring division, a bit a cycle, of the dividend before and after a `turn`."""
        spare = f.SINE_FRACTION - _FINER  # the dividend's bits below the divisor's last
        remainder = Signal(signed(len(divisor) + 1))
        # The dividend's spare bits leave at the top as the quotient's enter at the bottom.
        bits = Signal(_QUOTIENT_STEPS, reset_less=True)
        step = Signal(range(_QUOTIENT_STEPS))
        loading = Signal()
        dividing = Signal()
        done = Signal()
        second = Signal()

        subtract = ~remainder[-1]
        operand = Mux(loading, dividend[spare:], invert_if(subtract, Cat(divisor, Const(0))))
        with m.If(loading | dividing):
            doubled = Cat(bits[-1] & ~loading, remainder[:-1])
            m.d.sync += remainder.eq(add(doubled, operand, subtract & ~loading))

        m.d.sync += [loading.eq(start), finished.eq(0)]
        with m.If(loading):
            m.d.comb += turn.eq(1)
            m.d.sync += [
                bits.eq(dividend[:spare].shift_left(len(bits) - spare)),
                step.eq(0),
                dividing.eq(1),
            ]
        with m.Elif(dividing):
            m.d.sync += [bits.eq(Cat(subtract, bits)), step.eq(step + 1)]
            with m.If(step == _QUOTIENT_STEPS - 1):
                m.d.sync += [dividing.eq(0), done.eq(1)]

        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(~self.o.valid | self.o.ready):
            # The first bit shifted in is the inverted sign; the last is still in the remainder.
            c = Cat(bits[:-1], ~bits[-1]).as_signed() + subtract
            m.d.sync += self.o.p.c.eq(Mux(done & ~self.o.valid, c, 0))
        with m.If(done & ~self.o.valid):
            m.d.sync += [
                self.o.valid.eq(1),
                remainder.eq(0),
                done.eq(0),
                second.eq(~second),
                loading.eq(~second),
                finished.eq(second),
            ]
