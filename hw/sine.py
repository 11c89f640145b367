"""The sine of a direction."""

from typing import Any

from amaranth import Cat, Const, Module

from axoncore.model import formats as f

from .memories import lookup_table
from .pipeline import Port, invert_if, register

LATENCY = 2


def sine(m: Module, direction: Any, name: str = "sine") -> Port:
    """Look up a quarter wave in one block RAM.

    Latency: 2 cycles. Throughput: one a cycle. Format: 1,024 steps a turn in, Q0.10 out.
    """
    entry = lookup_table(m, f"{name}_table", f.SINE_TABLE)
    m.d.comb += entry.addr.eq(invert_if(direction[-2], direction[:-2]))
    negative = register(m, f"{name}_negative", direction[-1])
    value = invert_if(negative, Cat(entry.data, Const(0))) + negative
    return register(m, name, value[: f.SINE_BITS].as_signed())
