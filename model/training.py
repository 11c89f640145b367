"""Train a float network through time, with JAX. Nothing else imports it."""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .errors import CompileError
from .formats import Ints
from .network import Array, Layer, Network, initial_state, step
from .progress import Progress, silent
from .reflectron import N2S, S2S
from .sequences import Sequences
from .settings import Settings

Parameters = list[dict[str, Array]]
"""One dictionary for each hidden layer, and a last one for the readout."""

_RECURRENT_RADIUS = 0.5
_GRADIENT_NORM = 1.0
# Input noise grows while the network errs on less than this share of its noisy batches, with all
# classes counting alike. So it regularises a task that could be memorised, and leaves alone a
# hard one, or one whose rare class it would drown.
_NOISY_ERROR = 0.03
_NOISE_RATE = 0.1


def fit(
    settings: Settings, inputs: Sequences, targets: Array, classes: int, progress: Progress = silent
) -> Network:
    """AdamW on the cross-entropy, with a cosine schedule.

    For regression, `targets` are standardised, with a column for each of `classes` outputs.
    `inputs` are standardised, and `settings` have been through `for_data`.
    """
    epochs = int(settings.epochs)
    rng = np.random.default_rng(settings.seed)
    parameters = _initial_parameters(rng, settings, inputs.features, classes)
    batch = min(settings.batch, len(inputs))
    batches = -(-len(inputs) // batch)
    schedule = optax.cosine_decay_schedule(settings.learning_rate, max(epochs * batches, 1))
    decayed = [{name: name.endswith("weights") for name in layer} for layer in parameters]
    optimiser = optax.chain(
        optax.clip_by_global_norm(_GRADIENT_NORM),
        optax.adamw(schedule, weight_decay=settings.weight_decay, mask=decayed),
    )

    def loss(parameters: Parameters, x: Array, share: Array, y: Array) -> tuple[Array, Array]:
        network = _network(jnp, settings, parameters)
        first = [initial_state(jnp, layer, batch) for layer in network.layers]
        _, outputs = jax.lax.scan(lambda state, x: step(jnp, network, state, x)[::-1], first, x)
        logits = jnp.einsum("tb,tbc->bc", share, outputs)
        if settings.task == "regression":
            return jnp.mean((logits - y) ** 2), jnp.ones(batch)
        wanted = optax.smooth_labels(jax.nn.one_hot(y, classes), settings.smoothing)
        return optax.softmax_cross_entropy(logits, wanted).mean(), logits.argmax(1) != y

    @jax.jit
    def update(parameters: Parameters, state: Any, *examples: Array) -> tuple[Any, Any, Any]:
        gradient, wrong = jax.grad(loss, has_aux=True)(parameters, *examples)
        changes, state = optimiser.update(gradient, state, parameters)
        return optax.apply_updates(parameters, changes), state, wrong

    rarity = np.ones(len(targets))
    if settings.task != "regression":
        rarity = (len(targets) / classes / np.bincount(targets))[targets]
    state, noise = optimiser.init(parameters), 0.0
    for epoch in range(epochs):
        # The last batch is filled up from the first, so that all have one shape.
        order = np.resize(rng.permutation(len(inputs)), (batches, batch))
        for index, chosen in enumerate(order):
            x, share = _padded(settings, inputs, chosen)
            if noise:
                x += noise * rng.standard_normal(x.shape, np.float32)
            parameters, state, wrong = update(parameters, state, x, share, targets[chosen])
            error = np.mean(np.asarray(wrong) * rarity[chosen])
            noise += _NOISE_RATE * (_NOISY_ERROR - float(error))
            noise = min(max(noise, 0.0), settings.noise)
            progress("Training", epoch * batches + index + 1, epochs * batches)

    trained = jax.tree.map(lambda array: np.asarray(array, np.float64), parameters)
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(trained)):
        raise CompileError("Training diverged; lower learning_rate, or use activation=tanh.")
    # A feature that never varied taught nothing, so it must not act if it varies later.
    trained[0]["weights"] = trained[0]["weights"] * inputs.values.any(axis=0)
    return _network(np, settings, trained)


def _padded(settings: Settings, inputs: Sequences, chosen: Ints) -> tuple[Array, Array]:
    """A batch by step, sequence and feature, and each step's share of the readout.

    Its length is a power of two, so that JAX compiles for few shapes.
    """
    lengths = inputs.lengths[chosen]
    steps = np.arange(min(1 << int(lengths.max() - 1).bit_length(), inputs.longest))[:, None]
    x = inputs.values[inputs.starts[chosen] + np.minimum(steps, lengths - 1)].astype(np.float32)
    share = (steps < lengths) / lengths if settings.readout == "mean" else steps == lengths - 1
    return x, share.astype(np.float32)


def _initial_parameters(
    rng: np.random.Generator, settings: Settings, features: int, classes: int
) -> Parameters:
    parameters = []
    sizes = [features, *settings.hidden, classes]
    for index, neurons in enumerate(sizes[1:]):
        bound = sizes[index] ** -0.5
        layer = {
            "weights": rng.uniform(-bound, bound, (neurons, sizes[index])),
            "bias": np.zeros(neurons),
        }
        if index < len(settings.hidden):
            # Drawn for every preset, so that one seed gives them all the same weights.
            rotation, _ = np.linalg.qr(rng.standard_normal((neurons, neurons)))
            angles = rng.uniform(0, 2 * np.pi, neurons)
            if settings.recurrent:
                layer["recurrent_weights"] = _RECURRENT_RADIUS * rotation
            if settings.polarized:
                layer["angles"] = angles
            layer |= _initial_betas(settings, neurons, sizes[index])
        parameters.append({name: array.astype(np.float32) for name, array in layer.items()})
    return parameters


def _initial_betas(settings: Settings, units: int, inputs: int) -> dict[str, Array]:
    """At zero, every split is even."""
    count, shapes = settings.reflections, dict[str, tuple[int, ...]]()
    if settings.reflectron == "n2s":
        shapes["beta"] = count + 1, units
        shapes["gamma"] = count, units, inputs if settings.unique else 1
    if settings.reflectron == "s2s":
        shapes["beta"] = count + 1, units, inputs + 2
        if settings.layer == "full":
            shapes["back"] = count, units, inputs + 2
    return {name: np.zeros(shape) for name, shape in shapes.items()}


def _network(xp: ModuleType, settings: Settings, parameters: Parameters) -> Network:
    *hidden, readout = parameters
    alphas = np.split(np.resize(settings.alpha, sum(settings.hidden)), np.cumsum(settings.hidden))
    layers = []
    for arrays, alpha in zip(hidden, alphas, strict=False):
        fields: dict[str, Any] = dict(arrays)
        if (angles := fields.pop("angles", None)) is not None:
            directions = xp.stack([xp.cos(angles), xp.sin(angles)], axis=1)
            fields.update(directions=directions, alpha=alpha, eta=settings.eta, mu=settings.mu)
        splits: dict[str, Any] = {
            n: fields.pop(n) for n in ("beta", "gamma", "back") if n in fields
        }
        if settings.reflectron == "n2s":
            splits.update(mix=settings.mix, cross=settings.cross)
        if splits:
            kind = N2S if settings.reflectron == "n2s" else S2S
            fields["reflectron"] = kind(mixing=settings.mixing, **splits)
        layers.append(Layer(activation=settings.activation, **fields))
    return Network(
        layers=tuple(layers),
        readout_weights=readout["weights"],
        readout_bias=readout["bias"],
        readout="mean" if settings.readout == "mean" else "last",
    )
