"""The host's end of the link: commands into frames, and replies out of them."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from .model import protocol
from .model.errors import LinkError
from .model.program import Region
from .model.protocol import Command, header

# Data bytes in one WRITE, and command bytes in one frame. Three such frames fit the smallest
# receive buffer, so that one is on the wire while another runs.
WRITE_BYTES = 288
_FRAME_BYTES = 328
_ANSWER_S = 0.05
_IDENTITY = protocol.Identity.SIZE // 2  # in 16-bit units


class Pipe(Protocol):
    """Bytes to and from a board, real or simulated. Its own clock times the link."""

    def write(self, data: bytes) -> None: ...

    def read(self, timeout_s: float) -> bytes:
        """Some bytes, or none if the time passed in silence."""
        ...

    def close(self) -> None: ...


class Request(NamedTuple):
    command: bytes
    reply_bytes: int = 0
    duration_s: float = 0.0
    """At most, beyond the time on the wire."""


def write(region: Region, address: int, data: bytes) -> Iterator[Request]:
    for start in range(0, len(data), WRITE_BYTES):
        part = data[start : start + WRITE_BYTES]
        yield Request(header(Command.WRITE, region, address + start // 2, len(part) // 2) + part)


def clear(region: Region, address: int, units: int) -> Request:
    return Request(header(Command.CLEAR, region, address, units))


def read(region: Region, address: int, units: int) -> Request:
    return Request(header(Command.READ, region, address, units), 2 * units)


class _Sent(NamedTuple):
    number: int
    size: int
    reply_bytes: int
    duration_s: float


class Link:
    """Keeps as many frames in flight as the engine can buffer, so it needs no flow control.

    A lost or damaged frame raises LinkError, then and at every later call: the engine's state is
    no longer known. It never gives a wrong answer.
    """

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._number = 0
        self._received = b""
        self._started = False
        self._in_step = True
        pipe.write(b"\0")  # ends whatever came before
        (raw,) = self._frames_of([read(Region.STATUS, protocol.IDENTITY_ADDRESS, _IDENTITY)], 0)
        self.identity = protocol.Identity.from_bytes(raw)

    def exchange(self, requests: Iterable[Request]) -> bytes:
        """Carry out the requests in order, and return their replies end to end."""
        return b"".join(self._frames_of(requests, self.identity.spec.receive_bytes - 1))

    def _frames_of(self, requests: Iterable[Request], window: int) -> Iterator[bytes]:
        if not self._in_step:
            raise LinkError("An earlier exchange with the engine did not finish; connect again.")
        self._in_step = False
        flight: deque[_Sent] = deque()
        for group in _group(requests):
            number = self._number
            self._number = (number + 1) % protocol.RESTART
            first = number if self._started else number | protocol.RESTART
            commands = [request.command for request in group]
            payload = b"".join([bytes([first]), *commands, header(Command.SYNC, address=number)])
            size = len(payload) + protocol.CRC_BYTES
            while flight and size + sum(sent.size for sent in flight) > window:
                yield self._reply(flight.popleft())
            self._pipe.write(protocol.encode_frame(payload))
            self._started = True
            reply_bytes = sum(request.reply_bytes for request in group)
            flight.append(_Sent(number, size, reply_bytes, sum(r.duration_s for r in group)))
        while flight:
            yield self._reply(flight.popleft())
        self._in_step = True

    def _reply(self, sent: _Sent) -> bytes:
        while b"\0" not in self._received:
            more = self._pipe.read(_ANSWER_S + sent.duration_s)
            if not more:
                raise LinkError(f"The engine did not answer frame {sent.number}.")
            self._received += more
        frame, _, self._received = self._received.partition(b"\0")
        payload = protocol.decode_frame(frame)
        if payload[-1] != sent.number or len(payload) != sent.reply_bytes + 1:
            raise LinkError(f"The engine's reply does not belong to frame {sent.number}.")
        return payload[:-1]


def _group(requests: Iterable[Request]) -> Iterator[list[Request]]:
    group: list[Request] = []
    size = 0
    for request in requests:
        if group and size + len(request.command) > _FRAME_BYTES:
            yield group
            group, size = [], 0
        group.append(request)
        size += len(request.command)
    if group:
        yield group
