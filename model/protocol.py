"""The commands of the engine's byte port, and the frames that carry them over a serial link."""

import zlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import get_args

from cobs import cobs

from .errors import GatewareError
from .program import Fields, Region, pack, unpack
from .spec import SIZES, Cells, EngineSpec, address_bits

VERSION = 4

HEADER: Fields = {"command": 4, "option": 4, "address": 24, "count": 16}
HEADER_BYTES = sum(HEADER.values()) // 8
RUN_MASKS: Fields = {"live": 8, "emit": 8}
LEARN_ADDRESS: Fields = {"activations": 16, "polarized_layer": 8}

SEQUENCE_BITS = 7
PROBE = 1 << SEQUENCE_BITS
"""Set in a frame's first byte, it has the frame carried out whatever its number, and not counted.

After a reset the engine takes no other frame until it has seen a probe.
"""
CRC_BYTES = 4


class Command(IntEnum):
    SYNC = 0
    """Send the address's low byte, and end the reply."""
    WRITE = 1
    """Store the `count` 16-bit units that follow in the region `option`."""
    CLEAR = 2
    READ = 3
    RUN = 4
    """Run `count` steps. The address holds RUN_MASKS, with a bit for each stream.

    It does nothing unless the engine is armed. A write to STATUS arms it, at the start of its
    program. A reset disarms it, and so does a write to any of MODEL_REGIONS.
    """
    LEARN = 5
    """Turn the directions of a polarized layer's `count` neurons, by the state of stream 0.

    The address holds LEARN_ADDRESS, and the slot's REACH must be the pull of `arithmetic.turn`.
    """


MODEL_REGIONS = [region for region in Region if Region.PROGRAM <= region < Region.BETAS]


class RunOption(IntFlag):
    EVERY_STEP = 1
    """Streams in the emit mask send their outputs at every step, not only the last."""
    REPLAY = 2
    """Every step reads the first record of inputs."""


# The STATUS region, in 16-bit units: 32-bit counts of cycles and of saturations, the identity,
# and the link's state.
CYCLES_ADDRESS = 0
IDENTITY_ADDRESS = 4
LINK_ADDRESS = 15

LINK_STATE: Fields = {"expected": SEQUENCE_BITS, "used": 1}
"""The next frame's number, and whether any frame but a probe was taken since the last reset."""

_IDENTITY: Fields = {"version": 8, "cells": 4, "simulated": 4, "clock_hz": 32, "baud": 32}
_IDENTITY |= {"design": 32} | dict.fromkeys(SIZES, 5) | {"spare_dsps": 1}


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What a piece of gateware says about itself."""

    spec: EngineSpec
    cells: Cells = "portable"
    clock_hz: int
    baud: int
    design: int = 0
    """32 bits of the hash of its RTL, which follows from `spec` and `cells` alone."""
    simulated: bool = False
    """So that a simulation behind a serial port is never taken for a board."""

    SIZE = 2 * (LINK_ADDRESS - IDENTITY_ADDRESS)

    def to_bytes(self) -> bytes:
        values = vars(self) | {"version": VERSION, "cells": get_args(Cells).index(self.cells)}
        values |= {name: address_bits(getattr(self.spec, name)) for name in SIZES}
        values["spare_dsps"] = self.spec.spare_dsps
        return pack(_IDENTITY, **values).to_bytes(self.SIZE, "little")

    @classmethod
    def from_bytes(cls, raw: bytes) -> Identity:
        found = unpack(_IDENTITY, int.from_bytes(raw, "little"))
        if found["version"] != VERSION:
            raise GatewareError(
                f"The gateware speaks protocol {found['version']} and this axoncore {VERSION}; "
                "replace it with `axoncore flash BOARD`."
            )
        sizes = {name: 1 << found[name] for name in SIZES}
        return cls(
            spec=EngineSpec(spare_dsps=bool(found["spare_dsps"]), **sizes),
            cells=get_args(Cells)[found["cells"]],
            clock_hz=found["clock_hz"],
            baud=found["baud"],
            design=found["design"],
            simulated=bool(found["simulated"]),
        )


def header(command: Command, option: Region | int = 0, address: int = 0, count: int = 1) -> bytes:
    word = pack(HEADER, command=command, option=option, address=address, count=count)
    return word.to_bytes(HEADER_BYTES, "little")


def encode_frame(payload: bytes) -> bytes:
    return cobs.encode(payload + zlib.crc32(payload).to_bytes(CRC_BYTES, "little")) + b"\0"


def decode_frame(frame: bytes) -> bytes | None:
    """The payload of a frame, given without its closing zero, or None if it is damaged."""
    try:
        body = cobs.decode(frame)
    except cobs.DecodeError:
        return None
    payload, crc = body[:-CRC_BYTES], body[-CRC_BYTES:]
    return payload if payload and zlib.crc32(payload).to_bytes(CRC_BYTES, "little") == crc else None
