"""Reflecting operations by what they are used for: tanh, sums and products of vectors."""

from typing import Any

import numpy as np

from . import formats as f
from .builder import TANH_STEP, Z_STEP, Builder, Real, Sum, Vector
from .graph import Reflection, Split

HALF = Split(np.array([0]))
NOTHING = Split(np.array([-f.BETA_MAX]))
TIMES_ECHO: dict[str, Any] = {"before": NOTHING, "echo": "gain"}
TO_ECHO: dict[str, Any] = {"after": NOTHING, "gives_echo": True}
TO_BOTH: dict[str, Any] = {"after": HALF, "gives_echo": True}

_GAIN_SCALE = 2.0 ** (f.SINE_FRACTION + f.ECHO_TO_GAIN)
"""z times an echo has the product of their steps, and of this."""


class Steps:
    """The kinds of operation that the lowerings are made of. `how` are fields of Reflection."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def tanh(self, total: Sum, echo_step: Real | None = None, **how: Any) -> Vector:
        """With an `echo_step`, of the total times that echo."""
        step: Real = Z_STEP
        if echo_step is not None:
            step, how = Z_STEP / (_GAIN_SCALE * echo_step), how | TIMES_ECHO
        source = self.builder.hidden(total, step, "tanh", reflection=Reflection(**how))
        return Vector(source, len(total.bias), TANH_STEP, 1.0)

    def linear(self, total: Sum, step: Real, limit: Real, scale: Real = 1, **how: Any) -> Vector:
        """z has `step`, and the result `scale` times that."""
        source = self.builder.hidden(total, step, "linear", reflection=Reflection(**how))
        scale = scale * (2 if how.get("after") is HALF else 1)
        return Vector(source, len(total.bias), step * scale, limit)

    def value(self, total: Sum, limit: Real, **how: Any) -> Vector:
        return self.linear(total, total.finest_step(limit), limit, **how)

    def product(self, total: Sum, echo_step: Real, limit: Real, **how: Any) -> Vector:
        """The total times the next echo."""
        scale = _GAIN_SCALE * echo_step
        step = total.finest_step(np.maximum(total.limit, limit / scale))
        return self.linear(total, step, limit, scale, **TIMES_ECHO | how)

    def multiply(self, a: Sum, b: Sum) -> Vector:
        return self.product(a, self.value(b, b.limit, **TO_ECHO).step, a.limit * b.limit)
