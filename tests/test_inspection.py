"""What `inspect` measures, against streams that are fed one step at a time."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import axoncore
from axoncore.model import golden, precision
from axoncore.model.errors import CompileError, SettingsError
from axoncore.model.golden import Golden
from axoncore.model.model import Model, Scaling
from axoncore.model.network import Network
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences, Windows

from .model.networks import model_of, random_gated, random_inputs, random_layer, random_reflectron

PLAIN = {"polarized": False, "recurrent": False}
LAYERS = {
    "polarized recurrent tanh": lambda rng, n: random_layer(rng, n, 4, mu=0.5),
    "relu": lambda rng, n: random_layer(rng, n, 4, activation="relu", **PLAIN),
    "multiplicative N2S": lambda rng, n: random_reflectron(rng, n, 4, 2, mixing="multiplicative"),
    "additive S2S": lambda rng, n: random_reflectron(rng, n, 4, 1, layer="full"),
    "GRU": lambda rng, n: random_gated(rng, n, 4, "gru"),
    "LSTM": lambda rng, n: random_gated(rng, n, 4, "lstm"),
    "LSTM with peepholes": lambda rng, n: random_gated(rng, n, 4, "lstm, peepholes"),
}


def stepped(model, inputs):
    """For each row of the report, all its float values and all its integer ones, in real units."""
    compiled, rows = model.compiled, {}
    for sequence in inputs:
        real, integer = Reference(model.network), Golden(compiled.graph)
        for x in sequence[:, None]:
            whole = compiled.quantise(x)[0]
            outputs = real.feed(x)[0], integer.feed(whole)[0] * compiled.output_step
            pairs = {"inputs": (x[0], whole[0] * compiled.input_steps)}
            registers = integer.read_state()
            for k, state in enumerate(real.read_state()):
                if state.cell.size:
                    at, step = compiled.cells[k]
                    pairs[f"layer {k + 1} cells"] = state.cell, registers[at].a * step
                got = registers[compiled.layer_ends[k]].a * compiled.layer_steps[k]
                pairs[f"layer {k + 1}"] = state.a, got
            for name, pair in (pairs | {"readout": outputs}).items():
                rows.setdefault(name, []).append(pair)
    return {name: np.swapaxes(pairs, 0, 1) for name, pairs in rows.items()}


@pytest.mark.parametrize("kind", LAYERS)
def test_ranges_and_errors_of_every_kind_of_layer(rng, kind, monkeypatch):
    monkeypatch.setattr(precision, "_PART_VALUES", 100)  # several parts, of several batches
    monkeypatch.setattr(golden, "_BATCH_VALUES", 12)
    model = model_of(rng, LAYERS[kind](rng, 3), LAYERS[kind](rng, 4))
    inputs = random_inputs(rng, 3, count=12, longest=6)
    result, wanted = axoncore.inspect(model, list(inputs)), stepped(model, inputs)
    assert result.layers[0].kind.startswith(kind)
    assert [part.name for part in result.precision] == list(wanted)
    for part, (real, got) in zip(result.precision, wanted.values(), strict=True):
        assert np.isclose(np.abs(real).max(axis=0), part.peak).any()
        assert part.rms_error == pytest.approx(np.sqrt(np.mean((got - real) ** 2)))
        assert part.largest_error == pytest.approx(np.abs(got - real).max())
        share = np.linalg.norm(got - real) / np.linalg.norm(real)
        assert part.relative_error == pytest.approx(share) and share < 0.1
        assert 0 < part.range_used < 1 and 2 < part.bits_used <= part.bits


@pytest.fixture
def linear():
    """A regression with no hidden layer, as an import may be. Its inputs reach 8 and 200."""
    network = Network(layers=(), readout_weights=np.array([[1.0, 0]]), readout_bias=np.zeros(1))
    return Model.compile(
        network,
        Scaling(np.array([10.0, 0]), np.array([2.0, 1])),
        Sequences.table(np.array([[12.0, 100]])),
        labels=("y",),
        sequential=False,
        target=Scaling(np.zeros(1), np.ones(1)),
        training={"source": "import"},
    )


def test_the_fullest_input_is_reported_in_deviations(linear):
    inputs, readout = axoncore.inspect(linear, [[10 - 2 * 12, 150], [10, 0]]).precision
    assert (inputs.peak, inputs.bits_used, inputs.saturations) == (12, 17, 1)
    assert (inputs.limit, inputs.range_used) == pytest.approx((8, 1.5))
    assert (inputs.largest_error, readout.largest_error) == pytest.approx((4, 4), abs=0.02)
    assert readout.relative_error == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x", [[10, 0], [1e308, -1e308]])
def test_nothing_and_too_much_stay_finite(cli, linear, x):
    linear.save("m")
    np.savez("x.npz", x=[x])
    assert "readout" in cli("inspect", "m", "x.npz", "--plot", "a.png").stdout
    rows = json.loads(cli("inspect", "m", "x.npz", "--json").stdout)["precision"]
    assert all(value is not None for row in rows for value in row.values())


def test_a_cell_that_outgrows_its_format_shows(rng):
    layer = replace(random_gated(rng, 1, 2, "lstm"), bias=np.full(8, 12.0))  # it counts the steps
    result = axoncore.inspect(model_of(rng, layer), np.zeros((1, 180, 1)))
    _, cells, state, _ = result.precision
    assert (cells.peak, cells.range_used) == pytest.approx((180, 2), rel=0.01)
    assert state.saturations >= cells.saturations > 0
    assert cells.relative_error > 0.3 and state.relative_error < 0.01


def test_the_compiler_blames_the_layer_where_the_error_jumps(rng):
    chaotic = random_layer(rng, 4, 30, recurrent_weights=rng.normal(0, 1, (30, 30)))
    layers = LAYERS["relu"](rng, 2), chaotic, LAYERS["relu"](rng, 30)
    with pytest.raises(CompileError, match="most of all through layer 2"):
        model_of(rng, *layers, inputs=random_inputs(rng, 2, 100, 40), weight_bits=None)


def test_the_text_the_json_and_the_plot_agree(cli, rng, monkeypatch):
    model = model_of(rng, LAYERS["LSTM"](rng, 3), LAYERS["relu"](rng, 4))
    model.save("m")
    np.savez("x.npz", x=rng.normal(size=(5, 9, 3)))
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a, **k: (figures.append(a[0]), save(*a, **k)))
    text = cli("inspect", "m", "--data", "x.npz", "--plot", "a.png").stdout
    rows = json.loads(cli("inspect", "m", "x.npz", "--json").stdout)["precision"]
    assert imread("a.png").std() > 0.05

    lines = text.split("on the data")[1].splitlines()[1:]
    (held, used), (errors,) = (axes.containers for axes in figures[0].axes)
    for row, line, *bars in zip(rows, lines, held, used, errors, strict=False):
        numbers = line.removeprefix(row["name"]).replace("%", "e-2").replace(" of ", " ").split()
        keys = "peak limit range_used bits_used bits rms_error largest_error relative_error"
        wanted = [row[key] for key in (*keys.split(), "saturations")]
        assert list(map(float, numbers)) == pytest.approx(wanted, rel=0.005)
        ends = [bar.get_x() + bar.get_width() for bar in bars]
        assert ends == pytest.approx([row["limit"], row["peak"], row["relative_error"]])
    assert len(rows) == len(errors) == 5


def test_memory_does_not_grow_with_the_windows(rng, monkeypatch):
    monkeypatch.setattr(precision, "_PART_VALUES", 1 << 12)
    model, values = model_of(rng, LAYERS["relu"](rng, 4)), rng.normal(size=(2000, 4))

    def peak(count):
        windows = Windows(values, np.full(count, 100), np.arange(count))
        tracemalloc.start()
        try:
            precision.measure(model.network, model.compiled, windows)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) < 1.2 * peak(50)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--plot a.png", "give inspect some DATA"),
        ("iris --plot a.txt", "name a .png"),
        ("iris --data iris", "Give DATA once"),
        ("--window 3", "--window describes data"),
    ],
)
def test_mistakes_are_named(cli, linear, words, message):
    linear.save("m")
    assert message in cli("inspect", "m", *words.split(), status=2).stderr


def test_the_plot_needs_data(linear, tmp_path):
    with pytest.raises(SettingsError, match="give inspect some DATA"):
        axoncore.plot_inspection(axoncore.inspect(linear), tmp_path / "a.png")
