"""The engine's port: commands in, replies out."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from axoncore.model import formats as f
from axoncore.model.program import Region
from axoncore.model.protocol import (
    HEADER,
    HEADER_BYTES,
    MODEL_REGIONS,
    RUN_MASKS,
    Command,
    RunOption,
)
from axoncore.model.spec import EngineSpec

from .memories import DATA_SETUP, HOST_BUS
from .pipeline import Port, register, stream_of, valid_after
from .sequencer import step_fields

BYTES = stream_of({"data": 8})
PACKETS = stream_of({"data": 8, "last": 1})
RESULTS = stream_of({"sum": signed(f.SUM_BITS)})


class Commands(wiring.Component):
    """Carry out the commands of `model.protocol`, one after another.

    `read_data` must follow the host's address within `read_latency` cycles.

    Throughput: about 10 cycles for a header, and for each 16-bit unit. Steps follow without a gap.
    """

    i: Port
    o: Port
    host: Port
    region: Port
    read_data: Port
    step: Port
    results: Port
    idle: Port
    running: Port
    turned: Port

    def __init__(self, spec: EngineSpec, *, read_latency: int) -> None:
        self._read_latency = read_latency
        super().__init__(
            {
                "i": In(BYTES),
                "o": Out(PACKETS),
                "host": Out(HOST_BUS),
                "region": Out(HEADER["option"]),
                "read_data": In(16),
                "step": Out(stream_of(step_fields(spec))),
                "results": In(RESULTS),
                "idle": In(1),
                "running": Out(1),
                "turned": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        host, byte = self.host, self.i.p.data
        header: Port = Signal(data.StructLayout(dict(HEADER)), reset_less=True)
        masks: Port = data.StructLayout(dict(RUN_MASKS))(header.address[: sum(RUN_MASKS.values())])

        # Each state is a bit, and is high for one cycle unless it waits for a stream.
        in_header = Signal(HEADER_BYTES, init=1)
        check = Signal()
        dispatch = Signal()
        low = Signal()
        high = Signal()
        strobe = Signal()
        look_up = Signal()
        sending = Signal()
        syncing = Signal()
        draining = Signal()
        proceed = Signal()
        is_run = register(m, "is_run", header.command == Command.RUN)
        m.d.sync += host.learning.eq(header.command == Command.LEARN)
        armed = Signal()
        with m.If(Cat(*(host.write[region] for region in MODEL_REGIONS)).any()):
            m.d.sync += armed.eq(0)
        with m.Elif(host.write[Region.STATUS]):
            m.d.sync += armed.eq(1)
        none_left = register(m, "none_left", (header.count == 0) | (is_run & ~armed))
        final = register(m, "final", header.count == 1)
        m.d.comb += [
            self.i.ready.eq(in_header.any() | low | high),
            host.address.eq(header.address),
            self.region.eq(header.option),
        ]
        m.d.sync += [
            Cat(check, strobe, look_up, host.write, host.learn).eq(0),
            proceed.eq(self.turned),
            dispatch.eq(check),
        ]

        for k in range(HEADER_BYTES):
            with m.If(in_header[k]):
                m.d.sync += header.as_value().word_select(k, 8).eq(byte)
        with m.If(self.i.valid):
            m.d.sync += in_header.eq(in_header << 1)
            with m.If(in_header[-1]):
                m.d.sync += check.eq(1)

        with m.If(dispatch):
            m.d.sync += [host.active.eq(~is_run), host.data.eq(0)]
            with m.If(none_left):
                m.d.sync += draining.eq(1)
            with m.Else(), m.Switch(header.command):
                with m.Case(Command.WRITE):
                    m.d.sync += low.eq(1)
                with m.Case(Command.CLEAR):
                    m.d.sync += strobe.eq(1)
                with m.Case(Command.READ):
                    m.d.sync += look_up.eq(1)
                with m.Case(Command.RUN):
                    m.d.sync += [self.step.valid.eq(1), self.running.eq(1)]
                with m.Case(Command.LEARN):
                    m.d.sync += host.learn.eq(1)
                with m.Default():
                    m.d.sync += syncing.eq(1)

        with m.If(low):
            m.d.sync += [host.data[:8].eq(byte), low.eq(~self.i.valid), high.eq(self.i.valid)]
        with m.If(high):
            m.d.sync += [host.data[8:].eq(byte), high.eq(~self.i.valid), strobe.eq(self.i.valid)]
        with m.If(valid_after(m, "settling", strobe, DATA_SETUP - 1)[-1]):
            strobes = Cat(*(header.option == region for region in Region))
            m.d.sync += [host.write.eq(strobes), proceed.eq(1)]

        every_step = (header.option & RunOption.EVERY_STEP.value).any()
        m.d.comb += [
            self.step.p.live.eq(masks.live),
            self.step.p.emit.eq(Mux(final | every_step, masks.emit, 0)),
            self.step.p.rewind.eq(final | (header.option & RunOption.REPLAY.value).any()),
        ]
        with m.If(self.step.ready & final):
            m.d.sync += [self.step.valid.eq(0), draining.eq(1)]

        with m.If(proceed | self.step.ready):
            m.d.sync += header.count.eq(header.count - 1)
        with m.If(proceed):
            m.d.sync += [header.address.eq(header.address + 1), check.eq(1)]
        with m.If(draining & self.idle):
            m.d.sync += [draining.eq(0), self.running.eq(0), in_header.eq(1)]

        # Replies, low byte first.
        with m.If(valid_after(m, "looking", look_up, self._read_latency - 1)[-1]):
            m.d.sync += sending.eq(1)
        index = Signal(2)
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(~self.o.valid):
            unit = Mux(sending, self.read_data, self.results.p.sum.word_select(index[1], 16))
            m.d.sync += [
                self.o.p.data.eq(Mux(syncing, header.address, unit.word_select(index[0], 8))),
                self.o.p.last.eq(syncing),
                self.o.valid.eq(syncing | sending | self.results.valid),
            ]
            with m.If(self.results.valid):
                m.d.sync += index.eq(index + 1)
                m.d.comb += self.results.ready.eq(index == 3)
            with m.If(sending):
                m.d.sync += [index[0].eq(~index[0]), sending.eq(~index[0]), proceed.eq(index[0])]
            with m.If(syncing):
                m.d.sync += [syncing.eq(0), draining.eq(1)]
        return m
