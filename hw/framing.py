"""Frames on a serial link: COBS around a payload and its CRC-32."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import data, wiring
from amaranth.lib.crc.catalog import CRC32_ETHERNET
from amaranth.lib.wiring import In, Out

from axoncore.model.protocol import CRC_BYTES, LINK_STATE, SEQUENCE_BITS

from .commands import BYTES, PACKETS
from .memories import block_ram
from .pipeline import Port, register

_LONGEST_CODE = 255


def _serial_crc(m: Module, byte: Port, start: Port, clear: Port) -> tuple[Port, Port]:
    """A CRC-32 fed a bit a cycle, which needs 32 cells and is still quicker than the wire.

    `byte` must hold from `start` until the second value returned, which marks its last bit.
    """
    processor = CRC32_ETHERNET(data_width=1).create()
    m.submodules.crc = ResetInserter(clear)(processor)
    index = Signal(3)
    feeding = Signal()
    ending = Signal()
    m.d.comb += [processor.data.eq(byte.bit_select(index, 1)), processor.valid.eq(feeding)]
    m.d.sync += [feeding.eq(start | (feeding & ~ending)), ending.eq(index == 6)]
    with m.If(feeding):
        m.d.sync += index.eq(index + 1)
    return processor, ending


class FrameReceiver(wiring.Component):
    """Buffer each frame, and pass its commands on only if it is whole and the next in order.

    The first byte is the sequence number; it and the CRC are not passed on. A frame that is
    damaged, repeated, out of order or larger than the free space is dropped without a trace.
    A probe needs no number, and no other frame is taken before the first one.

    Throughput: a byte every 10 cycles in, every 3 out. `depth - 1` bytes can wait.
    """

    i: Port
    o: Port
    state: Port

    def __init__(self, *, depth: int) -> None:
        self._depth = depth
        state = data.StructLayout(dict(LINK_STATE))
        super().__init__({"i": In(BYTES), "o": Out(BYTES), "state": Out(state)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write, read = block_ram(m, "buffer", bits=8, depth=self._depth)
        head = Signal(range(self._depth))
        committed = Signal(range(self._depth))
        tail = Signal(range(self._depth))

        # COBS: a code byte says how far the next one is, and stands for a zero unless the code
        # before it was the longest.
        raw = self.i.p.data
        byte = Signal(8)
        left = Signal(8)
        is_code = register(m, "is_code", left[1:] == 0)
        zero_due = Signal()
        decoded = Signal()
        ended = Signal()
        busy = Signal()
        checksum, last_bit = _serial_crc(m, byte, decoded, ended)
        m.d.comb += self.i.ready.eq(~busy)
        m.d.sync += [decoded.eq(0), ended.eq(0)]
        skipped = Signal()
        m.d.sync += skipped.eq(0)
        with m.If(last_bit | skipped):
            m.d.sync += busy.eq(0)
        with m.If(self.i.valid & ~busy):
            m.d.sync += [busy.eq(1), byte.eq(Mux(is_code, 0, raw))]
            with m.If(raw == 0):
                m.d.sync += [ended.eq(1), skipped.eq(1), left.eq(0), zero_due.eq(0)]
            with m.Elif(is_code):
                m.d.sync += [
                    left.eq(raw),
                    decoded.eq(zero_due),
                    skipped.eq(~zero_due),
                    zero_due.eq(raw != _LONGEST_CODE),
                ]
            with m.Else():
                m.d.sync += [left.eq(left - 1), decoded.eq(1)]

        # Bytes go in at `head`, but count only once `committed` has moved past their frame.
        seen = Signal(1 + CRC_BYTES)  # fills with ones, up to the shortest frame
        number = Signal(8)
        is_probe, expected = number[SEQUENCE_BITS], self.state.expected
        probed = Signal()
        overflowed = Signal()
        in_order = is_probe | (probed & (number[:SEQUENCE_BITS] == expected))
        wanted = register(m, "wanted", in_order & ~overflowed)
        following = register(m, "following", (head + 1)[: len(head)])
        full = register(m, "full", following == tail)
        whole = register(m, "whole", checksum.match_detected & is_code & seen[-1] & wanted)
        m.d.comb += [write.addr.eq(head), write.data.eq(byte), write.en.eq(decoded)]
        with m.If(decoded):
            m.d.sync += seen.eq(Cat(1, seen))
            with m.If(~seen[0]):
                m.d.sync += [number.eq(byte), overflowed.eq(0)]
            with m.Elif(full):
                m.d.sync += overflowed.eq(1)
            with m.Else():
                m.d.sync += head.eq(following)
        rewind = Signal()
        m.d.sync += rewind.eq(ended)
        with m.If(ended & whole):
            m.d.sync += [committed.eq(head - CRC_BYTES), probed.eq(1)]
            with m.If(~is_probe):
                m.d.sync += [expected.eq(expected + 1), self.state.used.eq(1)]
        with m.If(rewind):
            m.d.sync += [head.eq(committed), seen.eq(0)]

        _drain(m, read, tail, committed, self.o)
        return m


class FrameSender(wiring.Component):
    """Append a CRC-32 to each packet and encode it as a frame.

    A COBS code byte comes before the bytes it counts, so its place in the buffer stays open until
    they have arrived; everything before that place may leave. Packets can have any length.

    Throughput: a byte every 12 cycles in, every 3 out.
    """

    i: Port
    o: Port
    depth = 512

    def __init__(self) -> None:
        super().__init__({"i": In(PACKETS), "o": Out(BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write, read = block_ram(m, "buffer", bits=8, depth=self.depth)
        head = Signal(range(self.depth), init=1)
        code_at = Signal(range(self.depth))
        tail = Signal(range(self.depth))
        code = Signal(8, init=1)

        # What goes in next: payload (no bit set), a CRC byte, the closing code, the delimiter.
        trailer = Signal(CRC_BYTES + 2)
        closing, delimiter = trailer[-2], trailer[-1]
        byte = Signal(8)
        # Each goes through `choose`, `classify` and `encode`, then through the CRC or `settle`.
        choose = Signal(init=1)
        encode = Signal()
        settle = Signal()
        start = Signal()
        checksum, last_bit = _serial_crc(m, self.i.p.data, start, closing)
        full = register(m, "full", (head + 1)[: len(head)] == tail)
        split = register(m, "split", code == _LONGEST_CODE)
        is_zero = Signal()
        splitting = Signal()

        following = Mux(trailer.any(), 0, self.i.p.data)
        for k in range(CRC_BYTES):
            following |= Mux(trailer[k], checksum.crc.word_select(k, 8), 0)
        classify = Signal()
        m.d.sync += [classify.eq(0), encode.eq(classify), start.eq(0), settle.eq(0)]
        with m.If(choose & ~full & (split | trailer.any() | self.i.valid)):
            m.d.sync += [choose.eq(0), classify.eq(1), splitting.eq(split)]
        m.d.sync += [byte.eq(following), is_zero.eq((byte == 0) | splitting)]

        # A zero is not stored: it closes the open code, and opens the next in its own place.
        m.d.comb += [
            write.addr.eq(Mux(is_zero, code_at, head)),
            write.data.eq(Mux(is_zero, Mux(delimiter, 0, code), byte)),
            write.en.eq(encode),
        ]
        with m.If(encode):
            m.d.sync += [head.eq(head + 1), code.eq(code + 1)]
            with m.If(is_zero):
                m.d.sync += [code_at.eq(head), code.eq(1)]
            with m.If(splitting):
                m.d.sync += settle.eq(1)
            with m.Elif(trailer.any()):
                m.d.sync += [settle.eq(1), trailer.eq(trailer << 1)]
            with m.Else():
                m.d.sync += start.eq(1)
        m.d.comb += self.i.ready.eq(last_bit)
        with m.If(last_bit):
            m.d.sync += trailer[0].eq(self.i.p.last)
        with m.If(last_bit | settle):
            m.d.sync += choose.eq(1)

        _drain(m, read, tail, code_at, self.o)
        return m


def _drain(m: Module, read: Port, tail: Port, end: Port, o: Port) -> None:
    """Send the bytes of a ring buffer from `tail` up to `end`."""
    m.d.comb += [read.addr.eq(tail), o.p.data.eq(register(m, "fetched", read.data))]
    fetching = Signal()
    m.d.sync += fetching.eq((tail != end) & ~fetching & ~o.valid)
    with m.If(fetching):
        m.d.sync += o.valid.eq(1)
    with m.If(o.valid & o.ready):
        m.d.sync += [o.valid.eq(0), tail.eq(tail + 1)]
