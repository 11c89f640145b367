"""The two pipelines that multiply a signal, and keep the rest that this leaves of it."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, signed

from axoncore.model import formats as f
from axoncore.model.spec import Cells

from . import multiplier
from .pipeline import Pipeline, Port, delay, register

_VALUE = signed(f.VALUE_BITS)
GAIN = signed(f.GAIN_BITS + 1)
SHARE = signed(f.SHARE_BITS + f.SHARE_TO_GAIN + 1)
BIAS = signed(f.BIAS_BITS + f.Z_FRACTION - f.BIAS_FRACTION)


def _rounding(addend: Any, rounds: Any = 1) -> Any:
    return Cat(Const(0, f.SINE_FRACTION - 1), rounds, addend).as_signed()


def _rest(m: Module, signal: Any, addend: Any, part: Any) -> Port:
    """signal + addend - part, where the part comes a multiplier's latency after the others."""
    whole = register(m, "signal", signal) + register(m, "extra", addend)
    return delay(m, "whole", whole[: f.VALUE_BITS], multiplier.LATENCY - 1) - part


class Modulate(Pipeline):
    """z * gain + bias, and the rest z - z * gain.

    Latency: 4 cycles; the rest's subtraction follows the last register.
    Throughput: a value a cycle.
    Format: z Q5.10, gain Q3.10 from -4 to 5, bias Q4.10. The value is Q8.10, rounded, and cannot
    overflow. The rest is exact modulo 2**16, which holds it for any gain from 0 to 1.
    """

    latency = multiplier.LATENCY

    def __init__(self, *, dsp: Cells | None = None) -> None:
        self._dsp = dsp
        super().__init__(
            {"z": _VALUE, "gain": GAIN, "bias": BIAS},
            {"value": signed(f.MODULATED_BITS), "rest": _VALUE},
        )

    def stages(self, m: Module, valid: Port) -> None:
        z, gain, bias = self.i.p.z, self.i.p.gain, self.i.p.bias
        product = multiplier.multiply_add(
            m, z, gain, _rounding(bias), count=7, dsp=self._dsp, enable=self.advance
        )
        m.d.comb += [
            self.o.p.value.eq(product.shift_right(f.SINE_FRACTION)),
            self.o.p.rest.eq(_rest(m, z, bias, self.o.p.value)),
        ]


class Split(Pipeline):
    """The part a * share and the rest a - a * share, with `echo` added to one of them.

    `up` adds one step to the share, to round it.
    Without `rounds` and `to_part` it is a plain multiplier: `product` is a * share exactly.

    Latency: 4 cycles; the rest's subtraction follows the last register.
    Throughput: a value a cycle.
    Format: the share is Q1.10, above -1 and up to 1. The others have 16 bits and any one binary
    point. The part is rounded, and part + rest is a + echo exactly, modulo 2**16.
    """

    latency = multiplier.LATENCY

    def __init__(self, *, dsp: Cells | None = None) -> None:
        self._dsp = dsp
        super().__init__(
            {"a": _VALUE, "share": SHARE, "up": 1, "echo": _VALUE, "to_part": 1, "rounds": 1},
            {"part": _VALUE, "rest": _VALUE, "product": signed(f.VALUE_BITS + f.SINE_FRACTION)},
        )

    def stages(self, m: Module, valid: Port) -> None:
        a, share, echo = self.i.p.a, self.i.p.share, self.i.p.echo
        addend = _rounding(Mux(self.i.p.to_part, echo, 0), self.i.p.rounds)
        product = multiplier.multiply_add(
            m, a, share, addend, count=6, carry=self.i.p.up, dsp=self._dsp, enable=self.advance
        )
        m.d.comb += [
            self.o.p.product.eq(product),
            self.o.p.part.eq(product.shift_right(f.SINE_FRACTION)),
            self.o.p.rest.eq(_rest(m, a, echo, self.o.p.part)),
        ]
