"""Run the float and the integer network side by side, and measure where precision goes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from . import formats as f
from .builder import Real
from .compiler import Compiled, layer_name
from .formats import Floats, Ints
from .golden import Golden
from .network import Network
from .progress import Progress, silent
from .reference import Reference
from .sequences import Sequences

LARGEST = {f.VALUE_BITS: f.VALUE_MAX, f.SUM_BITS: 2 ** (f.SUM_BITS - 1)}
"""In steps, for the format of each width."""
_PART_VALUES = 1 << 20  # of inputs that are copied at once
_HUGE = 1e100  # stands for any larger float, so that squares stay finite


@dataclass(frozen=True, kw_only=True)
class Precision:
    """One vector over all steps of some data, in the float network's units.

    Where each element has its own format, `step`, `limit` and `peak` are those of the element
    that comes nearest to its limit.
    """

    name: str
    bits: int
    step: float
    limit: float
    peak: float
    """The float network's largest magnitude, which may be over the limit."""
    range_used: float
    bits_used: int
    """What the peak needs, with a sign."""
    rms_error: float
    largest_error: float
    relative_error: float
    """The RMS error over the RMS value, or over one step if that is more."""
    saturations: int
    """A layer's count has all its operations, so also its cells."""


@dataclass(frozen=True)
class Measurement:
    inputs: Precision
    layers: list[Precision]
    """The hidden ones, then the readout."""
    cells: dict[int, Precision]
    """By layer, for each LSTM."""
    clipped: Ints
    """How many values of each feature."""

    @property
    def in_order(self) -> list[Precision]:
        """As a step computes them."""
        pairs = ((self.cells.get(index), layer) for index, layer in enumerate(self.layers))
        return [self.inputs, *(part for pair in pairs for part in pair if part)]


def measure(
    network: Network,
    compiled: Compiled,
    inputs: Sequences,
    standardise: Callable[[Floats], Floats] = np.asarray,
    progress: Progress = silent,
) -> Measurement:
    """Both networks run freely, so a layer's error includes what the earlier ones pass on."""
    golden, reference = Golden(compiled.graph), Reference(network)
    first, last = _Tally(compiled.input_steps), _Tally(compiled.output_step, f.SUM_BITS)
    layers = [_Tally(step) for step in compiled.layer_steps]
    cells = {index: _Tally(step) for index, (_, step) in compiled.cells.items()}
    clipped, done, total = np.zeros(network.inputs, np.int64), 0, int(inputs.lengths.sum())
    for part in _parts(inputs):
        if not compiled.graph.stateful:  # as the golden model batches it
            part = Sequences.table(part.values)
        with np.errstate(over="ignore", invalid="ignore"):
            real = standardise(part.values)
            integers, count = compiled.quantise(real)
            clipped += count
            first.add(real, integers)
            for (rows, outputs, state), (_, sums, registers) in zip(
                reference.trace(part.holding(real), golden.batch_size),
                golden.trace(part.holding(integers)),
                strict=True,
            ):
                for tally, layer, end in zip(layers, state, compiled.layer_ends, strict=True):
                    tally.add(layer.a, registers[end].a)
                for index, (operation, _) in compiled.cells.items():
                    cells[index].add(state[index].cell, registers[operation].a)
                last.add(outputs, sums)
                done += len(rows)
                progress("Comparing with float", done, total)

    # The readout's share is empty, since its sum is sized for the worst case.
    saturated = np.split(golden.saturated, [end + 1 for end in compiled.layer_ends])
    names = [layer_name(network, k).removeprefix("the ") for k in range(len(saturated))]
    return Measurement(
        first.result("inputs", clipped),
        list(map(_Tally.result, [*layers, last], names, saturated, strict=True)),
        {
            index: cells[index].result(f"{names[index]} cells", golden.saturated[operation])
            for index, (operation, _) in compiled.cells.items()
        },
        clipped,
    )


def _parts(inputs: Sequences) -> Iterator[Sequences]:
    """Whole sequences, with those of like length together, so that few steps run alone."""
    order, first = np.argsort(-inputs.lengths, kind="stable"), 0
    while first < len(order):
        count = max(1, _PART_VALUES // (int(inputs.lengths[order[first]]) * inputs.features))
        yield inputs.take(order[first : first + count])
        first += count


class _Tally:
    """Running totals of one vector, whose integers have `step`."""

    def __init__(self, step: Real, bits: int = f.VALUE_BITS) -> None:
        self._step, self._bits = step, bits
        self._peaks: Real = 0.0
        self._count, self._squares, self._squared_errors, self._largest_error = 0, 0.0, 0.0, 0.0

    def add(self, real: Floats, integers: Ints) -> None:
        real = np.fmax(np.fmin(real, _HUGE), -_HUGE)  # these also replace a NaN
        errors = integers * self._step - real
        self._peaks = np.maximum(self._peaks, np.abs(real).max(axis=0))
        self._count += real.size
        self._squares += float(np.vdot(real, real))
        self._squared_errors += float(np.vdot(errors, errors))
        self._largest_error = max(self._largest_error, float(np.abs(errors).max()))

    def result(self, name: str, saturated: Ints) -> Precision:
        peaks, steps = np.broadcast_arrays(self._peaks, self._step)
        fullest = np.argmax(peaks / steps)
        peak, step = float(peaks[fullest]), float(steps[fullest])
        limit = step * LARGEST[self._bits]
        size, error = ((x / self._count) ** 0.5 for x in (self._squares, self._squared_errors))
        return Precision(
            name=name,
            bits=self._bits,
            step=step,
            limit=limit,
            peak=peak,
            range_used=peak / limit,
            bits_used=round(peak / step).bit_length() + 1,
            rms_error=error,
            largest_error=self._largest_error,
            relative_error=error / max(size, step),
            saturations=int(saturated.sum()),
        )
