"""The activation pipeline."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, signed

from axoncore.model import formats as f
from axoncore.model.spec import Cells

from .memories import look_up_slowly, lookup_table
from .pipeline import Pipeline, Port, add, delay, fits, invert_if, out_of_range, register


class Activation(Pipeline):
    """tanh, from a table in one block RAM; or `linear`; or with `rectify` too, ReLU.

    The table has tanh at the middle of each cell, and a small one in LUTs the line through it.

    Latency: 3 cycles. Throughput: a value a cycle.
    Format: tanh takes Q8.10 and gives Q3.12. The others keep the binary point, and saturate.
    `clipped` says that the value was outside VALUE_MIN..VALUE_MAX.
    """

    latency = 3

    def __init__(self, *, cells: Cells = "portable") -> None:
        self._cells = cells
        super().__init__(
            {"value": signed(f.MODULATED_BITS), "linear": 1, "rectify": 1},
            {"a": signed(f.VALUE_BITS), "clipped": 1},
        )

    def stages(self, m: Module, valid: Port) -> None:
        value = self.i.p.value
        near = (f.TANH_END - 1).bit_length()
        size = invert_if(value[-1], value[:near])
        in_cell, in_eighth = Signal(8), Signal(3)
        with m.If(~fits(value, near + 1)):
            m.d.comb += [in_cell.eq(-1), in_eighth.eq(value[2:5])]
        with m.Elif(size[11]):
            m.d.comb += [in_cell.eq(Cat(size[5:11], Const(0b11, 2))), in_eighth.eq(value[2:5])]
        with m.Elif(size[10]):
            m.d.comb += [in_cell.eq(Cat(size[4:10], Const(0b10, 2))), in_eighth.eq(value[1:4])]
        with m.Else():
            m.d.comb += [in_cell.eq(size[3:10]), in_eighth.eq(value[:3])]
        cell, eighth = register(m, "cell", in_cell), register(m, "eighth", in_eighth)
        if self._cells == "ecp5":
            (entry,) = look_up_slowly(m, "tanh", f.TANH_TABLE, [in_cell])
        else:
            table = lookup_table(m, "tanh", f.TANH_TABLE)
            m.d.comb += table.addr.eq(cell)
            entry = table.data
        lines = Array(Const(step, signed(6)) for step in f.TANH_LINES.ravel().tolist())
        line = lines[Cat(eighth, cell[-3:])]

        negative = register(m, "negative", value[-1])
        low = register(m, "low", value[: f.VALUE_BITS])
        linear = register(m, "linear", self.i.p.linear)
        clipped = register(m, "clipped", out_of_range(value))
        zero = register(m, "zero", value[-1] & self.i.p.rectify)
        limited = Mux(clipped, Mux(negative, f.VALUE_MIN, f.VALUE_MAX), low.as_signed())
        addend = register(m, "addend", Mux(zero, 0, Mux(linear, limited, line)))
        negate = register(m, "negate", negative & ~linear)
        middle = Mux(register(m, "bypass", linear), 0, Cat(entry, Const(0)).as_signed())
        m.d.comb += [
            self.o.p.a.eq(register(m, "a", add(invert_if(negate, middle), addend, negate))),
            self.o.p.clipped.eq(delay(m, "was_clipped", clipped, 2)),
        ]
