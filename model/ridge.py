"""Fit a readout in closed form, by ridge regression on the states that it reads."""

from dataclasses import replace

import numpy as np

from .batches import Examples
from .network import Network
from .reference import Reference

_PART_VALUES = 1 << 22  # of states that are held at once


def with_ridge_readout(network: Network, examples: Examples, penalty: float) -> Network | None:
    """It minimises the mean squared error plus `penalty` times the squared weights.

    A class's target is 1 for its members and else 0. None if the states overflow.
    """
    (inputs, y), (outputs, width) = examples, network.readout_weights.shape
    # The last state is a constant 1, for the bias.
    identity = np.eye(width + 1)
    probe = replace(network, readout_weights=identity[:, :-1], readout_bias=identity[-1])
    squares, products = np.zeros((width + 1, width + 1)), np.zeros((width + 1, outputs))
    size = max(_PART_VALUES // (width * inputs.longest), 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for chosen in np.split(np.arange(len(inputs)), range(size, len(inputs), size)):
            states = Reference(probe).answers(inputs.take(chosen))
            squares += states.T @ states
            products += states.T @ (y[chosen] if y.ndim > 1 else y[chosen, None] == range(outputs))
    if not np.isfinite(squares).all():
        return None
    identity[-1, -1] = 0
    solved = np.linalg.solve(squares + penalty * len(inputs) * identity, products)
    return replace(network, readout_weights=solved[:-1].T, readout_bias=solved[-1])
