"""Random integer graphs and inputs, which reach the paths that a trained model leaves out."""

from collections import deque
from dataclasses import replace
from typing import cast, get_args

import numpy as np

from . import formats as f
from .errors import FitError
from .formats import Ints
from .graph import (
    Activation,
    Dense,
    Echo,
    Graph,
    Polarization,
    Reflection,
    Source,
    Split,
    largest_sums,
)
from .layout import lay_out
from .sequences import Sequences
from .spec import EngineSpec
from .steps import HALF

_MIX = 0.3, 0.2, 0.5  # of graphs with reflections, with both, and with polarized operations


def extreme_integers(rng: np.random.Generator, low: int, high: int, *shape: int) -> Ints:
    """Integers from low to high: a quarter at either end or zero, the rest of every magnitude."""
    values = rng.integers(low, high, shape, endpoint=True)
    values >>= rng.integers(0, high.bit_length(), shape) * rng.integers(0, 2, shape)
    values = np.where(rng.random(shape) < 0.25, rng.choice([low, 0, high], shape), values)
    return np.clip(values, low, high)


def random_case(rng: np.random.Generator, spec: EngineSpec) -> tuple[Graph, int, Sequences]:
    """A graph, a number of streams with which it fits `spec`, and inputs for it."""
    while True:
        graph, streams = random_graph(rng), int(rng.integers(1, spec.streams + 1))
        try:
            lay_out(graph, spec, streams)
        except FitError:
            continue
        lengths = rng.integers(1, 9, rng.integers(2, 8))
        values = extreme_integers(rng, f.VALUE_MIN, f.VALUE_MAX, int(lengths.sum()), graph.inputs)
        values[rng.random(len(values)) < 0.1] = 0
        return graph, streams, Sequences(values, lengths)


def random_graph(rng: np.random.Generator) -> Graph:
    reflecting, polarized = [(True, False), (True, True), (False, True)][rng.choice(3, p=_MIX)]
    depth = int(rng.integers(2, 8) if reflecting else rng.integers(0, 4))
    widths = [int(rng.integers(1, rng.choice([4, 18, 70]))) for _ in range(depth + 2)]
    reflections: dict[int, tuple[str, Reflection]] = {}
    if reflecting:  # where they are mixed, in two runs with an operation between them
        gap = int(rng.integers(0, depth)) if polarized else depth
        for run in (range(gap), range(gap + 1, depth)):
            reflections |= _random_reflections(rng, widths, run)
    operations: list[Dense] = []
    waiting = 0  # vectors in the queues
    for index in range(depth + 1):
        hidden = index < depth
        sources = [Source(index)]
        if index and rng.random() < 0.2:
            sources.append(Source(int(rng.integers(0, index))))
        if hidden and rng.random() < 0.5:
            sources.append(Source(index + 1, delayed=True))
        if depth and rng.random() < 0.15:
            sources.append(Source(int(rng.integers(1, depth + 1)), delayed=True))
        if index and rng.random() < 0.2:  # as gates do, which then share an x term
            sources = list(operations[-1].sources)
        columns = sum(widths[source.vector] for source in sources)
        kinds = ["tanh", "relu", *["polarized"] * 2 * (polarized and not waiting)]
        kind = rng.choice(kinds) if hidden else None
        bits = int(rng.choice([8, 8, 16]))
        kind, reflection = reflections.get(index, (kind, None))
        op = random_dense(rng, tuple(sources), widths[index + 1], columns, kind, bits)
        if rng.random() < 0.2:  # a band, whose zeros the layout leaves out
            low, high = np.sort(rng.integers(-3, columns, 2))
            op = replace(op, weights=np.tril(np.triu(op.weights, low), high))
        operations.append(replace(op, reflection=reflection))
        if reflection:
            waiting += sum(gives - takes for takes, gives in reflection.queues.values())
    for index in rng.permutation(depth).tolist():
        if operations[index].polarization and rng.random() < 0.5:
            source = Source(int(rng.integers(0, depth + 1)))
            operations.insert(-1, random_steering(rng, source, widths[source.vector], index))
    return Graph(widths[0], tuple(operations))


