"""The state of the polarized layers, and its update after each step."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import NEURON, SLOT_WORDS, Region, SlotWord, slot_settings
from axoncore.model.spec import EngineSpec

from .centroid import BORROWED_MULTIPLIER, Centroid
from .decay import Decay
from .gain import Gain
from .memories import HOST_BUS, unit_select
from .neurons import neuron_port
from .normalize import Normalize
from .pipeline import Port, register, stream_of
from .scratch import scratch_port


class Polarizer(wiring.Component):
    """Give each neuron of a polarized layer its gain, and turn the activations into the next p.

        slot -> p -> Gain -> gain, bias
                |
        a -> Centroid -> c -> (+ Decay(v)) -> v -> Normalize -> p

    `start` names a slot, and `opened` pulses once its p is loaded. Then, for each neuron, `next`
    asks for its `gain` and `bias`, which come with `answering`, and later `a` brings its
    activation; neither may come in two cycles running. `start.ready` returns when p is stored.

    Latency: 3 cycles to `opened`, 6 from `next` to `gain`, 83 from the last `a` to `start.ready`.
    """

    host: Port
    host_data: Port
    start: Port
    opened: Port
    before: Port
    after: Port
    slots: Port
    multiplier: Port
    next: Port
    answering: Port
    gain: Port
    bias: Port
    a: Port

    def __init__(self, spec: EngineSpec) -> None:
        self._spec = spec
        self._slots = spec.polarized_layers * spec.streams
        super().__init__(
            {
                "host": In(HOST_BUS),
                "host_data": Out(16),
                "start": In(stream_of({"slot": range(self._slots)})),
                "opened": Out(1),
                "before": Out(neuron_port(spec)),
                "after": Out(neuron_port(spec)),
                "slots": Out(scratch_port(spec)).array(2),
                "multiplier": Out(BORROWED_MULTIPLIER),
                "next": In(1),
                "answering": Out(1),
                "gain": Out(signed(f.GAIN_BITS)),
                "bias": Out(signed(f.BIAS_BITS)),
                "a": In(stream_of({"a": signed(f.TANH_BITS), "last": 1})),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec = self._spec
        m.submodules.gain = gain = Gain()
        m.submodules.centroid = centroid = Centroid(neurons=spec.polarized_neurons)
        m.submodules.decay = decay = Decay()
        m.submodules.normalize = normalize = Normalize()
        wiring.connect(m, centroid.multiplier, wiring.flipped(self.multiplier))

        gain_neuron, centroid_neuron = self.before.address, self.after.address
        layout: Port = data.StructLayout(dict(NEURON))
        neuron = layout(self.before.word)
        with m.If(self.next):
            m.d.sync += gain_neuron.eq(gain_neuron + 1)
        with m.If(self.a.valid):
            m.d.sync += centroid_neuron.eq(centroid_neuron + 1)
        m.d.comb += [
            gain.i.valid.eq(self.next),
            gain.i.p.direction.eq(neuron.direction),
            gain.i.p.strength.eq(neuron.strength),
            gain.i.p.bias.eq(neuron.bias),
            gain.o.ready.eq(1),
            self.answering.eq(gain.o.valid),
            self.gain.eq(gain.o.p.gain),
            self.bias.eq(gain.o.p.bias),
            self.a.ready.eq(centroid.i.ready),
            centroid.i.valid.eq(self.a.valid),
            centroid.i.p.a.eq(self.a.p.a),
            centroid.i.p.last.eq(self.a.p.last),
            centroid.i.p.direction.eq(layout(self.after.word).direction),
        ]

        slot = register(m, "slot", self.start.p.slot, when=self.start.ready)
        read_word = Signal(range(SLOT_WORDS))
        write_word = Signal.like(read_word)
        result = Signal(signed(f.VECTOR_BITS), reset_less=True)
        store = Signal()
        word = self._slot_memory(m, Cat(read_word, slot), Cat(write_word, slot), result, store)
        settings: Port = data.StructLayout(slot_settings(spec))
        settings = settings(word[: settings.size])

        # The update, one state per bit. A word arrives two states after `read_word` names it.
        state = Signal(9, init=1)
        idle, fetch, configure, send_p, send_reach, adding, pushing, keeping, measuring = (
            state[k] for k in range(len(state))
        )
        axis = Signal()
        decaying = Signal()
        advance = state.eq(state.rotate_left(1))
        m.d.comb += [
            self.start.ready.eq(idle),
            self.opened.eq(send_p),
            decay.i.valid.eq(decaying),
            decay.i.p.v.eq(word),
            decay.o.ready.eq(pushing),
            centroid.o.ready.eq(keeping),
            normalize.i.valid.eq(send_p | send_reach | pushing),
            normalize.i.p.word.eq(Mux(pushing, result, word)),
            normalize.o.ready.eq(measuring),
        ]
        m.d.sync += store.eq(0)
        with m.If(decay.i.ready):
            m.d.sync += [decaying.eq(0), read_word.eq(SlotWord.VY)]

        with m.If(adding | keeping | measuring):
            latest = Mux(measuring, normalize.o.p.heading, centroid.o.p.c)
            m.d.sync += result.eq(latest + Mux(adding, decay.o.p.v, 0))

        with m.If(idle):
            m.d.sync += read_word.eq(SlotWord.SETTINGS)
            with m.If(self.start.valid):
                m.d.sync += advance
        with m.If(fetch):
            m.d.sync += [advance, read_word.eq(SlotWord.HEADING)]
        with m.If(configure):
            m.d.sync += [
                advance,
                read_word.eq(SlotWord.REACH),
                decay.i.p.mu.eq(settings.mu),
                gain_neuron.eq(settings.first_neuron),
                centroid_neuron.eq(settings.first_neuron),
            ]
        with m.If(send_p):
            m.d.sync += [advance, read_word.eq(SlotWord.VX), gain.i.p.heading.eq(word)]
        with m.If(send_reach):
            m.d.sync += [advance, decaying.eq(1)]
        with m.If(adding):
            m.d.sync += write_word.eq(SlotWord.VX | axis)
            with m.If(decay.o.valid & centroid.o.valid):
                m.d.sync += [advance, store.eq(1), decaying.eq(~axis)]
        with m.If(pushing & normalize.i.ready):
            m.d.sync += advance
        with m.If(keeping):
            m.d.sync += [
                write_word.eq(SlotWord.CX | axis),
                store.eq(1),
                axis.eq(~axis),
                keeping.eq(0),
                adding.eq(~axis),
                measuring.eq(axis),
            ]
        with m.If(measuring):
            m.d.sync += write_word.eq(SlotWord.HEADING)
            with m.If(normalize.o.valid):
                m.d.sync += [advance, store.eq(~normalize.o.p.short)]
        return m

    def _slot_memory(
        self, m: Module, read_address: Port, write_address: Port, result: Port, store: Port
    ) -> Port:
        host = self.host
        host_word, strobes = unit_select(m, host, Region.SLOTS, f.VECTOR_BITS)
        host_word = register(m, "host_word", host_word[: len(read_address)])
        for k, (port, strobe) in enumerate(zip(self.slots, strobes, strict=True)):
            part = result[16 * k : 16 * k + 16]
            m.d.comb += [
                port.write_at.eq(Mux(host.active, host_word, write_address)),
                port.data.eq(Mux(host.active, host.data[: len(part)], part)),
                port.write.eq(strobe | store),
                port.read_at.eq(Mux(host.active, host_word, read_address)),
            ]
        word = Cat(port.word for port in self.slots)[: f.VECTOR_BITS]
        m.d.comb += self.host_data.eq(Mux(host.address[0], word[16:], word[:16]))
        return word
