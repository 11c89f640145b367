"""The part of an ONNX graph that one output depends on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .reading import Refusal, damaged, quoted

Tensor = NDArray[Any]

OLDEST_OPSET = 7
RECURRENT = ("RNN", "GRU", "LSTM")
_NO_DATA = (4, 5, 6)  # among the inputs of those: the lengths and the first states
_RESHAPING = (
    *("Cast", "Concat", "Expand", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze"),
    *("Transpose", "Unsqueeze"),
)


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    opsets: dict[str, int]

    def __str__(self) -> str:
        name = self.proto.name or next(filter(None, self.proto.output), "")
        return f"node {quoted(name)} ({quoted(self.op)[1:-1]})"

    @property
    def op(self) -> str:
        standard = self.proto.domain in ("", "ai.onnx.ml")
        return self.proto.op_type if standard else f"{self.proto.domain}.{self.proto.op_type}"

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return {a.name: _plain(onnx.helper.get_attribute_value(a)) for a in self.proto.attribute}

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def check(self) -> None:
        """Against the operator's definition, so that no unknown attribute goes unheeded."""
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, self.opsets
        if self.op != "If":  # its branches read names from outside; their nodes get their turn
            onnx.checker.check_node(self.proto, context)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    return value.decode() if isinstance(value, bytes) else value


def to_array(tensor: onnx.TensorProto) -> Tensor:
    try:
        array = onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise damaged(f"the tensor {quoted(tensor.name)} does not fit its shape or type") from error
    return array


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int | None, ...]
    """None where the file leaves a size open."""
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, value: onnx.ValueInfoProto, reader: object) -> Input:
        kind, types = value.type.tensor_type, onnx.TensorProto
        if kind.elem_type not in (types.FLOAT, types.DOUBLE, types.INT32, types.INT64):
            raise Refusal(
                f"{reader} reads {quoted(value.name)}, which is not of 32-bit or 64-bit numbers"
            )
        shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in kind.shape.dim)
        return cls(value.name, shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))


class Graph:
    """`result` names the output; by default it is the first that is no recurrent layer's state."""

    def __init__(self, model: onnx.ModelProto, result: str | None) -> None:
        graph, self.producer = model.graph, model.producer_name
        self.opsets = {
            "" if each.domain == "ai.onnx" else each.domain: each.version
            for each in model.opset_import
        }
        if self.opsets.get("", OLDEST_OPSET) < OLDEST_OPSET:
            raise Refusal(f"it has opset {self.opsets['']}; export it with {OLDEST_OPSET} or later")
        _check_order(graph, self.opsets)

        names, states = [value.name for value in graph.output], _states(graph)
        self.outputs = [name for name in names if name not in states] or names
        self.result = result or self.outputs[0]
        if self.result not in names:
            choice = ", ".join(map(quoted, names[:12]))
            raise Refusal(f"it has no output {quoted(result)}; choose among {choice}")

        self.nodes, is_data = _ancestors(graph, self.result, self.opsets)
        self.stored = {each.name: each for each in graph.initializer if each.name in is_data}
        inputs = [
            Input.of(value, self.reader(value.name))
            for value in graph.input
            if value.name in is_data and value.name not in self.stored
        ]
        self.inputs = [each for each in inputs if is_data[each.name]]
        self.states = [each for each in inputs if not is_data[each.name]]
        """Inputs that only start a recurrent layer. They are taken as zeros."""
        if not self.inputs:
            raise Refusal(f"its output {quoted(self.result)} depends on no input")

    def reader(self, name: str) -> object:
        """The first node that does more with a tensor than to reshape it."""
        names = {name}
        for node in self.nodes:
            if names.intersection(node.proto.input):
                if node.op not in _RESHAPING:
                    return node
                names.update(node.proto.output)
        return "it"


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (value.name for value in attribute.g.output)
        for inner in attribute.g.node:
            yield from _reads(inner)


def _check_order(graph: onnx.GraphProto, opsets: dict[str, int]) -> None:
    """ONNX lists a node after those that it reads, which also rules out a cycle."""
    known = {"", *(each.name for each in graph.input), *(each.name for each in graph.initializer)}
    for node in graph.node:
        if missing := [name for name in node.input if name not in known]:
            raise damaged(
                f"{Node(node, opsets)} reads {quoted(missing[0])}, which nothing before it gives"
            )
        if twice := [name for name in node.output if name and name in known]:
            raise damaged(f"{Node(node, opsets)} gives {quoted(twice[0])} a second time")
        known.update(node.output)
    known.remove("")
    if missing := [value.name for value in graph.output if value.name not in known]:
        raise damaged(f"nothing gives its output {quoted(missing[0])}")


def _states(graph: onnx.GraphProto) -> set[str]:
    """The final states of recurrent layers, in any shape."""
    states: set[str] = set()
    for node in graph.node:
        if node.op_type in RECURRENT:
            states.update(node.output[1:])
        elif node.op_type in _RESHAPING and states.intersection(node.input[:1]):
            states.update(node.output)
    return states


def _ancestors(
    graph: onnx.GraphProto, result: str, opsets: dict[str, int]
) -> tuple[list[Node], dict[str, bool]]:
    """The nodes that `result` needs. For each tensor, whether it is more than a first state."""
    nodes, is_data = [], {result: True}
    for node in reversed(graph.node):
        uses = [is_data[name] for name in node.output if name and name in is_data]
        if not uses:
            continue
        nodes.append(Node(node, opsets))
        data = any(uses) if node.op_type in _RESHAPING else node.op_type != "Shape"
        for index, name in enumerate(_reads(node)):
            state = node.op_type in RECURRENT and index in _NO_DATA
            is_data[name] = is_data.get(name, False) or (data and not state)
    return nodes[::-1], is_data
