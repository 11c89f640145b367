"""What each element of a tensor means.

The graph is run on tensors of `ELEMENT`s in place of numbers. An element says which sample and step
it belongs to, and which unit of which `Form` it is. So any reshaping carries its meaning along, and
arithmetic can tell whether it treats every sample and step alike.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from axoncore.model.formats import Floats, Ints
from axoncore.model.network import Layer

from .arrays import TooLarge, bounded
from .graph import Tensor
from .reading import Refusal

ELEMENT = np.dtype([(name, np.uint16) for name in ("form", "unit", "sample", "step")])
MEAN = 0xFFFF
"""The step of a mean over time."""
MAX_WIDTH = 2048
MAX_WORK = 1 << 27
"""Values that following a graph may make or read."""
_PRODUCTS_PER_VALUE, _VALUES_PER_ROW = 128, 256  # that take about as long


@dataclass(eq=False)
class Signal:
    """The network's inputs, or the result of a layer that reads `source`."""

    width: int
    source: Signal | None = None
    layer: Layer | None = None
    sigmoid: bool = False
    """It is the layer's activation, in place of tanh."""
    memoryless: bool = False
    """A step after the first was computed without the one before it."""


@dataclass(frozen=True, eq=False)
class Form:
    """An affine map of a signal, which the next layer takes into its weights."""

    signal: Signal
    weights: Floats
    bias: Floats
    before: tuple[Signal, Floats] | None = None
    """In an unrolled RNN, a signal of the step before and its weights."""
    ending: tuple[str, ...] = ()
    """The operators that came after it, which keep the order of its units."""
    labels: tuple[Any, ...] | None = None

    def then(self, weights: Floats, bias: Floats | float = 0.0) -> Form:
        """Follow it by a matrix, or by a factor for each unit."""

        def times(w: Floats) -> Floats:
            return weights @ w if weights.ndim == 2 else (weights * w.T).T

        before = self.before and (self.before[0], times(self.before[1]))
        return Form(self.signal, times(self.weights), times(self.bias) + bias, before)


@dataclass(frozen=True)
class Vectors:
    """A tensor as whole vectors of one form, each of one sample and step."""

    form: Form
    samples: Ints
    steps: Ints
    axes: tuple[int, ...]
    """Those of the tensor along which a vector lies."""
    shape: tuple[int, ...]
    """Of the tensor."""

    def rows(self, tensor: Tensor) -> Tensor:
        """Another tensor of that shape, with a row for each vector."""
        return _to_end(tensor, self.axes).reshape(self.samples.size, -1)


def is_live(tensor: Tensor | None) -> bool:
    """Whether it depends on the data."""
    return tensor is not None and tensor.dtype == ELEMENT


def feature_axes(x: Tensor) -> tuple[int, ...]:
    """Those along which the sample and the step stay the same."""
    lines = (np.moveaxis(x, axis, -1)[(0,) * (x.ndim - 1)] for axis in range(x.ndim))
    return tuple(
        axis
        for axis, line in enumerate(lines)
        if not (np.ptp(line["sample"]) or np.ptp(line["step"]))
    )


def _to_end(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)


def check_width(width: int) -> None:
    if width > MAX_WIDTH:
        raise Refusal(f"has {width:,} values in a layer, over the limit of {MAX_WIDTH:,}")


