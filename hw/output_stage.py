"""The output stage, which finishes each row that leaves the dot product."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import Region, RowKind
from axoncore.model.spec import Cells, EngineSpec

from .activation import Activation
from .admission import Admission
from .commands import RESULTS
from .dot import SUMS
from .memories import HOST_BUS
from .neurons import WORDS, Neurons
from .pipeline import Port, delay, register, stream_of, valid_after
from .polarizer import Polarizer
from .reflector import Reflector
from .row_sum import Narrow, RowSum, Shift
from .scratch import Scratch
from .sequencer import layer_fields
from .split import Modulate, Split
from .values import write_fields

# Cycles from a row's sum to each point of the diagram below.
_SUMMED = RowSum.latency
_NARROWED = _SUMMED + Shift.latency + Narrow.latency
_MODULATED = _NARROWED + Modulate.latency
_ACTIVATED = _MODULATED + Activation.latency
_SPLIT = _ACTIVATED + Split.latency
assert Polarizer.GAIN_LATENCY == _NARROWED, "a neuron's gain must arrive together with its z"
# The sequencer takes this long to read a value after hearing that its row has finished.
_RETIRE_EARLY = 2

_REFLECTING = (RowKind.REFLECTING_LINEAR, RowKind.REFLECTING_TANH)
_WRITING = [kind for kind in RowKind if kind > RowKind.OUTPUT]


def _is(row: Port, *kinds: RowKind) -> Port:
    return row.kind.matches(*kinds)


class OutputStage(wiring.Component):
    """Do to each sum of a `layer` what its row word says.

                                   .-------- Reflector <-------.---------.
                                   v         v      ^          v         |
        sums -> RowSum -> Shift -> Narrow -> Modulate -> Activation -> Split -> write
                 ^ |                         ^               |
        Admission  v                         '-- Polarizer <-'
                results

    Activations go to consecutive addresses. Each layer starts at an even one, and after a readout
    with `rewind` they start from zero. They bypass Split until the first reflecting row since the
    engine was armed or `drained`, so other networks do not pay for it. Until then, Split is the
    multiplier of a Polarizer that has no DSPs.

    Latency: 13 cycles from a sum to its write, or 17 through Split.
    Throughput: a row a cycle, or as `Admission` allows.
    Backpressure: a row is let in only when nothing can hold it up, so the pipelines never stall.
    `sums.ready` is a register.
    """

    host: Port
    host_data: Port
    layer: Port
    sums: Port
    write: Port
    results: Port
    senders: Port
    retired: Port
    saturated: Port
    idle: Port
    drained: Port
    learned_a: Port
    turned: Port
    direction: Port
    words: Port

    def __init__(self, spec: EngineSpec, *, cells: Cells, leads: bool) -> None:
        self._spec, self._cells, self._leads = spec, cells, leads
        super().__init__(
            {
                "host": In(HOST_BUS),
                "host_data": Out(16),
                "layer": In(stream_of(layer_fields(spec))),
                "sums": In(SUMS),
                "write": Out(stream_of(write_fields(spec))),
                "results": Out(RESULTS),
                "senders": Out(spec.tiles),
                "retired": Out(1),
                "saturated": Out(1),
                "idle": Out(1),
                "drained": In(1),
                "learned_a": In(signed(f.VALUE_BITS)),
                "turned": Out(1),
                "direction": Out(f.FINE_BITS),
                "words": Out(WORDS) if leads else In(WORDS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        dsp = self._cells if self._spec.spare_dsps else None
        m.submodules.admission = admission = Admission(self._spec, cells=self._cells)
        m.submodules.row_sum = row_sum = RowSum(measured=self._spec.spare_dsps)
        m.submodules.shift = shift = Shift()
        m.submodules.narrow = narrow = Narrow()
        m.submodules.modulate = modulate = Modulate(dsp=dsp)
        m.submodules.activation = activation = Activation(cells=self._cells)
        m.submodules.split = split = Split(dsp=dsp)
        m.submodules.neurons = neurons = Neurons(self._spec, cells=self._cells, leads=self._leads)
        m.submodules.polarizer = polarizer = Polarizer(self._spec, dsp=dsp)
        m.submodules.scratch = scratch = Scratch(self._spec, cells=self._cells)
        reflector = Reflector(self._spec)
        m.submodules.reflector = ResetInserter(self.host.write[Region.STATUS])(reflector)
        wiring.connect(m, wiring.flipped(self.host), admission.host, polarizer.host, neurons.host)
        wiring.connect(m, wiring.flipped(self.layer), admission.layer)
        wiring.connect(m, admission.start, polarizer.start)
        wiring.connect(m, polarizer.before, neurons.polarized_before)
        wiring.connect(m, polarizer.after, neurons.polarized_after)
        wiring.connect(m, reflector.before, neurons.reflecting_before)
        wiring.connect(m, reflector.after, neurons.reflecting_after)
        for k in range(len(scratch.slots)):
            wiring.connect(m, polarizer.slots[k], scratch.slots[k])
            wiring.connect(m, reflector.queues[k], scratch.queues[k])

        m.d.comb += [
            scratch.needed.eq(self.host.active | polarizer.start.valid | ~polarizer.start.ready),
            self.words.eq(neurons.words) if self._leads else neurons.words.eq(self.words),
            reflector.lent.eq(scratch.lent),
            polarizer.learned_a.eq(self.learned_a),
            neurons.turned.eq(polarizer.turned),
            neurons.direction.eq(polarizer.direction),
            self.turned.eq(polarizer.turned),
            self.direction.eq(polarizer.after.word),
            admission.sum_valid.eq(self.sums.valid),
            admission.opened.eq(polarizer.opened),
            self.sums.ready.eq(admission.ready),
            self.senders.eq(admission.senders),
        ]
        row = admission.row
        taken = self.sums.valid & self.sums.ready
        valid = valid_after(m, "valid", taken, _ACTIVATED)
        rows = [row]
        for stage in range(_SPLIT):
            rows.append(register(m, f"row_{stage + 1}", rows[-1]))

        def comes(stage: int, *kinds: RowKind) -> Port:
            """Whether a row of one of these kinds is at a stage."""
            return register(m, f"comes_{stage}", valid[stage - 1] & _is(rows[stage - 1], *kinds))

        for tap, stage in (
            (reflector.before_row, _NARROWED - Reflector.BEFORE_LEAD),
            (reflector.after_row, _ACTIVATED - Reflector.AFTER_LEAD),
        ):
            m.d.comb += [
                tap.reflecting.eq(comes(stage, *_REFLECTING)),
                tap.readout.eq(comes(stage, RowKind.OUTPUT)),
                tap.last.eq(rows[stage].last),
                tap.rewind.eq(rows[stage].rewind),
            ]

        splitting, borrowed = Signal(), polarizer.multiplier
        bias = polarizer.bias.shift_left(f.Z_FRACTION - f.BIAS_FRACTION)
        m.d.comb += [
            row_sum.i.valid.eq(taken),
            row_sum.i.p.sum.eq(self.sums.p.sum),
            row_sum.i.p.offset.eq(admission.offset),
            row_sum.i.p.kind.eq(row.kind),
            row_sum.i.p.paired.eq(self.sums.p.paired),
            row_sum.i.p.minus_x_term.eq(self.sums.p.minus_x_term),
            polarizer.next.eq(taken & row.polarized),
            shift.i.p.sum.eq(row_sum.o.p.sum),
            shift.i.p.shift.eq(rows[_SUMMED].shift),
            narrow.i.p.low.eq(shift.o.p.low),
            narrow.i.p.negative.eq(shift.o.p.negative),
            narrow.i.p.far.eq(shift.o.p.far),
            narrow.i.p.carry.eq(reflector.carry),
            modulate.i.p.z.eq(narrow.o.p.value),
            modulate.i.p.gain.eq(Mux(polarizer.answering, polarizer.gain, reflector.gain)),
            modulate.i.p.bias.eq(Mux(polarizer.answering, bias, reflector.bias)),
            reflector.new_carry.eq(modulate.o.p.rest),
            activation.i.p.value.eq(modulate.o.p.value),
            activation.i.p.linear.eq(
                _is(rows[_MODULATED], RowKind.RELU, RowKind.REFLECTING_LINEAR)
            ),
            activation.i.p.rectify.eq(_is(rows[_MODULATED], RowKind.RELU)),
            polarizer.a.valid.eq(comes(_ACTIVATED, RowKind.POLARIZED)),
            polarizer.a.p.a.eq(activation.o.p.a),
            polarizer.a.p.last.eq(rows[_ACTIVATED].last),
            split.i.p.a.eq(Mux(splitting, activation.o.p.a, borrowed.magnitude)),
            split.i.p.share.eq(Mux(splitting, reflector.share, borrowed.sine)),
            split.i.p.up.eq(reflector.up),
            split.i.p.rounds.eq(splitting),
            borrowed.product.eq(split.o.p.product),
            split.i.p.echo.eq(reflector.echo),
            split.i.p.to_part.eq(reflector.to_part),
            reflector.new_echo.eq(split.o.p.rest),
            split.o.ready.eq(1),
            self.host_data.eq(polarizer.host_data),
            self.idle.eq(polarizer.start.ready & ~self.results.valid),
        ]
        for before, after in pairwise((row_sum, shift, narrow, modulate, activation, split)):
            m.d.comb += [after.i.valid.eq(before.o.valid), before.o.ready.eq(1)]

        # No row follows a result, so RowSum holds it: for the host, or for the blend of p.
        summed, request = rows[_SUMMED], polarizer.request
        takers = (self.results, ~summed.steers), (request, summed.steers)
        for taker, is_its in takers:
            with m.If(taker.ready):
                m.d.sync += taker.valid.eq(0)
            with m.If(valid[_SUMMED] & summed.emit & is_its):
                m.d.sync += taker.valid.eq(1)
        m.d.comb += [
            self.results.p.sum.eq(row_sum.o.p.sum),
            request.p.word.eq(row_sum.o.p.sum),
            admission.emitted.eq(Cat(taker.valid & taker.ready for taker, _ in takers).any()),
        ]

        # Only clipping that can change a result counts: tanh is flat there, and so is ReLU below 0.
        z, narrowed, done = narrow.o.p, rows[_NARROWED], rows[_ACTIVATED]
        matters = _is(narrowed, RowKind.POLARIZED, RowKind.REFLECTING_LINEAR) | ~reflector.whole
        matters |= _is(narrowed, RowKind.RELU) & ~z.value[-1]
        clipped = delay(m, "clipped", z.saturated & matters, _ACTIVATED - _NARROWED)
        clipped |= activation.o.p.clipped & _is(done, RowKind.REFLECTING_LINEAR)
        m.d.sync += self.saturated.eq(valid[_ACTIVATED] & done.live & clipped)

        self._finish(m, valid, rows, splitting, activation.o.p.a, split.o.p.part)
        return m

    def _finish(
        self, m: Module, valid: Port, rows: list[Port], splitting: Port, a: Port, part: Port
    ) -> None:
        """Retire each row, and write `a` or, once `splitting`, the `part` some cycles later."""
        armed, fork = self.host.write[Region.STATUS], _ACTIVATED - _RETIRE_EARLY - 1
        with m.If(armed | self.drained):
            m.d.sync += splitting.eq(0)
        with m.Elif(valid[fork - 1] & _is(rows[fork - 1], *_REFLECTING)):
            m.d.sync += splitting.eq(1)
        early = valid_after(m, "early", valid[fork] & ~splitting, _RETIRE_EARLY)
        late = valid_after(m, "late", valid[fork] & splitting, _SPLIT - fork)
        m.d.sync += self.retired.eq(early[0] | late[Split.latency])

        def almost_done(flag: Callable[[Port], Port]) -> Port:
            return (early[-1] & flag(rows[_ACTIVATED - 1])) | (late[-2] & flag(rows[_SPLIT - 1]))

        last = register(m, "last", almost_done(lambda row: row.last))
        rewind = almost_done(lambda row: row.rewind & _is(row, RowKind.OUTPUT))
        m.d.sync += self.write.valid.eq(almost_done(lambda row: _is(row, *_WRITING)))
        m.d.comb += self.write.p.a.eq(Mux(late[-1], part, a))
        address = self.write.p.address
        with m.If(register(m, "rewind", rewind | armed)):
            m.d.sync += address.eq(0)
        with m.Elif(self.write.valid):
            m.d.sync += address.eq((address | last) + 1)
