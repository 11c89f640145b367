"""The golden model: the integer graph in NumPy. Every other integer target must equal it.

Arrays are streams by neurons. For speed, activations are int32, which holds every intermediate
value, and lie in Fortran order, so that NumPy's inner loops run along the many streams.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from . import arithmetic as arith
from . import formats as f
from .formats import Floats, Ints
from .graph import Dense, Graph, Polarization, Registers, Source, Split
from .progress import Progress, silent
from .sequences import Sequences

# Values in a batch's widest vector: enough to hide NumPy's overhead, few enough for the cache.
_BATCH_VALUES = 1 << 16
# The CORDIC makes hundreds of calls for a step, which take more streams to hide.
_POLARIZED_BATCH_VALUES = 1 << 18
# Up to this many streams, the CORDIC is quicker on plain integers.
_FEW_STREAMS = 24
_WHOLE = 1 << f.SINE_FRACTION
"""The gain or share that changes nothing."""

Share = Ints | int


class Golden:
    """Runs a graph over batches of sequences, or over streams that keep their state.

    What speaks of one stream means stream 0.
    """

    def __init__(self, graph: Graph, progress: Progress = silent) -> None:
        self._progress = progress
        values = _POLARIZED_BATCH_VALUES if graph.polarized else _BATCH_VALUES
        self.batch_size = max(1, values // max(graph.widths))
        self.saturated = np.zeros(len(graph.hidden), np.int64)
        """For each hidden operation, the clipped values that may have changed a result."""
        self._sums = [_Sum(op, graph.widths) for op in graph.operations]
        self._adopt(graph)
        self._state, self._kept = self._initial(1), 1
        self._carries: deque[Ints] = deque()
        self._echoes: deque[Ints] = deque()

    @property
    def saturations(self) -> int:
        return int(self.saturated.sum())

    def run(self, sequences: Sequences, *, every_step: bool) -> Ints:
        """The outputs of each step, or of each sequence's last, from a fresh state each."""
        steps = len(sequences.values)
        if every_step or len(sequences) == steps:
            outputs = np.empty((steps, self.graph.outputs), np.int64)
            for rows, vectors in self._walk(sequences):
                outputs[rows] = self._read_out(vectors)
            return outputs
        if not self.graph.stateful:
            return sequences.pool(self.run(sequences, every_step=True), mean=False)
        outputs = np.empty((len(sequences), self.graph.outputs), np.int64)
        owners = np.full(steps, -1)  # of each row that ends a sequence
        owners[sequences.starts + sequences.lengths - 1] = np.arange(len(sequences))
        for rows, vectors in self._walk(sequences):
            ending = (owner := owners[rows]) >= 0
            if ending[-1]:  # the shortest comes last
                outputs[owner[ending]] = self._read_out(vectors)[ending]
        return outputs

    def trace(self, sequences: Sequences) -> Iterator[tuple[Ints, Ints, list[Registers]]]:
        """For each batched step: its rows of `sequences.values`, the outputs and the state."""
        numbers = np.arange(len(sequences.values))
        for rows, vectors in self._walk(sequences):
            yield numbers[rows], self._read_out(vectors), vectors.after

    def feed(self, steps: Ints) -> Ints:
        """Advance the stream, and return the outputs of each step."""
        return self.feed_streams(steps[None])[0]

    def feed_streams(self, steps: Ints) -> Ints:
        """Advance the first `len(steps)` streams. Both arrays are streams by steps by values."""
        count, length, inputs = steps.shape
        outputs = np.empty((count, length, self.graph.outputs), np.int64)
        first = 0
        if not self.graph.stateful and length > 1:  # only the last step leaves a trace
            first, table = length - 1, Sequences.table(steps[:, :-1].reshape(-1, inputs))
            outputs[:, :-1] = self.run(table, every_step=True).reshape(count, first, -1)
        if count > self._kept:
            self._state, self._kept = _joined(self._state, self._initial(count), self._kept), count
        is_all = count == self._kept
        state = self._state if is_all else [registers[:count] for registers in self._state]
        for index in range(first, length):
            vectors = self._step(steps[:, index], state)
            outputs[:, index], state = self._read_out(vectors), vectors.after
        self._state = state if is_all else _joined(state, self._state, count)
        return outputs

    def reset_stream(self, stream: int) -> None:
        if stream < self._kept:
            self._write(stream, [Registers.initial(op.neurons) for op in self.graph.hidden])

    def change_betas(self, graph: Graph) -> None:
        """Carry on with a graph that differs in its betas alone."""
        self._adopt(graph.with_directions(self.read_directions()))

    def learn(self, operation: int, pull: int) -> None:
        """Turn a polarized operation's directions by the stream's state; see `arithmetic.turn`."""
        state, fine = self.read_state()[operation], self.graph.polarized[operation].fine_direction
        turned = arith.turn(fine, state.heading, state.a, pull)
        self._adopt(self.graph.with_directions({operation: turned}))

    def read_directions(self) -> dict[int, Ints]:
        return {index: layer.fine_direction for index, layer in self.graph.polarized.items()}

    def read_state(self) -> list[Registers]:
        return [Registers(*(x[0].astype(np.int64) for x in _parts(r))) for r in self._state]

    def write_state(self, state: list[Registers]) -> None:
        self._write(0, state)

    def _write(self, stream: int, state: list[Registers]) -> None:
        for kept, given in zip(self._state, state, strict=True):
            for name, value in vars(given).items():
                part = getattr(kept, name).copy("K")  # registers may share an array
                part[stream] = value
                setattr(kept, name, part)

    def _adopt(self, graph: Graph) -> None:
        self.graph = graph
        self._polarized = {index: _Polarized(layer) for index, layer in graph.polarized.items()}
        self._shares = {
            index: (_share(op.reflection.before), _share(op.reflection.after))
            for index, op in enumerate(graph.hidden)
            if op.reflection
        }

    def _initial(self, streams: int) -> list[Registers]:
        state = [Registers.initial(0, streams) for _ in self.graph.hidden]
        for registers, op in zip(state, self.graph.hidden, strict=True):
            registers.a = np.zeros((streams, op.neurons), np.int32, "F")
        return state

    def _walk(self, sequences: Sequences) -> Iterator[tuple[Ints | slice, _Vectors]]:
        """Each batched step, with its rows of `sequences.values`."""
        values, size, done = sequences.values, self.batch_size, 0
        is_table = not self.graph.stateful or len(sequences) == len(values)
        slices = ([slice(first, first + size)] for first in range(0, len(values), size))
        fresh = self._initial(streams := min(size, len(values if is_table else sequences)))
        for batch in slices if is_table else sequences.batches(size):
            state, running = fresh, streams
            for rows in batch:
                x = values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)
                if len(x) < running:
                    state, running = [registers[: len(x)] for registers in state], len(x)
                vectors = self._step(x, state)
                yield rows, vectors
                state, done = vectors.after, done + running
                self._progress("Running the golden model", done, len(values))

    def _step(self, x: Ints, before: list[Registers]) -> _Vectors:
        vectors = _Vectors(x, before)
        for index, (op, old) in enumerate(zip(self.graph.hidden, before, strict=True)):
            z = self._sums[index](vectors, np.int32)
            if op.polarization:
                clipped = arith.saturate(z)
                self.saturated[index] += np.count_nonzero(clipped != z)
                vectors.after.append(self._polarized[index].step(clipped, old))
                continue
            if op.reflection:
                a = self._reflect(index, op, z)
            elif op.activation == "relu":
                self.saturated[index] += np.count_nonzero(z > f.VALUE_MAX)
                a = arith.relu(z)
            else:
                a = arith.tanh(z)
            vectors.after.append(Registers(a, old.v, old.c, old.heading, old.intrinsic))
        for steered, index in self.graph.steering.items():
            words, own = self._sums[index](vectors, np.int32), vectors.after[steered]
            own.intrinsic, own.heading = own.heading, _each(arith.blend, own.heading, *words.T)
        return vectors

    def _read_out(self, vectors: _Vectors) -> Ints:
        return self._sums[-1](vectors, np.int64)

    def _reflect(self, index: int, op: Dense, total: Ints) -> Ints:
        how, (gain, share) = op.reflection, self._shares[index]
        assert how is not None
        if how.takes_carry:
            total += self._carries.popleft()
        echo = self._echoes.popleft() if how.echo else total[:0]

        z, clipped = _saturated(total)
        if z is not total and op.activation == "tanh" and how.echo != "gain":
            clipped = clipped & (gain != _WHOLE)  # or else tanh is flat there anyway
        if how.echo == "gain":
            gain = arith.round_shift(echo, f.ECHO_TO_GAIN) + gain
        u = _times(z, gain)
        if how.gives_carry:
            self._carries.append(z - u)
        if how.echo == "added":
            u = u + (echo >> f.ECHO_TO_Z)

        if op.activation == "tanh":
            a = arith.tanh(u)
        else:
            a, again = _saturated(u)
            clipped = clipped | again
        self.saturated[index] += np.count_nonzero(clipped)

        if how.echo == "share":
            share = arith.round_shift(echo + (1 << f.TANH_FRACTION), f.ECHO_TO_GAIN)
        result = _times(a, share)
        if how.gives_echo:
            self._echoes.append(a - result + echo if how.echo == "passed" else a - result)
        return result + echo if how.echo == "result" else result


