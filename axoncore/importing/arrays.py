"""ONNX's operators on plain arrays. Each checks a result's size before it makes it."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import onnx

from .graph import Node, Tensor
from .reading import Refusal

MAX_TENSOR = 1 << 24
"""Values in a tensor that the graph computes."""


class TooLarge(Refusal):
    """No other reading of the input's axes would help."""


def bounded(shape: Iterable[Any]) -> tuple[int, ...]:
    sizes = tuple(map(int, shape))
    if math.prod(max(size, 1) for size in sizes) > MAX_TENSOR:
        raise TooLarge(
            f"has a tensor of shape {list(sizes)}, over the limit of {MAX_TENSOR:,} values; "
            "export with a smaller batch or length"
        )
    return sizes


def broadcast(*tensors: Tensor) -> list[Tensor]:
    shape = bounded(np.broadcast_shapes(*(tensor.shape for tensor in tensors)))
    return [np.broadcast_to(tensor, shape) for tensor in tensors]


def axes_of(node: Node, given: Tensor | None) -> tuple[int, ...] | None:
    """Older opsets have them as an attribute."""
    axes = node.get("axes") if given is None else given.ravel().tolist()
    return None if axes is None else tuple(axes)


def _reshape(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    keep = not node.get("allowzero")
    return x.reshape([x.shape[k] if keep and not n else n for k, n in enumerate(shape.tolist())])


def _slice(node: Node, x: Tensor, *given: Tensor | None) -> Tensor:
    lists: list[Any] = [each if each is None else each.tolist() for each in given]
    lists = lists or [node.get(name) for name in ("starts", "ends", "axes")]
    starts, ends, axes, steps = (lists + [[]] * 2)[:4]
    index, count = [slice(None)] * x.ndim, len(starts)
    for axis, *span in zip(axes or range(count), starts, ends, steps or [1] * count, strict=True):
        index[axis] = slice(*span)
    return x[tuple(index)]


def _take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    bounded([*np.delete(x.shape, axis), *indices.shape])
    return np.take(x, indices, axis)


def _concat(node: Node, *parts: Tensor) -> Tensor:
    bounded([sum(part.size for part in parts)])
    if len({part.dtype.names for part in parts}) > 1:
        raise Refusal("joins constants to the data")
    return np.concatenate(parts, node.get("axis"))


def _split(node: Node, x: Tensor, given: Tensor | None = None) -> list[Tensor]:
    axis, count = node.get("axis", 0), len(node.proto.output)
    sizes = node.get("split", [-(-x.shape[axis] // count)] * count) if given is None else given
    return np.split(x, np.cumsum(sizes[:count])[:-1], axis)


def _tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    bounded(size * times for size, times in zip(x.shape, repeats.tolist(), strict=True))
    return np.tile(x, repeats)


def _dropout(node: Node, x: Tensor, ratio: Any = None, training: Any = None) -> Tensor:
    if training:
        raise Refusal("drops values at random, as in training; export the model after eval()")
    return x


MOVES: dict[str, Callable[..., Any]] = {
    "ArrayFeatureExtractor": lambda node, x, at: np.atleast_2d(_take(x, at.ravel(), -1)),
    "Concat": _concat,
    "Dropout": _dropout,
    "Expand": lambda node, x, shape: broadcast(x, np.broadcast_to(0, bounded(shape)))[0],
    "Flatten": lambda node, x: x.reshape(math.prod(x.shape[: node.get("axis", 1)]), -1),
    "Gather": lambda node, x, at: _take(x, at, node.get("axis", 0)),
    "Identity": lambda node, x: x,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda node, x, axes=None: x.squeeze(axes_of(node, axes)),
    "Tile": _tile,
    "Transpose": lambda node, x: x.transpose(node.get("perm")),
    "Unsqueeze": lambda node, x, axes=None: np.expand_dims(x, axes_of(node, axes) or ()),
    # These two read no values at all.
    "Shape": lambda node, x: np.array(x.shape[node.get("start") : node.get("end")], np.int64),
    "Size": lambda node, x: np.array(x.size),
}
"""They only move the elements of their first input about, whatever those are."""


def _constant(node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    if name == "sparse_value":
        raise Refusal("is a sparse tensor")
    return np.asarray(value)


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def product_shape(a: Tensor, b: Tensor) -> tuple[int, ...]:
    if b.ndim not in (1, 2):
        raise Refusal("multiplies by a stack of matrices")
    return bounded([*a.shape[:-1], *b.shape[1:]])


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *tensors: function(*broadcast(*tensors))


def cast(node: Node, x: Tensor, like: Tensor | None = None) -> Tensor:
    if like is not None:
        return x.astype(np.float64 if like.dtype.names else like.dtype)
    return x.astype(onnx.helper.tensor_dtype_to_np_dtype(node.get("to")))


FOLDS: dict[str, Callable[..., Any]] = {
    "Add": _each(np.add),
    "Cast": cast,
    "CastLike": cast,
    "Constant": _constant,
    "ConstantOfShape": lambda node, shape: np.broadcast_to(
        node.get("value", np.zeros(1, np.float32)).reshape(()), bounded(shape)
    ),
    "Div": _each(_divide),
    "Equal": _each(np.equal),
    "Mul": _each(np.multiply),
    "Neg": _each(np.negative),
    "Pow": _each(np.power),
    "Reciprocal": _each(np.reciprocal),
    "Sqrt": _each(np.sqrt),
    "Sub": _each(np.subtract),
    "Where": _each(np.where),
}
"""For constants, such as the shapes that exporters compute."""
