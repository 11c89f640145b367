"""A shifter for the CORDIC, laid out LUT by LUT: synthesis alone makes it larger and deeper."""

from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

from amaranth import Cat, Module

from .pipeline import Port, gate


def shift_right(m: Module, name: str, value: Port, fours: Port, ones: Port) -> Port:
    """Signed `value`, shifted by 4 j + k where bit j of `fours` and bit k of `ones` are set.

    With no bit of `ones` it is zero. The last level of logic has two inputs to spare.

    Latency: none; 4 levels of LUTs.
    """
    sign, top = value[-1], len(value) - 1
    beyond = [~fours[:j].any() if j < 3 else fours[j:].any() for j in range(1, len(fours))]
    fills = gate(m, f"{name}_fills", Cat(sign & each for each in beyond))
    terms = [
        [four & value[at] for four, at in zip(fours, range(bit, top, 4), strict=False)]
        for bit in range(top)
    ]
    halves = _by_twos(m, f"{name}_by_fours", terms)
    coarse = Cat(
        _any([*half, *fills[len(each) - 1 : len(each)]])
        for half, each in zip(halves, terms, strict=True)
    )
    coarse = Cat(gate(m, f"{name}_coarse", coarse), sign.replicate(len(ones)))
    terms = [[one & coarse[bit + k] for k, one in enumerate(ones)] for bit in range(len(value))]
    return Cat(map(_any, _by_twos(m, f"{name}_by_ones", terms)))


def _by_twos(m: Module, name: str, terms: list[list[Port]]) -> list[list[Port]]:
    """Join each bit's terms, two in a LUT. An odd one is left for the next level."""
    twos = Cat(a | b for each in terms for a, b in zip(each[::2], each[1::2], strict=False))
    joined = iter(gate(m, name, twos))
    return [[*islice(joined, len(each) // 2), *each[len(each) // 2 * 2 :]] for each in terms]


def _any(bits: Any) -> Port:
    return reduce(or_, bits)
