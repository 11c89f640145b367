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
        self._state = [initial_state(np, layer) for layer in network.layers]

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
            state = [initial_state(np, layer, size) for layer in self.network.layers]
            for rows in batch:
                state = [LayerState(*(part[: len(rows)] for part in layer)) for layer in state]
                outputs, state = step(np, self.network, state, sequences.values[rows])
                yield rows, outputs, state
                done += len(rows)
                self._progress("Running the float model", done, len(sequences.values))

    def feed(self, steps: Floats) -> Floats:
        outputs = np.empty((len(steps), len(self.network.readout_bias)))
        for index, x in enumerate(steps):
            outputs[index], self._state = step(np, self.network, self._state, x)
        return outputs

    def change_betas(self, network: Network) -> None:
        self.network = with_directions(network, self.read_directions())

    def learn(self, layer: int, rate: float) -> None:
        directions = turned(np, self.network.layers[layer].directions, self._state[layer], rate)
        self.network = with_directions(self.network, {layer: directions})

    def read_directions(self) -> dict[int, Floats]:
        layers = enumerate(self.network.layers)
        return {index: layer.directions.copy() for index, layer in layers if layer.polarized}

    def read_state(self) -> list[LayerState]:
        return [LayerState(*map(np.copy, layer)) for layer in self._state]

    def write_state(self, state: list[LayerState]) -> None:
        self._state = state
