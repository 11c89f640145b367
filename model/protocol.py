"""The commands of the engine's byte port, and the frames that carry them over a serial link."""

import zlib
from dataclasses import astuple, dataclass, fields
from enum import IntEnum, IntFlag

from cobs import cobs

from .errors import LinkError
from .program import Fields, Region, pack
from .spec import EngineSpec, address_bits

VERSION = 1

HEADER: Fields = {"command": 4, "option": 4, "address": 24, "count": 16}
HEADER_BYTES = sum(HEADER.values()) // 8
RUN_MASKS: Fields = {"live": 8, "emit": 8}

SEQUENCE_BITS = 7
RESTART = 1 << SEQUENCE_BITS
"""Set in a frame's first byte, it makes the engine accept the number and count on from it."""
CRC_BYTES = 4


class Command(IntEnum):
    SYNC = 0
    """Send the address's low byte, and end the reply."""
    WRITE = 1
    """Store the `count` 16-bit units that follow in the region `option`."""
    CLEAR = 2
    READ = 3
    RUN = 4
    """Run `count` steps. The address holds RUN_MASKS, with a bit for each stream."""


class RunOption(IntFlag):
    EVERY_STEP = 1
    """Streams in the emit mask send their outputs at every step, not only the last."""
    REPLAY = 2
    """Every step reads the first record of inputs."""


# The STATUS region, in 16-bit units: two 32-bit counters, then the identity.
CYCLES_ADDRESS = 0
SATURATIONS_ADDRESS = 2
IDENTITY_ADDRESS = 4


@dataclass(frozen=True)
class Identity:
    """What a piece of gateware says about itself."""

    spec: EngineSpec
    clock_hz: int
    design: int
    """32 bits of the hash of its RTL."""

    SIZE = 10 + len(fields(EngineSpec))

    def to_bytes(self) -> bytes:
        return (
            VERSION.to_bytes(2, "little")
            + self.clock_hz.to_bytes(4, "little")
            + self.design.to_bytes(4, "little")
            + bytes(map(address_bits, astuple(self.spec)))
        )

    @classmethod
    def from_bytes(cls, raw: bytes) -> "Identity":
        version = int.from_bytes(raw[:2], "little")
        if version != VERSION:
            raise LinkError(
                f"The gateware speaks protocol {version} and this axoncore {VERSION}; "
                "build it again."
            )
        sizes = {f.name: 1 << bits for f, bits in zip(fields(EngineSpec), raw[10:], strict=True)}
        clock_hz, design = (int.from_bytes(raw[at : at + 4], "little") for at in (2, 6))
        return cls(EngineSpec(**sizes), clock_hz, design)


def header(command: Command, option: Region | int = 0, address: int = 0, count: int = 1) -> bytes:
    word = pack(HEADER, command=command, option=option, address=address, count=count)
    return word.to_bytes(HEADER_BYTES, "little")


def encode_frame(payload: bytes) -> bytes:
    return cobs.encode(payload + zlib.crc32(payload).to_bytes(CRC_BYTES, "little")) + b"\0"


def decode_frame(frame: bytes) -> bytes:
    """The payload of a frame, given without its closing zero."""
    try:
        body = cobs.decode(frame)
    except cobs.DecodeError as error:
        raise LinkError("A reply from the engine is not a COBS frame.") from error
    payload, crc = body[:-CRC_BYTES], body[-CRC_BYTES:]
    if not payload or zlib.crc32(payload).to_bytes(CRC_BYTES, "little") != crc:
        raise LinkError("A reply from the engine failed its CRC.")
    return payload
