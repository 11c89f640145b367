"""Our models of the ECP5's cells, against dictionaries and Python's integers."""

import subprocess
from typing import ClassVar

import pytest
from amaranth import (
    ClockDomain,
    ClockSignal,
    Const,
    Elaboratable,
    Instance,
    Module,
    Mux,
    ResetSignal,
    Signal,
    signed,
)
from amaranth.back.rtlil import convert
from amaranth.build import Pins, Resource
from amaranth.lib import io, wiring
from amaranth.lib.memory import Memory
from amaranth.vendor import LatticeECP5Platform

from axoncore.boards.tools import cached
from axoncore.hw.memories import block_ram
from axoncore.hw.pipeline import stream_of
from axoncore.model import arithmetic as arith
from axoncore.model.errors import ToolError
from axoncore.sim.verilator import find_verilator

from .items import items, signed_values

CYCLES = 2000
SYNTHESIS = "synth_ecp5 -top top; splitnets; opt_clean -purge"
DEPTHS = {1: 16384, 2: 8192, 4: 4096, 9: 2048, 18: 1024, 36: 512}


class Cases(wiring.Component):
    """Many cases in one block, since a build is slow. An item passes in each cycle.

    `columns` maps each input to its shape and values. A case adds its logic to `m`, and says
    with `expect` what a signal shows after each clock edge.
    """

    def __init__(self, outputs, **columns):
        self.cycles = items(**{name: values for name, (_, values) in columns.items()})
        self.wanted = [{} for _ in self.cycles]
        inputs = stream_of({name: shape for name, (shape, _) in columns.items()})
        super().__init__({"i": wiring.In(inputs), "o": wiring.Out(stream_of(outputs))})
        self.m = Module()
        # The bench's inputs are random until its first item, and must not reach the cells.
        self.inputs = Signal.like(self.i.p)
        live = self.i.valid & ~ResetSignal()
        self.m.d.comb += [self.inputs.eq(Mux(live, self.i.p, 0)), self.i.ready.eq(1)]
        self.m.d.sync += self.o.valid.eq(self.i.valid)

    def expect(self, name, signal, values):
        """None stands for a value that is undefined."""
        assert any(values) and values.count(None) < len(values) / 2, name
        self.m.d.comb += self.o.p[name].eq(signal)
        for item, value in zip(self.wanted, values, strict=True):
            if value is not None:
                item[name] = value

    def elaborate(self, platform):
        return self.m


def pins(prefix, value):
    return {f"{prefix}{k}": bit for k, bit in enumerate(value)}


def addresses(rng):
    """Few enough to meet often, and a fault in any one bit confuses two of them."""
    return 14, rng.choice([0, *(1 << k for k in range(14)), 16383, 16382], CYCLES)


def flags(rng, chance):
    return 1, rng.random(CYCLES) < chance


def numbers(rng, bits):
    return bits, rng.integers(0, 2**bits, CYCLES)


def operands(rng):
    return signed(18), signed_values(rng, 18, CYCLES)


def inferred_ram(block, bits, depth):
    name, p = f"ram{bits}", block.inputs
    write, read = block_ram(block.m, name, bits=bits, depth=depth)
    block.m.d.comb += [write.addr.eq(p.write_at), write.data.eq(p.data), write.en.eq(p.write)]
    block.m.d.comb += [read.addr.eq(p.read_at), read.en.eq(p.read)]
    contents, shown, values = {}, None, []
    for c in block.cycles:
        write_at, read_at = c["write_at"] % depth, c["read_at"] % depth
        if c["read"]:
            shown = None if c["write"] and write_at == read_at else contents.get(read_at, 0)
        if c["write"]:
            contents[write_at] = c["data"] % 2**bits
        values.append(shown)
    block.expect(name, read.data, values)


