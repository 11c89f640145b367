"""The division that ends a centroid."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f

from .pipeline import Port, add, invert_if

_FINER = f.VECTOR_FRACTION - f.TANH_FRACTION
_SPARE = f.SINE_FRACTION - _FINER  # the dividend's bits below the divisor's last
_STEPS = f.VECTOR_FRACTION + 1  # the last bit rounds


class Division(wiring.Component):
    """total / (eps + mass), without restoring, a bit a cycle.

    `total` is read with `load`, and `mass` until `done`. The `quotient` stays until it is `taken`.

    Latency: 16 cycles from `load` to `done`. Throughput: one division at a time.
    Format: the mass has 12 binary places and the total 22; eps is 2**-14. The quotient is Q1.14,
    rounded.
    """

    total: Port
    mass: Port
    load: Port
    done: Port
    quotient: Port
    taken: Port

    def __init__(self, *, mass_bits: int) -> None:
        super().__init__(
            {
                "total": In(signed(mass_bits + f.SINE_BITS)),
                "mass": In(mass_bits),
                "load": In(1),
                "done": Out(1),
                "quotient": Out(signed(f.CENTROID_BITS)),
                "taken": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        load, divisor = self.load, Cat(Const(1, _FINER), self.mass, Const(0))
        remainder = Signal(signed(len(divisor)))
        # The dividend's spare bits leave at the top as the quotient's enter at the bottom.
        bits = Signal(_STEPS, reset_less=True)
        step = Signal(range(_STEPS))
        dividing = Signal()

        subtract = ~remainder[-1]
        operand = Mux(load, self.total[_SPARE:], invert_if(subtract, divisor))
        with m.If(load | dividing):
            doubled = Cat(bits[-1] & ~load, remainder[:-1])
            m.d.sync += remainder.eq(add(doubled, operand, subtract & ~load))

        with m.If(load):
            m.d.sync += [
                bits.eq(self.total[:_SPARE].shift_left(len(bits) - _SPARE)),
                step.eq(0),
                dividing.eq(1),
            ]
        with m.Elif(dividing):
            m.d.sync += [bits.eq(Cat(subtract, bits)), step.eq(step + 1)]
            with m.If(step == _STEPS - 1):
                m.d.sync += [dividing.eq(0), self.done.eq(1)]
        with m.If(self.taken):
            m.d.sync += [remainder.eq(0), self.done.eq(0)]

        # The first bit shifted in is the inverted sign; the last is still in the remainder.
        m.d.comb += self.quotient.eq(Cat(bits[:-1], ~bits[-1]).as_signed() + subtract)
        return m
