"""The decay of p's velocity."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f

from .pipeline import Port, stream_of


class Decay(wiring.Component):
    """mu * v, by shifting and adding.

    It works on `i.p` in place, so the input is taken only as the result appears.

    Latency: 14 cycles from `i.valid`. Throughput: a product every 15 cycles.
    Format: v has 24 bits, mu is a fraction of 14 bits, and the result is rounded.
    """

    i: Port
    o: Port
    latency = f.MU_BITS

    def __init__(self) -> None:
        v = signed(f.VECTOR_BITS)
        super().__init__(
            {"i": In(stream_of({"v": v, "mu": f.MU_BITS})), "o": Out(stream_of({"v": v}))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step = Signal(range(f.MU_BITS))
        # The start value is shifted down to half a step, which rounds.
        total = Signal(signed(f.VECTOR_BITS), init=1 << f.MU_BITS - 1)
        m.d.comb += self.o.p.v.eq(total)
        # mu's next bit is picked a cycle ahead, to keep the multiplexer away from the adder.
        picked = Signal()
        started = Signal()
        bit = Mux(started, picked, self.i.p.mu[0])

        with m.If(self.o.valid):
            with m.If(self.o.ready):
                m.d.sync += [self.o.valid.eq(0), total.eq(total.init)]
        with m.Elif(self.i.valid):
            m.d.sync += [
                total.eq(Mux(bit, total + self.i.p.v, total).shift_right(1)),
                picked.eq(self.i.p.mu[1:].bit_select(step, 1)),
                started.eq(1),
                step.eq(step + 1),
            ]
            with m.If(step == f.MU_BITS - 1):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += [step.eq(0), started.eq(0), self.o.valid.eq(1)]
        return m
