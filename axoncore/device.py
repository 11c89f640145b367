"""The driver: one integer graph, loaded on an engine at the far end of a link."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from io import BytesIO

import numpy as np

from .link import FRAME_BYTES, Link
from .model import formats as f
from .model import protocol
from .model.arithmetic import signed
from .model.betas import beta_words
from .model.formats import Ints
from .model.graph import Graph, Registers
from .model.layout import Span, in_tile, lay_out
from .model.program import DIRECTION, SLOT_STATE_WORDS, Region, SlotWord, pack, unpack
from .model.progress import Progress, silent
from .model.protocol import Command, RunOption
from .model.sequences import Sequences
from .requests import Request, clear, read, write
from .session import Session

_LEARN_CYCLES = 128  # for each neuron, at most


class Device:
    """Loads `graph`, and then does what `Golden` does. The kept stream is stream 0."""

    def __init__(
        self, link: Link, graph: Graph, *, streams: int = 1, progress: Progress = silent
    ) -> None:
        self.graph = graph
        self.image = image = lay_out(graph, link.identity.spec, streams)
        self.clock_hz = link.identity.clock_hz
        self._progress = progress
        # No step takes longer than all its words, rows and updates of p would one after another.
        shapes = [placed.shape for placed in image.operations]
        slowest = image.values.turns * sum(
            2 * shape.words + 16 * shape.rows + 256 for shape in shapes
        )
        self._step_s = slowest / self.clock_hz
        self._session = Session(link, image, progress)

    @property
    def saturations(self) -> int:
        """Since the load, by the engine's own count."""
        return self._session.counters.saturations

    def run(self, sequences: Sequences, *, every_step: bool) -> Ints:
        """The outputs of each step, or of each sequence's last, from a fresh state each."""
        if not self.graph.stateful and len(sequences.values) > len(sequences):
            outputs = self.run(Sequences.table(sequences.values), every_step=True)
            return outputs if every_step else sequences.pool(outputs, mean=False)
        emitted: list[Ints] = []
        plan = self._plan_sequences if self.graph.stateful else self._plan_table
        outputs = self._outputs(plan(sequences, every_step, emitted))
        return outputs[np.argsort(np.concatenate(emitted))]

    def feed(self, steps: Ints) -> Ints:
        """Advance the kept stream, and return the outputs of each step."""
        return self.feed_streams(steps[None])[0]

    def feed_streams(self, steps: Ints) -> Ints:
        """Advance the first streams together. Both arrays are streams by steps by values.

        The engine runs every stream in every step, so any others lose their state.
        """
        streams, length = steps.shape[:2]

        def requests() -> Iterator[Request]:
            most = self._most_steps(streams)
            for start in range(0, length, most):
                piece = list(steps[:, start : start + most])
                yield from self._advance(piece, range(streams), True)

        return self._outputs(requests()).reshape(length, streams, self.graph.outputs).swapaxes(0, 1)

    def reset_stream(self, stream: int) -> None:
        self._session.exchange(clear(*span) for span in self._state_spans(stream))

    def watch(self, steps: Ints) -> list[tuple[Ints, list[Registers]]]:
        """Like `feed`, but with the state after each step beside its outputs."""

        def requests() -> Iterator[Request]:
            for x in steps:
                yield from self._advance([x[None]], [0], True)
                yield from self._request_state()

        replies = BytesIO(self._session.exchange(requests()))
        return [
            (_take(replies, "<i4", self.graph.outputs), self._parse_state(replies)) for _ in steps
        ]

    def change_betas(self, graph: Graph) -> None:
        """Carry on with a graph that differs in its betas alone. Only those cross the link."""
        old, new = (beta_words(each).ravel() for each in (self.graph, graph))
        writes = [
            write(Region.BETAS, at, new[at].astype("<u2").tobytes())
            for at in np.flatnonzero(old != new).tolist()
        ]
        self.graph, self.image = graph, replace(self.image, graph=graph)
        self._session.amend(self.image, writes)

    def learn(self, operation: int, pull: int) -> None:
        """Turn a polarized operation's directions on the engine. Only the pull crosses the link."""
        self._session.expect_rewards()
        place, (_, activations, neurons) = (
            self.image.reach(operation),
            self._activations(operation, 0),
        )
        layer = self.image.operations[operation].polarized_layer
        address = pack(protocol.LEARN_ADDRESS, activations=activations, polarized_layer=layer)
        duration_s = neurons * _LEARN_CYCLES / self.clock_hz
        lend, restore = (
            write(
                place.region, place.address, word.to_bytes(2 * place.units, "little", signed=True)
            )
            for word in (pull, self.graph.polarized[operation].reach)
        )
        learn = Request(Command.LEARN, 0, address, neurons, duration_s=duration_s)
        self._session.exchange([lend, learn, restore])

    def read_directions(self) -> dict[int, Ints]:
        """The fine directions of each polarized operation, as the engine has them now."""
        spans = {index: self.image.directions(index) for index in self.graph.polarized}
        replies = BytesIO(self._session.exchange(read(*span) for span in spans.values()))
        words = {
            k: unpack(DIRECTION, _take(replies, "<u2", s.units)[::2]) for k, s in spans.items()
        }
        return {k: word["direction"] << f.GUARD_BITS | word["guard"] for k, word in words.items()}

    def read_state(self) -> list[Registers]:
        return self._parse_state(BytesIO(self._session.exchange(self._request_state())))

    def write_state(self, state: list[Registers]) -> None:
        requests: list[Request] = []
        for index, (op, registers) in enumerate(zip(self.graph.hidden, state, strict=True)):
            a = registers.a.astype("<i2").tobytes()
            requests.append(write(Region.VALUES, self._activations(index, 0).address, a))
            if op.polarization:
                words = np.zeros(SLOT_STATE_WORDS, "<i4")
                words[[SlotWord.VX, SlotWord.VY]] = registers.v
                words[[SlotWord.CX, SlotWord.CY]] = registers.c
                words[SlotWord.HEADING] = registers.heading
                words[SlotWord.INTRINSIC] = registers.intrinsic
                slot = self.image.slot(index, 0)
                requests.append(write(Region.SLOTS, slot.address, words.tobytes()))
        self._session.exchange(requests)

    def step(self, inputs: list[Ints]) -> Ints:
        """Advance the first `len(inputs)` streams by one step, and return their outputs."""
        return self.feed_streams(np.stack(inputs)[:, None])[:, 0]

    def replay(self, inputs: list[Ints], steps: int) -> int:
        """Run `steps` steps on the same inputs without sending outputs, and return the cycles."""
        before = self._session.counters.cycles
        run = self._run(steps, range(len(inputs)), [], RunOption.REPLAY)
        self._session.exchange([*self._write_records([x[None] for x in inputs]), run])
        return self._session.counters.cycles - before

    def _most_steps(self, emitting: int) -> int:
        """In one RUN. A lost reply costs the whole of it, so it is kept to a frame's length."""
        reply_bytes = emitting * self.graph.outputs * f.SUM_BITS // 8
        return min(self.image.records, max(FRAME_BYTES // max(reply_bytes, 1), 1))

    def _plan_table(self, table: Sequences, _: bool, emitted: list[Ints]) -> Iterator[Request]:
        """Deal samples out to the streams in turn."""
        emitted.append(np.arange(len(table)))
        streams, done = self.image.streams, 0
        while done < len(table):
            live = min(streams, len(table) - done)
            steps = min(self._most_steps(live), (len(table) - done) // live)
            chunk = table.values[done : done + steps * live]
            yield from self._advance([chunk[k::live] for k in range(live)], range(live), True)
            done += len(chunk)
            self._progress("Running on the engine", done, len(table))

    def _plan_sequences(
        self, sequences: Sequences, every_step: bool, emitted: list[Ints]
    ) -> Iterator[Request]:
        """Give each free stream the next sequence, and run until any stream's sequence ends.

        `emitted` gets the rows of `sequences.values` whose outputs will come, in their order.
        """
        waiting = zip(sequences.starts.tolist(), sequences.lengths.tolist(), strict=True)
        at, left = np.zeros((2, self.image.streams), np.int64)
        done = 0
        while done < len(sequences.values):
            for stream in np.flatnonzero(left == 0).tolist():
                if following := next(waiting, None):
                    at[stream], left[stream] = following
                    yield from (clear(*span) for span in self._state_spans(stream))
            live = left > 0
            steps = min(self._most_steps(int(live.sum()) * every_step), int(left[live].min()))
            inputs = [sequences.values[a : a + steps * n] for a, n in zip(at, live, strict=True)]
            emit = np.flatnonzero(live if every_step else left == steps)
            yield from self._advance(inputs, emit.tolist(), every_step)
            offsets = np.arange(0 if every_step else steps - 1, steps)
            emitted.append((offsets[:, None] + at[emit]).ravel())
            at[live] += steps
            left[live] -= steps
            done += steps * int(live.sum())
            self._progress("Running on the engine", done, len(sequences.values))

    def _advance(
        self, inputs: list[Ints], emit: Iterable[int], every_step: bool
    ) -> Iterator[Request]:
        """Run each stream on its inputs, which are equally long. One that has none is not live."""
        yield from self._write_records(inputs)
        live = [stream for stream, x in enumerate(inputs) if len(x)]
        options = RunOption.EVERY_STEP if every_step else RunOption(0)
        yield self._run(max(map(len, inputs)), live, list(emit), options)

    def _write_records(self, inputs: list[Ints]) -> Iterator[Request]:
        values, tiles = self.image.values, self.image.spec.tiles
        shape = (max(map(len, inputs)), values.turns, values.record_size // values.turns)
        for tile in range(tiles):
            if any(map(len, inputs[tile::tiles])):
                records = np.zeros(shape, "<i2")
                for turn, x in enumerate(inputs[tile::tiles]):
                    records[: len(x), turn, : self.graph.inputs] = x
                yield write(Region.VALUES, in_tile(tile, values.records), records.tobytes())

    def _run(self, steps: int, live: Iterable[int], emit: list[int], options: RunOption) -> Request:
        masks = pack(
            protocol.RUN_MASKS, live=sum(1 << k for k in live), emit=sum(1 << k for k in emit)
        )
        results = len(emit) * (steps if RunOption.EVERY_STEP in options else 1)
        reply_bytes = results * self.graph.outputs * f.SUM_BITS // 8
        return Request(Command.RUN, options, masks, steps, b"", reply_bytes, steps * self._step_s)

    def _request_state(self) -> Iterator[Request]:
        return (read(*span) for span in self._state_spans(0))

    def _parse_state(self, replies: BytesIO) -> list[Registers]:
        state = []
        for op in self.graph.hidden:
            registers = Registers.initial(op.neurons)
            registers.a = _take(replies, "<i2", op.neurons)
            if op.polarization:
                words = signed(_take(replies, "<u4", SLOT_STATE_WORDS), f.VECTOR_BITS)
                registers.v = words[[SlotWord.VX, SlotWord.VY]]
                registers.c = words[[SlotWord.CX, SlotWord.CY]]
                registers.heading = words[SlotWord.HEADING]
                registers.intrinsic = words[SlotWord.INTRINSIC]
            state.append(registers)
        return state

    def _state_spans(self, stream: int) -> Iterator[Span]:
        for index, op in enumerate(self.graph.hidden):
            yield self._activations(index, stream)
            if op.polarization:
                yield self.image.slot(index, stream)

    def _activations(self, operation: int, stream: int) -> Span:
        return self.image.activations(operation, stream, self._session.steps)

    def _outputs(self, requests: Iterable[Request]) -> Ints:
        """Carry them out, and return a row of outputs for each step and emitting stream."""
        runs: list[Request] = []

        def noted() -> Iterator[Request]:
            for request in requests:
                if request.reply_bytes and self.image.tiles > 1:
                    runs.append(request)
                yield request

        sums = np.frombuffer(self._session.exchange(noted()), "<i4").astype(np.int64)
        start, outputs = 0, self.graph.outputs
        for run in runs:
            emit = unpack(protocol.RUN_MASKS, run.address)["emit"]
            order = _by_stream(emit, self.image.spec.tiles, outputs)
            own = sums[start : (start := start + run.reply_bytes * 8 // f.SUM_BITS)]
            own[:] = own.reshape(-1, len(order))[:, order].ravel()
        return sums.reshape(-1, outputs)


@cache
def _by_stream(emit: int, tiles: int, outputs: int) -> Ints:
    """What sorts one step's results by stream. They come by turn, then output, then tile."""
    streams = [stream for stream in range(emit.bit_length()) if emit >> stream & 1]
    stream, output = np.repeat(streams, outputs), np.tile(np.arange(outputs), len(streams))
    return np.argsort(np.lexsort((stream, output, stream // tiles)))


def _take(replies: BytesIO, kind: str, count: int) -> Ints:
    return np.frombuffer(replies.read(count * np.dtype(kind).itemsize), kind).astype(np.int64)
