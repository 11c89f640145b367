"""The two pipelines that turn a neuron's z into its activation."""

from amaranth import Cat, Const, Module, Mux, signed

from axoncore.model import formats as f

from . import multiplier
from .memories import lookup_table
from .pipeline import Pipeline, Port, delay, invert_if, out_of_range, register


class Modulate(Pipeline):
    """z * gain + bias.

    Latency: 4 cycles. Throughput: a value a cycle.
    Format: z Q5.10, gain Q2.10, bias Q4.9. The result is Q8.10, rounded, and cannot overflow.
    """

    latency = multiplier.LATENCY

    def __init__(self) -> None:
        super().__init__(
            {"z": signed(f.VALUE_BITS), "gain": signed(f.GAIN_BITS), "bias": signed(f.BIAS_BITS)},
            {"value": signed(f.MODULATED_BITS)},
        )

    def stages(self, m: Module, valid: Port) -> None:
        below_bias = f.SINE_FRACTION + f.Z_FRACTION - f.BIAS_FRACTION
        half = Const(1 << f.SINE_FRACTION - 1, below_bias)
        addend = Cat(half, self.i.p.bias).as_signed()
        product = multiplier.multiply_add(m, self.i.p.z, self.i.p.gain, addend)
        m.d.comb += self.o.p.value.eq(product.shift_right(f.SINE_FRACTION))


class Activation(Pipeline):
    """tanh, from a table in one block RAM, or ReLU.

    Latency: 3 cycles. Throughput: a value a cycle.
    Format: tanh takes Q8.10, rounds it to 1/128 and gives Q3.12. ReLU keeps the binary point
    and saturates at VALUE_MAX.
    """

    latency = 3

    def __init__(self) -> None:
        super().__init__(
            {"value": signed(f.MODULATED_BITS), "relu": 1}, {"a": signed(f.VALUE_BITS)}
        )

    def stages(self, m: Module, valid: Port) -> None:
        value, negative = self.i.p.value, self.i.p.value[-1]

        # |round(value / step)|: inverting and adding the rounding bit negates as well.
        halves = invert_if(negative, value[f.Z_FRACTION - f.TANH_STEP_FRACTION - 1 : -1])
        near = f.TANH_STEPS.bit_length()
        step = register(m, "step", (halves[:near] + 1)[1:])
        far = register(m, "far", halves[near:].any()) | step[-1]

        entry = lookup_table(m, "tanh_table", f.TANH_TABLE)
        with m.If(far):
            m.d.comb += entry.addr.eq(-1)
        with m.Elif(step[8]):
            m.d.comb += entry.addr.eq(Cat(step[2:8], Const(0b11, 2)))
        with m.Elif(step[7]):
            m.d.comb += entry.addr.eq(Cat(step[1:7], Const(0b10, 2)))
        with m.Else():
            m.d.comb += entry.addr.eq(step[:7])

        too_high = register(m, "too_high", out_of_range(value))
        limited = Mux(too_high, f.VALUE_MAX, register(m, "passed", value[: f.VALUE_BITS - 1]))
        was_negative = register(m, "was_negative", negative)
        rectified = register(m, "rectified", Mux(was_negative, 0, limited))

        relu = delay(m, "relu", self.i.p.relu, 2)
        negate = register(m, "negate", was_negative & ~register(m, "is_relu", self.i.p.relu))
        magnitude = Cat(Mux(relu, rectified, entry.data), Const(0))
        m.d.comb += self.o.p.a.eq(register(m, "a", invert_if(negate, magnitude) + negate))
