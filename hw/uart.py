"""A UART: 8 data bits, no parity, 1 stop bit."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from .commands import BYTES
from .pipeline import Port


class UartReceiver(wiring.Component):
    """Sample each bit in its middle, `divisor` cycles apart.

    Backpressure: none reaches the wire. A byte must be taken before the next one's first data
    bit; otherwise it is damaged, which the frame's CRC shows.
    """

    rx: Port
    o: Port

    def __init__(self, *, divisor: int) -> None:
        if divisor < 4:
            raise ValueError(f"divisor must be at least 4, not {divisor}")
        self._divisor = divisor
        super().__init__({"rx": In(1, init=1), "o": Out(BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = Signal(init=1)
        m.submodules.synchronizer = FFSynchronizer(self.rx, line, init=1)
        timer = Signal(range(self._divisor))
        bit = Signal(range(10))
        busy = Signal()

        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(~busy):
            m.d.sync += [timer.eq(self._divisor // 2 - 1), bit.eq(0), busy.eq(~line)]
        with m.Elif(timer != 0):
            m.d.sync += timer.eq(timer - 1)
        with m.Else():
            m.d.sync += [timer.eq(self._divisor - 1), bit.eq(bit + 1)]
            with m.If(bit == 0):
                m.d.sync += busy.eq(~line)  # a glitch is no start bit
            with m.Elif(bit == 9):
                m.d.sync += [busy.eq(0), self.o.valid.eq(line)]
            with m.Else():
                m.d.sync += self.o.p.data.eq(Cat(self.o.p.data[1:], line))
        return m


class UartTransmitter(wiring.Component):
    """Send bytes back to back, at `divisor` cycles a bit."""

    i: Port
    tx: Port

    def __init__(self, *, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"i": In(BYTES), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer = Signal(range(self._divisor))
        tick = Signal()
        m.d.sync += [timer.eq(timer + 1), tick.eq(timer == self._divisor - 2)]
        # The stop bit marks the end: once it has left, the register is empty.
        bits = Signal(9)
        empty = Signal(init=1)
        m.d.sync += empty.eq(bits == 0)
        m.d.comb += self.i.ready.eq(tick & empty)
        with m.If(tick):
            m.d.sync += timer.eq(0)
            with m.If(~empty):
                m.d.sync += Cat(self.tx, bits).eq(bits)
            with m.Elif(self.i.valid):
                m.d.sync += [self.tx.eq(0), bits.eq(Cat(self.i.p.data, Const(1)))]
        return m