def test_what_synthesis_infers(check, rng):
    block = Cases(
        {f"ram{bits}": bits for bits in [*DEPTHS, 3]}
        | {f"rom{bits}": bits for bits in DEPTHS}
        | {"signed": signed(36), "unsigned": 36},
        write_at=addresses(rng),
        read_at=addresses(rng),
        anywhere=numbers(rng, 14),
        write=flags(rng, 0.4),
        read=flags(rng, 0.8),
        data=numbers(rng, 36),
        a=operands(rng),
        b=operands(rng),
    )
    m, p = block.m, block.inputs
    inferred_ram(block, 3, 16)
    for bits, depth in DEPTHS.items():
        inferred_ram(block, bits, depth)
        entries = rng.integers(0, 2**bits, depth)
        m.submodules[f"rom{bits}"] = table = Memory(shape=bits, depth=depth, init=entries.tolist())
        rom = table.read_port()
        m.d.comb += rom.addr.eq(p.anywhere)
        values = [int(entries[c["anywhere"] % depth]) for c in block.cycles]
        block.expect(f"rom{bits}", rom.data, values)

    products = Signal(signed(36)), Signal(36)
    m.d.sync += [products[0].eq(p.a * p.b), products[1].eq(p.a.as_unsigned() * p.b.as_unsigned())]
    block.expect("signed", products[0], [c["a"] * c["b"] for c in block.cycles])
    unsigned = [(c["a"] % 2**18) * (c["b"] % 2**18) for c in block.cycles]
    block.expect("unsigned", products[1], unsigned)

    counts = {"t:DP16KD": 12, "t:MULT18X18D": 2, "t:TRELLIS_DPR16X4": 1}
    for bits in DEPTHS:
        counts[f"c:ram{bits}.* c:rom{bits}.* %u r:DATA_WIDTH_A={bits} %i"] = 2
    used = [f"select -assert-count {count} {cells}" for cells, count in counts.items()]
    check(block, block.cycles, block.wanted, stalls=False, passes="; ".join([SYNTHESIS, *used]))


