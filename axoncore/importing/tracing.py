"""Follow a graph from its inputs to its result, and find out what that result is."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

from .arrays import FOLDS, MOVES, TooLarge
from .forms import MEAN, Forms, Signal, Vectors, feature_axes, is_live
from .graph import Graph, Node, Tensor, to_array
from .layouts import Layout, layouts
from .operators import OPERATORS, Operators
from .reading import Refusal, quoted

# For sizes that the file leaves open. No index into a sequence is likely to be this one's last.
_BATCH, _LENGTH = 3, 131
_MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
    onnx.checker.ValidationError,
)


def follow(graph: Graph) -> tuple[Layout, Vectors]:
    """The first layout in which the graph makes sense, and its result.

    If there is none, the refusal is that of the layout that got furthest.
    """
    for node in graph.nodes:
        _check_known(node)
    failures = []
    for layout in layouts(graph):
        trace = Trace(layout, layout.batch or _BATCH, layout.length or _LENGTH)
        try:
            return layout, trace.run()
        except TooLarge:
            raise
        except Refusal as refusal:
            failures.append((trace.done, refusal))
    raise max(failures, key=lambda failure: failure[0])[1]


def _check_known(node: Node) -> None:
    if not any(node.op in table for table in (MOVES, FOLDS, OPERATORS, ["If"])):
        raise Refusal(f"{node} is not an operator that the engine has; docs/import.md lists those")


class Trace:
    """One run of the graph, on `batch` sequences of `length` steps."""

    def __init__(self, layout: Layout, batch: int, length: int) -> None:
        self._layout, self._batch, self._length = layout, batch, length
        self._forms = Forms()
        self._operators = Operators(self._forms, length)
        self._tensors: dict[str, Tensor] = {}
        self._place = f"its input {quoted(layout.graph.inputs[0].name)}"
        self.done = 0

    def run(self) -> Vectors:
        graph = self._layout.graph
        self._store(graph.stored.values())
        try:
            with np.errstate(all="ignore"):
                self._feed()
                self._run(graph.nodes)
                last = f", from {graph.nodes[-1]}," if graph.nodes else ""
                self._place = f"its output {quoted(graph.result)}{last}"
                return self._result(self._read(graph.result))
        except Refusal as refusal:
            raise type(refusal)(f"{self._place} {refusal}") from refusal
        except _MALFORMED as error:
            cause = quoted(str(error).partition("\n")[0])
            raise Refusal(f"{self._place} is malformed ({cause}); export it again") from error

    def _store(self, tensors: Iterable[onnx.TensorProto]) -> None:
        self._tensors |= {tensor.name: to_array(tensor) for tensor in tensors}

    def _feed(self) -> None:
        if max(self._batch, self._length) >= MEAN:
            raise TooLarge(f"has a batch or a length of over {MEAN - 1:,}")
        form = self._forms.whole(Signal(sum(self._layout.widths)))
        x = self._forms.elements(form, np.arange(self._batch)[:, None], np.arange(self._length))
        for state in self._layout.graph.states:
            self._forms.spend(math.prod(size or self._batch for size in state.shape))
        self._tensors |= self._layout.feed(x)

    def _read(self, name: str) -> Tensor:
        if (x := self._tensors.get(name)) is None:
            raise Refusal(f"reads {quoted(name)}; an LSTM's cells and a mask cannot be read")
        if x.dtype.kind == "f" and not np.isfinite(x).all():
            raise Refusal(f"has NaN or an infinity in {quoted(name)}")
        self._forms.spend(x.size * (x.dtype.kind == "f"))
        return x

    def _run(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._place = str(node)
            node.check()
            inputs = [self._read(name) if name else None for name in node.proto.input]
            results = self._apply(node, inputs)
            for name, result in zip(
                node.proto.output, results if isinstance(results, list) else [results], strict=False
            ):
                self._tensors[name] = x = np.asarray(result)
                if not any(each is not None and np.may_share_memory(x, each) for each in inputs):
                    self._forms.spend(x.size)
            self.done += 1

    def _apply(self, node: Node, inputs: list[Any]) -> Any:
        live = list(map(is_live, inputs))
        if node.op == "If" and not any(live):
            branch = node.get("then_branch" if inputs[0].item() else "else_branch")
            self._store(branch.initializer)
            self._run(Node(inner, node.opsets) for inner in branch.node)
            return [self._read(value.name) for value in branch.output]
        if node.op == "Concat" or (node.op in MOVES and not any(live[1:])):
            return MOVES[node.op](node, *inputs)
        if node.op in FOLDS and not any(live):
            return FOLDS[node.op](node, *inputs)
        if node.op not in OPERATORS:
            raise Refusal("is not an operator that the engine can apply to the data")
        return OPERATORS[node.op](self._operators, node, *inputs)

    def _result(self, y: Tensor) -> Vectors:
        if not is_live(y) or not y.size:
            raise Refusal("does not depend on the input's values")
        result = self._forms.vectors(y, feature_axes(y), ended=True)
        steps = np.unique(result.steps).tolist()
        if steps not in ([self._length - 1], [MEAN], list(range(self._length))):
            raise Refusal(
                f"is of step {steps[0]} (counting from 0); it must be of the last step, of every "
                "step or their mean"
            )
        pairs = result.samples * (MEAN + 1) + result.steps
        if not len(np.unique(pairs)) == pairs.size == self._batch * len(steps):
            raise Refusal("does not have one result for each sample; check batch_first")
        return result
