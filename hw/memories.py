"""The bus over which the host fills the engine's memories, and the memories on it."""

from typing import Any

from amaranth import Array, Cat, Module, Mux
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import Out

from axoncore.model.formats import Ints
from axoncore.model.program import Region, units
from axoncore.model.protocol import HEADER
from axoncore.model.spec import Cells, address_bits

from .pipeline import Port, register

HOST_BUS = wiring.Signature(
    {
        "address": Out(HEADER["address"]),
        "data": Out(16),
        "write": Out(len(Region)),  # a strobe for each region
        "active": Out(1),  # the host is reading or writing, and the engine stands still
        "learning": Out(1),  # the command in hand is LEARN
        "learn": Out(1),  # a strobe for each of its neurons
    }
)
_BANKS = 4
DATA_SETUP = 3
"""Cycles for which the address and the data are steady before a strobe."""


UNDEFINED_COLLISIONS = "setparam -set COLLISION_X_MASK 1'b1 t:$memrd_v2"
"""A yosys command that makes a word undefined if it is read while it is written.

Nothing here uses such a word. Amaranth cannot say so, and guarding the case costs 500 cells.
Simulations run the same command, so a block that did rely on it would fail its test.
"""


def crossing(cells: Cells) -> int:
    """Registers between the memories and the lanes.

    An ECP5's block RAM takes over half a cycle to answer. That only leaves time to reach a
    register nearby.
    """
    return 1 if cells == "ecp5" else 0


def block_ram(
    m: Module, name: str, *, bits: int, depth: int, granularity: int | None = None
) -> tuple[Port, Port]:
    """The write port and the read port of a memory; see UNDEFINED_COLLISIONS."""
    ram: Port = memory.Memory(shape=bits, depth=depth, init=[])
    m.submodules[name] = ram
    return ram.write_port(granularity=granularity), ram.read_port()


def small_ram(
    m: Module, name: str, cells: Cells, *, bits: int, depth: int, granularity: int | None = None
) -> tuple[Port, Port]:
    """A `block_ram` whose word feeds logic, and which reads in every cycle.

    On an ECP5 it is made of LUTs, in banks: the last choice among them follows the register.
    A write then lands a cycle late.
    """
    if cells != "ecp5" or depth < 16 * _BANKS:
        return block_ram(m, name, bits=bits, depth=depth, granularity=granularity)
    sizes = {"bits": bits, "depth": depth // _BANKS}
    banks = [block_ram(m, f"{name}_{k}", granularity=granularity, **sizes) for k in range(_BANKS)]
    port = {"addr_width": address_bits(depth), "shape": bits}
    writer = memory.WritePort.Signature(granularity=granularity, **port)
    write: Port = writer.create(path=(name, "write"))
    read: Port = memory.ReadPort.Signature(**port).create(path=(name, "read"))
    low = address_bits(depth // _BANKS)
    late = {
        part: register(m, f"{name}_{part}", getattr(write, part)) for part in ("addr", "data", "en")
    }
    for k, (own_write, own_read) in enumerate(banks):
        m.d.comb += [
            own_write.addr.eq(late["addr"]),
            own_write.data.eq(late["data"]),
            own_write.en.eq(Mux(late["addr"][low:] == k, late["en"], 0)),
            own_read.addr.eq(read.addr),
        ]
    bank = register(m, f"{name}_bank", read.addr[low:])
    m.d.comb += read.data.eq(Array(own_read.data for _, own_read in banks)[bank])
    return write, read


def lookup_table(m: Module, name: str, entries: Ints) -> Port:
    """The read port of a table of constants that are not negative. An ECP5 makes it of LUTs."""
    return _rom(m, f"{name}_table", entries).read_port()


def look_up_slowly(m: Module, name: str, entries: Ints, addresses: list[Any]) -> list[Port]:
    """One or two entries, 2 cycles after their addresses, which suits an ECP5's block RAM."""
    rom, found = _rom(m, f"{name}_rom", entries), []
    for k, address in enumerate(addresses):
        port = rom.read_port()
        m.d.comb += port.addr.eq(address)
        found.append(register(m, f"{name}_entry_{k}", port.data))
    return found


def _rom(m: Module, name: str, entries: Ints) -> Port:
    bits = int(entries.max()).bit_length()
    rom: Port = memory.Memory(shape=bits, depth=len(entries), init=entries.tolist())
    m.submodules[name] = rom
    return rom


def unit_select(m: Module, host: Port, region: Region, bits: int) -> tuple[Any, list[Any]]:
    """The word that the host addresses in a region, and a write strobe for each unit of it."""
    low, strobes = address_bits(units(bits)), []
    for k in range(-(-bits // 16)):
        chosen = host.address[:low] == k
        if low > 1:  # a wide memory is spread over the chip, so its strobes need the whole cycle
            chosen = register(m, f"{region.name.lower()}_chosen_{k}", chosen)
        strobes.append(host.write[region] & chosen)
    return host.address[low:], strobes


def loaded_memory(
    m: Module, host: Port, region: Region, *, bits: int, depth: int, address: Any, enable: Any = 1
) -> Port:
    """The word at `address`, a cycle after `enable`, of a memory that only the host writes."""
    word, strobes = unit_select(m, host, region, bits)
    columns = []
    for k, strobe in enumerate(strobes):
        name = f"{region.name.lower()}_{k}"
        write, read = block_ram(m, name, bits=min(16, bits - 16 * k), depth=depth)
        m.d.comb += [
            write.addr.eq(word),
            write.data.eq(host.data),
            write.en.eq(strobe),
            read.addr.eq(address),
            read.en.eq(enable),
        ]
        columns.append(read.data)
    return Cat(*columns)
