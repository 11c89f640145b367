"""Files that PyTorch's two exporters write, against onnxruntime.

`make exporters` runs these. With `pytest -s`, the trained networks print their figures.
"""

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax
from torch import nn

import axoncore

from .importing.graphs import assert_agrees, assert_verifies, oracle, session

pytestmark = pytest.mark.filterwarnings("ignore")
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])

PICKS = {
    "last": lambda y, h: y[:, -1],
    "state": lambda y, h: h[-1],
    "squeezed": lambda y, h: h.squeeze(0),
    "mean": lambda y, h: y.mean(dim=1),
    "pool": lambda y, h: nn.functional.adaptive_avg_pool1d(y.transpose(1, 2), 1).flatten(1),
    "every": lambda y, h: y,
    "viewed": lambda y, h: y.reshape(-1, y.size(2)),
}


class Recurrent(nn.Module):
    def __init__(self, kind, pick, sizes=(4, 8, 3), zeros=False, dense=False, **options):
        super().__init__()
        inputs, units, outputs = sizes
        self.pick, self.zeros = PICKS[pick], zeros
        self.before = nn.Sequential(*[nn.Linear(inputs, inputs), nn.ReLU()] * dense)
        self.core = getattr(nn, kind)(inputs, units, **{"batch_first": True} | options)
        hidden = [nn.Dropout(), nn.Linear(units, units), nn.Tanh()] * dense
        self.after = nn.Sequential(*hidden, nn.Linear(units, outputs))

    def forward(self, x, h=None, c=None):
        core, handed = self.core, h is not None
        if self.zeros:
            h = c = torch.zeros(core.num_layers, x.size(0), core.hidden_size)
        lstm = isinstance(core, nn.LSTM)
        y, state = core(self.before(x), (h, c) if lstm and h is not None else h)
        y = y if core.batch_first else y.transpose(0, 1)
        y = self.after(self.pick(y, state[0] if lstm else state))
        return (y, state) if handed else y


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def export(tmp_path):
    def export(module, dynamo, *shapes, open_axes=()):
        path, examples = tmp_path / "net.onnx", tuple(map(torch.zeros, shapes))
        axes = {axis: f"size{axis}" for axis in open_axes}
        sizes = {"dynamic_shapes": (axes,)} if dynamo else {"dynamic_axes": {"x": axes}}
        options = {"dynamo": dynamo, "input_names": ["x"], "verbose": False}
        torch.onnx.export(module.eval(), examples, path, **options, **sizes if axes else {})
        return path

    return export


# Those with open axes come first: after a fixed length, dynamo keeps that for the same layer.
@both_exporters
@pytest.mark.parametrize(
    ("kind", "pick", "batch", "open_axes", "options"),
    [
        ("LSTM", "last", 2, (0, 1), {"zeros": True, "num_layers": 2}),
        ("GRU", "mean", 2, (0, 1), {}),
        ("GRU", "squeezed", 2, (0,), {"bias": False}),
        ("RNN", "state", 2, (0,), {"num_layers": 2, "zeros": True}),
        ("LSTM", "state", 1, (), {"batch_first": False, "num_layers": 2}),
        ("LSTM", "every", 2, (), {"dense": True}),
        ("LSTM", "pool", 1, (), {"bias": False}),
        ("GRU", "last", 1, (), {"dense": True}),
        ("GRU", "viewed", 2, (), {"num_layers": 2, "dropout": 0.2}),
        ("RNN", "last", 1, (), {"dense": True}),
        ("RNN", "mean", 2, (), {"nonlinearity": "relu", "batch_first": False, "bias": False}),
    ],
)
def test_a_recurrent_network(export, rng, dynamo, kind, pick, batch, open_axes, options):
    axes = (0, 1, 2) if options.get("batch_first", True) else (1, 0, 2)
    x = (rng.normal(size=(1000, 6, 4)) * 2 + 0.5).astype(np.float32)
    shape = x[:batch].transpose(axes).shape
    path = export(Recurrent(kind, pick, **options), dynamo, shape, open_axes=open_axes)
    model, runtime = axoncore.import_onnx(path, x[:300]), session(path)
    batches = x[300:].reshape(-1, batch, 6, 4)
    wanted = np.array([runtime.run(None, {"x": each.transpose(axes)})[0] for each in batches])
    assert_agrees(model, x[300:], wanted.reshape(700, -1, 3)[:, -1])


