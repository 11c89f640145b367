"""The operands of the reflecting rows, and the queues that hold what they reflect."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import AFTER, BEFORE, Fields
from axoncore.model.spec import EngineSpec

from .neurons import neuron_port
from .pipeline import Port, add, register, valid_after
from .scratch import scratch_port
from .split import BIAS, GAIN, SHARE, Modulate, Split

_VALUE = signed(f.VALUE_BITS)
_ROW = data.StructLayout(dict.fromkeys(("reflecting", "readout", "last", "rewind"), 1))


class Reflector(wiring.Component):
    """Give Narrow, Modulate and Split what `graph.Reflection` says, and queue their rests.

        before word -> gain <-.      .-> share <- after word
        carries -> carry       echoes -> bias, echo
           ^                     ^
        new_carry             new_echo

    Any other row gets a gain and a share of 1, and zeros; `whole` comes with a fixed gain of 1.
    Nothing checks the queues: the program waits for their entries, and keeps two rows from taking
    an echo in one cycle. They start afresh whenever their memories are not `lent`.

    Latency: `before_row` leads `gain` and `bias` by 3 cycles and `carry` by 2. `after_row` leads
    `share`, `up`, `echo` and `to_part` by 2. The rests are due when their pipelines deliver them.
    Throughput: a row a cycle.
    """

    BEFORE_LEAD = 3
    AFTER_LEAD = 2

    before: Port
    before_row: Port
    carry: Port
    gain: Port
    bias: Port
    whole: Port
    new_carry: Port
    after: Port
    after_row: Port
    share: Port
    up: Port
    echo: Port
    to_part: Port
    new_echo: Port
    queues: Port
    lent: Port

    def __init__(self, spec: EngineSpec) -> None:
        self._depth = spec.polarized_neurons
        super().__init__(
            {
                "before": Out(neuron_port(spec, strobed=True)),
                "before_row": In(_ROW),
                "carry": Out(_VALUE),
                "gain": Out(GAIN),
                "bias": Out(BIAS),
                "whole": Out(1),
                "new_carry": In(_VALUE),
                "after": Out(neuron_port(spec, strobed=True)),
                "after_row": In(_ROW),
                "share": Out(SHARE),
                "up": Out(1),
                "echo": Out(_VALUE),
                "to_part": Out(1),
                "new_echo": In(_VALUE),
                "queues": Out(scratch_port(spec)).array(2),
                "lent": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        before, share_before = _walk(m, "before", BEFORE, self.before, self.before_row)
        after, share_after = _walk(m, "after", AFTER, self.after, self.after_row)

        lead = self.BEFORE_LEAD - 1 + Modulate.latency
        gives = valid_after(m, "gives_carry", before.gives_carry, lead)[-1]
        carry = self._queue(m, self.queues[0], "carry", self.new_carry, gives, before.takes_carry)
        lead = self.AFTER_LEAD - 1 + Split.latency
        gives = valid_after(m, "gives_echo", after.gives_echo, lead)[-1]
        takes_after = after.result | after.passed
        takes = before.added | before.gain | takes_after | after.share
        echo = self._queue(m, self.queues[1], "echo", self.new_echo, gives, takes)

        def gated(name: str, flag: Any, value: Any) -> Any:
            return Mux(register(m, name, flag), value, 0)

        multiplies = register(m, "multiplies", before.gain)
        to_gain = Mux(multiplies, echo, 0)
        gain = add(
            Cat(share_before, 0).as_signed(),
            to_gain.shift_right(f.ECHO_TO_GAIN),
            to_gain[f.ECHO_TO_GAIN - 1],
        )
        bias = gated("to_bias", before.added, echo.shift_right(f.ECHO_TO_Z))
        # Flipping the sign bit of tanh's result adds 1 to it.
        gate = Cat(echo[f.ECHO_TO_GAIN : f.TANH_FRACTION], ~echo[f.TANH_FRACTION])
        to_share = register(m, "to_share", after.share)
        m.d.comb += [
            self.carry.eq(gated("to_carry", before.takes_carry, carry)),
            self.gain.eq(register(m, "gain", gain)),
            self.bias.eq(register(m, "bias", bias)),
            self.whole.eq(register(m, "whole", share_before[-1] & ~multiplies)),
            self.share.eq(Mux(to_share, gate, share_after)),
            self.up.eq(to_share & echo[f.ECHO_TO_GAIN - 1]),
            self.echo.eq(gated("to_echo", takes_after, echo)),
            self.to_part.eq(register(m, "to_part", after.result)),
        ]
        return m

    def _queue(self, m: Module, port: Port, name: str, value: Port, give: Port, take: Port) -> Port:
        """The oldest entry, a cycle after `take`."""
        head = Signal(range(self._depth), name=f"{name}_head", reset_less=True)
        tail = Signal.like(head, name=f"{name}_tail")
        m.d.comb += [port.write_at.eq(head), port.data.eq(value), port.write.eq(give)]
        m.d.comb += port.read_at.eq(tail)
        with m.If(give):
            m.d.sync += head.eq(head + 1)
        with m.If(take):
            m.d.sync += tail.eq(tail + 1)
        with m.If(~self.lent):
            m.d.sync += [head.eq(0), tail.eq(0)]
        return port.word.as_signed()


def _walk(m: Module, name: str, fields: Fields, port: Port, row: Port) -> tuple[Port, Port]:
    """Read a word for each reflecting row. Returns its flags a cycle later, and its share after 2.

    Layers take their words in order. After one with `rewind`, the next stream gets the same words,
    and after the readout the next step gets the first.
    """
    layout: Port = data.StructLayout(dict(fields))
    arrived = register(m, f"{name}_arrived", row.reflecting)
    ended = register(m, f"{name}_ended", row.last)
    word = layout(port.word[: layout.size])
    flags = layout(Mux(arrived, word.as_value(), 0))

    first = Signal.like(port.address, name=f"{name}_first")
    held = Signal(name=f"{name}_held")
    holding = (held | flags.hold) & ~(arrived & ended)
    m.d.comb += port.read.eq(row.reflecting)
    m.d.sync += held.eq(holding)
    with m.If(row.readout):
        m.d.sync += [port.address.eq(0), first.eq(0)]
    with m.Else():
        with m.If(row.reflecting & (row.last | ~holding)):
            m.d.sync += port.address.eq(Mux(row.rewind, first, port.address + 1))
        with m.If(arrived & ended):
            m.d.sync += first.eq(port.address)
    share = Mux(arrived, word.beta, 1 << f.SHARE_FRACTION)[: f.SHARE_BITS]
    return flags, register(m, f"{name}_share", share).shift_left(f.SHARE_TO_GAIN)
