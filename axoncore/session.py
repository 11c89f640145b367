"""A model kept loaded on an engine, with its state safe from lost replies and from resets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from typing import NamedTuple

import numpy as np

from .link import Link, StateLost
from .model import protocol
from .model.errors import LinkError
from .model.layout import Image, in_tile
from .model.program import Region
from .model.progress import Progress, log
from .model.protocol import HEADER_BYTES, Command
from .requests import ARM, Backlog, Request, Use, clear, read, write

# A checkpoint is taken after this many times its own size has crossed the wire.
_CHECKPOINT_SPACING = 32
_ATTEMPTS = 100  # at one step, before giving up
_ONCE = (Command.RUN, Command.LEARN)  # these build on the state, so none may be repeated


class Counters(NamedTuple):
    cycles: int
    saturations: int


class _Checkpoint(NamedTuple):
    steps: int
    state: bytes
    counters: Counters


class Session:
    """Loads an image, and then has requests carried out as if nothing ever went wrong.

    The engine cannot repeat a reply, and a step cannot be undone. So the session reads the state
    back now and then, and keeps a journal of the requests since. When state is lost, it writes the
    checkpoint back, replays the journal and carries on. No value comes from anywhere but the
    engine, so a fault in the engine is never papered over.
    """

    def __init__(self, link: Link, image: Image, progress: Progress) -> None:
        self._link, self._image, self._progress = link, image, progress
        self.steps = 0
        """In the requests taken so far."""
        self.counters = Counters(0, 0)
        """Since the load, up to the end of the latest exchange."""
        size = sum(2 * span.units for span in image.state(0))
        self._checkpoint = _Checkpoint(0, bytes(size), self.counters)
        self._journal: list[Request] = []
        self._spacing = _CHECKPOINT_SPACING * max(size, 128)
        self._traffic = self._failures = 0
        self._loaded_after: int | None = None  # this many resets
        self._interrupted = False
        self._raw_counters = np.zeros(2, "<u4")
        self._recover()

    def exchange(self, requests: Iterable[Request]) -> bytes:
        """Carry out the requests in order, and return their replies end to end."""
        if self._interrupted:
            raise LinkError("An earlier exchange with the engine did not finish; connect again.")
        self._interrupted = True
        backlog = Backlog(self._with_checkpoints(requests))
        replies: dict[Use, bytearray] = defaultdict(bytearray)
        while self._interrupted:
            try:
                self._follow(backlog, replies)
                self._interrupted, self._failures = False, 0
            except StateLost as loss:
                self._count_failure(loss)
                self._recover()
        return bytes(replies[Use.RESULT])

    def amend(self, image: Image, writes: list[Request]) -> None:
        """Go on with another image, which `writes` make of the loaded one."""
        # A reload brings the new image, so no step from before it may be left to replay.
        self.exchange(self._request_checkpoint(self.steps))
        self._image = replace(image, learning=self._image.learning)
        self.exchange(writes)

    def expect_rewards(self) -> None:
        """From now on, checkpoints hold the directions too."""
        if not self._image.learning:
            self._image = replace(self._image, learning=True)
            self.exchange(self._request_checkpoint(self.steps))

    def _with_checkpoints(self, requests: Iterable[Request]) -> Iterator[Request]:
        for request in requests:
            self.steps += request.units * (request.command == Command.RUN)
            self._traffic += HEADER_BYTES + len(request.data) + request.reply_bytes
            yield request
            if request.command in _ONCE and self._traffic > self._spacing:
                yield from self._request_checkpoint(self.steps)
        yield _read_counters(Use.COUNTERS)

    def _request_checkpoint(self, steps: int) -> list[Request]:
        self._traffic = 0
        state = [read(*span, Use.STATE) for span in self._image.state(steps)]
        return [*state, _read_counters(Use.CHECKPOINT)]

    def _follow(self, backlog: Backlog, replies: dict[Use, bytearray]) -> None:
        for request, reply in self._link.carry_out(backlog):
            if request.command != Command.READ:
                self._journal.append(request._replace(use=Use.NOTHING))
            if request.command in _ONCE:
                self._failures = 0
            if request.use in (Use.COUNTERS, Use.CHECKPOINT):
                before, self._raw_counters = self._raw_counters, np.frombuffer(reply, "<u4")
                counted = (self._raw_counters - before).astype(np.int64)  # they wrap
                self.counters = Counters(*(counted + self.counters).tolist())
            else:
                replies[request.use] += reply
            if request.use == Use.CHECKPOINT:
                state = bytes(replies.pop(Use.STATE, b""))
                self._checkpoint = _Checkpoint(self._steps_done(), state, self.counters)
                # What follows the last RUN may be the next one's inputs, and is safe to repeat.
                runs = [k for k, r in enumerate(self._journal, 1) if r.command in _ONCE]
                del self._journal[: max(runs, default=0)]

    def _steps_done(self) -> int:
        runs = (request.units for request in self._journal if request.command == Command.RUN)
        return self._checkpoint.steps + sum(runs)

    def _recover(self) -> None:
        """Bring the engine to where the last answered request left it."""
        while True:
            try:
                self._load()
                self._restore()
                self._link.exchange(self._journal)
                if any(request.command in _ONCE for request in self._journal):
                    # So that on a bad link no step is replayed over and over.
                    checkpoint = self._request_checkpoint(self._steps_done())
                    self._follow(Backlog(checkpoint), defaultdict(bytearray))
                return
            except StateLost as loss:
                self._count_failure(loss)

    def _load(self) -> None:
        resets, image = self._link.resets, self._image
        if self._loaded_after == resets:
            return
        if self._loaded_after is not None:
            log.warning("The board was reset; loading the model and its state again")
        starts = (in_tile(tile, 0) for tile in range(image.tiles))
        requests = [clear(Region.VALUES, start, image.spec.values) for start in starts]
        requests += [write(*block) for block in image.blocks if block.data]
        done, total = 0, sum(request.units for request in requests)
        for request, _ in self._link.carry_out(Backlog(requests)):
            self._progress("Loading the model", done := done + request.units, total)
        self._loaded_after = resets

    def _restore(self) -> None:
        steps, state, self.counters = self._checkpoint
        # Arming starts the program anew, and an idle step takes it to its second phase.
        requests = [ARM, Request(Command.RUN, 0, 0, steps % self._image.values.phases)]
        saved = BytesIO(state)
        for region, address, units in self._image.state(steps):
            requests.append(write(region, address, saved.read(2 * units)))
        self._link.exchange(requests)
        self._raw_counters = np.frombuffer(self._link.exchange([_read_counters()]), "<u4")

    def _count_failure(self, loss: StateLost) -> None:
        self._failures += 1
        if self._failures >= _ATTEMPTS:
            raise LinkError(
                f"{str(loss).removesuffix('.')}, {_ATTEMPTS} times running; check its cable and "
                "its power, or flash it for a lower baud rate."
            ) from loss


def _read_counters(use: Use = Use.RESULT) -> Request:
    return read(Region.STATUS, protocol.CYCLES_ADDRESS, protocol.IDENTITY_ADDRESS, use)
