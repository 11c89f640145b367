"""Train float networks through time, with JAX: one seed, or many in one compiled program."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from .batches import Batcher, Batches, Examples, side_by_side
from .betas import exact_beta
from .errors import CompileError
from .network import Array, Network, initial_state, step
from .parameters import Parameters, initial_parameters, is_on_engine, network_of
from .progress import Progress, part_of, silent
from .sequences import Sequences
from .settings import Settings

_GRADIENT_NORM = 1.0
# Input noise grows while the network errs on less than this share of its noisy batches, with all
# classes counting alike. So it regularises a task that could be memorised, and leaves alone a
# hard one, or one whose rare class it would drown.
_NOISY_ERROR = 0.03
_NOISE_RATE = 0.1
_DECAY_PER_NOISE = 25  # a feed-forward network gains from more weight decay on the same tasks
# Regression has no such noise. There, weight decay grows with the squared error that training
# cannot remove, over the number of samples, as a Gaussian prior's would. It comes in gradually,
# since at first that error is not the data's.
_DECAY_SAMPLES = 10_000
_DECAY_FACTORS = 0.3, 100
_FEW_SAMPLES = 30  # for each input; fewer cannot pin down the curves of a spread-out first layer
# Regression feels the engine's rounding of T, which wider weights cannot mend. So from this share
# of training on, the betas keep to values that the engine holds, and the weights adapt to them.
_EXACT_BETAS_FROM = 0.7
# One call into JAX takes batches up to this many inputs, and this many uses of a parameter.
# The first bounds the memory, and the second the time between reports of progress.
_CALL_VALUES = 1 << 19
_CALL_WORK = 1 << 28
_CALL_BATCHES = 256  # every call has room for as many, however short the training is
_KEPT_LEARNERS = 16  # each holds megabytes of compiled code
# The settings that a learner never reads, so that they make no new one.
_UNCOMPILED = {"seed", "epochs", "batch", "initial_weights", "weight_bits"}
_UNCOMPILED |= {"learning_rate", "weight_decay"}

_Shapes = tuple[tuple[tuple[str, tuple[int, ...]], ...], ...]
"""The name and shape of each array of each part of some `Parameters`."""


class _Plan(NamedTuple):
    """What differs between folds, or along a search, and needs no compiling."""

    samples: int
    pace: float
    """One update's share of training."""
    learning_rate: float
    weight_decay: float


class _State(NamedTuple):
    vector: Array
    """All the parameters. As one array they take far less to compile and to update."""
    moments: Any
    noise: Array


def fit(
    settings: Settings, inputs: Sequences, targets: Array, outputs: int, progress: Progress = silent
) -> Network:
    """Minimise the cross-entropy or, for regression, the squared error.

    `inputs` and `targets` are those of `Examples`, and `settings` have been through `for_data`.
    """
    examples = {settings.seed: Examples(inputs, targets)}
    network = fit_seeds(settings, examples, outputs, progress)[settings.seed]
    if network is None:
        mend = ", or use activation=tanh" * (settings.activation != "tanh")
        raise CompileError(f"Training diverged; lower learning_rate{mend}.")
    return network


def fit_seeds(
    settings: Settings, examples: Mapping[int, Examples], outputs: int, progress: Progress = silent
) -> dict[int, Network | None]:
    """What `fit` gives for each seed and its examples, to rounding; None where it diverges."""
    networks: dict[int, Network | None] = {}
    shapes = {seed: (len(x), x.features) for seed, (x, _) in examples.items()}
    for shape in dict.fromkeys(shapes.values()):
        alike = {seed: each for seed, each in examples.items() if shapes[seed] == shape}
        share = part_of(progress, len(networks), len(alike), len(examples))
        networks |= _fit_together(settings, alike, outputs, share)
    return {seed: networks[seed] for seed in examples}


def _fit_together(
    settings: Settings, examples: Mapping[int, Examples], outputs: int, progress: Progress
) -> dict[int, Network | None]:
    inputs, firsts, batchers = [each.inputs for each in examples.values()], [], []
    if settings.initial_weights == "auto" and len(inputs[0]) < _FEW_SAMPLES * inputs[0].features:
        settings = msgspec.structs.replace(settings, initial_weights="small")
    for seed, each in examples.items():
        rng = np.random.default_rng(seed)
        firsts.append(initial_parameters(rng, settings, each.inputs.features, outputs))
        batchers.append(Batcher(rng, settings, each))
    total = int(settings.epochs) * batchers[0].per_epoch
    plan = _Plan(len(inputs[0]), 1 / max(total, 1), settings.learning_rate, settings.weight_decay)
    learner = _learner_for(settings, firsts[0])

    state = jax.tree.map(lambda *arrays: np.stack(arrays), *map(learner.start, firsts))
    at_once = _batches_per_call(inputs, batchers[0].size, state.vector.size)
    for done in range(0, total, at_once):
        count = min(at_once, total - done)
        taken = (batcher.take(count) for batcher in batchers)
        batches = jax.tree.map(partial(side_by_side, batches=at_once), *taken)
        jax.block_until_ready(state)  # the last call ran while these batches were made
        progress("Training", done, total)
        state = learner.run(plan, state, batches, done, done + count)
    vectors = np.asarray(state.vector, np.float64)
    progress("Training", 1, 1)

    networks: dict[int, Network | None] = dict.fromkeys(examples)
    for seed, seen, vector in zip(examples, inputs, vectors, strict=True):
        if np.isfinite(vector).all():
            trained = _shaped(vector, learner.like)
            # A feature that never varied taught nothing, so it must not act if it varies later.
            trained[0]["weights"] = trained[0]["weights"] * seen.values.any(axis=0)
            networks[seed] = network_of(np, settings, trained)
    return networks


