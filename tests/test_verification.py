"""The board's top level equals the golden model, and `verify` notices when it does not."""

import json

import numpy as np
import pytest

import axoncore
from axoncore.device import Device
from axoncore.model import arithmetic
from axoncore.model import formats as f
from axoncore.model.errors import MismatchError
from axoncore.sim import board as simulation
from axoncore.targets import Target

from .model.networks import model_of, random_inputs, random_layer


def test_random_networks_match_in_all_their_state():
    result = axoncore.verify_random(16, deep=True)
    assert (result.mismatches, result.first_difference) == (0, None)
    assert result.steps > 200 and result.saturations > 200


@pytest.mark.slow
def test_a_polarized_recurrent_layer_of_256_neurons_fits_and_matches(rng):
    model = model_of(rng, random_layer(rng, 12, 256), classes=9)
    result = axoncore.verify(model, list(random_inputs(rng, 12, count=3, longest=50)), deep=True)
    assert (result.samples, result.mismatches) == (3, 0)


@pytest.mark.parametrize("inputs", [512, 513, 1018])
def test_rows_longer_than_one_instruction_match(rng, inputs):
    model = model_of(rng, random_layer(rng, inputs, 2))
    assert axoncore.verify(model, rng.normal(0, 1, (1, 3, inputs))).mismatches == 0


def test_one_stream_of_48_polarized_neurons_takes_at_most_240_cycles(rng):
    model = model_of(rng, random_layer(rng, 4, 48))
    result = axoncore.bench(model, streams=1)
    assert (result.streams, result.weight_bits, result.measured_on) == (1, (8, 8), "simulation")
    assert 2592 / 16 < result.cycles_per_step <= 240
    assert result.latency_cycles > result.cycles_per_step
    extreme = axoncore.bench(model, np.full((1, 1, 4), -1e9), streams=1)
    assert extreme.cycles_per_step == result.cycles_per_step


def test_the_cycle_counter_agrees_with_the_simulator_s_clock(rng):
    graph = model_of(rng, random_layer(rng, 4, 48)).compiled.graph
    with Target("sim").connect() as link:
        device, board, elapsed = Device(link, graph), link.pipe, []
        for steps in (100, 1100):
            start = board.cycles
            elapsed.append(
                np.array([device.replay([np.zeros(4, int)], steps), board.cycles - start])
            )
    counted, simulated = elapsed[1] - elapsed[0]
    assert counted == pytest.approx(simulated, abs=200)  # the replies wait for a bit time


@pytest.mark.parametrize(
    ("function", "what"),
    [("tanh", "a[0]"), ("centroid", "c[0]"), ("decay", "v[0]"), ("normalize", "p's heading")],
)
def test_deep_names_the_first_difference(small_model, vowels, monkeypatch, function, what):
    right = getattr(arithmetic, function)
    monkeypatch.setattr(arithmetic, function, lambda *arguments: right(*arguments) + 1)
    result = axoncore.verify(small_model, vowels, limit=2, deep=True)
    first = result.first_difference
    assert (result.mismatches, first.golden - first.target) == (2, 1)
    assert str(first).startswith(f"sample 0, step 0, layer 1, {what}: the target has")


@pytest.mark.slow
def test_edited_rtl_is_rebuilt_and_fails(cli, small_model, small_model_file, monkeypatch, tmp_path):
    command = ["verify", small_model_file, "japanese-vowels:test", "--limit", 3, "--json"]
    assert json.loads(cli(*command).stdout)["mismatches"] == 0
    # The golden model made its own copy on import, so only the RTL's table changes.
    monkeypatch.setattr(f, "TANH_TABLE", f.TANH_TABLE ^ 1)
    monkeypatch.setattr(simulation, "_fingerprint", simulation.fingerprint)  # as a new process has
    report = json.loads(cli(*command, status=1).stdout)
    assert report["mismatches"] == 3
    assert report["first_difference"]["what"].startswith("output")
    assert "random network" in cli("verify", "--random", 5, status=1).stdout
    with pytest.raises(MismatchError):
        axoncore.bench(small_model, streams=1)


@pytest.mark.slow
def test_waveform_shows_the_engine_at_work(cli, small_model_file, tmp_path):
    cli(
        "verify", small_model_file, "japanese-vowels", "--limit", 1, "--deep", "--waveform", "a.vcd"
    )
    text = (tmp_path / "a.vcd").read_text()
    assert "$scope module centroid" in text
    code = next(line.split()[3] for line in text.splitlines() if " mass [" in line)
    assert sum(line.endswith(f" {code}") for line in text.splitlines()) > 11