class _Vectors:
    """What the operations of one step read."""

    def __init__(self, x: Ints, before: list[Registers]) -> None:
        self.x, self.before = x, before
        self.after: list[Registers] = []
        self._stacks: dict[tuple[Source, ...], Floats] = {}

    def __getitem__(self, source: Source) -> Ints:
        vector, delayed = source
        return (self.before if delayed else self.after)[vector - 1].a if vector else self.x

    def stacked(self, sources: tuple[Source, ...], columns: int) -> Floats:
        """Side by side, and then a column of ones. Gates that read the same sources share it."""
        if (stack := self._stacks.get(sources)) is None:
            # A wide input is slow to transpose, and BLAS takes either order.
            order: Literal["C", "F"] = "C" if sources == (Source(0),) else "F"
            stack = self._stacks[sources] = np.empty((len(self.x), columns), order=order)
            end = 0
            for part in map(self.__getitem__, sources):
                start, end = end, end + part.shape[1]
                stack[:, start:end] = part
            stack[:, end] = 1
        return stack


class _Sum:
    """An operation's sum, or if it has an activation, round(sum / 2**shift).

    Dropping the low byte, adding the offset and rounding come to one floor of an affine function.
    Its terms are integers far below 2**53, times a power of two for each neuron, so float64 BLAS
    loses nothing.
    """

    def __init__(self, op: Dense, widths: list[int]) -> None:
        shift = op.shift if op.activation else np.zeros(op.neurons, np.int64)
        scale = np.ldexp(1.0, -shift - op.dropped_bits)
        ends = np.cumsum([widths[source.vector] for source in op.sources])
        self._diagonals, dense = [], []
        for source, part in zip(op.sources, np.split(op.weights, ends[:-1], axis=1), strict=True):
            is_square = part.shape[1] == op.neurons
            if is_square and np.count_nonzero(part) == np.count_nonzero(part.diagonal()):
                self._diagonals.append((source, part.diagonal() * scale))
            else:
                dense.append((source, part))
        offset = op.offset + (1 << shift >> 1) << op.dropped_bits
        self._sources = tuple(source for source, _ in dense)
        self._weights = np.hstack([*(part for _, part in dense), offset[:, None]], dtype=np.float64)
        self._weights *= scale[:, None]

    def __call__(self, vectors: _Vectors, kind: type) -> Ints:
        if self._sources:
            total = (self._weights @ vectors.stacked(self._sources, self._weights.shape[1]).T).T
        else:
            total = self._weights.repeat(len(vectors.x), axis=1).T
        for source, diagonal in self._diagonals:
            total += vectors[source] * diagonal
        return np.floor(total, out=total).astype(kind)


