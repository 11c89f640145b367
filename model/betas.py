"""The betas that reach the engine: their words, their queues, and changing one."""

import math
from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from numbers import Integral, Real
from types import ModuleType

import numpy as np

from . import arithmetic as arith
from . import formats as f
from .errors import SettingsError
from .formats import Ints
from .graph import Graph, Split
from .network import Network
from .program import AFTER, BEFORE, Fields, pack
from .reflectron import OUTPUT, S2S, SUM, Array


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
    """For one stream.

    Beside polarized layers, whose slots lie in the same memories, a queue cannot go round: it
    starts from its first word in each step, and what was taken from it still takes room.
    """
    lengths: Counter[str] = Counter()
    longest = 0
    for op in graph.hidden:
        for name, (takes, gives) in op.reflection.queues.items() if op.reflection else ():
            lengths[name] += (gives - (takes and not graph.polarized)) * op.neurons
            longest = max(longest, lengths[name])
    return longest


def exact_beta(xp: ModuleType, beta: Array) -> Array:
    """The beta whose true sigmoid is the T that the engine makes of this one."""
    one = 2**f.SHARE_FRACTION
    t = np.clip(arith.sigmoid(np.arange(-f.BETA_MAX, f.BETA_MAX + 1)), 0.2, one - 0.2)
    step = xp.clip(xp.floor(beta * 2**f.BETA_FRACTION + 0.5), -f.BETA_MAX, f.BETA_MAX)
    return xp.asarray(np.log(t / (one - t)))[step.astype(int) + f.BETA_MAX]


def with_beta(
    network: Network, value: float, layer: int, stage: int, unit: int, split: str
) -> Network:
    """The network with another beta for a unit's `sum` or `output`."""
    layers = list(network.layers)
    _check_index("layer", layer, len(layers))
    if (units := layers[layer].reflectron) is None:
        raise SettingsError(f"Layer {layer} is not a Reflectron, so it has no betas.")
    _check_index("stage", stage, len(units.beta))
    _check_index("unit", unit, layers[layer].neurons)
    places = {"sum": (SUM,), "output": (OUTPUT,)} if isinstance(units, S2S) else {"output": ()}
    if split not in places:
        raise SettingsError(f"This layer splits its {' and its '.join(places)}, not '{split}'.")
    if not isinstance(value, Real) or not math.isfinite(value):
        raise SettingsError(f"A beta must be a finite number, not {value!r}.")
    beta = units.beta.copy()
    beta[stage, unit, *places[split]] = value
    layers[layer] = replace(layers[layer], reflectron=replace(units, beta=beta))
    return replace(network, layers=tuple(layers))


def _check_index(name: str, index: int, count: int) -> None:
    if not isinstance(index, Integral) or not 0 <= index < count:
        raise SettingsError(f"{name} must be from 0 to {count - 1}, not {index!r}.")
