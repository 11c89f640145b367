"""The sine of a direction, from a table of a quarter wave.

Format: 1,024 steps a turn in, Q0.10 out. Throughput: one a cycle.
"""

from typing import Any

from amaranth import Cat, Const, Module

from axoncore.model import formats as f

from .memories import look_up_slowly, lookup_table
from .pipeline import Port, delay, invert_if, register

LATENCY = 2


def sine(m: Module, direction: Any) -> Port:
    """Latency: 2 cycles."""
    entry = lookup_table(m, "sine", f.SINE_TABLE)
    m.d.comb += entry.addr.eq(_mirrored(direction))
    return _signed(m, "sine", entry.data, register(m, "sine_negative", direction[-1]))


def two_sines(m: Module, directions: list[Any]) -> list[Port]:
    """From one block RAM with two ports. Latency: 3 cycles."""
    entries = look_up_slowly(m, "sine", f.SINE_TABLE, [*map(_mirrored, directions)])
    return [
        _signed(m, f"sine_{k}", entry, delay(m, f"negative_{k}", direction[-1], 2))
        for k, (entry, direction) in enumerate(zip(entries, directions, strict=True))
    ]


def _mirrored(direction: Any) -> Any:
    return invert_if(direction[-2], direction[:-2])


def _signed(m: Module, name: str, entry: Port, negative: Port) -> Port:
    value = invert_if(negative, Cat(entry, Const(0))) + negative
    return register(m, name, value[: f.SINE_BITS].as_signed())
