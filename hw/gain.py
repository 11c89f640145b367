"""The gain that polarization gives a neuron."""

from amaranth import Const, Module, Mux, signed

from axoncore.model import formats as f

from .pipeline import Pipeline, Port, add, register
from .sine import sine, two_sines


class Gain(Pipeline):
    """1 + alpha (d . p), with no multiplier; the neuron's bias travels along.

    With t the angle from p to d, and alpha = 2 sin(strength), the product alpha cos(t) is
    sin(t + strength) + sin(t - strength + half a turn): two reads of one table, which come
    together if it is `quick`.

    Latency: 6 cycles, or 5 if quick. Throughput: a neuron every 2 cycles, or every cycle.
    Format: angles as in `formats`; the gain is Q2.10, and exactly 1 at strength 0.
    """

    def __init__(self, *, quick: bool = False) -> None:
        self.latency, self.interval = (5, 1) if quick else (6, 2)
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

        def angle(second: Port) -> Port:
            # Half a turn less the strength is, in two's complement, (strength ^ 0x1ff) + 1.
            spread = Mux(second, strength ^ (1 << bits - 1) - 1, strength) | Const(0, bits)
            return add(between, spread, second)[:bits]

        one = 1 << f.SINE_FRACTION
        if self.interval == 1:
            first, second = two_sines(m, [angle(Const(0)), angle(Const(1))])
            gain = first + second + one
        else:
            wave = sine(m, register(m, "angle", angle(valid[2])))
            gain = register(m, "first", wave + one) + wave
        m.d.comb += self.o.p.gain.eq(register(m, "gain", gain))

        bias = neuron.bias
        for stage in range(0, self.latency, self.interval):
            bias = register(m, f"bias_{stage}", bias, when=valid[stage])
        m.d.comb += self.o.p.bias.eq(bias)
