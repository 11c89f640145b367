"""The compiled updates of networks of one shape, through time, with JAX."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from .batches import Batches
from .betas import exact_beta
from .network import Array, Network
from .objectives import Run, chatter, contrast, reward, run, task_loss, turn
from .settings import Settings
from .trainable import Parameters, group_of, is_on_engine, put_together, silenced, taken_apart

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
# Regression feels the engine's rounding of T, which wider weights cannot mend. So from this share
# of training on, the betas keep to values that the engine holds, and the weights adapt to them.
_EXACT_BETAS_FROM = 0.7
_BASELINE_RATE = 0.1  # a batch's share in the running mean of the reward
_KEPT_LEARNERS = 16  # each holds megabytes of compiled code

_Shapes = tuple[tuple[tuple[str, tuple[int, ...]], ...], ...]
"""The name and shape of each array of each part of some `Parameters`."""


class Plan(NamedTuple):
    """What differs between folds, or along a search, and needs no compiling."""

    samples: int
    pace: float
    """One update's share of training."""
    learning_rate: float
    weight_decay: float
    noise: float
    silence: float
    margin: float
    reward_rate: float
    """With the reward's sign."""

    @classmethod
    def of(cls, settings: Settings, samples: int, updates: int) -> Plan:
        values = {name: getattr(settings, name) for name in cls._fields[2:]}
        values["reward_rate"] *= settings.reward_sign
        return cls(samples, 1 / max(updates, 1), **values)


class _Method(NamedTuple):
    """The settings that are compiled in."""

    task: str
    optimiser: str
    smoothing: float
    directions_by: str
    frozen: tuple[str, ...]


class _State(NamedTuple):
    vector: Array
    """All that follows a gradient. As one array it takes far less to compile and to update."""
    others: Parameters
    moments: Any
    noise: Array
    rest: Array
    baseline: Array


def learner_for(settings: Settings, network: Network) -> Learner | None:
    """The one that an earlier fit compiled, if it can serve. None if it would have no work."""
    form, parameters = taken_apart(network)
    groups = {group_of(form, k, name) for k, part in enumerate(parameters) for name in part}
    if not groups - {None, *settings.frozen, *["readout"] * (settings.readout_by == "ridge")}:
        return None
    shapes = tuple(tuple((name, np.shape(a)) for name, a in part.items()) for part in parameters)
    method = _Method(*(getattr(settings, name) for name in _Method._fields))
    return _kept_learner(method, form, shapes, network.remembers)


