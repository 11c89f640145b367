"""The golden model: the integer graph in NumPy. Every other integer target must equal it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from . import arithmetic as arith
from . import formats as f
from .formats import Ints
from .graph import Dense, Graph, Polarization, Registers
from .progress import Progress, silent
from .sequences import Sequences

# Values in a batch's widest vector: enough to hide NumPy's overhead, few enough for the cache.
_BATCH_VALUES = 1 << 16
# Up to this many streams, the CORDIC is quicker on plain integers.
_FEW_STREAMS = 12


class Golden:
    """Runs a graph over batches of sequences, or over one stream that keeps its state."""

    def __init__(self, graph: Graph, progress: Progress = silent) -> None:
        self.graph, self._progress = graph, progress
        self.batch_size = max(1, _BATCH_VALUES // max(graph.widths))
        self.saturated = np.zeros(len(graph.hidden), np.int64)
        """For each hidden operation, the clipped values that may have changed a result."""
        self._weights = [op.weights.astype(np.float64) for op in graph.operations]
        self._state = self._initial(1)
        self._carries: deque[Ints] = deque()
        self._echoes: deque[Ints] = deque()

    @property
    def saturations(self) -> int:
        return int(self.saturated.sum())

    def run(self, sequences: Sequences, *, every_step: bool) -> Ints:
        """The outputs of each step, or of each sequence's last, from a fresh state each."""
        outputs = np.empty((len(sequences.values), self.graph.outputs), np.int64)
        for rows, result, _ in self.trace(sequences):
            outputs[rows] = result
        return outputs if every_step else sequences.pool(outputs, mean=False)

    def trace(self, sequences: Sequences) -> Iterator[tuple[Ints, Ints, list[Registers]]]:
        """For each batched step: its rows of `sequences.values`, the outputs and the state."""
        if not self.graph.stateful:
            sequences = Sequences.table(sequences.values)
        done = 0
        for batch in sequences.batches(self.batch_size):
            state = None
            for rows in batch:
                running = len(rows)
                state = self._initial(running) if state is None else [r[:running] for r in state]
                outputs, state = self._step(sequences.values[rows], state)
                yield rows, outputs, state
                done += running
                self._progress("Running the golden model", done, len(sequences.values))

    def feed(self, steps: Ints) -> Ints:
        """Advance the stream, and return the outputs of each step."""
        if not self.graph.stateful and len(steps) > 1:
            most = self.run(Sequences.of([steps[:-1]]), every_step=True)
            return np.concatenate([most, self.feed(steps[-1:])])
        outputs = np.empty((len(steps), self.graph.outputs), np.int64)
        for index in range(len(steps)):
            outputs[index], self._state = self._step(steps[index : index + 1], self._state)
        return outputs

    def change_betas(self, graph: Graph) -> None:
        """Carry on with a graph that differs in its betas alone."""
        self.graph = graph.with_directions(self.read_directions())

    def learn(self, operation: int, pull: int) -> None:
        """Turn a polarized operation's directions by the stream's state; see `arithmetic.turn`."""
        state, fine = self._state[operation][0], self.graph.polarized[operation].fine_direction
        turned = arith.turn(fine, state.heading, state.a, pull)
        self.graph = self.graph.with_directions({operation: turned})

    def read_directions(self) -> dict[int, Ints]:
        return {index: layer.fine_direction for index, layer in self.graph.polarized.items()}

    def read_state(self) -> list[Registers]:
        return [registers[0] for registers in self._state]

    def write_state(self, state: list[Registers]) -> None:
        self._state = [registers[None] for registers in state]

    def _initial(self, streams: int) -> list[Registers]:
        return [Registers.initial(op.neurons, streams) for op in self.graph.hidden]

    def _step(self, x: Ints, before: list[Registers]) -> tuple[Ints, list[Registers]]:
        after: list[Registers] = []

        def total(index: int, op: Dense) -> Ints:
            parts = [
                (before if delayed else after)[vector - 1].a if vector else x
                for vector, delayed in op.sources
            ]
            product = arith.dot(np.hstack(parts, dtype=np.float64), self._weights[index])
            if op.dropped_bits:
                product >>= op.dropped_bits
            product += op.offset
            return product

        for index, (op, old) in enumerate(zip(self.graph.hidden, before, strict=True)):
            z = arith.round_shift(total(index, op), op.shift)
            if op.polarization:
                clipped = arith.saturate(z)
                self.saturated[index] += np.count_nonzero(clipped != z)
                after.append(_polarize(op.polarization, clipped, old))
            elif op.reflection:
                after.append(replace(old, a=self._reflect(index, op, z)))
            elif op.activation == "relu":
                self.saturated[index] += np.count_nonzero(z > f.VALUE_MAX)
                after.append(replace(old, a=arith.relu(z)))
            else:
                after.append(replace(old, a=arith.tanh(z)))
        for steered, index in self.graph.steering.items():
            words, own = total(index, self.graph.operations[index]), after[steered]
            own.intrinsic, own.heading = own.heading, _each(arith.blend, own.heading, *words.T)
        return total(-1, self.graph.operations[-1]), after

    def _reflect(self, index: int, op: Dense, total: Ints) -> Ints:
        how = op.reflection
        assert how is not None
        if how.takes_carry:
            total += self._carries.popleft()
        z = arith.saturate(total)
        echo = self._echoes.popleft() if how.echo else z[:0]

        gain = arith.sigmoid(how.before.beta, how.before.reflected)
        gain <<= f.SHARE_TO_GAIN
        flat = op.activation == "tanh" and how.echo != "gain" and gain == 1 << f.SINE_FRACTION
        clipped = (z != total) & np.logical_not(flat)
        if how.echo == "gain":
            gain = gain + arith.round_shift(echo, f.ECHO_TO_GAIN)
        u = _times(z, gain)
        if how.gives_carry:
            self._carries.append(z - u)
        if how.echo == "added":
            u = u + (echo >> f.ECHO_TO_Z)

        if op.activation == "tanh":
            a = arith.tanh(u)
        else:
            a = arith.saturate(u)
            clipped |= a != u
        self.saturated[index] += np.count_nonzero(clipped)

        if how.echo == "share":
            share = arith.round_shift(echo + (1 << f.TANH_FRACTION), f.ECHO_TO_GAIN)
        else:
            share = arith.sigmoid(how.after.beta, how.after.reflected) << f.SHARE_TO_GAIN
        result = _times(a, share)
        if how.gives_echo:
            self._echoes.append(a - result + echo if how.echo == "passed" else a - result)
        return result + echo if how.echo == "result" else result


def _polarize(layer: Polarization, z: Ints, old: Registers) -> Registers:
    gain = arith.gain(layer.direction, layer.strength, old.heading[:, None])
    a = arith.tanh(arith.modulate(z, gain) + (layer.bias << f.Z_FRACTION - f.BIAS_FRACTION))
    c = arith.centroid(a, layer.direction)
    v = arith.decay(old.v, layer.mu) + c
    heading = _each(arith.normalize, old.heading, np.full(len(v), layer.reach), *v.T)
    return Registers(a, v, c, heading, old.intrinsic)


def _each(cordic: Callable[..., Ints], *words: Ints) -> Ints:
    """For every stream."""
    if len(words[0]) > _FEW_STREAMS:
        return cordic(*words)
    return np.array(list(map(cordic, *(word.tolist() for word in words), strict=True)))


def _times(signal: Ints, share: Ints) -> Ints:
    """Most splits pass all of their signal or none, which needs no rounding."""
    whole, rest = np.divmod(share.flat[0], 1 << f.SINE_FRACTION)
    return signal * whole if share.size == 1 and not rest else arith.modulate(signal, share)
