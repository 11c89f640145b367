"""Read an ONNX file and its external data, within limits that keep a refusal quick."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from axoncore.model.errors import ModelFileError

MAX_BYTES = 16 << 20
MAX_NODES = 10_000
MAX_STORED = 1 << 22
"""Values in all of a file's tensors."""


class Refusal(Exception):
    """Why a file cannot be imported, as the end of a sentence."""


def damaged(cause: str) -> Refusal:
    return Refusal(f"it is damaged ({cause}); export it again")


def quoted(name: object) -> str:
    """A name from the file, which may be long or hold any character."""
    return repr(str(name)[:80])


def read_model(path: Path) -> tuple[onnx.ModelProto, set[Path]]:
    """The model with all its tensors inside it, and the files that it came from."""
    if not path.is_file():
        raise ModelFileError(f"There is no ONNX file '{path}'.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise Refusal(
            f"it has {size:,} bytes, over the limit of {MAX_BYTES >> 20} MiB; no board holds a "
            "network that large"
        )
    model = onnx.ModelProto()
    try:
        model.ParseFromString(path.read_bytes())
    except DecodeError, UnicodeDecodeError:
        model.Clear()
    if not (model.graph.node and model.graph.output and model.opset_import):
        cause = "damaged, cut short or not an ONNX file" if size else "empty"
        raise Refusal(f"it is {cause}; export it again")

    files, stored = {path.resolve()}, 0
    for tensor in _tensors(model.graph):
        if len(tensor.dims) > 8 or min(tensor.dims, default=0) < 0:
            raise damaged(f"the tensor {quoted(tensor.name)} has no valid shape")
        if (stored := stored + max(math.prod(tensor.dims), 1)) > MAX_STORED:
            raise Refusal(
                f"with {quoted(tensor.name)} of shape {list(tensor.dims)}, its tensors have over "
                f"{MAX_STORED:,} values; no board holds a network that large"
            )
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            files.add(_load_external(tensor, path))
    return model, files


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    graphs, nodes = [graph], 0
    for each in graphs:
        if (nodes := nodes + len(each.node)) > MAX_NODES:
            raise Refusal(f"it has over {MAX_NODES:,} nodes; export it without unrolled loops")
        lists: Iterable[list[object]] = (each.input, each.output, each.initializer)
        if max(map(len, lists)) > MAX_NODES:
            raise Refusal(f"it has over {MAX_NODES:,} inputs, outputs or tensors")
        yield from each.initializer
        for node in each.node:
            if max(len(node.input), len(node.output), len(node.attribute)) > MAX_NODES:
                raise damaged(f"the node {quoted(node.name)} has too many parts")
            for attribute in node.attribute:
                if attribute.HasField("t"):
                    yield attribute.t
                if attribute.HasField("g"):
                    graphs.append(attribute.g)


def _load_external(tensor: onnx.TensorProto, model: Path) -> Path:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = str(entries.get("location", ""))
    if "\0" in location or not 0 < len(location.encode()) < 256:
        raise damaged(f"the tensor {quoted(tensor.name)} names no file")
    file = (model.parent / location).resolve()
    if file.parent not in (model.parent.resolve(), model.resolve().parent):
        raise Refusal(f"its weights are in {quoted(location)}, which is not a file beside it")
    if not file.is_file():
        raise Refusal(f"its weights are in {quoted(location)}, which is missing; put it beside it")
    try:
        item = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        size = math.prod(tensor.dims) * item
        with file.open("rb") as stream:
            stream.seek(int(entries.get("offset", 0)))
            tensor.raw_data = stream.read(size)
        whole = len(tensor.raw_data) == size == int(entries.get("length", size))
    except KeyError, ValueError, OverflowError:
        whole = False
    if not whole:
        raise damaged(f"{quoted(location)} does not hold the tensor {quoted(tensor.name)}")
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
    return file