class Learner:
    def __init__(self, method: _Method, form: Network, shapes: _Shapes, remembers: bool) -> None:
        def arrays(make: Callable[[str, tuple[int, ...]], Array]) -> Parameters:
            return [
                {
                    name: make(name, shape)
                    for name, shape in part
                    if group_of(form, k, name) not in held
                }
                for k, part in enumerate(shapes)
            ]

        held = {None, *method.frozen, *["directions"] * (method.directions_by == "reward")}
        self.method, self.form, self.remembers = method, form, remembers
        self.like = arrays(lambda name, shape: np.full(shape, name.endswith("weights"), np.float32))
        self.decays, self.on_engine = _flat(self.like), _flat(arrays(is_on_engine)) > 0
        self.optimiser = optax.identity()
        if method.optimiser == "adamw":
            clip = optax.clip_by_global_norm(_GRADIENT_NORM)
            self.optimiser = optax.chain(clip, optax.scale_by_adam())
        # Both optimisers start from zeros, which need no compiling.
        moments = jax.eval_shape(self.optimiser.init, self.decays)
        self._moments = jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), moments)
        self.run = jax.jit(self._run)

    def start(self, network: Network, rest: Array) -> _State:
        pairs = list(zip(taken_apart(network)[1], self.like, strict=True))
        trained = [{name: part[name] for name in like} for part, like in pairs]
        others = [{n: np.float32(part[n]) for n in part if n not in like} for part, like in pairs]
        zero = np.float32(0)
        return _State(_flat(trained), others, self._moments, zero, np.float32(rest), zero)

    def result(self, state: _State, first: Network, rest: Array) -> Network | None:
        """None if it diverged. What was frozen is `first`'s, to the last bit."""
        if not all(np.isfinite(a).all() for a in jax.tree.leaves((state.vector, state.others))):
            return None
        others = taken_apart(first)[1]
        if self.method.directions_by == "reward":
            others = _merged(others, _only(state.others, "angles"))
        network = self._network(np, _merged(others, _shaped(state.vector, self.like)), rest)
        if "directions" not in self.method.frozen:
            return network
        pairs = zip(network.layers, first.layers, strict=True)
        return replace(network, layers=tuple(replace(a, directions=b.directions) for a, b in pairs))

    def _network(self, xp: Any, parameters: Parameters, rest: Array) -> Network:
        network = put_together(xp, self.form, parameters)
        return network if "controller" in self.method.frozen else silenced(xp, network, rest)

    def _run(self, plan: Plan, state: _State, batches: Batches, first: int, end: int) -> _State:
        """The updates from `first` up to `end`, of all seeds."""

        def body(index: Array, state: _State) -> _State:
            batch = jax.tree.map(lambda array: array[index - first], batches)
            return jax.vmap(partial(self._update, plan, index))(state, batch)

        return jax.lax.fori_loop(first, end, body, state)

    def _update(self, plan: Plan, index: Array, state: _State, batch: Batches) -> _State:
        """Of one seed, on one batch."""
        vector, noise, elapsed = state.vector, state.noise, index * plan.pace
        x = batch.x if batch.noise is None else batch.x + noise * batch.noise
        derive = jax.grad(self._loss, has_aux=True)
        gradient, (loss, ran) = derive(
            _shaped(vector, self.like), plan, index, state, batch._replace(x=x)
        )
        decaying = self.decays * vector
        if self.method.task == "regression":
            decaying *= jnp.clip(_DECAY_SAMPLES / plan.samples * loss * elapsed, *_DECAY_FACTORS)
        elif not self.remembers:
            decaying *= 1 + _DECAY_PER_NOISE * noise
        if batch.noise is not None:
            error = jnp.mean((ran.outputs.argmax(axis=1) != batch.y) * batch.rarity)
            noise = jnp.clip(noise + _NOISE_RATE * (_NOISY_ERROR - error), 0, plan.noise)
        slope, moments = self.optimiser.update(ravel_pytree(gradient)[0], state.moments)
        rate: Array = plan.learning_rate
        if self.method.optimiser == "adamw":
            rate *= (1 + jnp.cos(jnp.pi * plan.pace * index)) / 2
        vector -= rate * (slope + plan.weight_decay * decaying)
        if self.method.task == "regression" and self.on_engine.any():
            rounding = self.on_engine & (elapsed >= _EXACT_BETAS_FROM)
            vector = jnp.where(rounding, exact_beta(jnp, vector), vector)
        state = state._replace(vector=vector, moments=moments, noise=noise)
        if self.method.directions_by == "reward":
            state = self._rewarded(plan, index, state, ran, batch)
        return state

    def _rewarded(
        self, plan: Plan, index: Array, state: _State, ran: Run, batch: Batches
    ) -> _State:
        rewards = reward(ran.outputs, batch.y)
        baseline = jnp.where(index == 0, rewards.mean(), state.baseline)
        others = [dict(part) for part in state.others]
        for k, last in ran.last.items():
            others[k]["angles"] = turn(
                others[k]["angles"], last, plan.reward_rate * (rewards - baseline)
            )
        baseline += _BASELINE_RATE * (rewards.mean() - baseline)
        return state._replace(others=others, baseline=baseline)

    def _loss(
        self, trained: Parameters, plan: Plan, index: Array, state: _State, batch: Batches
    ) -> tuple[Array, tuple[Array, Run]]:
        def run_with(*parameters: Parameters) -> Run:
            return run(
                self._network(jnp, _merged(state.others, *parameters), state.rest), batch, index
            )

        total = 0.0
        if self.method.directions_by == "contrast":
            # The task moves no direction, and the contrast only them and the controllers.
            held, controllers = jax.lax.stop_gradient(trained), self.form.controllers
            steering = [part if k in controllers else {} for k, part in enumerate(trained)]
            finals = run_with(held, steering, _only(trained, "angles")).last.values()
            total = sum(contrast(last.p, batch.y, plan.margin) for last in finals)
            trained = _merged(trained, _only(held, "angles"))
        ran = run_with(trained)
        loss = task_loss(ran.outputs, batch.y, self.method.smoothing)
        return total + loss + plan.silence * chatter(ran), (loss, ran)


_kept_learner = lru_cache(_KEPT_LEARNERS)(Learner)


def _merged(*layers: Parameters) -> Parameters:
    """Later ones win."""
    return [
        {k: v for part in parts for k, v in part.items()} for parts in zip(*layers, strict=True)
    ]


def _only(parameters: Parameters, name: str) -> Parameters:
    return [{name: part[name]} if name in part else {} for part in parameters]


def _flat(parameters: Parameters) -> Array:
    return np.concatenate([[], *map(np.ravel, jax.tree.leaves(parameters))], dtype=np.float32)


def _shaped(vector: Array, like: Parameters) -> Parameters:
    arrays, tree = jax.tree.flatten(like)
    ends = np.cumsum([array.size for array in arrays])
    parts = (vector[e - a.size : e].reshape(a.shape) for a, e in zip(arrays, ends, strict=True))
    return jax.tree.unflatten(tree, parts)
