"""The equations of the Reflectron, for NumPy and JAX alike. docs/reflectron.md explains them.

Axes run by stage (or reflection), then unit, then input. Stages share a layer's weights and bias.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal, NamedTuple

Array = Any
Mixing = Literal["additive", "multiplicative"]

SUM, OUTPUT = -2, -1
"""Where an S2S unit's last two betas stand, after those of its synapses."""


class Response(NamedTuple):
    y: Array
    signals: list[Array]
    """For each stage, the signal that it hands on and that no tanh bounds."""


def transmitted(xp: ModuleType, beta: Array) -> Array:
    return 0.5 + 0.5 * xp.tanh(0.5 * beta)


def reflected(xp: ModuleType, beta: Array) -> Array:
    return 1 - transmitted(xp, beta)


def _mix(mixing: Mixing, signal: Array, reflection: Array) -> Array:
    return signal + reflection if mixing == "additive" else signal * (1 + reflection)


@dataclass(frozen=True, kw_only=True)
class N2S:
    """Neuron to signal: each stage splits its output, and reflects a part to the next's inputs."""

    beta: Array
    gamma: Array
    """Its last axis has one entry, or with `unique` one for each input."""
    mix: Literal["outputs", "inputs"] = "outputs"
    cross: bool = False
    mixing: Mixing = "additive"

    def __str__(self) -> str:
        kind = f"{'cross ' * self.cross}{'unique ' * self.unique}{self.mixing} N2S"
        return f"{kind} mixing {self.mix}, K = {len(self.gamma)}"

    @property
    def unique(self) -> bool:
        return bool(self.gamma.shape[-1] > 1)

    @property
    def parameters(self) -> int:
        return int(self.beta.size + self.gamma.size)

    def respond(self, xp: ModuleType, weights: Array, bias: Array, x: Array) -> Response:
        """The signals are y so far or, when inputs are mixed, each unit's terms of w . x."""
        total = x @ weights.T
        if not self.unique:  # the inputs are reflected alike, so their sum serves for all
            terms, weights = total[..., None], weights.sum(axis=1, keepdims=True)
        else:
            terms = x[..., None, :] * weights
        h = xp.tanh(total + bias)
        y = transmitted(xp, self.beta[0]) * h
        signals = [y if self.mix == "outputs" else terms]
        for k, gamma in enumerate(self.gamma):
            u = reflected(xp, gamma) * (reflected(xp, self.beta[k]) * h)[..., None]
            if self.cross:
                u = (u.sum(axis=-2, keepdims=True) - u) / (len(bias) - 1)
            if self.mix == "outputs":
                terms = weights * u
            else:
                terms = _mix(self.mixing, terms, weights * u if self.mixing == "additive" else u)
            h = xp.tanh(terms.sum(axis=-1) + bias)
            passed = transmitted(xp, self.beta[k + 1]) * h
            y = _mix(self.mixing, y, passed) if self.mix == "outputs" else passed
            signals.append(y if self.mix == "outputs" else terms)
        return Response(y, signals)


@dataclass(frozen=True, kw_only=True)
class S2S:
    """Signal to signal: each stage splits at every synapse, after the sum and after tanh."""

    beta: Array
    back: Array = None
    """In a full layer, one more beta for each reflection."""
    mixing: Mixing = "additive"

    def __str__(self) -> str:
        layer = "half" if self.back is None else "full"
        return f"{self.mixing} S2S, {layer} layer, K = {len(self.beta) - 1}"

    @property
    def parameters(self) -> int:
        return int(self.beta.size + (0 if self.back is None else self.back.size))

    def respond(self, xp: ModuleType, weights: Array, bias: Array, x: Array) -> Response:
        """The signals are the sums, before their mixing and after it."""
        at_synapses = at_sum = at_output = 0.0
        signals = []
        for k, beta in enumerate(self.beta):
            t = transmitted(xp, beta)
            m = weights * _mix(self.mixing, x[..., None, :], at_synapses)
            total = bias + (t[:, :SUM] * m).sum(axis=-1)
            z = _mix(self.mixing, total, at_sum)
            h = xp.tanh(_mix(self.mixing, t[:, SUM] * z, at_output))
            r = 1 - t
            if self.back is not None and k < len(self.back):
                r = r * reflected(xp, self.back[k])
            at_synapses, at_sum, at_output = r[:, :SUM] * m, r[:, SUM] * z, r[:, OUTPUT] * h
            signals.append(xp.stack([total, z]))
        return Response(t[:, OUTPUT] * h, signals)


Reflectron = N2S | S2S
