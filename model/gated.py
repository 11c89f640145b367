"""The equations of the GRU and the LSTM, for NumPy and JAX alike.

They are ONNX's, and so is the order of the gates, which lie one below the other in a layer's
weights and bias. `ahead` is the input's part of every gate's sum, with the bias.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import ClassVar

from .reflectron import Array
from .reflectron import transmitted as sigmoid


@dataclass(frozen=True)
class GRU:
    """Its gates are update, reset and candidate."""

    GATES: ClassVar[int] = 3
    KEEP: ClassVar[int] = 0
    """The gate that says how much of the state stays."""

    inner_bias: Array = None
    """With it, the reset gate scales the candidate's recurrent sum and this bias, as in PyTorch.
    Without, it scales the state that enters that sum."""

    def __str__(self) -> str:
        return "GRU"

    @property
    def parameters(self) -> int:
        return 0 if self.inner_bias is None else int(self.inner_bias.size)

    def step(
        self, xp: ModuleType, ahead: Array, recurrent_weights: Array, h: Array, cell: Array
    ) -> tuple[Array, Array]:
        n = h.shape[-1]
        gates = sigmoid(xp, ahead[..., : 2 * n] + h @ recurrent_weights[: 2 * n].T)
        update, reset, weights = gates[..., :n], gates[..., n:], recurrent_weights[2 * n :]
        if self.inner_bias is None:
            recalled = (reset * h) @ weights.T
        else:
            recalled = reset * (h @ weights.T + self.inner_bias)
        candidate = xp.tanh(ahead[..., 2 * n :] + recalled)
        return candidate + update * (h - candidate), cell


@dataclass(frozen=True)
class LSTM:
    """Its gates are input, output, forget and candidate."""

    GATES: ClassVar[int] = 4
    KEEP: ClassVar[int] = 2

    peepholes: Array = None
    """For each of the first three gates, its weight on each unit's own cell."""

    def __str__(self) -> str:
        return "LSTM" if self.peepholes is None else "LSTM with peepholes"

    @property
    def parameters(self) -> int:
        return 0 if self.peepholes is None else int(self.peepholes.size)

    def step(
        self, xp: ModuleType, ahead: Array, recurrent_weights: Array, h: Array, cell: Array
    ) -> tuple[Array, Array]:
        admit, show, keep, candidate = xp.split(ahead + h @ recurrent_weights.T, 4, axis=-1)
        if self.peepholes is not None:
            admit, keep = admit + self.peepholes[0] * cell, keep + self.peepholes[2] * cell
        cell = sigmoid(xp, keep) * cell + sigmoid(xp, admit) * xp.tanh(candidate)
        if self.peepholes is not None:
            show = show + self.peepholes[1] * cell
        return sigmoid(xp, show) * xp.tanh(cell), cell


Gated = GRU | LSTM
