"""Vendor cells, each beside a portable twin that behaves the same."""

from typing import Any

from amaranth import ClockSignal, Instance, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from axoncore.model.spec import Cells

from .memories import block_ram
from .pipeline import Port, register

DSP_LATENCY = 2


def dsp_product(m: Module, name: str, a: Port, b: Port, cells: Cells, enable: Any = 1) -> Port:
    """Signed a * b, of up to 16 bits each, from an ECP5's DSP or its twin.

    Latency: 2 cycles. Throughput: one a cycle.
    An EnableInserter does not reach into a vendor's cell, so its signal must be the `enable` too.
    yosys packs no registers into the block, and nextpnr does not time its accumulator.
    """
    if cells != "ecp5":
        return register(m, name, register(m, f"{name}_a", a) * register(m, f"{name}_b", b))
    product = Signal(signed(len(a) + len(b)), name=f"{name}_product")
    ports: dict[str, Any] = {f"o_P{k}": product[k] for k in range(len(product))}
    for side, operand in (("A", a), ("B", b)):
        ports |= {f"i_{side}{k}": operand[min(k, len(operand) - 1)] for k in range(18)}
        ports |= {f"i_SIGNED{side}": 1, f"i_SOURCE{side}": 0}
    for stage in ("INPUTA", "INPUTB", "OUTPUT"):
        ports[f"p_REG_{stage}_CLK"] = "CLK0"
    m.submodules[name] = Instance(
        "MULT18X18D", i_CLK0=ClockSignal(), i_CE0=enable, i_RST0=0, **ports
    )
    return product


class Mac(wiring.Component):
    """A multiplier with an accumulator.

    Latency: 3 cycles from `a` and `b` to `total`, 1 from `hold` and `clear`. `hold` wins.
    Throughput: one product a cycle.
    Format: signed 16 by 16 bits, summed modulo 2**32.
    """

    a: Port
    b: Port
    hold: Port
    clear: Port
    total: Port

    def __init__(self, *, cells: Cells) -> None:
        self._cells = cells
        super().__init__(
            {
                "a": In(signed(16)),
                "b": In(signed(16)),
                "hold": In(1),
                "clear": In(1),
                "total": Out(signed(32)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if self._cells == "ice40":
            self._ice40_mac(m)
            return m
        total = Signal.like(self.total, reset_less=True)
        product = dsp_product(m, "dsp", self.a, self.b, self._cells)
        with m.If(~self.hold):
            m.d.sync += total.eq(Mux(self.clear, 0, total + product))
        m.d.comb += self.total.eq(total)
        return m

    def _ice40_mac(self, m: Module) -> None:
        """Operands are registered before the block and inside it; see boards/timing.py."""
        ports: dict[str, Any] = {"i_CI": 0, "i_ACCUMCI": 0, "i_SIGNEXTIN": 0}
        ports |= {f"i_{operand}HOLD": 0 for operand in "ABCD"}
        for half in ("TOP", "BOT"):
            ports |= {
                f"p_{half}OUTPUT_SELECT": 1,  # the accumulator's register
                f"p_{half}ADDSUB_LOWERINPUT": 2,  # the 16x16 product
                f"p_{half}ADDSUB_UPPERINPUT": 0,  # the accumulator
                f"i_OLOAD{half}": self.clear,
                f"i_OHOLD{half}": self.hold,
                f"i_ADDSUB{half}": 0,
                f"i_IRST{half}": 0,
                f"i_ORST{half}": 0,
            }
        m.submodules.dsp = Instance(
            "SB_MAC16",
            p_A_REG=1,
            p_B_REG=1,
            p_A_SIGNED=1,
            p_B_SIGNED=1,
            p_TOPADDSUB_CARRYSELECT=2,  # the lower half's carry
            i_CLK=ClockSignal(),
            i_CE=1,
            i_A=register(m, "a", self.a),
            i_B=register(m, "b", self.b),
            i_C=0,
            i_D=0,
            o_O=self.total,
            **ports,
        )


class SinglePortRam(wiring.Component):
    """A large 16-bit memory that reads or writes, while `enable` is high.

    Latency: 1 cycle. `read_data` holds while `enable` is low. It is undefined after a write, and
    so are the contents at power-on.
    """

    address: Port
    enable: Port
    write: Port
    write_data: Port
    read_data: Port

    def __init__(self, *, depth: int, cells: Cells) -> None:
        if cells == "ice40" and depth != 16384:
            raise ValueError(f"an iCE40 SPRAM has a depth of 16384, not {depth}")
        self._depth, self._cells = depth, cells
        super().__init__(
            {
                "address": In(range(depth)),
                "enable": In(1),
                "write": In(1),
                "write_data": In(16),
                "read_data": Out(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if self._cells != "ice40":
            write, read = block_ram(m, "ram", bits=16, depth=self._depth)
            m.d.comb += [
                write.addr.eq(self.address),
                write.data.eq(self.write_data),
                write.en.eq(self.enable & self.write),
                read.addr.eq(self.address),
                read.en.eq(self.enable),
                self.read_data.eq(read.data),
            ]
            return m

        m.submodules.spram = Instance(
            "SB_SPRAM256KA",
            i_CLOCK=ClockSignal(),
            i_ADDRESS=self.address,
            i_CHIPSELECT=self.enable,
            i_WREN=self.write,
            i_MASKWREN=0b1111,
            i_DATAIN=self.write_data,
            i_STANDBY=0,
            i_SLEEP=0,
            i_POWEROFF=1,  # active low
            o_DATAOUT=self.read_data,
        )
        return m