def _batches_per_call(inputs: list[Sequences], batch: int, parameters: int) -> int:
    """`parameters` are those of all seeds."""
    longest = max(each.longest for each in inputs)
    if any(each.lengths.min() < longest for each in inputs):
        return 1  # so that a long sequence pads no batch but its own
    values = sum(each.features for each in inputs)
    steps = min(_CALL_VALUES // values, _CALL_WORK // parameters)
    return min(max(steps // (batch * longest), 1), _CALL_BATCHES)


def _learner_for(settings: Settings, like: Parameters) -> "_Learner":
    """The one that an earlier fit compiled, if it can serve."""
    defaults = {name: getattr(Settings(), name) for name in _UNCOMPILED}
    shapes = tuple(tuple((name, a.shape) for name, a in part.items()) for part in like)
    return _kept_learner(msgspec.structs.replace(settings, **defaults), shapes)


class _Learner:
    """The updates of networks of one shape."""

    def __init__(self, settings: Settings, shapes: _Shapes) -> None:
        def arrays(make: Callable[[str, tuple[int, ...]], Array]) -> Parameters:
            return [{name: make(name, shape) for name, shape in part} for part in shapes]

        self.settings = settings
        self.like = arrays(lambda name, shape: np.full(shape, name.endswith("weights"), np.float32))
        self.decays, self.on_engine = _flat(self.like), _flat(arrays(is_on_engine))
        self.optimiser = optax.identity()
        if settings.optimiser == "adamw":
            clip = optax.clip_by_global_norm(_GRADIENT_NORM)
            self.optimiser = optax.chain(clip, optax.scale_by_adam())
        # Both optimisers start from zeros, which need no compiling.
        moments = jax.eval_shape(self.optimiser.init, self.decays)
        self._moments = jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), moments)
        self.run = jax.jit(self._run)

    def start(self, parameters: Parameters) -> _State:
        return _State(_flat(parameters), self._moments, np.float32(0))

    def _run(self, plan: _Plan, state: _State, batches: Batches, first: int, end: int) -> _State:
        """The updates from `first` up to `end`, of all seeds."""

        def body(index: Array, state: _State) -> _State:
            batch = jax.tree.map(lambda array: array[index - first], batches)
            return jax.vmap(partial(self._update, plan, index))(state, batch)

        return jax.lax.fori_loop(first, end, body, state)

    def _update(self, plan: _Plan, index: Array, state: _State, batch: Batches) -> _State:
        """Of one seed, on one batch."""
        (vector, moments, noise), elapsed = state, index * plan.pace
        x = batch.x if batch.noise is None else batch.x + noise * batch.noise
        derive = jax.value_and_grad(self._loss, has_aux=True)
        (loss, outputs), gradient = derive(_shaped(vector, self.like), batch._replace(x=x))
        decaying = self.decays * vector
        if self.settings.task == "regression":
            decaying *= jnp.clip(_DECAY_SAMPLES / plan.samples * loss * elapsed, *_DECAY_FACTORS)
        elif not self.settings.recurrent:
            decaying *= 1 + _DECAY_PER_NOISE * noise
        if batch.noise is not None:
            error = jnp.mean((outputs.argmax(axis=1) != batch.y) * batch.rarity)
            noise = jnp.clip(noise + _NOISE_RATE * (_NOISY_ERROR - error), 0, self.settings.noise)
        slope, moments = self.optimiser.update(ravel_pytree(gradient)[0], moments)
        rate: Array = plan.learning_rate
        if self.settings.optimiser == "adamw":
            rate *= (1 + jnp.cos(jnp.pi * plan.pace * index)) / 2
        vector -= rate * (slope + plan.weight_decay * decaying)
        if self.settings.task == "regression" and self.on_engine.any():
            rounding = self.on_engine & (elapsed >= _EXACT_BETAS_FROM)
            vector = jnp.where(rounding, exact_beta(jnp, vector), vector)
        return _State(vector, moments, noise)

    def _loss(self, parameters: Parameters, batch: Batches) -> tuple[Array, Array]:
        network, (x, _, share, y, _) = network_of(jnp, self.settings, parameters), batch
        first = [initial_state(jnp, layer, len(y)) for layer in network.layers]
        _, steps = jax.lax.scan(lambda state, x: step(jnp, network, state, x)[::-1], first, x)
        outputs = (share[..., None] * steps).sum(axis=0)
        if self.settings.task == "regression":
            return jnp.mean((outputs - y) ** 2), outputs
        wanted = optax.smooth_labels(jax.nn.one_hot(y, outputs.shape[1]), self.settings.smoothing)
        return optax.softmax_cross_entropy(outputs, wanted).mean(), outputs


_kept_learner = lru_cache(_KEPT_LEARNERS)(_Learner)


def _flat(parameters: Parameters) -> Array:
    return np.concatenate([array.ravel() for array in jax.tree.leaves(parameters)])


def _shaped(vector: Array, like: Parameters) -> Parameters:
    arrays, tree = jax.tree.flatten(like)
    ends = np.cumsum([array.size for array in arrays])
    parts = (vector[e - a.size : e].reshape(a.shape) for a, e in zip(arrays, ends, strict=True))
    return jax.tree.unflatten(tree, parts)
