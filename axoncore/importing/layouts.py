"""Which axes of a graph's input are the batch, the time and the features."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import bounded
from .graph import RECURRENT, Graph, Tensor
from .reading import Refusal, quoted

# A letter for each axis, the likeliest first. Several axes of features are flattened.
_ORDERS = {1: ["f"], 2: ["bf", "tf"], 3: ["btf", "tbf", "bft", "bff"], 4: ["bfff"]}
_NAMES = {"b": "batch", "t": "time", "f": "features"}


@dataclass(frozen=True)
class Layout:
    graph: Graph
    order: str

    def __str__(self) -> str:
        return " by ".join(_NAMES[axis] for axis in self.order)

    def _size(self, axis: str) -> int | None:
        return self.graph.inputs[0].shape[self.order.index(axis)] if axis in self.order else 1

    @property
    def batch(self) -> int | None:
        """None if the file leaves it open."""
        return self._size("b")

    @property
    def length(self) -> int | None:
        return self._size("t")

    @property
    def widths(self) -> list[int]:
        """The features in each input; 0 if the file leaves that open."""
        return [
            math.prod(n or 0 for n, axis in zip(each.shape, self.order, strict=True) if axis == "f")
            for each in self.graph.inputs
        ]

    def feed(self, x: Tensor) -> dict[str, Tensor]:
        """The graph's inputs, for `x` of samples by steps by features."""
        sizes = {"b": x.shape[0], "t": x.shape[1]}
        feeds = {
            each.name: np.zeros(bounded(n or len(x) for n in each.shape), each.dtype)
            for each in self.graph.states
        }
        order = sorted(range(3), key=lambda axis: self.order.find("btf"[axis]))
        parts = np.split(x, np.cumsum(self.widths)[:-1], axis=2)
        for each, part in zip(self.graph.inputs, parts, strict=True):
            shape = [sizes.get(a, n or 0) for n, a in zip(each.shape, self.order, strict=True)]
            feeds[each.name] = part.transpose(order).reshape(shape)
        return feeds


def layouts(graph: Graph) -> list[Layout]:
    """Those that the declared shapes allow. Several inputs must be columns of one table."""
    first, *others = graph.inputs
    if others and any(len(each.shape) != 2 for each in graph.inputs):
        names = ", ".join(quoted(each.name) for each in graph.inputs[:4])
        raise Refusal(
            f"it has the inputs {names}, and {graph.reader(others[0].name)} reads the second; "
            "export it with one, beside any first states of RNN, GRU or LSTM nodes"
        )
    orders = ["bf"] if others else _ORDERS.get(len(first.shape), [])
    if orders == _ORDERS[2] and any(node.op in RECURRENT for node in graph.nodes):
        orders = [*orders, "bt", "tb"]  # of one feature
    found = [layout for order in orders if all((layout := Layout(graph, order)).widths)]
    if not found:
        raise Refusal(
            f"its input {quoted(first.name)} has the shape {list(first.shape[:8])}; export it with "
            "1 to 4 axes, the batch first and a fixed number of features"
        )
    return found
