"""Small ONNX files, and onnxruntime as the oracle."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import axoncore

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def write(path, inputs, body, outputs="float y", opset=20, **tensors):
    """`body` is in ONNX's text form. A tuple gives seeded weights of that shape."""
    rng = np.random.default_rng(0)
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 1]> '
        f"g ({inputs}) => ({outputs}) {{ {body} }}"
    )
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    for name, value in tensors.items():
        if isinstance(value, tuple):
            value = rng.normal(size=value) * (0.3 if name.startswith("R") else 0.6)
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def recurrent(path, op, attributes="", more="", tail=None, inputs="float[b, t, 4] x", **tensors):
    """6 units, with `more` inputs after B. `tail` makes v, for the readout, of Y, H or C."""
    rows, results = 6 * GATES[op], "Y, H, C" if op == "LSTM" else "Y, H"
    attributes = ", ".join(filter(None, ["hidden_size = 6", attributes]))
    body = f"""
        s = Transpose <perm = [1, 0, 2]> (x)
        [cell] {results} = {op} <{attributes}> (s, W, R, B {more})
        {tail or "v = Squeeze (H, zero)"}
        u = MatMul (v, V)
        y = Add (u, c)
    """
    shapes = {"W": (1, rows, 4), "R": (1, rows, 6), "B": (1, 2 * rows), "V": (6, 3), "c": (3,)}
    return write(path, inputs, body, **shapes | {"zero": [0], "one": [1]} | tensors)


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options)


def oracle(path, x, **others):
    """The file's first output."""
    runtime = session(path)
    first = runtime.get_inputs()[0]
    x = np.asarray(x, np.float64 if "double" in first.type else np.float32)
    return runtime.run(None, {first.name: x, **others})[0]


def assert_agrees(model, x, wanted, link=lambda scores: scores):
    """`wanted` are onnxruntime's outputs, which `link` makes of the model's."""
    real = link(axoncore.predict(model, x, on="float").outputs)
    np.testing.assert_allclose(real, wanted, atol=1e-4 * np.abs(wanted).max())
    fixed = axoncore.predict(model, x).outputs
    assert np.mean(link(fixed).argmax(axis=1) == wanted.argmax(axis=1)) >= 0.99


def assert_verifies(model, x):
    assert axoncore.verify(model, x, limit=2, board="icebreaker").mismatches == 0
