"""Check an engine's link and each of its memories.

The host can read only the values and the slots. Each other memory is filled by a network that
uses every word of it, and that network's results are held against the golden model's.
Every bit of the weights and offsets is tried both ways; the other words must stay meaningful.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from .link import Link, Silence
from .model import formats as f
from .model import program as p
from .model.errors import FitError, MismatchError
from .model.graph import Dense, Graph, Polarization, Reflection, Source, Split
from .model.layout import in_tile, lay_out
from .model.program import Region
from .model.progress import Progress, silent
from .model.random_graph import random_dense
from .model.sequences import Sequences
from .model.spec import EngineSpec
from .requests import read, write
from .verification import compare

_STEPS = 2
_MOST_READS = 32  # each is an instruction


def self_test(link: Link, progress: Progress = silent) -> list[str]:
    """The names of what passed. Raises MismatchError at the first part that does not."""
    spec, rng = link.identity.spec, np.random.default_rng(0)
    slot_words = spec.slots * p.SLOT_WORDS
    passed = ["link", "values", "slots"]
    for region, words, bits in (
        (Region.VALUES, spec.values, f.VALUE_BITS),
        (Region.SLOTS, slot_words, f.VECTOR_BITS),
    ):
        patterns = rng.integers(0, 2**bits, (spec.tiles, words))
        for contents in (patterns, patterns ^ 2**bits - 1):
            data = contents.astype(f"<u{2 * p.units(bits)}")
            starts = [in_tile(tile, 0) for tile in range(spec.tiles)]
            link.exchange([write(region, at, data[k].tobytes()) for k, at in enumerate(starts)])
            found = link.exchange([read(region, at, words * p.units(bits)) for at in starts])
            if found != data.tobytes():
                raise _failure(region.name.lower(), "it does not read back what was written")

    graphs = list(filling_graphs(spec, rng))
    for done, (name, graph) in enumerate(graphs):
        progress("Testing the memories", done, len(graphs))
        inputs = rng.integers(-4096, 4096, (spec.tiles, _STEPS, graph.inputs)) | 1
        sequences, deep = Sequences.of(list(inputs)), bool(graph.hidden)
        try:
            result, _ = compare(link, graph, sequences, spec.tiles, deep, silent)
        except MismatchError as error:
            raise _failure(name, str(error).removesuffix(".")) from error
        except Silence as error:
            raise _failure(name, "the engine stopped answering") from error
        if result.first_difference:
            raise _failure(name, str(result.first_difference))
        passed.append(name)
    progress("Testing the memories", len(graphs), len(graphs))
    return list(dict.fromkeys(passed))


def _failure(name: str, cause: str) -> MismatchError:
    return MismatchError(
        f"The self-test failed at the {name} ({cause}); try another cable or port for "
        "power, or a board file with a lower clock_hz."
    )


def filling_graphs(spec: EngineSpec, rng: np.random.Generator) -> Iterator[tuple[str, Graph]]:
    """For each memory, networks that fill it, in an order in which each adds one suspect."""

    def layer(source: int, rows: int, columns: int, kind: str | None) -> Dense:
        op = random_dense(rng, (Source(source),), rows, 1, kind, 8)
        weights = rng.integers(-128, 128, (rows, columns))
        return replace(op, weights=weights, offset=rng.integers(-(2**20), 2**20, rows))

    def matrix(inputs: int, reads: int, rows: int) -> Graph:
        """Each row `reads` the inputs so many times."""
        op = layer(0, rows, inputs * reads, None)
        offset = rng.integers(-f.OFFSET_MAX, f.OFFSET_MAX, rows)
        return Graph(inputs, (replace(op, sources=op.sources * reads, offset=offset),))

    def hidden(kind: str, shift: int, neurons: int) -> Graph:
        """Its sums are positive, and small enough that they do not saturate."""
        offset = rng.integers(2**20, 2**20 + 2**18, neurons)
        op = replace(layer(0, neurons, 1, kind), offset=offset, shift=np.full(neurons, shift))
        return Graph(1, (op, layer(1, 1, neurons, None)))

    betas = rng.integers(-64, 64, (2, spec.polarized_neurons))

    def queues(sign: int, neurons: int) -> Graph:
        """The second layer shows what the first left in both queues."""
        giver, readout = hidden("linear", 6, neurons).operations
        before, after = (Split(each[:neurons] if sign > 0 else ~each[:neurons]) for each in betas)
        gives = Reflection(before=before, after=after, gives_carry=True, gives_echo=True)
        giver = replace(giver, offset=sign * giver.offset, reflection=gives)
        takes = Reflection(takes_carry=True, echo="result")
        taker = replace(giver, weights=0 * giver.weights, offset=0 * giver.offset, reflection=takes)
        return Graph(1, (giver, taker, readout))

    def chain(wide_first: bool, depth: int) -> Graph:
        """Two instructions a layer, and one more for the wide one's second group of rows."""
        widths = [1] * (depth + 2)
        if spec.lanes < min(spec.rows, spec.values, spec.weight_words) // 2:
            widths[1 if wide_first else -1] = spec.lanes + 1
        *links, readout = (
            layer(k, rows, columns, "tanh" if k < depth else None)
            for k, (columns, rows) in enumerate(pairwise(widths))
        )
        # These keep most sums where tanh is not flat.
        links = [replace(op, offset=op.offset >> 3, shift=0 * op.shift + 9) for op in links]
        return Graph(1, (*links, readout))

    # With no row to spare for the x term, only spare DSPs let this one be paired in part.
    pair_words, groups = spec.pair_words - 1, max(spec.rows // spec.lanes, 1)
    columns = max(spec.weight_words // groups, 1)
    columns += min(pair_words // groups, columns) * spec.spare_dsps
    whole = _largest(partial(matrix, min(columns, spec.values), 1), spec.rows, spec)
    # Whole groups of rows that leave no pair word over, if any do.
    most_groups = max(min(spec.rows, pair_words) // spec.lanes, 1)
    groups = min(range(most_groups, 0, -1), key=lambda count: pair_words % count)
    pairs, zero_rows = pair_words // groups, not spec.spare_dsps
    divisors = (count for count in range(1, _MOST_READS) if not pairs % count)
    reads = next((count for count in divisors if 2 * pairs <= count * spec.values), 1)
    columns = min(2 * pairs // reads, spec.values)
    paired = _largest(partial(matrix, columns, reads), groups * spec.lanes - zero_rows, spec)
    for name, graph in (("weights and offsets", whole), ("paired weights", paired)):
        (op,) = graph.operations
        yield name, graph
        yield name, Graph(graph.inputs, (replace(op, weights=~op.weights, offset=~op.offset),))
    for kind, bits in (("relu", 0b0101), ("relu", 0b1010), ("tanh", 0b1010)):
        yield "rows", _largest(partial(hidden, kind, f.SHIFT_MIN + bits), spec.rows - 1, spec)
    graph = _largest(partial(hidden, "polarized", 11), spec.polarized_neurons, spec)
    op, readout = graph.operations
    yield "neurons", graph
    yield "neurons", Graph(1, (replace(op, polarization=_inverted(op.polarization)), readout))
    for sign in (1, -1):
        yield "betas and queues", _largest(partial(queues, sign), spec.polarized_neurons - 2, spec)
    for wide_first in (False, True):
        yield "program", _largest(partial(chain, wide_first), spec.instructions // 2 - 2, spec)


def _inverted(neurons: Polarization | None) -> Polarization:
    assert neurons is not None
    return replace(
        neurons,
        fine_direction=neurons.fine_direction ^ 2**f.FINE_BITS - 1,
        strength=neurons.strength ^ 2**f.STRENGTH_BITS - 1,
        bias=~neurons.bias,
    )


def _largest(make: Callable[[int], Graph], size: int, spec: EngineSpec) -> Graph:
    """`size` fits the built-in boards. On another, a memory may be too large for the rest."""
    while True:
        try:
            return lay_out(make(size), spec).graph
        except FitError:
            if size <= 1:
                raise
            size = size * 7 // 8