class Forms:
    """Numbers the forms. Equal ones share a number, so that unrolled steps can be joined again."""

    def __init__(self) -> None:
        self._forms: list[Form] = []
        self._numbers: dict[Any, int] = {}
        self._layers: dict[tuple[int, str], Signal] = {}
        self._work = 0

    def __getitem__(self, number: int) -> Form:
        return self._forms[number]

    def spend(self, values: int, products: int = 0) -> None:
        self._work += values + products // _PRODUCTS_PER_VALUE
        if self._work > MAX_WORK or len(self._forms) >= MEAN:
            raise TooLarge(
                f"takes the graph over the limit of {MAX_WORK:,} computed values; export a "
                "smaller network, batch or length"
            )

    def number(self, form: Form) -> int:
        earlier, recurrent = form.before or (None, np.empty(0))
        digest = hashlib.sha256()
        for array in (form.weights, form.bias, recurrent):
            self.spend(array.size)
            if not np.isfinite(array).all():
                raise Refusal("makes weights that are NaN or infinite")
            digest.update(array.tobytes())
        key = (form.signal, earlier, digest.digest(), form.ending, form.labels)
        if self._numbers.setdefault(key, len(self._forms)) == len(self._forms):
            self._forms.append(form)
        return self._numbers[key]

    def whole(self, signal: Signal) -> Form:
        check_width(signal.width)
        return Form(signal, np.eye(signal.width), np.zeros(signal.width))

    def elements(self, form: Form, samples: Any, steps: Any) -> Tensor:
        """A vector of `form` for each of `samples` and `steps`, along a new last axis."""
        width = 1 if "ArgMax" in form.ending else len(form.bias)
        x = np.empty(
            bounded([*np.broadcast_shapes(np.shape(samples), np.shape(steps)), width]), ELEMENT
        )
        x["form"], x["unit"] = self.number(form), np.arange(width)
        x["sample"], x["step"] = np.expand_dims(samples, -1), np.expand_dims(steps, -1)
        return x

    def like(self, vectors: Vectors, form: Form) -> Tensor:
        """The tensor of `vectors`, with `form` in place of theirs."""
        x = self.elements(form, vectors.samples, vectors.steps)
        sizes = [vectors.shape[axis] for axis in vectors.axes]
        x = x.reshape([*vectors.samples.shape, *([-1] if len(sizes) == 1 else sizes)])
        return np.moveaxis(x, range(-len(sizes), 0), vectors.axes)

    def vectors(
        self, x: Tensor, axes: tuple[int, ...], *, ended: bool = False, unrolled: bool = False
    ) -> Vectors:
        """With `ended` the form may have an ending, and with `unrolled` a step before."""
        if not is_live(x):
            raise Refusal("has a constant where the data should be")
        self.spend(x.size)
        lined = _to_end(x, axes)
        first = lined[(0,) * (lined.ndim - 1)]
        for field in ("sample", "step"):
            if (lined[field] != lined[field][..., :1]).any():
                raise Refusal(f"mixes the values of different {field}s")
        if any((lined[field] != first[field]).any() for field in ("form", "unit")):
            raise Refusal("reads different features or layers from one sample or step to the next")
        form = self._joined(first)
        if form.ending and not ended:
            where = " after a mean over time" * bool((lined["step"] == MEAN).any())
            raise Refusal(f"computes on the result of {form.ending[-1]}{where}, which must be last")
        if form.before and not unrolled:
            raise Refusal("reads a sum of two steps, which only a plain RNN's activation may do")
        samples, steps = (lined[field][..., 0].astype(np.int64) for field in ("sample", "step"))
        return Vectors(form, samples, steps, axes, x.shape)

    def _joined(self, vector: Tensor) -> Form:
        """One form for units that may have been picked from several."""
        check_width(len(vector))
        forms = [self[number] for number in np.unique(vector["form"])]
        form, *others = forms
        width = 1 if "ArgMax" in form.ending else len(form.bias)
        if not others and np.array_equal(vector["unit"], np.arange(width)):
            return form
        if endings := [each.ending[-1] for each in forms if each.ending]:
            raise Refusal(f"reads only a part of the result of {endings[0]}, or more than it")
        if any(each.signal is not form.signal or each.before for each in forms):
            raise Refusal("reads several layers at once; only a chain of layers can run")
        self.spend(len(vector) * max(form.signal.width, _VALUES_PER_ROW))
        units = [(self[number], unit) for number, unit in vector[["form", "unit"]].tolist()]
        weights = np.array([each.weights[unit] for each, unit in units])
        return Form(form.signal, weights, np.array([each.bias[unit] for each, unit in units]))

    def product(self, form: Form, weights: Floats, bias: Floats | float = 0.0) -> Form:
        if weights.ndim != 2 or weights.shape[1] != len(form.bias):
            raise Refusal(f"has weights that do not fit its {len(form.bias)} inputs")
        self.spend(len(weights) * form.signal.width, weights.size * form.signal.width)
        return form.then(weights.astype(np.float64), bias)

    def activated(self, vectors: Vectors, op: str) -> Form:
        """The layer that Tanh, Sigmoid or Relu makes of them."""
        form = vectors.form
        if (vectors.steps == MEAN).any():
            if op == "Relu":
                raise Refusal("is a layer after the mean over time; only linear ones can follow it")
            return replace(form, ending=(op,))
        layer = Layer(
            weights=form.weights, bias=form.bias, activation="relu" if op == "Relu" else "tanh"
        )
        signal = Signal(len(form.bias), form.signal, layer, op == "Sigmoid")
        if form.before:
            return self.whole(_rolled_up(signal, *form.before))
        signal = self._layers.setdefault((self.number(form), op), signal)
        if vectors.steps.any():
            signal.memoryless = True
            if signal.layer and signal.layer.recurrent_weights is not None:
                raise Refusal("starts an unrolled RNN again after its first step")
        return self.whole(signal)


def _rolled_up(step: Signal, earlier: Signal, recurrent: Floats) -> Signal:
    """`earlier` as a recurrent layer, if `step` is one more step of it."""
    now, then = step.layer, earlier.layer
    assert now

    def same(a: Floats, b: Floats) -> bool:
        return a.shape == b.shape and np.allclose(a, b, 1e-6, 1e-6 * np.abs(b).max())

    if not (
        then
        and step.source is earlier.source
        and not (step.sigmoid or earlier.sigmoid or earlier.memoryless or then.gated)
        and now.activation == then.activation
        and same(now.weights, then.weights)
        and same(now.bias, then.bias)
        and (then.recurrent_weights is None or same(recurrent, then.recurrent_weights))
    ):
        raise Refusal(
            "reads the step before, but is no step of a tanh or ReLU RNN that starts from zeros; "
            "export recurrent layers as RNN, GRU or LSTM nodes"
        )
    earlier.layer = replace(then, recurrent_weights=recurrent)
    return earlier
