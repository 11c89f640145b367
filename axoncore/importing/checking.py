"""Hold the converted network against the graph itself, as the onnx package evaluates it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops.op_rnn import RNN_14

from axoncore.model.formats import Floats
from axoncore.model.model import Scaling
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences

from .conversion import Converted
from .forms import MEAN, Vectors
from .graph import Graph, Tensor
from .layouts import Layout
from .reading import Refusal, quoted
from .tracing import Trace

TOLERANCE = 0.01
"""Of the outputs' spread, and of the results that may be further off. The graph computes in single
precision, on inputs of any size."""
_ROUNDING = 1e-5  # of the outputs' size
_SAMPLES, _STEPS = 128, 8192  # to check for each length, at most


class RNN(RNN_14):
    """onnx's own lacks ReLU."""

    op_domain = ""

    def choose_act(self, name: str, alpha: Any, beta: Any) -> Any:
        return (lambda x: np.maximum(x, 0)) if name.lower() == "relu" else np.tanh


class BatchNormalization(OpRun):
    """Before opset 14, onnx's own mixes in the batch's statistics."""

    def _run(self, x: Tensor, *constants: Tensor, **attributes: Any) -> tuple[Tensor]:
        scale, bias, mean, variance = (c.reshape(-1, *[1] * (x.ndim - 2)) for c in constants)
        y = scale * (x - mean) / np.sqrt(variance + attributes["epsilon"]) + bias
        return (y.astype(x.dtype),)


class ZipMap(OpRun):
    """onnx has none. The labels are already known."""

    op_domain = "ai.onnx.ml"

    def _run(self, x: Tensor, **labels: Any) -> tuple[Tensor]:
        return (x,)


def check(layout: Layout, converted: Converted, scaling: Scaling, inputs: Sequences) -> int:
    """Refuse a network that differs from the graph. Returns the number of samples compared."""
    graph, count = layout.graph, 0
    for batches in _batches(layout, inputs):
        _, batch, length, features = batches.shape
        result = Trace(layout, batch, length).run()
        wanted = _evaluate(layout, batches, result)

        steps = scaling.apply(batches.reshape(-1, features))
        sequences = Sequences(steps, np.full(len(batches) * batch, length))
        outputs = Reference(converted.network).run(sequences, every_step=True)
        outputs = outputs.reshape(len(batches), batch, length, -1)
        if (result.steps == MEAN).all():
            got = outputs.mean(axis=2)[:, result.samples.ravel()]
        else:
            got = outputs[:, result.samples.ravel(), result.steps.ravel()]
        got = got.reshape(len(wanted), -1)
        if not np.isfinite(got).all():
            raise Refusal("it overflows on this data")
        if (wrong := _differ(result, converted, wanted, got).sum()) > TOLERANCE * len(got):
            raise Refusal(
                f"on {wrong:,} of {len(got):,} results, the converted network differs from its "
                f"output {quoted(graph.result)}; the graph may be too sensitive to rounding, or do "
                "something that the import misreads"
            )
        count += len(sequences)
    return count


def _batches(layout: Layout, inputs: Sequences) -> Iterator[Floats]:
    """Batches by samples by steps by features, for the file's length or a few of the data's.

    Where the file's length is not the data's, the steps of the data are cut anew.
    """
    lengths = np.quantile(inputs.lengths, [0, 0.5, 1], method="nearest").clip(2, _STEPS // 2)
    for length in [layout.length] if layout.length else np.unique(lengths).tolist():
        samples = max(min(_SAMPLES, _STEPS // length, len(inputs)), 2)
        batch = layout.batch or min(samples, 32)
        shape = (-(-samples // batch), batch, length, inputs.features)
        fitting = np.flatnonzero(inputs.lengths == length)
        pool = fitting if len(fitting) else np.arange(len(inputs))
        chosen = pool[:: max(len(pool) // (shape[0] * batch), 1)]
        x = np.resize(inputs.take(chosen).values, shape)
        # Both sides get the values as the graph's inputs can hold them.
        kinds = np.repeat([each.dtype for each in layout.graph.inputs], layout.widths)
        yield np.stack([x[..., k].astype(kind) for k, kind in enumerate(kinds)], -1, dtype=float)


def _evaluate(layout: Layout, batches: Floats, result: Vectors) -> Tensor:
    graph = layout.graph
    kinds = {each.name: each.dtype for each in (*graph.inputs, *graph.states)}
    try:
        evaluator = ReferenceEvaluator(
            _pruned(graph), opsets=graph.opsets, new_ops=[RNN, BatchNormalization, ZipMap]
        )
        feeds = ({k: v.astype(kinds[k]) for k, v in layout.feed(x).items()} for x in batches)
        return np.concatenate([result.rows(*evaluator.run(None, feed)) for feed in feeds])
    except Exception as error:  # it has no type of its own
        cause = quoted(str(error.__cause__ or error).partition("\n")[0])
        raise Refusal(f"onnx cannot evaluate it to check the import ({cause})") from error


def _pruned(graph: Graph) -> onnx.GraphProto:
    names = [each.name for each in (*graph.inputs, *graph.states)]
    *inputs, result = map(onnx.helper.make_empty_tensor_value_info, [*names, graph.result])
    nodes, stored = [node.proto for node in graph.nodes], list(graph.stored.values())
    return onnx.helper.make_graph(nodes, "pruned", inputs, [result], stored)


def _differ(result: Vectors, converted: Converted, wanted: Tensor, got: Floats) -> Any:
    """For each row, whether the graph's output is not what the network's `got` leads to."""
    for function in converted.after:
        got = function(got)
    slack = TOLERANCE * got.std(axis=0).max() + _ROUNDING * np.abs(got).max()
    if "ArgMax" not in result.form.ending:
        return ~np.isclose(wanted, got, 0, slack).all(axis=1)
    best = got >= got.max(axis=1, keepdims=True) - slack
    return ~(best & (wanted == np.array(result.form.labels or range(got.shape[1])))).any(axis=1)
