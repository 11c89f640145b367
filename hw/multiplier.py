"""The output stage's multiplier: a spare DSP, or LUTs where the dot product takes them all."""

from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, signed

from axoncore.model.spec import Cells

from .cells import DSP_LATENCY, dsp_product
from .pipeline import Port, add, delay, invert_if, register

LATENCY = 4


class _Term(NamedTuple):
    """(value + carry) << position."""

    value: Any
    position: int
    carry: Any


def multiply_add(
    m: Module,
    a: Any,
    b: Any,
    addend: Any,
    *,
    count: int,
    carry: Any = 0,
    dsp: Cells | None = None,
    enable: Any = 1,
) -> Port:
    """Exact signed `a * (b + carry) + addend`, where `carry` is one bit.

    Latency: 4 cycles. Throughput: one product a cycle.
    Format: `a` has up to 16 bits, `addend` any number, and `b` a `count` of 4 to 7 digits. 6 reach
    from -2,730 to 1,365, and 7 from -10,922 to 5,461.

    Without a `dsp`, `b` is recoded into radix-4 digits from -2 to 1. One LUT then makes a bit of a
    partial product, and the adder tree is half the size of a binary one. A negative digit inverts,
    and its missing 1 enters the tree as a carry.
    """
    a = register(m, "multiplicand", a)
    if dsp:
        product = dsp_product(m, "dsp", a, register(m, "multiplier", b + carry), dsp, enable)
        return register(m, "total", product + delay(m, "addend", addend, 1 + DSP_LATENCY))
    digits = register(m, "digits", (b + (int("10" * count, 2) | carry))[: 2 * count])

    terms = [_Term(register(m, "addend", addend), 0, Const(0))]
    for k in range(count):
        odd, positive = digits[2 * k], digits[2 * k + 1]
        partial = Signal(signed(len(a) + 1), name=f"partial_{k}")
        m.d.comb += partial.eq(invert_if(~positive, Mux(odd, a, Mux(positive, 0, a.shift_left(1)))))
        terms.append(_Term(partial, 2 * k, ~positive))

    for level in range(LATENCY - 1):
        terms = [
            _sum(m, f"sum_{level}_{k // 2}", *terms[k : k + 2]) for k in range(0, len(terms), 2)
        ]
    return terms[0].value


def _sum(m: Module, name: str, low: _Term, high: _Term | None = None) -> _Term:
    value = low.value
    if high is not None:
        gap = high.position - low.position
        value = Cat(value[:gap], add(value.shift_right(gap), high.value, high.carry)).as_signed()
    return _Term(register(m, name, value), low.position, register(m, f"{name}_carry", low.carry))
