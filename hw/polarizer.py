"""The state of the polarized layers, and its update after each step."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import NEURON, SLOT_WORDS, Region, SlotWord, slot_settings
from axoncore.model.protocol import LEARN_ADDRESS
from axoncore.model.spec import Cells, EngineSpec, address_bits

from .centroid import BORROWED_MULTIPLIER, Centroid
from .decay import Decay
from .gain import Gain
from .memories import HOST_BUS, unit_select
from .neurons import neuron_port
from .normalize import Normalize
from .pipeline import Port, delay, invert_if, register, stream_of, valid_after
from .scratch import scratch_port

_SPARE = f.HEADING_BITS - f.FINE_BITS


class Polarizer(wiring.Component):
    """Give each neuron of a polarized layer its gain, and turn the activations into the next p.

        slot -> p -> Gain -> gain, bias                request ---.
                |                                                 v
        a -> Centroid -> c -> (+ Decay(v)) -> v ------------> Normalize -> p
                                                                  ^
                              d - p, and Decay(pull) by |a| ------'--> + d -> turned

    `start` names a slot, and `opened` pulses once its p is loaded. Then, for each neuron, `next`
    asks for its `gain` and `bias`, which come with `answering`, and later `a` brings its
    activation. Without a `dsp`, neither may come in two cycles running. `start.ready` returns when
    p is stored.

    A start that `steers` takes the six words of a blend from `request` instead. While the host
    is `learning`, each `host.learn` turns one more neuron of the slot that its address names, by
    the activation `learned_a`, and `turned` then writes the direction.

    Latency: 3 cycles to `opened`, 6 from `next` to `gain`, 83 from the last `a` to `start.ready`.
    A blend takes about 190 cycles, and a turn 100. With DSPs the 83 are 48, and a CORDIC step takes
    one cycle instead of two.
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
    request: Port
    learned_a: Port
    turned: Port
    direction: Port
    GAIN_LATENCY = 6

    def __init__(self, spec: EngineSpec, *, dsp: Cells | None) -> None:
        self._spec, self._dsp = spec, dsp
        super().__init__(
            {
                "host": In(HOST_BUS),
                "host_data": Out(16),
                "start": In(stream_of({"slot": range(spec.slots), "steers": 1})),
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
                "request": In(stream_of({"word": f.VECTOR_BITS})),
                "learned_a": In(signed(f.VALUE_BITS)),
                "turned": Out(1),
                "direction": Out(f.FINE_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        spec, host, quick = self._spec, self.host, bool(self._dsp)
        m.submodules.gain = gain = Gain(quick=quick)
        m.submodules.centroid = centroid = Centroid(neurons=spec.polarized_neurons, dsp=self._dsp)
        m.submodules.decay = decay = Decay()
        m.submodules.normalize = normalize = Normalize(quick=quick)
        wiring.connect(m, centroid.multiplier, wiring.flipped(self.multiplier))

        learning = register(m, "learning", host.learning)
        hosting = register(m, "hosting", host.active & ~host.learning)
        gain_neuron, centroid_neuron = self.before.address, self.after.address
        layout: Port = data.StructLayout(dict(NEURON))
        neuron = layout(self.before.word)
        direction = self.after.word[: f.FINE_BITS].rotate_left(f.GUARD_BITS)
        with m.If(self.next):
            m.d.sync += gain_neuron.eq(gain_neuron + 1)
        with m.If(hosting):
            m.d.sync += centroid_neuron.eq(host.address[1:])
        with m.Elif(self.a.valid | self.turned):
            m.d.sync += centroid_neuron.eq(centroid_neuron + 1)
        # Neurons that come in every cycle are a cycle ahead of their words.
        lag = self.GAIN_LATENCY - gain.latency
        a = delay(m, "a", self.a.p, lag)
        m.d.comb += [
            gain.i.valid.eq(valid_after(m, "next", self.next, lag)[-1]),
            gain.i.p.direction.eq(neuron.direction),
            gain.i.p.strength.eq(neuron.strength),
            gain.i.p.bias.eq(neuron.bias),
            gain.o.ready.eq(1),
            self.answering.eq(gain.o.valid),
            self.gain.eq(gain.o.p.gain),
            self.bias.eq(gain.o.p.bias),
            self.a.ready.eq(centroid.i.ready),
            centroid.i.valid.eq(valid_after(m, "a_valid", self.a.valid, lag)[-1]),
            centroid.i.p.a.eq(a.a),
            centroid.i.p.last.eq(a.last),
            centroid.i.p.direction.eq(layout(self.after.word).direction),
        ]

        named: Port = data.StructLayout(dict(LEARN_ADDRESS))(host.address)
        turn = Const(0, address_bits(spec.layer_slots))
        slot = Mux(learning, Cat(turn, named.polarized_layer), self.start.p.slot)
        slot = register(m, "slot", slot[: len(self.start.p.slot)], when=self.start.ready)
        steering = register(m, "steering", self.start.p.steers & ~learning, when=self.start.ready)
        updating = register(m, "updating", ~steering & ~learning)
        read_word = Signal(range(SLOT_WORDS))
        write_word = Signal.like(read_word)
        result = Signal(signed(f.VECTOR_BITS), reset_less=True)
        store = Signal()
        addresses = Cat(read_word, slot), Cat(write_word, slot)
        word = self._slot_memory(m, hosting, *addresses, result, store)
        settings: Port = data.StructLayout(slot_settings(spec))
        settings = settings(word[: settings.size])

        # The update, one state per bit. A word arrives two states after `read_word` names it.
        state = Signal(9, init=1)
        idle, fetch, configure, send_p, send_reach, adding, pushing, keeping, measuring = (
            state[k] for k in range(len(state))
        )
        axis = Signal()
        decaying = Signal()
        continuing = Signal()  # with the next neuron of a layer that learns
        sending = Signal()  # a word of the slot, straight to Normalize
        m.d.sync += sending.eq((configure & ~learning) | (send_p & updating))
        # A quick CORDIC adds a word in the cycle in which it comes, so it needs it registered.
        sent = valid_after(m, "sent", sending, 1)[-1] if quick else sending
        advance = state.eq(state.rotate_left(1))
        m.d.comb += [
            self.start.ready.eq(idle),
            self.opened.eq(send_p),
            self.direction.eq(result[_SPARE : f.HEADING_BITS]),
            decay.i.valid.eq(decaying),
            decay.i.p.v.eq(word),
            centroid.o.ready.eq(keeping),
            normalize.i.valid.eq(sent | pushing),
            normalize.i.p.word.eq(Mux(pushing, result, delay(m, "to_send", word, quick))),
            normalize.i.p.blend.eq(steering),
            normalize.i.p.turn.eq(learning),
            normalize.o.ready.eq(measuring),
        ]
        m.d.sync += [store.eq(0), self.turned.eq(0)]
        m.d.sync += continuing.eq(learning & ~hosting & (continuing | self.turned))
        with m.If(decay.i.ready):
            m.d.sync += [decaying.eq(0), read_word.eq(SlotWord.VY)]

        # A quick centroid leaves no time to decay y after x is pushed, so x waits in a register.
        ahead = updating if quick else Const(0)
        if quick:
            has_v = Signal()
            v = register(m, "v", decay.o.p.v, when=decay.o.ready)
            m.d.comb += decay.o.ready.eq(~has_v | keeping)
            with m.If(decay.o.ready):
                m.d.sync += has_v.eq(decay.o.valid)
            with m.If(ahead & decay.o.valid & ~has_v & ~axis):
                m.d.sync += decaying.eq(1)
        else:
            v, has_v = decay.o.p.v, decay.o.valid
            m.d.comb += decay.o.ready.eq(pushing)

        # One adder serves all three jobs, and a term that is not due is zero. A turn pushes d - p
        # and then the pull times |a|, and adds d to what comes back.
        negative = self.learned_a[-1]
        magnitude = invert_if(negative, self.learned_a[: f.TANH_FRACTION])
        with_p, requested = Signal(), Signal()
        m.d.sync += with_p.eq(send_reach & learning)
        m.d.sync += requested.eq(adding & self.request.valid & ~requested)
        against_p = ~Cat(word[_SPARE : f.HEADING_BITS - 1], word[f.HEADING_BITS - 1] ^ negative)
        against_p = register(m, "against_p", Mux(send_reach & learning, against_p, 0))
        middle = Cat(Const(1 << _SPARE - 1, _SPARE), direction)
        outside = Mux(adding & steering, self.request.p.word, 0) | Mux(learning & ~axis, middle, 0)
        outside = register(m, "outside", outside)
        with_v = register(m, "with_v", updating | (learning & axis))
        m.d.comb += self.request.ready.eq(requested)
        with m.If(adding | keeping | measuring):
            latest = Mux(measuring, normalize.o.p.heading, centroid.o.p.c)
            decayed = Mux(adding & with_v, v, 0)
            m.d.sync += result.eq((latest | against_p.shift_left(_SPARE)) + (decayed | outside))

        with m.If(idle):
            m.d.sync += read_word.eq(SlotWord.SETTINGS)
            with m.If(self.start.valid | host.learn):
                m.d.sync += advance
        with m.If(fetch):
            m.d.sync += [advance, read_word.eq(SlotWord.HEADING)]
        with m.If(configure):
            by_a = magnitude.shift_left(f.MU_BITS - f.TANH_FRACTION)
            m.d.sync += [
                advance,
                read_word.eq(Mux(learning, SlotWord.HEADING, SlotWord.REACH)),
                decay.i.p.mu.eq(Mux(learning, by_a, settings.mu)),
                gain_neuron.eq(settings.first_neuron),
            ]
            with m.If(~continuing):
                m.d.sync += centroid_neuron.eq(settings.first_neuron)
        with m.If(send_p):
            following = Mux(learning, SlotWord.REACH, SlotWord.VX)
            m.d.sync += [advance, read_word.eq(following), gain.i.p.heading.eq(word)]
        with m.If(send_reach):
            m.d.sync += [advance, decaying.eq(updating)]
        with m.If(adding):
            m.d.sync += write_word.eq(SlotWord.VX | axis)
            with m.If((has_v & (centroid.o.valid | learning)) | with_p | requested):
                m.d.sync += [advance, store.eq(updating)]
                with m.If(~ahead):
                    m.d.sync += decaying.eq(~axis & ~steering)
        with m.If(pushing & normalize.i.ready):
            m.d.sync += advance
        with m.If(keeping):
            m.d.sync += [
                write_word.eq(SlotWord.CX | axis),
                store.eq(updating),
                axis.eq(~axis),
                keeping.eq(0),
                adding.eq(~axis),
                measuring.eq(axis),
            ]
        with m.If(measuring):
            unchanged = normalize.o.p.unchanged
            m.d.sync += write_word.eq(Mux(unchanged, SlotWord.INTRINSIC, SlotWord.HEADING))
            with m.If(normalize.o.valid):
                m.d.sync += [measuring.eq(0), adding.eq(unchanged), idle.eq(~unchanged)]
                m.d.sync += [store.eq(~normalize.o.p.short & ~learning), self.turned.eq(learning)]
        return m

    def _slot_memory(
        self, m: Module, hosting: Port, read_at: Port, write_at: Port, result: Port, store: Port
    ) -> Port:
        host = self.host
        host_word, strobes = unit_select(m, host, Region.SLOTS, f.VECTOR_BITS)
        if self._dsp:  # on such a chip the host's address comes from far away
            host_word = register(m, "host_word", host_word)
        for k, (port, strobe) in enumerate(zip(self.slots, strobes, strict=True)):
            part = result[16 * k : 16 * k + 16]
            m.d.comb += [
                port.write_at.eq(Mux(hosting, host_word, write_at)),
                port.data.eq(Mux(hosting, host.data[: len(part)], part)),
                port.write.eq(strobe | store),
                port.read_at.eq(Mux(hosting, host_word, read_at)),
            ]
        word = Cat(port.word for port in self.slots)[: f.VECTOR_BITS]
        m.d.comb += self.host_data.eq(Mux(host.address[0], word[16:], word[:16]))
        return word
