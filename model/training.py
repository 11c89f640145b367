"""Train float networks through time, with JAX: one seed, or many in one compiled program."""

from collections.abc import Mapping
from functools import partial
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
    learner = _Learner(settings, firsts[0], len(inputs[0]), max(total, 1))

    state = jax.tree.map(lambda *arrays: np.stack(arrays), *map(learner.start, firsts))
    at_once = min(_batches_per_call(inputs, batchers[0].size, state.vector.size), learner.updates)
    run = jax.jit(learner.run)
    for done in range(0, total, at_once):
        batches = jax.tree.map(side_by_side, *(batcher.take(at_once) for batcher in batchers))
        jax.block_until_ready(state)  # the last call ran while these batches were made
        progress("Training", done, total)
        state = run(state, batches, done, min(done + at_once, total))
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
    return max(min(_CALL_VALUES // values, _CALL_WORK // parameters) // (batch * longest), 1)


class _Learner:
    """The updates of networks in the shape of `like`."""

    def __init__(self, settings: Settings, like: Parameters, samples: int, updates: int) -> None:
        self.settings, self.like, self.samples, self.updates = settings, like, samples, updates
        self.decays = _flat(
            [{k: np.full_like(a, k.endswith("weights")) for k, a in part.items()} for part in like]
        )
        self.on_engine = _flat(
            [{k: is_on_engine(k, a.shape) for k, a in part.items()} for part in like]
        )
        rate, decay = settings.learning_rate, settings.weight_decay
        if settings.optimiser == "sgd":
            self.optimiser = optax.chain(optax.add_decayed_weights(decay), optax.sgd(rate))
        else:
            adamw = optax.adamw(optax.cosine_decay_schedule(rate, updates), weight_decay=decay)
            self.optimiser = optax.chain(optax.clip_by_global_norm(_GRADIENT_NORM), adamw)

    def start(self, parameters: Parameters) -> _State:
        vector = _flat(parameters)
        # Both optimisers start from zeros, which need no compiling.
        shapes = jax.eval_shape(self.optimiser.init, vector)
        moments = jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), shapes)
        return _State(vector, moments, np.float32(0))

    def run(self, state: _State, batches: Batches, first: int, end: int) -> _State:
        """The updates from `first` up to `end`, of all seeds."""

        def body(index: Array, state: _State) -> _State:
            batch = jax.tree.map(lambda array: array[index - first], batches)
            return jax.vmap(partial(self._update, index / self.updates))(state, batch)

        return jax.lax.fori_loop(first, end, body, state)

    def _update(self, elapsed: Array, state: _State, batch: Batches) -> _State:
        """Of one seed, on one batch."""
        vector, moments, noise = state
        x = batch.x if batch.noise is None else batch.x + noise * batch.noise
        derive = jax.value_and_grad(self._loss, has_aux=True)
        (loss, outputs), gradient = derive(_shaped(vector, self.like), batch._replace(x=x))
        decaying = self.decays * vector
        if self.settings.task == "regression":
            decaying *= jnp.clip(_DECAY_SAMPLES / self.samples * loss * elapsed, *_DECAY_FACTORS)
        elif not self.settings.recurrent:
            decaying *= 1 + _DECAY_PER_NOISE * noise
        if batch.noise is not None:
            error = jnp.mean((outputs.argmax(axis=1) != batch.y) * batch.rarity)
            noise = jnp.clip(noise + _NOISE_RATE * (_NOISY_ERROR - error), 0, self.settings.noise)
        change, moments = self.optimiser.update(ravel_pytree(gradient)[0], moments, decaying)
        vector += change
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


def _flat(parameters: Parameters) -> Array:
    return np.concatenate([array.ravel() for array in jax.tree.leaves(parameters)])


def _shaped(vector: Array, like: Parameters) -> Parameters:
    arrays, tree = jax.tree.flatten(like)
    ends = np.cumsum([array.size for array in arrays])
    parts = (vector[e - a.size : e].reshape(a.shape) for a, e in zip(arrays, ends, strict=True))
    return jax.tree.unflatten(tree, parts)
