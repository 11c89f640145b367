"""What the blocks are written with: stream ports, registers and a pipeline that stalls as one."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f

# Amaranth makes ports and their fields at run time, where a type checker cannot follow.
Port = Any

CLOSE_GATES = "setattr -mod -set keep_hierarchy 1 *_gate"
OPEN_GATES = "setattr -mod -unset keep_hierarchy; flatten; opt_clean"
"""The yosys commands for before and after a synthesis that give `gate` its effect."""


def stream_of(fields: Mapping[str, Any]) -> stream.Signature:
    return stream.Signature(data.StructLayout(dict(fields)))


def register(m: Module, name: str, value: Any, *, when: Any = None) -> Port:
    """`value`, one cycle later. It has no reset: a valid bit beside it says when it counts."""
    held = Signal(value.shape(), name=name, reset_less=True)
    with nullcontext() if when is None else m.If(when):
        m.d.sync += held.eq(value)
    return held


def gate(m: Module, name: str, value: Any) -> Port:
    """`value`, as the output of a LUT: synthesis moves no logic across it.

    Left alone, ABC lets every path grow as long as the longest, and overlooks what wires cost.
    """
    wire = Signal(value.shape(), name=name)
    m.submodules[f"{name}_gate"] = own = Module()
    own.d.comb += wire.eq(value)
    return wire


def own_register(m: Module, name: str, value: Any) -> Port:
    """A `register` that synthesis does not merge with its like, so it can lie near its loads."""
    m.submodules[f"{name}_gate"] = own = Module()
    return register(own, name, value)


def delay(m: Module, name: str, value: Any, cycles: int, *, when: Any = None) -> Port:
    for stage in range(cycles):
        value = register(m, f"{name}_{stage + 1}", value, when=when)
    return value


def valid_after(m: Module, name: str, valid: Any, cycles: int) -> Port:
    """A delay line that reset empties. Bit k is `valid` as it was k cycles ago."""
    line = Signal(cycles, name=name)
    m.d.sync += line.eq(Cat(valid, line))
    return Cat(valid, line)


def add(a: Any, b: Any, carry: Any) -> Value:
    """Signed a + b + carry in a single carry chain."""
    return (Cat(Const(1), a).as_signed() + Cat(carry, b).as_signed()).shift_right(1)


def invert_if(condition: Any, value: Any) -> Value:
    return Mux(condition, ~value, value)


def fits(value: Any, bits: int) -> Value:
    """Whether a signed value fits `bits`, without the carry chains of a comparison."""
    top = value[bits - 1 :]
    return top.all() | ~top.any()


def out_of_range(value: Any) -> Value:
    """Whether a signed value lies outside VALUE_MIN..VALUE_MAX, which end 128 short of 16 bits."""
    near_end = invert_if(value[-1], value[7 : f.VALUE_BITS - 1]).all()
    return ~fits(value, f.VALUE_BITS) | near_end


class Pipeline(wiring.Component):
    """A block of fixed `latency` from stream `i` to stream `o`.

    Backpressure freezes every stage, and `o.ready` reaches `i.ready` combinationally. With
    `o.ready` tied high, synthesis removes all of that logic.
    """

    i: Port
    o: Port
    latency: int
    interval = 1
    """Cycles from one input to the next: 1 or 2."""

    def __init__(self, i: Mapping[str, Any], o: Mapping[str, Any]) -> None:
        super().__init__({"i": In(stream_of(i)), "o": Out(stream_of(o))})
        self.advance = Signal(name="advance")

    def stages(self, m: Module, valid: Port) -> None:
        """Drive `o.p` from `i.p`. `valid[k]` says that an input was taken k cycles ago."""
        raise NotImplementedError

    def elaborate(self, platform: Any) -> Any:
        m = Module()
        advance = self.advance
        free = Signal(init=1)
        valid = valid_after(m, "valid", self.i.valid & free, self.latency)
        if self.interval == 2:
            m.d.comb += free.eq(~valid[1])
        m.d.comb += [
            advance.eq(self.o.ready | ~self.o.valid),
            self.i.ready.eq(advance & free),
            self.o.valid.eq(valid[-1]),
        ]
        self.stages(m, valid)
        return EnableInserter(advance)(m)
