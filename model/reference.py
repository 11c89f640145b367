"""The float reference: a network's equations, evaluated in float64."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .formats import Floats, Ints
from .network import LayerState, Network, initial_state, step, turned
from .progress import Progress, silent
from .sequences import Sequences

_BATCH = 1024


def with_directions(network: Network, directions: dict[int, Floats]) -> Network:
    layers = list(network.layers)
    for index, vectors in directions.items():
        layers[index] = replace(layers[index], directions=vectors)
    return replace(network, layers=tuple(layers))


class Reference:
    """Does what `Golden` does, on standardised inputs and in real units."""

    saturations = 0

    def __init__(self, network: Network, progress: Progress = silent) -> None:
        self.network, self._progress = network, progress
        self._state, self._kept = self._initial(1), 1

    def run(self, sequences: Sequences, *, every_step: bool) -> Floats:
        outputs = np.empty((len(sequences.values), len(self.network.readout_bias)))
        for rows, result, _ in self.trace(sequences):
            outputs[rows] = result
        return outputs if every_step else sequences.pool(outputs, mean=False)

    def answers(self, sequences: Sequences) -> Floats:
        """For each sequence, the last or the mean output, as the network's readout says."""
        return sequences.pool(self.run(sequences, every_step=True), self.network.readout == "mean")

    def trace(
        self, sequences: Sequences, size: int = _BATCH
    ) -> Iterator[tuple[Ints, Floats, list[LayerState]]]:
        done = 0
        for batch in sequences.batches(size):
            state, running = self._initial(size), size
            for rows in batch:
                if len(rows) < running:
                    state, running = _of_streams(state, slice(len(rows))), len(rows)
                outputs, state = step(np, self.network, state, sequences.values[rows])
                yield rows, outputs, state
                done += len(rows)
                self._progress("Running the float model", done, len(sequences.values))

    def feed(self, steps: Floats) -> Floats:
        return self.feed_streams(steps[None])[0]

    def feed_streams(self, steps: Floats) -> Floats:
        count, length, _ = steps.shape
        if count > self._kept:
            self._state, self._kept = _replaced(self._initial(count), 0, self._state), count
        outputs = np.empty((count, length, len(self.network.readout_bias)))
        is_all = count == self._kept
        state = self._state if is_all else _of_streams(self._state, slice(count))
        for index in range(length):
            outputs[:, index], state = step(np, self.network, state, steps[:, index])
        self._state = state if is_all else _replaced(self._state, 0, state)
        return outputs

    def reset_stream(self, stream: int) -> None:
        if stream < self._kept:
            self._state = _replaced(self._state, stream, self._initial(1))

    def change_betas(self, network: Network) -> None:
        self.network = with_directions(network, self.read_directions())

    def learn(self, layer: int, rate: float) -> None:
        state = self.read_state()[layer]
        directions = turned(np, self.network.layers[layer].directions, state, rate)
        self.network = with_directions(self.network, {layer: directions})

    def read_directions(self) -> dict[int, Floats]:
        layers = enumerate(self.network.layers)
        return {index: layer.directions.copy() for index, layer in layers if layer.polarized}

    def read_state(self) -> list[LayerState]:
        return [LayerState(*map(np.copy, layer)) for layer in _of_streams(self._state, 0)]

    def write_state(self, state: list[LayerState]) -> None:
        self._state = _replaced(self._state, 0, _of_streams(state, None))

    def _initial(self, streams: int) -> list[LayerState]:
        return [initial_state(np, layer, streams) for layer in self.network.layers]


def _of_streams(state: list[LayerState], streams: int | slice | None) -> list[LayerState]:
    return [LayerState(*(part[streams] for part in layer)) for layer in state]


def _replaced(state: list[LayerState], first: int, new: list[LayerState]) -> list[LayerState]:
    """A copy that has the streams of `new`, from `first` on."""

    def spliced(old: Floats, part: Floats) -> Floats:
        return np.concatenate([old[:first], part, old[first + len(part) :]])

    return [LayerState(*map(spliced, *pair, strict=True)) for pair in zip(state, new, strict=True)]
