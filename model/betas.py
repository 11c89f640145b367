"""The reflecting operations' words, and the room that their queues need."""

from collections import Counter
from itertools import zip_longest

import numpy as np

from . import formats as f
from .formats import Ints
from .graph import Graph, Split
from .program import AFTER, BEFORE, Fields, pack


def beta_words(graph: Graph) -> Ints:
    """What Region.BETAS holds: a BEFORE word and an AFTER word at each place."""
    before, after = [], []
    for op in graph.hidden:
        if how := op.reflection:
            flags = {name: how.echo == name for name in BEFORE | AFTER} | vars(how)
            before += _words(BEFORE, how.before, op.neurons, flags)
            after += _words(AFTER, how.after, op.neurons, flags)
    return np.array(list(zip_longest(before, after, fillvalue=0)), np.int64).reshape(-1, 2)


def _words(fields: Fields, split: Split, neurons: int, flags: dict[str, bool]) -> list[int]:
    hold = len(split.beta) < neurons
    flags = flags | {"reflected": split.reflected, "hold": hold}
    betas = np.tile(split.beta % 2**f.BETA_BITS, 1 + hold)
    return [pack(fields, **flags | {"beta": beta}) for beta in betas.tolist()]


def longest_queue(graph: Graph) -> int:
    """For one stream."""
    lengths: Counter[str] = Counter()
    longest = 0
    for op in graph.hidden:
        for name, (takes, gives) in op.reflection.queues.items() if op.reflection else ():
            lengths[name] += (gives - takes) * op.neurons
            longest = max(longest, lengths[name])
    return longest