class _Polarized:
    """A polarized operation, from its z on."""

    _ANGLES = 1 << f.DIRECTION_BITS
    _FINER = f.HEADING_BITS - f.DIRECTION_BITS

    def __init__(self, layer: Polarization) -> None:
        self._layer, self._steps = layer, 0
        self._bias = (layer.bias << f.Z_FRACTION - f.BIAS_FRACTION).astype(np.int32)

    def step(self, z: Ints, old: Registers) -> Registers:
        layer = self._layer
        self._steps += len(z)
        if self._steps < self._ANGLES:  # the table would not pay yet, and a reward discards it
            gain = self._gains(old.heading)
        else:
            gain = self._table.take(arith.round_shift(old.heading, self._FINER), 1, mode="wrap")
        u = arith.modulate(z, gain.T)
        u += self._bias
        a = arith.tanh(u)
        c = arith.centroid(a, layer.direction)
        v = arith.decay(old.v, layer.mu) + c if layer.mu else c
        heading = _each(arith.normalize, old.heading, np.full(len(v), layer.reach), *v.T)
        return Registers(a, v, c, heading, old.intrinsic)

    def _gains(self, headings: Ints) -> Ints:
        """By neuron and heading."""
        layer = self._layer
        gains = arith.gain(layer.direction[:, None], layer.strength[:, None], headings)
        return gains.astype(np.int32)

    @cached_property
    def _table(self) -> Ints:
        """A gain depends on the heading only as rounded to a direction."""
        return self._gains(np.arange(self._ANGLES) << self._FINER)


def _parts(registers: Registers) -> list[Ints]:
    return list(vars(registers).values())


def _joined(first: list[Registers], rest: list[Registers], count: int) -> list[Registers]:
    """The `count` streams of `first`, and then the later ones of `rest`."""
    return [
        Registers(*map(np.concatenate, zip(_parts(a), _parts(b[count:]), strict=True)))
        for a, b in zip(first, rest, strict=True)
    ]


def _each(cordic: Callable[..., Ints], *words: Ints) -> Ints:
    """For every stream."""
    if len(words[0]) > _FEW_STREAMS:
        return cordic(*(word.astype(np.int32) for word in words))
    return np.array(list(map(cordic, *(word.tolist() for word in words), strict=True)))


def _saturated(values: Ints) -> tuple[Ints, Ints | bool]:
    """And where that changed them, which is seldom anywhere."""
    if values.min() >= f.VALUE_MIN and values.max() <= f.VALUE_MAX:
        return values, False
    result = arith.saturate(values)
    return result, result != values


def _share(split: Split) -> Share:
    share = arith.sigmoid(split.beta, split.reflected) << f.SHARE_TO_GAIN
    return int(share[0]) if len(share) == 1 else share.astype(np.int32)


def _times(signal: Ints, share: Share) -> Ints:
    """Most splits pass all of their signal or none, which needs no rounding."""
    if isinstance(share, int) and share in (0, _WHOLE):
        return signal if share else np.zeros_like(signal)
    return arith.modulate(signal, share)
