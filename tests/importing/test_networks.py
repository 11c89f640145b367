"""Graphs as the specification allows them, against onnxruntime."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import axoncore
from axoncore.model.calibration import MAX_RECURRENT_RISK, risk

from .graphs import assert_agrees, assert_verifies, oracle, recurrent, write

CELLS = {
    "rnn": ("RNN", "", ""),
    "relu": ("RNN", 'activations = ["Relu"]', ""),
    "gru": ("GRU", "", ""),
    "gru as in torch": ("GRU", "linear_before_reset = 1", ""),
    "lstm": ("LSTM", "", ""),
    "peepholes": ("LSTM", "", ', "", "", "", P'),
}
TABLE = "float[b, 4] x"


@pytest.mark.parametrize("cell", CELLS)
def test_a_recurrent_layer_on_unscaled_inputs(path, sequences, cell):
    op, attributes, more = CELLS[cell]
    scale, offset = np.array([1e-3, 1, 50, 1e4]), np.array([0, 5, -300, 1e5])
    rows = {"RNN": 6, "GRU": 18, "LSTM": 24}[op]
    w = np.random.default_rng(1).normal(size=(1, rows, 4)) / scale
    b = np.hstack([-w @ offset, np.linspace(-1, 1, rows)[None]])
    recurrent(path, op, attributes, more, W=w, B=b, P=(1, 18))
    x = sequences * scale + offset
    model = axoncore.import_onnx(path, x[:300])
    assert_agrees(model, x[300:], oracle(path, x[300:]))
    assert_verifies(model, x)


@pytest.mark.parametrize(
    ("tail", "readout"),
    [
        ("a = Squeeze (Y, one)  v = Gather (a, last)", "last"),
        ("a = Slice (Y, back, far)  v = Reshape (a, flat)", "last"),
        ("a = Squeeze (Y, one)  v = ReduceMean <keepdims = 0> (a, zero)", "mean"),
        ("a = Squeeze (H, zero)  d = MatMul (a, D)  v = Sigmoid (d)", "last"),
        (
            "a = Squeeze (Y, one)  Y2, H2 = GRU <hidden_size = 6> (a, W2, R2)"
            "both = Concat <axis = 0> (H, H2)  v = Gather (both, last)",
            "last",
        ),
    ],
)
def test_what_follows_a_recurrent_layer(path, sequences, tail, readout):
    tensors = {"last": -1, "back": [-1], "far": [1 << 62], "flat": [-1, 6], "D": (6, 6)}
    recurrent(path, "LSTM", tail=tail, W2=(1, 18, 6), R2=(1, 18, 6), **tensors)
    model = axoncore.import_onnx(path, sequences[:300])
    assert model.network.readout == readout
    longer = np.concatenate([sequences[300:], sequences[:-300]], axis=1)
    assert_agrees(model, longer, oracle(path, longer))


def test_a_graph_that_is_handed_its_state_runs_as_a_stream(path, sequences):
    inputs = "float[1, 1, 4] x, float[1, 1, 6] h"
    recurrent(path, "GRU", more=', "", h', inputs=inputs)
    model = axoncore.import_onnx(path, sequences)
    recurrent(path, "GRU", tail="v = Squeeze (Y, one)")
    with axoncore.Stream(model, on="float") as stream:
        got = stream.feed(sequences[0]).outputs
    np.testing.assert_allclose(got, oracle(path, sequences[:1])[:, 0], atol=1e-5)


def test_the_layout_attribute_puts_the_batch_first(path, sequences):
    """onnxruntime lacks it, so the oracle is the same layer without."""
    body = "Y, H = GRU <hidden_size = 6, layout = {}> (x, W, R)  y = Squeeze (H, axis)"
    weights = {"W": (1, 18, 4), "R": (1, 18, 6)}
    write(path, "float[b, t, 4] x", body.format(1), **weights, axis=[1])
    model = axoncore.import_onnx(path, sequences)
    write(path, "float[t, b, 4] x", body.format(0), **weights, axis=[0])
    assert_agrees(model, sequences, oracle(path, sequences.swapaxes(0, 1)))


def test_an_unrolled_rnn_is_rolled_up(path, sequences):
    body = "p = MatMul (x, W)  z = Add (p, B)  z0 = Gather <axis = 1> (z, t0)  h0 = Tanh (z0)"
    for t in range(1, 5):
        body += f""" z{t} = Gather <axis = 1> (z, t{t})  r{t} = MatMul (h{t - 1}, R)
                     s{t} = Add (r{t}, z{t})  h{t} = Tanh (s{t})"""
    tensors = {"W": (4, 6), "B": (6,), "R": (6, 6), "V": (6, 3), "R2": (6, 6)}
    tensors |= {f"t{t}": t for t in range(5)}
    body += " y = MatMul (h4, V)"
    model = axoncore.import_onnx(write(path, "float[b, 5, 4] x", body, **tensors), sequences)
    assert model.network.widths == [4, 6, 3]
    assert_agrees(model, sequences, oracle(path, sequences))

    write(path, "float[b, 5, 4] x", body.replace("(h2, R)", "(h2, R2)"), **tensors)
    with pytest.raises(axoncore.AxoncoreError, match=r"'h3'.* no step of"):
        axoncore.import_onnx(path, sequences)


@pytest.mark.parametrize("opset", [11, 20])
@pytest.mark.parametrize("activation", ["Tanh", "Sigmoid", "Relu"])
def test_an_mlp(path, rows, activation, opset):
    body = f"""
        a = ai.onnx.ml.Scaler <offset = [1.0, 2.0, 0.0, -1.0], scale = [0.5, 1.0, 2.0, 1.0]> (x)
        b = Gemm <alpha = 0.7, beta = -2.0, transB = 1> (a, W, B)
        c = BatchNormalization <epsilon = 0.1> (b, scale, shift, mean, variance)
        d = {activation} (c)  e = Dropout (d)  f = MatMul (e, W2)  g = {activation} (f)
        h = Flatten (g)  i = MatMul (h, V)  j = Sub (C, i)  y = LogSoftmax (j)
    """
    tensors = dict.fromkeys(["B", "scale", "shift", "mean"], (8,)) | {"variance": np.arange(8.0)}
    write(path, TABLE, body, opset=opset, W=(8, 4), W2=(8, 7), V=(7, 3), C=(3,), **tensors)
    model = axoncore.import_onnx(path, rows[:500])
    assert_agrees(model, rows[500:], oracle(path, rows[500:]), lambda z: log_softmax(z, axis=1))
    if opset == 20:
        assert_verifies(model, rows)


def test_relu_units_of_any_size_keep_their_precision(path, rows, rng):
    sizes = 10.0 ** np.linspace(-4, 5, 10)
    w, v = rng.normal(size=(4, 10)) * sizes, rng.normal(size=(10, 3)) / sizes[:, None]
    write(path, TABLE, "a = MatMul (x, W)  b = Relu (a)  y = MatMul (b, V)", W=w, V=v)
    model = axoncore.import_onnx(path, rows[:500])
    assert_agrees(model, rows[500:], oracle(path, rows[500:]))


def test_a_feature_that_never_varies_in_the_data_still_counts(path, rows):
    write(path, TABLE, "a = MatMul (x, W)  b = Tanh (a)  y = MatMul (b, V)", W=(4, 8), V=(8, 3))
    model = axoncore.import_onnx(path, rows * [1, 1, 1, 0], weight_bits=16)
    assert_agrees(model, rows, oracle(path, rows))


def test_units_that_are_too_steep_are_flattened_in_fixed_point_only(path, rows):
    write(path, TABLE, "a = MatMul (x, W)  b = Tanh (a)  y = MatMul (b, V)", W=(4, 8), V=(8, 3))
    x = rows * 1000
    model = axoncore.import_onnx(path, x[:500])
    real = axoncore.predict(model, x, on="float").outputs
    np.testing.assert_allclose(real, oracle(path, x), atol=0.01)
    assert np.mean(axoncore.predict(model, x).labels == oracle(path, x).argmax(axis=1)) >= 0.99


@pytest.mark.parametrize(
    ("ending", "outputs", "link"),
    [
        ("y = Sigmoid (z)", 1, lambda z: expit(z[:, 1:])),
        ("y = Sigmoid (z)", 3, expit),
        ("y = Tanh (z)", 3, np.tanh),
        ("p = Softmax (z)  y = Log (p)", 3, lambda z: log_softmax(z, axis=1)),
        ("p = Sigmoid (z)  y = Softmax (p)", 3, lambda z: softmax(expit(z), axis=1)),
    ],
)
def test_a_classifier_s_outputs_are_its_scores(path, rows, ending, outputs, link):
    write(path, TABLE, f"z = MatMul (x, W)  {ending}", W=(4, outputs))
    model = axoncore.import_onnx(path, rows)
    assert not model.network.layers
    assert_agrees(model, rows, oracle(path, rows), link)


@pytest.mark.parametrize("extreme", [30, 999, 99999])
@pytest.mark.parametrize("outputs", [1, 3])
def test_one_extreme_value_costs_the_others_nothing(path, rows, caplog, extreme, outputs):
    body = "a = MatMul (x, W)  s = Sum (a, c, c)  b = Relu (s)  y = MatMul (b, V)"
    write(path, TABLE, body, W=(4, 8), c=(8,), V=(8, outputs))
    sample = rows[:500].copy()
    sample[7, 2] = extreme
    got, wanted = axoncore.predict(axoncore.import_onnx(path, sample), rows), oracle(path, rows)
    if outputs == 1:
        assert np.sqrt(np.mean((got.labels - wanted[:, 0]) ** 2)) < 0.015 * wanted.std()
    else:
        assert np.mean(got.labels == wanted.argmax(axis=1)) >= 0.995
    if extreme != 999:
        assert ("Rare values of 'feature 2'" in caplog.text) == (extreme > 999)


def test_an_if_on_a_shape_takes_its_branch(path, rows):
    body = """
        s = Shape <start = 1> (x)  same = Equal (s, four)
        y = If (same) <then_branch = a () => (float[b, 3] p) { p = MatMul (x, W) },
                       else_branch = b () => (float[b, 3] q) { q = MatMul (x, V) }>
    """
    write(path, TABLE, body, four=[4], W=(4, 3), V=(4, 3))
    assert_agrees(axoncore.import_onnx(path, rows), rows, oracle(path, rows))


def test_near_ties_count_towards_the_risk(rng):
    wanted = np.column_stack([np.zeros(20_000), rng.normal(size=20_000)])
    for noise in (0.003, 0.03):
        got = wanted + rng.normal(size=wanted.shape) * noise
        changed = np.mean(got.argmax(axis=1) != wanted.argmax(axis=1))
        assert risk(wanted[:300], got[:300]) == pytest.approx(changed, rel=0.6)
        assert (risk(wanted[:300], got[:300]) > MAX_RECURRENT_RISK) == (noise > 0.01)
