"""The activation pipeline."""

from amaranth import Cat, Const, Module, Mux, signed

from axoncore.model import formats as f

from .memories import lookup_table
from .pipeline import Pipeline, Port, delay, invert_if, out_of_range, register


class Activation(Pipeline):
    """tanh, from a table in one block RAM; or `linear`; or with both flags, ReLU.

    Latency: 3 cycles. Throughput: a value a cycle.
    Format: tanh takes Q8.10, rounds it to 1/128 and gives Q3.12. The others keep the binary
    point, and saturate. `clipped` says that the value was outside VALUE_MIN..VALUE_MAX.
    """

    latency = 3

    def __init__(self) -> None:
        super().__init__(
            {"value": signed(f.MODULATED_BITS), "linear": 1, "rectify": 1},
            {"a": signed(f.VALUE_BITS), "clipped": 1},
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

        clipped = register(m, "clipped", out_of_range(value))
        was_negative = register(m, "was_negative", negative)
        passed = register(m, "passed", value[: f.VALUE_BITS])
        limited = Mux(clipped, Mux(was_negative, f.VALUE_MIN, f.VALUE_MAX), passed)
        zero = register(m, "zero", negative & self.i.p.rectify)
        rectified = register(m, "rectified", Mux(zero, 0, limited[: f.VALUE_BITS]))

        is_linear = register(m, "is_linear", self.i.p.linear)
        negate = register(m, "negate", was_negative & ~is_linear)
        magnitude = Mux(register(m, "linear", is_linear), rectified, entry.data)
        m.d.comb += [
            self.o.p.a.eq(register(m, "a", invert_if(negate, magnitude) + negate)),
            self.o.p.clipped.eq(delay(m, "was_clipped", clipped, 2)),
        ]
