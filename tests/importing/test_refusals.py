"""What cannot run faithfully, and files that are damaged or too large."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

import axoncore
from axoncore.importing import conversion
from axoncore.importing.reading import MAX_BYTES, MAX_NODES

from .graphs import recurrent, write

TABLE = "float[b, 4] x"


def assert_refused(path, data, cause):
    start = time.process_time()
    with pytest.raises(axoncore.AxoncoreError, match=cause):
        axoncore.import_onnx(path, data)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("op", "details", "cause"),
    [
        ("GRU", {"attributes": 'direction = "reverse"'}, "'cell' .GRU. is 'reverse'"),
        ("LSTM", {"attributes": 'direction = "bidirectional"'}, "'cell'.* is 'bidirectional'"),
        ("LSTM", {"attributes": "clip = 3.0"}, "'cell'.* clip"),
        ("LSTM", {"attributes": "input_forget = 1"}, "'cell'.* input_forget"),
        ("GRU", {"attributes": 'activations = ["HardSigmoid", "Tanh"]'}, "'cell'.* activations"),
        ("RNN", {"attributes": 'activations = ["Sigmoid"]'}, "'cell'.* activations"),
        ("RNN", {"attributes": "novelty = 1"}, "'cell'.* malformed.*novelty"),
        ("GRU", {"more": ', "", h', "h": (1, 1, 6)}, "'cell'.* not zero"),
        ("GRU", {"more": ", n", "n": np.array([2], np.int32)}, "'cell'.* sequence_lens"),
        (
            "GRU",
            {"more": ", n", "inputs": "float[b, t, 4] x, int32[b] n"},
            "'cell'.* sequence_lens",
        ),
        ("GRU", {"W": (1, 18, 5)}, "'cell'.* W of shape"),
        ("GRU", {"R": np.full((1, 18, 6), np.nan)}, "'cell'.* NaN or an infinity in 'R'"),
        ("LSTM", {"tail": "v = Squeeze (C, zero)"}, "'v'.* cells"),
        ("RNN", {"tail": "v = Gather (Y, k)", "k": 0}, "'y'.* is of step 0"),
        ("RNN", {"tail": "v = Gather (Y, k)", "k": 4}, "'y'.* is of step 4"),
        ("RNN", {"tail": "v = Gather <axis = 1> (H, k)", "k": -1}, "one result for each sample"),
        ("RNN", {"tail": "v = ReduceMean (H, one)"}, "'v'.* mean of something other"),
        ("RNN", {"tail": "m = ReduceMean (Y, zero)  v = Relu (m)"}, "'v'.* after the mean"),
        ("RNN", {"tail": "m = ReduceMean (Y, zero)  v = Tanh (m)"}, "'u'.* Tanh after a mean"),
        ("RNN", {"tail": "v = ReduceMax (Y, zero)"}, "'v' .ReduceMax. is not an operator"),
        (
            "RNN",
            {"tail": "a = Squeeze (Y, one)  b, v = RNN <hidden_size = 6> (a, R, R, , , H)"},
            "'b'.* not zero",
        ),
    ],
)
def test_a_recurrent_graph(path, sequences, op, details, cause):
    assert_refused(recurrent(path, op, **details), sequences, cause)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = LeakyRelu (x)", "'y' .LeakyRelu. is not an operator"),
        ("y = my.Relu (x)", "my.Relu. is not an operator"),
        ("y = Sqrt (x)", "'y' .Sqrt. is not an operator"),
        ("y = Mul (x, x)", "'y' .Mul. multiplies"),
        ("a = Relu (x)  y = Add (a, x)", "'y' .Add. .*skip connection"),
        ("a = Relu (x)  y = Concat <axis = 1> (a, x)", "several layers"),
        ("a = Softmax (x)  y = MatMul (a, W)", "'y'.* Softmax, which must be last"),
        ("y = Softmax <axis = 0> (x)", "'y'.* different samples"),
        ("a = Cast <to = 7> (x)  y = Cast <to = 1> (a)", "'a'.* rounds the data to int64"),
        ("y = Dropout (x, half, yes)", "'y'.* eval"),
        ("y = Div (x, nothing)", "'y'.* NaN or infinite"),
        ("y = Identity (W)", "depends on no input"),
        ("a = Add (x, y)  y = Relu (a)", "'a'.* reads 'y', which nothing before it gives"),
        ("a = ConstantOfShape (huge)  y = Add (x, a)", "'a'.* over the limit"),
        ("y = Expand (x, huge)", "'y'.* over the limit"),
        ("y = Tile (x, huge)", "'y'.* over the limit"),
    ],
)
def test_a_graph_for_a_table(path, rows, body, cause):
    tensors = {"W": (4, 3), "half": 0.5, "yes": True, "nothing": 0.0, "huge": [1 << 30, 1 << 30]}
    assert_refused(write(path, TABLE, body, **tensors), rows, cause)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ("float[1000000000, 4] x", "batch or a length of over"),
        ("float[60000, 60000, 4] x", "over the limit"),
        ("float[b, 1000000000] x", "over the limit"),
        ("float[b, f] x", "fixed number of features"),
        ("float16[b, 4] x", "node 'y' .Relu. reads 'x'.* 32-bit or 64-bit"),
    ],
)
def test_a_declared_input(path, rows, inputs, cause):
    assert_refused(write(path, inputs, "y = Relu (x)"), rows, cause)


def test_several_targets(path, rows):
    write(path, TABLE, "y = MatMul (x, W)", W=(4, 3))
    assert_refused(path, axoncore.load_data(rows, rows[:, 0]), "3 outputs.* one target")


def test_a_misreading_is_caught_on_the_data(path, rows, monkeypatch):
    write(path, TABLE, "a = Sigmoid (x)  y = MatMul (a, W)", W=(4, 3))
    monkeypatch.setattr(conversion, "_on_tanh", lambda signal, weights, bias: (weights, bias))
    assert_refused(path, rows, "differs from its output 'y'")


def test_files_that_are_no_model_or_too_large(path, rows):
    whole = write(path, TABLE, "y = MatMul (x, W)", W=(4, 3)).read_bytes()
    for content in (b"", b"a,b\n1,2\n", b"PK\x03\x04" + bytes(99), whole[:-9], whole[:40]):
        path.write_bytes(content)
        assert_refused(path, rows, "not an ONNX file" if content else "empty")
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert_refused(path, rows, "over the limit of 16 MiB")
    assert_refused(path.parent, rows, "no ONNX file")

    model = onnx.load_from_string(whole)
    for size, cause in ((1 << 40, "its tensors have over"), (5, "does not fit its shape")):
        model.graph.initializer[0].dims[0] = size
        onnx.save(model, path)
        assert_refused(path, rows, cause)
    model.graph.node.extend([model.graph.node[0]] * MAX_NODES)
    onnx.save(model, path)
    assert_refused(path, rows, "over 10,000 nodes")


def test_flipped_bits_never_crash(path, sequences, rng):
    whole = recurrent(path, "RNN").read_bytes()
    for bit in rng.choice(8 * len(whole), 150):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        with suppress(axoncore.AxoncoreError):
            axoncore.import_onnx(path, sequences[:8])


def test_external_data_must_lie_beside_the_file(cli, tmp_path, rows):
    (tmp_path / "inner").mkdir()
    path, data = tmp_path / "inner/net.onnx", tmp_path / "inner/weights"
    model = onnx.load(write(path, TABLE, "y = MatMul (x, W)", W=(4, 3)))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    whole = data.read_bytes()
    np.savez("x.npz", x=rows)
    cli("import", path, "--data", "x.npz", "-o", "m")
    for source in (path, data, "x.npz"):
        assert (
            "somewhere else"
            in cli("import", path, "--data", "x.npz", "-o", source, status=2).stderr
        )

    data.write_bytes(whole[:-1])
    assert_refused(path, rows, "'weights' does not hold the tensor 'W'")
    data.unlink()
    assert_refused(path, rows, "'weights', which is missing")
    Path("weights").write_bytes(whole)
    data.symlink_to(tmp_path / "weights")
    assert_refused(path, rows, "not a file beside it")
    model.graph.initializer[0].external_data[0].value = "../weights"
    path.write_bytes(model.SerializeToString())
    assert_refused(path, rows, "not a file beside it")

    before = Path("m").read_bytes()
    assert "Cannot import" in cli("import", path, "--data", "x.npz", "-o", "m", status=2).stderr
    assert Path("m").read_bytes() == before