@both_exporters
@pytest.mark.parametrize(("kind", "steps"), [("LSTM", 1), ("GRU", 6)])
def test_states_as_inputs_and_outputs(export, rng, dynamo, kind, steps):
    module, x = Recurrent(kind, "last", num_layers=2), rng.normal(size=(500, 6, 4))
    states = [(2, 1, 8)] * (2 if kind == "LSTM" else 1)
    model = axoncore.import_onnx(export(module, dynamo, (1, steps, 4), *states), x)
    assert_agrees(model, x, module(torch.tensor(x).float()).detach().numpy())


@both_exporters
@pytest.mark.parametrize("outputs", [1, 3])
def test_an_mlp(export, rng, dynamo, outputs):
    x = rng.normal(size=(1500, 2, 3)) * [1, 10, 100] + 50
    module = nn.Sequential(
        *(nn.Flatten(), nn.BatchNorm1d(6, momentum=1), nn.Linear(6, 16), nn.BatchNorm1d(16)),
        *(nn.ReLU(), nn.Dropout(), nn.Linear(16, 8, bias=False), nn.Sigmoid()),
        *(nn.Linear(8, outputs), nn.LogSoftmax(dim=1) if outputs > 1 else nn.Sigmoid()),
    )
    module(torch.tensor(x).float())
    path, rows = export(module, dynamo, (2, 2, 3), open_axes=[0]), x.reshape(-1, 6)
    model = axoncore.import_onnx(path, rows[:500])
    link = (lambda z: log_softmax(z, axis=1)) if outputs > 1 else (lambda z: expit(z[:, 1:]))
    assert_agrees(model, rows[500:], oracle(path, x[500:]), link)
    assert_verifies(model, rows)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_a_trained_network(export, vowels, kind):
    data, module = (
        axoncore.load_data("japanese-vowels:train"),
        Recurrent(kind, "every", (12, 32, 9)),
    )
    x = nn.utils.rnn.pad_sequence([torch.tensor(each).float() for each in data.x], True)
    ends, y = torch.tensor(data.inputs.lengths - 1), torch.tensor(np.unique_inverse(data.y)[1])
    optimiser = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(x)[range(len(y)), ends], y).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1)
        optimiser.step()
    path = export(module, False, (1, 20, 12), open_axes=(0, 1))
    model = axoncore.import_onnx(path, "japanese-vowels")
    runtime = session(path)
    wanted = np.array([runtime.run(None, {"x": np.float32([s])})[0][0, -1] for s in vowels.x])
    assert_agrees(model, vowels, wanted)
    same = axoncore.predict(model, vowels).outputs.argmax(axis=1) == wanted.argmax(axis=1)
    print(f"{kind}: bits {model.calibration.weight_bits}, {same.sum()} of {len(same)} agree")
    assert_verifies(model, vowels)
    assert model.training["accuracy"] > 0.8
    if kind == "LSTM":
        assert model.calibration.weight_bits == (8, 8)
        cycles = axoncore.bench(model, streams=1).cycles_per_step
        print(f"{cycles} cycles a step")
        assert cycles <= 600


@both_exporters
def test_a_bidirectional_layer_is_refused(export, rng, dynamo):
    module = Recurrent("LSTM", "state", bidirectional=True)
    with pytest.raises(axoncore.AxoncoreError, match=r"\(LSTM\) is 'bidirectional'"):
        axoncore.import_onnx(export(module, dynamo, (1, 6, 4)), rng.normal(size=(9, 6, 4)))
