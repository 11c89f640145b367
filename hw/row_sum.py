"""From a lane's raw sum to a row's true sum, and from that to 16 bits."""

from amaranth import Cat, Module, Mux, Signal, signed

from axoncore.model import formats as f
from axoncore.model.program import ROW, RowKind

from .pipeline import Pipeline, Port, delay, fits, out_of_range, register

_SUM = signed(f.SUM_BITS)
_SHIFTED = {"low": f.VALUE_BITS, "negative": 1, "far": 1}


class RowSum(Pipeline):
    """Add each row's offset, take out Winograd's x term, and join the bytes of 16-bit weights.

    A CORRECTION row, whose offset must be -1, is subtracted from the rows after it for as long as
    they are `paired`, across layers too. Where the dot product has `measured` the term, each row
    brings its `minus_x_term` instead, and its `sum` a cycle later. A LOW row is shifted down by 8
    bits and added to the next. What these two kinds themselves put out has no meaning.

    Latency: 3 cycles. Throughput: a row a cycle. A sum stays until the next one comes.
    Format: 32 bits, modulo 2**32, and an offset of 24; exact whenever the true sum fits.
    """

    latency = 3

    def __init__(self, *, measured: bool = False) -> None:
        self._measured = measured
        row = {"sum": _SUM, "offset": signed(f.OFFSET_BITS), "kind": ROW["kind"]}
        super().__init__(row | {"paired": 1, "minus_x_term": _SUM}, {"sum": _SUM})

    def stages(self, m: Module, valid: Port) -> None:
        row = self.i.p
        if self._measured:
            terms = register(m, "terms", (row.minus_x_term + row.offset)[: f.SUM_BITS]), row.sum
        else:
            offset = register(m, "with_offset", (row.sum + row.offset)[: f.SUM_BITS])
            minus_x_term = Signal(f.SUM_BITS, reset_less=True)
            is_correction = register(m, "is_correction", row.kind == RowKind.CORRECTION)
            with m.If(valid[0] & ~row.paired):
                m.d.sync += minus_x_term.eq(0)
            with m.Elif(valid[1] & is_correction):
                m.d.sync += minus_x_term.eq(~offset)  # ~(x - 1) is -x
            terms = offset, minus_x_term
        corrected = register(m, "corrected", (terms[0] + terms[1])[: f.SUM_BITS].as_signed())

        low = Signal(signed(f.SUM_BITS - 8))
        is_low = delay(m, "is_low", row.kind == RowKind.LOW, 2)
        with m.If(valid[2]):
            m.d.sync += low.eq(Mux(is_low, corrected.shift_right(8), 0))
        m.d.comb += self.o.p.sum.eq(register(m, "joined", corrected + low, when=valid[2]))


class Shift(Pipeline):
    """Shift a sum right by `shift + SHIFT_MIN`.

    Latency: 2 cycles. Throughput: a sum a cycle.
    Format: 32 bits in; out, the `low` 16 and the sign. If the result is `far` beyond those 17, only
    the sign is right. The shift floors, so a caller rounds by adding half a step to the offset.
    """

    latency = 2

    def __init__(self) -> None:
        super().__init__({"sum": _SUM, "shift": ROW["shift"]}, _SHIFTED)

    def stages(self, m: Module, valid: Port) -> None:
        total, shift = self.i.p.sum.shift_right(f.SHIFT_MIN), self.i.p.shift

        # By nibbles, then by bits. Bits above what the next stage reads collapse into one, which
        # differs from the sign if any of them did.
        wide, kept = total >> shift[2:].shift_left(2), f.VALUE_BITS + 3
        sign = total[-1]
        coarse = register(m, "coarse", Cat(wide[:kept], sign ^ ~fits(wide, kept + 1), sign))
        fine = coarse.as_signed() >> register(m, "by_bits", shift[:2])
        m.d.comb += [
            self.o.p.low.eq(register(m, "low", fine[: f.VALUE_BITS])),
            self.o.p.negative.eq(register(m, "negative", fine[-1])),
            self.o.p.far.eq(register(m, "far", ~fits(fine, f.VALUE_BITS + 1))),
        ]


class Narrow(Pipeline):
    """Add a carry to a shifted sum, and saturate it.

    Latency: 1 cycle; the saturation follows the register, so another should follow it.
    Throughput: a sum a cycle.
    Format: `Shift`'s result and 16 bits in, VALUE_MIN..VALUE_MAX out.
    """

    latency = 1

    def __init__(self) -> None:
        value = signed(f.VALUE_BITS)
        super().__init__({**_SHIFTED, "carry": value}, {"value": value, "saturated": 1})

    def stages(self, m: Module, valid: Port) -> None:
        shifted = self.i.p
        total = register(m, "total", Cat(shifted.low, shifted.negative).as_signed() + shifted.carry)
        far = register(m, "far", shifted.far)
        negative = Mux(far, register(m, "was_negative", shifted.negative), total[-1])
        saturated = far | out_of_range(total)
        m.d.comb += [
            self.o.p.value.eq(Mux(saturated, Mux(negative, f.VALUE_MIN, f.VALUE_MAX), total)),
            self.o.p.saturated.eq(saturated),
        ]
