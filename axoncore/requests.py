"""Commands for the engine, as the host keeps them until they are answered."""

from collections import deque
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from .model.program import Region
from .model.protocol import HEADER_BYTES, Command, header

_SMALLEST_PIECE = 16  # bytes; it also keeps a counter's two halves in one reply


class Use(Enum):
    """What a reply is for."""

    RESULT = auto()
    STATE = auto()
    COUNTERS = auto()
    CHECKPOINT = auto()
    NOTHING = auto()


class Request(NamedTuple):
    command: Command
    option: int
    address: int
    units: int
    """Or steps, for a RUN."""
    data: bytes = b""
    reply_bytes: int = 0
    duration_s: float = 0.0
    """At most, beyond the time on the wire."""
    use: Use = Use.RESULT

    def encode(self) -> bytes:
        return header(self.command, self.option, self.address, self.units) + self.data

    def cut(self, room: int, reply_room: int) -> tuple[Request, Request] | None:
        """A read or a write as two, the first of which just fits; or None if it cannot be cut."""
        size = {Command.WRITE: room - HEADER_BYTES, Command.READ: reply_room}.get(self.command, 0)
        if size < _SMALLEST_PIECE or room < HEADER_BYTES:
            return None
        return self._part(0, size // 2), self._part(size // 2, self.units)

    def _part(self, start: int, end: int) -> Request:
        return self._replace(
            address=self.address + start,
            units=end - start,
            data=self.data[2 * start : 2 * end],
            reply_bytes=2 * (end - start) if self.reply_bytes else 0,
        )


def write(region: Region, address: int, data: bytes) -> Request:
    return Request(Command.WRITE, region, address, len(data) // 2, data)


def clear(region: Region, address: int, units: int) -> Request:
    return Request(Command.CLEAR, region, address, units)


def read(region: Region, address: int, units: int, use: Use = Use.RESULT) -> Request:
    return Request(Command.READ, region, address, units, reply_bytes=2 * units, use=use)


ARM = clear(Region.STATUS, 0, 1)


class Backlog:
    """Requests yet to be sent. They are made only as the link has room, and can be put back."""

    def __init__(self, requests: Iterable[Request]) -> None:
        self._source = iter(requests)
        self._front: deque[Request] = deque()

    def take(self, room: int) -> list[Request]:
        """As many as fit `room` bytes each way, and at least one if any is left."""
        taken: list[Request] = []
        reply_room = room
        while request := self._front.popleft() if self._front else next(self._source, None):
            size = HEADER_BYTES + len(request.data)
            if size > room or request.reply_bytes > reply_room:
                if parts := request.cut(room, reply_room):
                    self._front.appendleft(parts[1])
                    return [*taken, parts[0]]
                # One reply may overrun, so that a RUN travels with its inputs.
                if size > room or any(earlier.reply_bytes for earlier in taken):
                    self._front.appendleft(request)
                    break
            taken.append(request)
            room, reply_room = room - size, max(reply_room - request.reply_bytes, 0)
        return taken

    def put_back(self, requests: list[Request]) -> None:
        self._front.extendleft(reversed(requests))
