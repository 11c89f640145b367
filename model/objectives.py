"""What training aims for, on one batch: the task, contrast, silence and the local rule's reward."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from .batches import Batches
from .network import Array, LayerState, Network, initial_state, step, turned
from .trainable import directions_of, quiet_layers

_COLLAPSE = 0.25  # the weight of the squared length of the batch's mean p


class Run(NamedTuple):
    outputs: Array
    last: dict[int, LayerState]
    """Each polarized layer at the end of each sequence."""
    requests: list[Array]
    """The q of each controller that can fall silent, at each step, over the number of steps."""


def run(network: Network, batch: Batches, update: Array) -> Run:
    """`update` is the number of this batch."""

    def advance(state: list[LayerState], at: tuple[Array, Array]) -> tuple[list[LayerState], tuple]:
        x, time = at
        outputs, state = step(jnp, _exploring(network, update, time, len(x)), state, x)
        return state, (outputs, {k: state[k] for k in polarized}, [state[k].a for k in ports])

    polarized = [k for k, layer in enumerate(network.layers) if layer.polarized]
    ports = [k for k in quiet_layers(network) if network.controllers[k] == k]
    first = [initial_state(jnp, layer, len(batch.y)) for layer in network.layers]
    steps = jnp.arange(len(batch.x))[:, None]
    _, (outputs, states, requests) = jax.lax.scan(advance, first, (batch.x, steps[:, 0]))
    ends = jnp.max(steps * (batch.share > 0), axis=0)
    return Run(
        (batch.share[..., None] * outputs).sum(axis=0),
        jax.tree.map(lambda array: array[ends, jnp.arange(len(ends))], states),
        [q * ((steps <= ends) / (ends + 1))[..., None] for q in requests],
    )


def _exploring(network: Network, update: Array, time: Array, sequences: int) -> Network:
    """With Gumbel noise on each hard select's o, which then draws its choice from softmax(o).

    Without it, a pathway that loses at first is never tried, and so never learns.
    """
    controls = (each.control for connections in network.connections for each in connections)
    layers = list(network.layers)
    for index in {control.layer for control in controls if control and control.rule == "hard"}:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(index), update), time)
        noise = jax.random.gumbel(key, (sequences, layers[index].neurons))
        layers[index] = replace(layers[index], bias=layers[index].bias + noise)
    return replace(network, layers=tuple(layers))


def task_loss(outputs: Array, y: Array, smoothing: float) -> Array:
    """`y` has a column for each output in regression, and else the classes."""
    if y.ndim > 1:
        return jnp.mean((outputs - y) ** 2)
    wanted = optax.smooth_labels(jax.nn.one_hot(y, outputs.shape[1]), smoothing)
    return optax.softmax_cross_entropy(outputs, wanted).mean()


def chatter(ran: Run) -> Array:
    """The L1 norm of q at an average step."""
    return sum(jnp.abs(q).sum() / q.shape[1] for q in ran.requests)


def contrast(p: Array, classes: Array, margin: float) -> Array:
    """Like sequences' final p should meet, unlike ones lie `margin` apart, and not all agree."""
    squared = jnp.sum((p[:, None] - p) ** 2, axis=-1)
    short = jnp.maximum(margin - jnp.sqrt(squared + 1e-6), 0)
    pairs = jnp.where(classes[:, None] == classes, squared, short**2)
    return pairs.mean() + _COLLAPSE * jnp.sum(p.mean(axis=0) ** 2)


def reward(outputs: Array, y: Array) -> Array:
    """From 0 to 1, for each sequence."""
    if y.ndim > 1:
        return jnp.exp(-jnp.mean((outputs - y) ** 2, axis=1))
    return (outputs.argmax(axis=1) == y) * jnp.float32(1)


def turn(angles: Array, last: LayerState, rates: Array) -> Array:
    """The angles after the local rule, with the turns of all the sequences added up."""
    old = directions_of(jnp, angles)
    new = turned(jnp, old, last, rates[:, None])
    across = old[:, 0] * new[..., 1] - old[:, 1] * new[..., 0]
    return angles + jnp.arctan2(across, jnp.sum(old * new, axis=-1)).sum(axis=0)
