"""From a lane's raw sum to a row's true sum, and from that to 16 bits."""

from amaranth import Cat, Module, Mux, Signal, signed

from axoncore.model import formats as f
from axoncore.model.program import ROW, RowKind

from .pipeline import Pipeline, Port, delay, fits, out_of_range, register

_SUM = signed(f.SUM_BITS)


class RowSum(Pipeline):
    """Add each row's offset, take out Winograd's x term, and join the bytes of 16-bit weights.

    A CORRECTION row, whose offset must be -1, is subtracted from the rows after it, up to the
    `last`. A LOW row is shifted down by 8 bits and added to the next. What these two kinds
    themselves put out has no meaning.

    Latency: 3 cycles. Throughput: a row a cycle.
    Format: 32 bits, modulo 2**32; exact whenever the true sum fits.
    """

    latency = 3

    def __init__(self) -> None:
        row = {"sum": _SUM, "offset": _SUM, "kind": ROW["kind"], "last": 1}
        super().__init__(row, {"sum": _SUM})

    def stages(self, m: Module, valid: Port) -> None:
        row = self.i.p
        offset = register(m, "with_offset", (row.sum + row.offset)[: f.SUM_BITS])

        minus_x_term = Signal(f.SUM_BITS)
        is_last = register(m, "is_last", row.last)
        is_correction = register(m, "is_correction", row.kind == RowKind.CORRECTION)
        with m.If(valid[1] & is_last):
            m.d.sync += minus_x_term.eq(0)
        with m.Elif(valid[1] & is_correction):
            m.d.sync += minus_x_term.eq(~offset)  # ~(x - 1) is -x
        corrected = register(m, "corrected", (offset + minus_x_term)[: f.SUM_BITS].as_signed())

        low = Signal(signed(f.SUM_BITS - 8))
        is_low = delay(m, "is_low", row.kind == RowKind.LOW, 2)
        with m.If(valid[2]):
            m.d.sync += low.eq(Mux(is_low, corrected.shift_right(8), 0))
        m.d.comb += self.o.p.sum.eq(register(m, "joined", corrected + low))


class Narrow(Pipeline):
    """Shift a sum right by `shift + SHIFT_MIN` and saturate it.

    Latency: 3 cycles. Throughput: a sum a cycle.
    Format: 32 bits in, VALUE_MIN..VALUE_MAX out. The shift floors, so a caller rounds by adding
    half a step to the row's offset.
    """

    latency = 3

    def __init__(self) -> None:
        super().__init__(
            {"sum": _SUM, "shift": ROW["shift"]}, {"value": signed(f.VALUE_BITS), "saturated": 1}
        )

    def stages(self, m: Module, valid: Port) -> None:
        total, shift = self.i.p.sum.shift_right(f.SHIFT_MIN), self.i.p.shift

        # By nibbles, then by bits. Bits above what the next stage reads collapse into one, which
        # differs from the sign if any of them did.
        wide, kept = total >> shift[2:].shift_left(2), f.VALUE_BITS + 2
        sign = total[-1]
        coarse = register(m, "coarse", Cat(wide[:kept], sign ^ ~fits(wide, kept + 1), sign))
        fine = register(m, "fine", coarse.as_signed() >> register(m, "by_bits", shift[:2]))

        saturated = out_of_range(fine)
        value = Mux(saturated, Mux(fine[-1], f.VALUE_MIN, f.VALUE_MAX), fine)
        m.d.comb += [
            self.o.p.value.eq(register(m, "value", value[: f.VALUE_BITS])),
            self.o.p.saturated.eq(register(m, "saturated", saturated)),
        ]