def random_steering(rng: np.random.Generator, source: Source, columns: int, steers: int) -> Dense:
    """Words of every size up to REQUEST_MAX, and with zeros where k would be 0 or 1."""
    op = random_dense(rng, (source,), 6, columns, None, 16)
    most = (f.REQUEST_MAX // 2 << op.dropped_bits) // -f.VALUE_MIN
    weights = op.weights * most // np.maximum(np.abs(op.weights).sum(axis=1, keepdims=True), most)
    offset = extreme_integers(rng, -f.REQUEST_MAX // 4, f.REQUEST_MAX // 4, 6) * rng.integers(0, 2)
    used = np.repeat(rng.random(3) < 0.9, 2)
    return replace(op, weights=weights * used[:, None], offset=offset * used, steers=steers)


def _random_reflections(
    rng: np.random.Generator, widths: list[int], run: range
) -> dict[int, tuple[str, Reflection]]:
    """Activations and reflections for most of a run of operations, whose `widths` become equal."""
    chosen = [index for index in run if rng.random() < 0.75]
    width = int(rng.integers(1, rng.choice([4, 30])))
    reflections: dict[int, tuple[str, Reflection]] = {}
    carries, echoes = 0, deque[float]()  # each echo's bound, where 1 is that of tanh
    for index in chosen:
        widths[index + 1], later = width, len(chosen) - 1 - len(reflections)
        linear = rng.random() < 0.4
        size, echo, bound = 8.0 if linear else 1.0, None, 0.0
        if len(echoes) > later or (echoes and rng.random() < 0.7):
            bound = echoes.popleft()
            echo = get_args(Echo)[rng.integers(4 if size + bound < 8 else 2)]
            if bound == 1 and rng.random() < 0.3:
                echo = "share"
            size += bound * (echo == "passed")
        takes_carry = carries > later or bool(carries and rng.random() < 0.7)
        gives_carry = carries - takes_carry < later and rng.random() < 0.6
        gives_carry &= echo != "gain" or bound == 1
        carries += gives_carry - takes_carry
        if gives_echo := len(echoes) < later and rng.random() < 0.7:
            echoes.append(size)
        before, after = (random_split(rng, int(rng.choice([1, width]))) for _ in range(2))
        if gives_carry and echo == "gain":  # which keeps the gain from 0 to 1
            before = HALF
        reflections[index] = (
            "linear" if linear else "tanh",
            Reflection(
                before=before,
                after=after,
                takes_carry=takes_carry,
                gives_carry=gives_carry,
                echo=echo,
                gives_echo=gives_echo,
            ),
        )
    return reflections


def random_split(rng: np.random.Generator, betas: int) -> Split:
    return Split(extreme_integers(rng, -f.BETA_MAX - 1, f.BETA_MAX, betas), rng.random() < 0.5)


def random_dense(
    rng: np.random.Generator,
    sources: tuple[Source, ...],
    rows: int,
    columns: int,
    kind: str | None,
    bits: int,
) -> Dense:
    """`kind` is an activation, polarized, or None for a readout."""
    weights = extreme_integers(rng, -f.WEIGHT_MAX[bits] - 1, f.WEIGHT_MAX[bits], rows, columns)
    room = 2 ** (f.SUM_BITS - 1) - 2**f.SHIFT_MAX - int(largest_sums(weights, bits).max())
    room = min(room, f.OFFSET_MAX)
    offsets = rng.choice([0, min(room, 1 << 16), room], p=[0.3, 0.6, 0.1])
    polarization = None
    if kind == "polarized":
        mu = int(rng.choice([0, 1, rng.integers(0, 0.99 * 2**f.MU_BITS)]))
        longest = f.VECTOR_LENGTH_MAX - 1 / (1 - mu / 2**f.MU_BITS)
        reach = rng.choice([0, 1, rng.uniform(0, 4), longest]) / f.CORDIC_GAIN
        half = 2 ** (f.BIAS_BITS - 1)
        polarization = Polarization(
            fine_direction=rng.integers(0, 2**f.FINE_BITS, rows),
            strength=extreme_integers(rng, 0, 2**f.STRENGTH_BITS - 1, rows),
            bias=extreme_integers(rng, -half, half - 1, rows) * bool(offsets),
            reach=int(f.to_fixed(reach, f.VECTOR_FRACTION)),
            mu=mu,
        )
    # Most shifts keep the sums where the activation still tells them apart.
    usual = rng.integers(9, 14, rows)
    anywhere = rng.integers(f.SHIFT_MIN, f.SHIFT_MAX + 1, rows)
    return Dense(
        sources=sources,
        weights=weights,
        weight_bits=bits,
        offset=rng.integers(-offsets, offsets, rows, endpoint=True),
        shift=np.where(rng.random(rows) < 0.7, usual, anywhere),
        activation="tanh" if polarization else cast(Activation | None, kind and str(kind)),
        polarization=polarization,
    )
