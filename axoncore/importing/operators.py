"""ONNX's arithmetic, on tensors whose elements stand for the data."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from .arrays import axes_of, broadcast, cast, product_shape
from .forms import MEAN, Form, Forms, Vectors, feature_axes, is_live
from .graph import RECURRENT, Node, Tensor
from .reading import Refusal
from .recurrent import recurrent


class Operators:
    """For sequences of `length` steps. A method takes a node and its inputs."""

    def __init__(self, forms: Forms, length: int) -> None:
        self._forms, self._length = forms, length

    def recurrent(self, node: Node, *inputs: Any) -> list[Tensor]:
        return recurrent(self._forms, self._length, node, *inputs)

    def arithmetic(self, node: Node, a: Tensor, b: Tensor) -> Tensor:
        if node.op == "Add":
            return self._sum(a, b)
        if node.op == "Sub":
            return self._sum(a, self._affine(b, -1.0))
        if is_live(b) and (is_live(a) or node.op == "Div"):
            raise Refusal("multiplies or divides by a value that depends on the input")
        if node.op == "Div":
            return self._affine(a, 1 / b.astype(np.float64))
        return self._affine(a, b) if is_live(a) else self._affine(b, a)

    def sum(self, node: Node, *terms: Tensor) -> Tensor:
        return reduce(self._sum, terms)

    def negative(self, node: Node, x: Tensor) -> Tensor:
        return self._affine(x, -1.0)

    def scaler(self, node: Node, x: Tensor) -> Tensor:
        scale = np.array(node.get("scale", 1.0))
        return self._affine(x, scale, -scale * node.get("offset", 0.0))

    def batch_normalisation(self, node: Node, x: Tensor, *constants: Tensor) -> Tensor:
        if node.get("training_mode") or any(node.proto.output[1:]):
            raise Refusal("uses the batch's own statistics; export the model after eval()")
        _check_constant(*constants)
        shape = (-1, *[1] * (x.ndim - 2))
        scale, bias, mean, variance = (c.astype(np.float64).reshape(shape) for c in constants)
        scale = scale / np.sqrt(variance + node.get("epsilon", 1e-5))
        return self._affine(x, scale, bias - mean * scale)

    def matmul(self, node: Node, a: Tensor, b: Tensor) -> Tensor:
        if is_live(b) and not is_live(a) and max(a.ndim, b.ndim) <= 2:
            return self._product(b.T, a.T).T
        return self._product(a, b)

    def gemm(self, node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
        a, b = a.T if node.get("transA") else a, b.T if node.get("transB") else b
        y = self._affine(self.matmul(node, a, b), node.get("alpha", 1.0))
        return y if c is None else self._sum(y, self._affine(c, node.get("beta", 1.0)))

    def linear_regressor(self, node: Node, x: Tensor) -> Tensor:
        if node.get("post_transform", "NONE") != "NONE":
            raise Refusal("has a post_transform")
        return self._linear_model(node, x)

    def linear_classifier(self, node: Node, x: Tensor) -> list[Tensor]:
        scores = self._forms.vectors(self._linear_model(node, x), (1,))
        form, labels = scores.form, _labels(node)
        if len(form.bias) == 1:
            form = form.then(np.array([[-1.0], [1.0]]))
        transform = node.get("post_transform", "NONE")
        endings = {"NONE": (), "SOFTMAX": ("Softmax",), "LOGISTIC": ("Sigmoid",)}
        if transform not in endings:
            raise Refusal(f"has the post_transform {transform[:20]!r}")
        return [
            self._forms.like(scores, _labelled(replace(form, ending=("ArgMax",)), labels))[:, 0],
            self._forms.like(scores, _labelled(replace(form, ending=endings[transform]), labels)),
        ]

    def activation(self, node: Node, x: Tensor) -> Tensor:
        vectors = self._forms.vectors(x, feature_axes(x), unrolled=True)
        return self._forms.like(vectors, self._forms.activated(vectors, node.op))

    def mean(self, node: Node, x: Tensor, given: Tensor | None = None) -> Tensor:
        if node.op == "GlobalAveragePool":
            axes = tuple(range(2, x.ndim))
        else:
            every = () if node.get("noop_with_empty_axes") else tuple(range(x.ndim))
            axes = axes_of(node, given) or every
        if long := [axis for axis in axes if x.shape[axis] > 1]:
            lined = np.moveaxis(x, long[0], -1)
            others = ("form", "unit", "sample")
            if (
                len(long) > 1
                or lined.shape[-1] != self._length
                or (lined["step"] != np.arange(self._length)).any()
                or any((lined[field] != lined[field][..., :1]).any() for field in others)
            ):
                raise Refusal("is a mean of something other than all the steps of a sequence")
            self._forms.vectors(x, feature_axes(x))
            x = x.take([0], long[0])
            x["step"] = MEAN
        return x if node.get("keepdims", 1) else x.squeeze(axes)

    def softmax(self, node: Node, x: Tensor) -> Tensor:
        if node.opsets[""] < 13:
            axes = tuple(range(x.ndim)[node.get("axis", 1) :])
        else:
            axes = (node.get("axis", -1),)
        scores = self._scores(x, axes)
        return self._forms.like(scores, _ended(scores.form, node.op))

    def of_probabilities(self, node: Node, x: Tensor) -> Tensor:
        """Log, Exp and Normalizer, which are taken only after the softmax that they suit."""
        scores = self._forms.vectors(x, feature_axes(x), ended=True)
        after = "LogSoftmax" if node.op == "Exp" else "Softmax"
        idle = node.op == "Normalizer"
        if scores.form.ending[-1:] != (after,) or (idle and node.get("norm") != "L1"):
            raise Refusal("is not a layer that the engine has")
        return x if idle else self._forms.like(scores, _ended(scores.form, node.op))

    def argmax(self, node: Node, x: Tensor) -> Tensor:
        if node.get("select_last_index"):
            raise Refusal("has select_last_index; the engine gives a tie to the first class")
        scores = self._scores(x, (axis := node.get("axis", 0),))
        y = self._forms.like(scores, _ended(scores.form, "ArgMax"))
        return y if node.get("keepdims", 1) else y.squeeze(axis)

    def zip_map(self, node: Node, x: Tensor) -> Tensor:
        scores = self._scores(x, (-1,))
        return self._forms.like(scores, _labelled(scores.form, _labels(node)))

    def look_up(self, node: Node, labels: Tensor, x: Tensor) -> Tensor:
        """Gather or ArrayFeatureExtractor, where the data is the index."""
        form = self._decision(x)
        if not form or form.labels or is_live(labels) or labels.ndim != 1:
            raise Refusal("looks values up by the input, as an embedding does")
        y = self._renumbered(x, _labelled(form, labels.tolist()))
        return y if node.op == "Gather" else y.reshape(1, -1)

    def cast(self, node: Node, x: Tensor, like: Tensor | None = None) -> Tensor:
        if not is_live(x):
            return cast(node, x, like)
        kind = cast(node, np.zeros(0), like).dtype
        if kind in (np.float32, np.float64):
            return x
        if (form := self._decision(x)) is None:
            raise Refusal(f"rounds the data to {kind}")
        labels = cast(node, np.array(form.labels or range(len(form.bias))), like).tolist()
        return self._renumbered(x, _labelled(form, labels)) if form.labels else x

    def _decision(self, x: Tensor) -> Form | None:
        """The form of a tensor of classes."""
        first, *others = np.unique(x["form"])
        form = self._forms[first]
        return form if "ArgMax" in form.ending and not others else None

    def _renumbered(self, x: Tensor, form: Form) -> Tensor:
        y = x.copy()
        y["form"] = self._forms.number(form)
        return y

    def _scores(self, x: Tensor, axes: tuple[int, ...]) -> Vectors:
        scores = self._forms.vectors(x, axes, ended=True)
        if len(scores.form.bias) < 2 or "ArgMax" in scores.form.ending:
            raise Refusal("chooses among a single value, so its result never changes")
        return scores

    def _linear_model(self, node: Node, x: Tensor) -> Tensor:
        weights = np.reshape(node.get("coefficients"), (-1, x.shape[-1]))
        y = self._product(np.atleast_2d(x), weights.T)
        return self._affine(y, 1.0, np.array(node.get("intercepts") or 0.0))

    def _product(self, x: Tensor, weights: Tensor) -> Tensor:
        _check_constant(weights)
        shape = product_shape(x, weights)
        if not is_live(x):
            self._forms.spend(0, int(np.prod(shape)) * len(weights))
            return x.astype(np.float64) @ weights
        vectors = self._forms.vectors(x, (-1,))
        form = self._forms.product(vectors.form, np.atleast_2d(weights.T))
        return self._forms.like(vectors, form).reshape(shape)

    def _affine(self, x: Tensor, scale: Any, offset: Any = 0.0) -> Tensor:
        x, *constants = broadcast(x, np.asarray(scale, float), np.asarray(offset, float))
        if not is_live(x):
            return x * constants[0] + constants[1]
        vectors = self._forms.vectors(x, feature_axes(x), unrolled=True)
        scales, offsets = map(vectors.rows, constants)
        if any(not np.array_equal(c[1:], c[:-1], equal_nan=True) for c in (scales, offsets)):
            raise Refusal("has a constant that differs from one sample or step to the next")
        return self._forms.like(vectors, vectors.form.then(scales[0], offsets[0]))

    def _sum(self, a: Tensor, b: Tensor) -> Tensor:
        if not (is_live(a) and is_live(b)):
            return self._affine(b, 1.0, a) if is_live(b) else self._affine(a, 1.0, b)
        a, b = broadcast(a, b)
        both = (self._forms.vectors(x, feature_axes(a)) for x in (a, b))
        first, last = sorted(both, key=lambda vectors: vectors.steps.max())
        if (first.samples != last.samples).any():
            raise Refusal("mixes the values of different samples")
        form = replace(last.form, bias=first.form.bias + last.form.bias)
        if (last.steps == first.steps + 1).all():
            form = replace(form, before=(first.form.signal, first.form.weights))
        elif (last.steps != first.steps).any():
            raise Refusal("mixes the values of different steps")
        elif first.form.signal is last.form.signal:
            form = replace(form, weights=first.form.weights + last.form.weights)
        else:
            raise Refusal("adds two layers, as a skip connection does; only a chain can run")
        return self._forms.like(last, form)


def _check_constant(*tensors: Tensor) -> None:
    if any(map(is_live, tensors)):
        raise Refusal("has weights that depend on the input")


def _ended(form: Form, op: str) -> Form:
    return replace(form, ending=(*form.ending, op))


def _labels(node: Node) -> list[Any]:
    names = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
    return next(filter(None, map(node.get, names)), [])


def _labelled(form: Form, labels: list[Any]) -> Form:
    if not len(labels) == len(set(labels)) == len(form.bias):
        raise Refusal(f"does not have a label of its own for each of {len(form.bias)} classes")
    return replace(form, labels=tuple(labels))


OPERATORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(RECURRENT, Operators.recurrent),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), Operators.arithmetic),
    **dict.fromkeys(("Tanh", "Sigmoid", "Relu"), Operators.activation),
    **dict.fromkeys(("ReduceMean", "GlobalAveragePool"), Operators.mean),
    **dict.fromkeys(("Softmax", "LogSoftmax"), Operators.softmax),
    **dict.fromkeys(("Log", "Exp", "Normalizer"), Operators.of_probabilities),
    **dict.fromkeys(("Gather", "ArrayFeatureExtractor"), Operators.look_up),
    **dict.fromkeys(("Cast", "CastLike"), Operators.cast),
    "ArgMax": Operators.argmax,
    "BatchNormalization": Operators.batch_normalisation,
    "Gemm": Operators.gemm,
    "LinearClassifier": Operators.linear_classifier,
    "LinearRegressor": Operators.linear_regressor,
    "MatMul": Operators.matmul,
    "Neg": Operators.negative,
    "Scaler": Operators.scaler,
    "Sum": Operators.sum,
    "ZipMap": Operators.zip_map,
}
