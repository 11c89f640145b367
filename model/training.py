"""Train float networks: one seed, or many in one compiled program."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter

import jax
import msgspec
import numpy as np

from .batches import Batcher, Examples, side_by_side
from .errors import CompileError, SettingsError
from .learner import Plan, learner_for
from .network import Array, Network
from .parameters import untrained
from .progress import Progress, part_of, silent
from .ridge import with_ridge_readout
from .sequences import Sequences
from .settings import Settings
from .trainable import deaf_to, quiet_layers, silenced, taken_apart

_FEW_SAMPLES = 30  # for each input; fewer cannot pin down the curves of a spread-out first layer
# One call into JAX takes batches up to this many inputs, and this many uses of a parameter.
# The first bounds the memory, and the second the time between reports of progress.
_CALL_VALUES = 1 << 19
_CALL_WORK = 1 << 28
_CALL_BATCHES = 256  # every call has room for as many, however short the training is


def fit(
    settings: Settings,
    inputs: Sequences,
    targets: Array,
    outputs: int,
    progress: Progress = silent,
    start: Network | None = None,
) -> Network:
    """Minimise the cross-entropy or, for regression, the squared error.

    `inputs` and `targets` are those of `Examples`, and `settings` have been through `for_data`.
    """
    seed, starts = settings.seed, {settings.seed: start} if start else {}
    network = fit_seeds(settings, {seed: Examples(inputs, targets)}, outputs, progress, starts)[
        seed
    ]
    if network is None:
        mend = ", or use activation=tanh" * (settings.activation != "tanh")
        raise CompileError(f"Training diverged; lower learning_rate{mend}.")
    return network


def fit_seeds(
    settings: Settings,
    examples: Mapping[int, Examples],
    outputs: int,
    progress: Progress = silent,
    starts: Mapping[int, Network] | None = None,
) -> dict[int, Network | None]:
    """What `fit` gives for each seed and its examples, to rounding; None where it diverges.

    A seed in `starts` goes on from that network, whatever network the settings describe.
    """
    if settings.directions_by == "contrast" and settings.task == "regression":
        raise SettingsError("directions_by=contrast needs classes; take gradient or reward.")
    starts, firsts = starts or {}, {}
    groups: dict[object, dict[int, Examples]] = {}
    for seed, each in examples.items():
        firsts[seed] = _first(settings, seed, each.inputs, outputs, starts.get(seed))
        form, parameters = taken_apart(firsts[seed])
        shapes = tuple(map(np.shape, jax.tree.leaves(parameters)))
        groups.setdefault((len(each.inputs), form, shapes), {})[seed] = each

    networks: dict[int, Network | None] = {}
    for alike in groups.values():
        share = part_of(progress, len(networks), len(alike), len(examples))
        networks |= _fit_together(settings, firsts, alike, share)
    for seed, each in examples.items():
        if (network := networks[seed]) and seed not in starts:
            # A feature that never varied taught nothing, so it must not act if it varies later.
            networks[seed] = network = deaf_to(network, ~each.inputs.values.any(axis=0))
        if network and settings.readout_by == "ridge":
            networks[seed] = with_ridge_readout(network, each, settings.ridge)
    return {seed: networks[seed] for seed in examples}


def _first(
    settings: Settings, seed: int, inputs: Sequences, outputs: int, start: Network | None
) -> Network:
    if start is None:
        if settings.initial_weights == "auto" and len(inputs) < _FEW_SAMPLES * inputs.features:
            settings = msgspec.structs.replace(settings, initial_weights="small")
        network = untrained(settings, seed, inputs.features, outputs)
        return silenced(np, network, _rest(network, inputs))
    if start.inputs != inputs.features:
        raise SettingsError(
            f"The first network takes {start.inputs} inputs, and the data has {inputs.features}."
        )
    return (
        start if len(start.readout_bias) == outputs else with_new_readout(settings, start, outputs)
    )


def with_new_readout(settings: Settings, start: Network, outputs: int) -> Network:
    """For outputs that mean something else than before."""
    if "readout" in settings.frozen:
        raise SettingsError(
            "The data needs other outputs than the frozen readout has; take readout out of frozen."
        )
    weights = np.zeros((outputs, start.readout_weights.shape[1]))
    return replace(start, readout_weights=weights, readout_bias=np.zeros(outputs))


def _rest(network: Network, inputs: Sequences) -> Array:
    """The input at which a polarization controller says nothing."""
    return np.median(inputs.values, axis=0) if quiet_layers(network) else np.zeros(inputs.features)


def _fit_together(
    settings: Settings,
    firsts: Mapping[int, Network],
    examples: Mapping[int, Examples],
    progress: Progress,
) -> dict[int, Network | None]:
    networks, inputs = [firsts[seed] for seed in examples], [x for x, _ in examples.values()]
    settings = msgspec.structs.replace(settings, readout=networks[0].readout)
    if (learner := learner_for(settings, networks[0])) is None:
        progress("Training", 1, 1)
        return dict(zip(examples, networks, strict=True))
    batchers = [Batcher(np.random.default_rng(s), settings, each) for s, each in examples.items()]
    total = int(settings.epochs) * batchers[0].per_epoch
    plan = Plan.of(settings, len(inputs[0]), total)

    rests = list(map(_rest, networks, inputs, strict=True))
    state = jax.tree.map(
        lambda *arrays: np.stack(arrays), *map(learner.start, networks, rests, strict=True)
    )
    at_once = _batches_per_call(inputs, batchers[0].size, len(networks) * networks[0].parameters)
    for done in range(0, total, at_once):
        count = min(at_once, total - done)
        taken = (batcher.take(count) for batcher in batchers)
        batches = jax.tree.map(partial(side_by_side, batches=at_once), *taken)
        jax.block_until_ready(state)  # the last call ran while these batches were made
        progress("Training", done, total)
        state = learner.run(plan, state, batches, done, done + count)
    state = jax.tree.map(partial(np.asarray, dtype=np.float64), state)
    progress("Training", 1, 1)
    return {
        seed: learner.result(jax.tree.map(itemgetter(index), state), networks[index], rests[index])
        for index, seed in enumerate(examples)
    }


def _batches_per_call(inputs: list[Sequences], batch: int, parameters: int) -> int:
    """`parameters` are those of all seeds."""
    longest = max(each.longest for each in inputs)
    if any(each.lengths.min() < longest for each in inputs):
        return 1  # so that a long sequence pads no batch but its own
    values = sum(each.features for each in inputs)
    steps = min(_CALL_VALUES // values, _CALL_WORK // parameters)
    return min(max(steps // (batch * longest), 1), _CALL_BATCHES)
