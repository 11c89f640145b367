"""The centroid pipeline."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.spec import Cells, address_bits

from . import multiplier, sine
from .cells import DSP_LATENCY, dsp_product
from .division import Division
from .pipeline import Port, delay, invert_if, register, stream_of, valid_after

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

    The two axes take turns at one table, one borrowed `multiplier` and one Division. Given a `dsp`,
    each axis has its own.

    Latency: 26 cycles from the `last` neuron to x, and 17 more to y; with DSPs, 23 and 1.
    Throughput: a neuron every 2 cycles, or with DSPs every cycle; none while it divides.
    Format: a is Q0.12 and above -1, d an angle of 1,024 steps, eps 2**-14. The sums are exact and
    c is rounded once, to Q1.14. A silent layer gives zero.
    Backpressure: `i.ready` is a register, and `o.p.c` is zero unless `o.valid`.
    """

    i: Port
    o: Port
    multiplier: Port

    def __init__(self, *, neurons: int, dsp: Cells | None = None) -> None:
        self._mass_bits, self._dsp = f.TANH_FRACTION + address_bits(neurons), dsp
        self.latency, self.interval = (23, 1) if dsp else (26, 2)
        neuron = {"a": signed(f.TANH_BITS), "direction": f.DIRECTION_BITS, "last": 1}
        component = {"c": signed(f.CENTROID_BITS)}
        streams = {"i": In(stream_of(neuron)), "o": Out(stream_of(component))}
        super().__init__(streams | {"multiplier": Out(BORROWED_MULTIPLIER)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        taken = self.i.valid & self.i.ready
        busy = Signal()
        ended = Signal()
        ends = taken & self.i.p.last
        m.d.comb += self.i.ready.eq(~busy)
        m.d.sync += busy.eq(ended | (ends if self._dsp else taken))
        with m.If(ends):
            m.d.sync += ended.eq(1)

        mass = Signal(self._mass_bits)
        totals = [Signal(signed(len(mass) + f.SINE_BITS), name=f"total_{k}") for k in range(2)]
        divisions = [Division(mass_bits=len(mass)) for _ in range(2 // self.interval)]
        for k, division in enumerate(divisions):
            m.submodules[f"division_{k}"] = division
            m.d.comb += [division.total.eq(totals[k]), division.mass.eq(mass)]

        second = Signal()  # y is the next to leave
        first, last = divisions[0], divisions[-1]
        room = ~self.o.valid | self.o.ready
        leaving = Mux(second, last.done, first.done) & (room if self._dsp else ~self.o.valid)
        with m.If(room):
            c = Mux(second, last.quotient, first.quotient)
            m.d.sync += [self.o.valid.eq(leaving), self.o.p.c.eq(Mux(leaving, c, 0))]
        with m.If(leaving):
            m.d.sync += second.eq(~second)

        load = Signal()
        if self._dsp:
            summed = self._side_by_side(m, taken, mass, totals, self._dsp)
            m.d.comb += [first.taken.eq(leaving & ~second), last.taken.eq(leaving & second)]
            m.d.sync += load.eq(summed)
        else:
            summed = self._by_turns(m, taken, ended, mass, totals, load)
            m.d.comb += first.taken.eq(leaving)
            m.d.sync += load.eq(summed | (leaving & ~second))
        m.d.comb += [division.load.eq(load) for division in divisions]

        finished = Signal()
        m.d.sync += finished.eq(leaving & second)
        with m.If(finished):
            m.d.sync += [mass.eq(0), Cat(totals).eq(0), ended.eq(0)]
        return m

    def _by_turns(
        self, m: Module, taken: Port, ended: Port, mass: Port, totals: list[Port], load: Port
    ) -> Port:
        """Sum |a| cos, then |a| sin. Returns a pulse for when both sums are whole."""
        neuron, to_product = self.i.p, 1 + sine.LATENCY + multiplier.LATENCY
        valid = valid_after(m, "valid", taken, to_product + 1)
        angle = Signal(f.DIRECTION_BITS, reset_less=True)
        with m.If(valid[1]):
            m.d.sync += angle[-2:].eq(angle[-2:] - 1)
        with m.Else():
            m.d.sync += angle.eq(_quarter_on(neuron.direction))
        a = register(m, "a", neuron.a, when=self.i.ready)
        magnitude = register(m, "magnitude", _magnitude(a), when=valid[2])
        m.d.comb += [
            self.multiplier.magnitude.eq(magnitude),
            self.multiplier.sine.eq(sine.sine(m, angle)),
        ]
        with m.If(valid[3]):
            m.d.sync += mass.eq(mass + magnitude)

        # Between neurons x is in front, and loading it into the Division brings y there.
        (front, back), rotate = totals, Signal()
        m.d.sync += rotate.eq(valid[to_product - 1] | valid[to_product] | load)
        with m.If(rotate):
            m.d.sync += [back.eq(front + self.multiplier.product), front.eq(back)]
        summed = Signal()
        m.d.sync += summed.eq(ended & valid[-2] & ~valid[1:-2].any())
        return summed

    def _side_by_side(
        self, m: Module, taken: Port, mass: Port, totals: list[Port], dsp: Cells
    ) -> Port:
        """Sum |a| cos and |a| sin. Returns a pulse in the cycle of the last addition."""
        neuron, to_sine = self.i.p, 1 + sine.LATENCY
        valid = valid_after(m, "valid", taken, to_sine + DSP_LATENCY)
        magnitude = delay(m, "magnitude", _magnitude(register(m, "a", neuron.a)), sine.LATENCY)
        with m.If(valid[to_sine]):
            m.d.sync += mass.eq(mass + magnitude)
        waves = sine.two_sines(m, [_quarter_on(neuron.direction), neuron.direction])
        for k, (total, wave) in enumerate(zip(totals, waves, strict=True)):
            product = dsp_product(m, f"dsp_{k}", Cat(magnitude, Const(0)).as_signed(), wave, dsp)
            with m.If(valid[-1]):
                m.d.sync += total.eq(total + product)
        return valid_after(m, "ending", taken & neuron.last, to_sine + DSP_LATENCY)[-1]


def _quarter_on(direction: Port) -> Port:
    return Cat(direction[:-2], direction[-2:] + 1)[: f.DIRECTION_BITS]


def _magnitude(a: Port) -> Port:
    return (invert_if(a[-1], a[:-1]) + a[-1])[: f.TANH_FRACTION]
