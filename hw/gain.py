"""The gain that polarization gives a neuron."""

from amaranth import Const, Module, Mux, signed

from axoncore.model import formats as f

from .pipeline import Pipeline, Port, add, register
from .sine import sine


class Gain(Pipeline):
    """1 + alpha (d . p), with no multiplier; the neuron's bias travels along.

    With t the angle from p to d, and alpha = 2 sin(strength), the product alpha cos(t) is
    sin(t + strength) + sin(t - strength + half a turn): two reads of one table.

    Latency: 6 cycles. Throughput: a neuron every 2 cycles.
    Format: angles as in `formats`; the gain is Q2.10, and exactly 1 at strength 0.
    """

    latency = 6
    interval = 2

    def __init__(self) -> None:
        bias = signed(f.BIAS_BITS)
        super().__init__(
            {
                "direction": f.DIRECTION_BITS,
                "strength": f.STRENGTH_BITS,
                "bias": bias,
                "heading": f.HEADING_BITS,
            },
            {"gain": signed(f.GAIN_BITS), "bias": bias},
        )

    def stages(self, m: Module, valid: Port) -> None:
        neuron, bits = self.i.p, f.DIRECTION_BITS
        whole, half = neuron.heading[-bits:], neuron.heading[-bits - 1]
        between = register(m, "between", add(neuron.direction, ~whole, ~half)[:bits], when=valid[0])
        strength = register(m, "strength", neuron.strength, when=valid[0])

        second = valid[2]
        # Half a turn less the strength is, in two's complement, (strength ^ 0x1ff) + 1.
        spread = Mux(second, strength ^ (1 << bits - 1) - 1, strength) | Const(0, bits)
        wave = sine(m, register(m, "angle", add(between, spread, second)[:bits]))
        first = register(m, "first", wave + (1 << f.SINE_FRACTION))
        m.d.comb += self.o.p.gain.eq(register(m, "gain", first + wave))

        bias = neuron.bias
        for stage in range(0, self.latency, self.interval):
            bias = register(m, f"bias_{stage}", bias, when=valid[stage])
        m.d.comb += self.o.p.bias.eq(bias)