class RamPort:
    """One port of a DP16KD, on a dictionary from a bit's place to its value or None."""

    def __init__(self, side, width, mode="NORMAL", outreg=False, select=0):
        self.side, self.width, self.mode = side, width, mode
        self.outreg, self.select = outreg, select
        self.latched = self.registered = [0] * width

    def connections(self, p, output):
        s, side = self.side.upper(), self.side
        return {
            f"p_DATA_WIDTH_{s}": self.width,
            f"p_WRITEMODE_{s}": self.mode,
            f"p_REGMODE_{s}": "OUTREG" if self.outreg else "NOREG",
            f"p_CSDECODE_{s}": f"0b{self.select:03b}",
            f"i_CLK{s}": ClockSignal(),
            **{f"i_{pin.upper()}{s}": p[f"{pin}_{side}"] for pin in ("ce", "oce", "we", "rst")},
            **pins(f"i_CS{s}", p[f"cs_{side}"] ^ self.select),
            **pins(f"i_AD{s}", p[f"at_{side}"]),
            **pins(f"i_DI{s}", p[f"data_{side}"]),
            **pins(f"o_DO{s}", output),
        }

    def begin(self, cycle):
        c = self.c = {k[:-2]: value for k, value in cycle.items() if k.endswith(f"_{self.side}")}
        first = c["at"] // (16384 // DEPTHS[self.width]) * self.width
        places = range(first, first + self.width)
        self.places = places if self.width >= 9 else [k + k // 8 for k in places]
        self.enabled = c["ce"] and c["cs"] == 0 and not c["rst"]
        self.writes = {
            place: c["data"] >> k & 1
            for k, place in enumerate(self.places)
            if self.enabled and c["we"] and (self.width < 18 or c["at"] >> k // 9 & 1)
        }

    def read(self, contents, other):
        if self.c["oce"]:
            self.registered = self.latched
        if self.c["rst"]:
            self.latched = self.registered = [0] * self.width
        elif self.enabled and not (self.c["we"] and self.mode == "NORMAL"):
            new = self.writes if self.mode == "WRITETHROUGH" else {}
            self.latched = [
                None if k in other.writes else new.get(k, contents.get(k, 0)) for k in self.places
            ]
        bits = self.registered if self.outreg else self.latched
        return None if None in bits else sum(bit << k for k, bit in enumerate(bits))


def dual_port_ram(block, name, a, b, reset="SYNC"):
    out_a, out_b = Signal(a.width), Signal(b.width)
    ports = a.connections(block.inputs, out_a) | b.connections(block.inputs, out_b)
    ports |= {"p_RESETMODE": reset, "p_ASYNC_RESET_RELEASE": reset}
    block.m.submodules[name] = Instance("DP16KD", **ports)
    contents, from_a, from_b = {}, [], []
    for cycle in block.cycles:
        a.begin(cycle)
        b.begin(cycle)
        from_a.append(a.read(contents, b))
        from_b.append(b.read(contents, a))
        contents |= a.writes | b.writes | dict.fromkeys(a.writes.keys() & b.writes.keys())
    for side, output, values in ("a", out_a, from_a), ("b", out_b, from_b):
        if reset == "ASYNC":  # the next cycle's reset acts before the bench looks
            pairs = zip(values, block.cycles[1:], strict=False)
            values = [0 if c[f"rst_{side}"] else value for value, c in pairs] + [None]
        block.expect(f"{name}_{side}", output, values)


def pseudo_dual_port_ram(block):
    """36 bits each way, with byte enables and the output register."""
    p, output = block.inputs, Signal(36)
    ports = {"i_WEA": 1, "i_WEB": 0, "i_RSTA": 0, "i_RSTB": p.rst_b}
    for side, half in ("A", output[:18]), ("B", output[18:]):
        ports |= RamPort(side.lower(), 36, outreg=True).connections(p, half) | ports
        ports[f"i_OCE{side}"] = p.oce_b
    block.m.submodules.wide = Instance("DP16KD", **ports)
    a, b, contents, values = RamPort("a", 36), RamPort("b", 36, outreg=True), {}, []
    for c in block.cycles:
        a.begin(c | {"we_a": 1, "rst_a": 0, "data_a": c["data_b"] << 18 | c["data_a"]})
        b.begin(c | {"we_b": 0})
        values.append(b.read(contents, a))
        contents |= a.writes
    block.expect("wide", output, values)


def colliding_ram(block):
    """Port B reads the word that A is writing zeros to, so all else that it shows is noise.

    In the twin, B's clock is inverted: it reads half a cycle after each write, and safely.
    """
    m, p, noise, late = block.m, block.inputs, Signal(18), Signal(18)
    ports = {"i_CLKA": ClockSignal(), "i_CLKB": ClockSignal(), "i_CEA": 1, "i_CEB": 1, "i_WEA": 1}
    ports |= {"i_WEB": 0, "i_RSTA": 0, "i_RSTB": 0}
    for side in "AB":
        ports |= pins(f"i_AD{side}", Const(3, 14)) | pins(f"i_CS{side}", Const(0, 3))
    m.submodules += Instance(
        "DP16KD", **ports, **pins("i_DIA", Const(0, 18)), **pins("o_DOB", noise)
    )
    seen = Signal(18, reset_less=True)
    m.d.sync += seen.eq(seen | noise)
    block.expect("noise", seen, [None] * 100 + [2**18 - 1] * (CYCLES - 100))

    ports |= pins("i_DIA", p.data_a) | pins("o_DOB", late)
    m.submodules += Instance("DP16KD", p_CLKBMUX="INV", **ports)
    block.expect("late", late, [c["data_a"] for c in block.cycles])


def multiplier(block, name, *, shifted=False, **registers):
    """`registers` give each register's choice among the four clocks, enables and resets."""
    p, product = block.inputs, Signal(36)
    ports = {f"i_CLK{k}": ClockSignal() if k in registers.values() else 0 for k in range(4)}
    ports |= pins("i_CE", ~p.holds) | pins("i_RST", p.resets) | pins("o_P", product)
    ports |= pins("i_A", p.a) | pins("i_B", p.b) | pins("i_SRIA", p.b) | pins("i_SRIB", p.a)
    ports |= {"i_SIGNEDA": p.signs[0], "i_SIGNEDB": p.signs[1]}
    ports |= {"i_SOURCEA": int(shifted), "i_SOURCEB": int(shifted)}
    for register, k in registers.items():
        ports |= {f"p_REG_{register}_{pin}": f"{pin}{k}" for pin in ("CLK", "CE", "RST")}
    block.m.submodules[name] = Instance("MULT18X18D", **ports)

    held, values = dict.fromkeys(registers, 0), []
    for c in block.cycles:
        a, b = (c["b"], c["a"]) if shifted else (c["a"], c["b"])
        d = {"INPUTA": a if c["signs"] & 1 else a % 2**18}
        d["INPUTB"] = b if c["signs"] & 2 else b % 2**18
        d["PIPELINE"] = held.get("INPUTA", d["INPUTA"]) * held.get("INPUTB", d["INPUTB"])
        d["OUTPUT"] = held.get("PIPELINE", d["PIPELINE"])
        for register, k in registers.items():
            if c["resets"] >> k & 1:
                held[register] = 0
            elif not c["holds"] >> k & 1:
                held[register] = d[register]
        values.append(arith.signed(held["OUTPUT"], 36))
    block.expect(name, product, values)


def looped_pin(block):
    p, pin, seen = block.inputs, Signal(), Signal()
    block.m.submodules += Instance("OBZ", i_I=p.we_a, i_T=p.we_b, o_O=pin)
    block.m.submodules += Instance("IB", i_I=pin, o_O=seen)
    values = [int(c["we_a"] and not c["we_b"]) for c in block.cycles]
    block.expect("pin", seen, [*values[1:], None])  # no register, so the next cycle's shows


def test_instantiated_cells(check, rng):
    rams = {
        "normal": (RamPort("a", 18), RamPort("b", 18, outreg=True, select=6)),
        "through": (RamPort("a", 18, "WRITETHROUGH", select=3), RamPort("b", 9, "WRITETHROUGH")),
        "before": (RamPort("a", 9, "READBEFOREWRITE", True), RamPort("b", 4, "READBEFOREWRITE")),
        "narrow": (RamPort("a", 1), RamPort("b", 2, outreg=True)),
    }
    columns = {}
    for side in "ab":
        chances = {"ce": 0.8, "oce": 0.7, "we": 0.4, "rst": 0.05}
        columns |= {f"{pin}_{side}": flags(rng, chance) for pin, chance in chances.items()}
        columns[f"cs_{side}"] = 3, rng.choice([0] * 12 + [1, 2, 4], CYCLES)
        columns[f"at_{side}"] = 14, addresses(rng)[1] ^ numbers(rng, 3)[1]
        columns[f"data_{side}"] = numbers(rng, 18)
    for name in ("holds", "resets"):
        columns[name] = 4, rng.choice([0] * 20 + [1, 2, 4, 8, 15], CYCLES)
    outputs = {f"{name}_{port.side}": port.width for name, ports in rams.items() for port in ports}
    outputs |= {"wide": 36, "noise": 18, "late": 18, "pin": 1}
    outputs |= dict.fromkeys(["usual", "deep", "short"], signed(36))
    block = Cases(outputs, a=operands(rng), b=operands(rng), signs=numbers(rng, 2), **columns)

    for name, ports in rams.items():
        dual_port_ram(block, name, *ports, reset="ASYNC" if name == "before" else "SYNC")
    pseudo_dual_port_ram(block)
    colliding_ram(block)
    looped_pin(block)
    multiplier(block, "usual", INPUTA=0, INPUTB=0, OUTPUT=0)
    multiplier(block, "deep", INPUTA=1, INPUTB=2, PIPELINE=3, OUTPUT=0)
    multiplier(block, "short", shifted=True, OUTPUT=2)
    check(block, block.cycles, block.wanted, stalls=False)


class Platform(LatticeECP5Platform):
    device, package, speed = "LFE5U-25F", "BG381", "6"
    connectors: ClassVar = []
    resources: ClassVar = [
        Resource(name, 0, Pins(f"A{k}", dir="o" if name == "tx" else "i"))
        for k, name in enumerate(["clock", "reset", "rx", "tx"])
    ]


class Echo(Elaboratable):
    """Repeats `rx` on `tx` a cycle later, once its PLL has locked. Until then `tx` is high."""

    def elaborate(self, platform):
        m = Module()
        m.domains.sync = sync = ClockDomain()
        for name in ("clock", "reset", "rx", "tx"):
            port = platform.request(name, dir="-")
            m.submodules[name] = io.Buffer(port.direction, port)
        locked, echo = Signal(), Signal(init=1)
        m.submodules.pll = Instance(
            "EHXPLLL",
            p_PLLRST_ENA="ENABLED",
            i_CLKI=m.submodules.clock.i,
            i_RST=m.submodules.reset.i,
            i_CLKFB=sync.clk,
            o_CLKOP=sync.clk,
            o_LOCK=locked,
        )
        m.d.sync += echo.eq(m.submodules.rx.i)
        m.d.comb += [sync.rst.eq(~locked), m.submodules.tx.o.eq(echo)]
        return m


# Each input character is a cycle, with `rx` in bit 0 and `reset` in bit 1.
ECHO_HARNESS = """
#include <cstdio>
#include "Vtop.h"
int main() {
    Vtop top;
    for (int c; (c = getchar()) != EOF;) {
        top.rx_0___05Fio = c & 1, top.reset_0___05Fio = c >> 1 & 1;
        top.clock_0___05Fio = 0, top.eval();
        putchar('0' + top.tx_0___05Fio);
        top.clock_0___05Fio = 1, top.eval();
    }
}
"""


def test_pins_and_pll_after_synthesis(rng):
    verilator = find_verilator()
    design = Platform().prepare(Echo(), "top", emit_src=False).files["top.il"]

    def make(folder):
        (folder / "design.il").write_text(design)
        (folder / "main.cpp").write_text(ECHO_HARNESS)
        arguments = ["main.cpp", "-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0"]
        verilator.build(folder, arguments, "echo", SYNTHESIS)

    program = cached("benches", [design, SYNTHESIS, ECHO_HARNESS, verilator.recipe], make) / "echo"
    bits = "".join(rng.choice(["0", "1"], 200))
    sent = f"{bits}2{bits}0"
    got = subprocess.run([program], input=sent, capture_output=True, text=True, check=True).stdout
    locking = "1" * 128
    assert got == f"1{locking}{bits[128:]}0{locking}{bits[128:]}"


@pytest.mark.parametrize(
    ("cell", "parameters", "message"),
    [
        ("ALU54B", {}, "ALU54B"),
        ("SB_HFOSC", {}, "SB_HFOSC"),
        ("DP16KD", {"p_DATA_WIDTH_A": 16}, "must be 1, 2, 4, 9, 18 or 36, not 16"),
        ("MULT18X18D", {"p_MULT_BYPASS": "ENABLED"}, "MULT_BYPASS"),
    ],
)
def test_what_is_not_modelled_does_not_build(tmp_path, cell, parameters, message):
    m = Module()
    m.submodules.cell = Instance(cell, **parameters)
    (tmp_path / "design.il").write_text(convert(m, ports=[]))
    with pytest.raises(ToolError, match=message):
        find_verilator().build(tmp_path, [], "top")
