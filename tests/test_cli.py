import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore import console
from axoncore.studies.splits import quiet

from .model.networks import model_of, random_layer


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_table_from_training_to_the_engine(cli):
    iris = axoncore.load_data("iris")
    x = np.column_stack([iris.x * [1, 1e6, 1e-6, 1] + [1e9, 0, 0, 0], np.full(150, 0.1)])
    np.savez("iris.npz", x=x, y=iris.y)
    report = json.loads(cli("train", "mlp", "--data", "iris.npz", "--hidden", "8", "--json",
                            "--set", "activation=relu", "-o", "m").stdout)  # fmt: skip
    assert (report["parameters"], report["samples"], report["test_samples"]) == (75, 120, 30)
    assert report["accuracy"] >= 0.9

    golden = cli("predict", "m", "iris.npz", "--raw").stdout
    assert list(table(golden)[0]) == ["prediction", "out_0", "out_1", "out_2"]
    assert np.mean([row["prediction"] for row in table(golden)] == iris.y) > 0.95
    assert cli("predict", "m", "iris.npz", "--raw", "--on", "sim", "--streams", 4).stdout == golden
    lines = "".join(",".join(map(str, row)) + "\n" for row in x.tolist())
    assert cli("predict", "m", "-", "--raw", stdin=lines).stdout == golden

    report = json.loads(cli("verify", "m", "iris.npz", "--limit", 50, "--json").stdout)
    assert (report["samples"], report["mismatches"], report["float_agreement"]) == (50, 0, 1)
    report = json.loads(cli("bench", "m", "--json").stdout)
    assert (report["clock_hz"], report["streams"]) == (48_000_000, 8)
    assert report["cycles_per_step"] < report["cycles_by_streams"]["1"] < report["latency_cycles"]


def test_long_sequences_get_a_mean_readout(cli):
    command = [
        "train",
        "rnn",
        "--data",
        "basic-motions",
        "--set",
        "epochs=100",
        "-o",
        "m",
        "--json",
    ]
    report = json.loads(cli(*command).stdout)
    assert report["settings"]["readout"] == "mean"
    assert report["accuracy"] >= 0.9


def test_stdin_is_answered_line_by_line(small_model, small_model_file, vowels):
    command = [sys.executable, "-m", "axoncore", "predict", small_model_file, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        answers = []
        for step in vowels.x[0]:
            print(*step, sep=",", file=run.stdin, flush=True)
            answers += [run.stdout.readline().strip() for _ in range(1 if answers else 2)]
    with axoncore.Stream(small_model) as stream:
        assert answers == ["prediction", *stream.feed(vowels.x[0]).labels]


def test_saturation_is_shown(cli, small_model_file):
    np.savez("loud.npz", x=np.full((1, 2, 12), 1e6))
    assert "Saturated: 24 input values" in cli("predict", small_model_file, "loud.npz").stderr
    for command in ("verify", "inspect"):
        assert "24 input values" in cli(command, small_model_file, "loud.npz").stdout


def test_inspect(cli, small_model_file):
    text = cli("inspect", small_model_file).stdout
    assert "11 polarized recurrent tanh" in text and "fits the icebreaker" in text
    report = json.loads(cli("inspect", small_model_file, "--json").stdout)
    assert report["boards"]["icebreaker"]["usage"]["polarized neurons"]["needed"] == 17


@pytest.mark.parametrize(
    ("label", "cell"), [("=1+1", "'=1+1"), ("-1", "-1"), ('a,"b"', 'a,"b"'), ("[/x]", "[/x]")]
)
def test_labels_stay_text(cli, rng, label, cell):
    model = model_of(rng, random_layer(rng, 1, 2), readout_bias=np.array([50.0, 0]))
    replace(model, labels=(label, "other")).save("m")
    assert table(cli("predict", "m", "-", stdin="1\n").stdout) == [{"prediction": cell}]
    assert label in cli("inspect", "m").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify large japanese-vowels", "too large: it needs 300 polarized neurons"),
        ("bench large", "too large"),
        ("predict large japanese-vowels --on sim", "too large"),
        ("predict damaged japanese-vowels", "'damaged' is damaged"),
        ("inspect missing", "no model file 'missing'"),
        ("predict small nan.npz", "NaN at sequence 0, step 0, feature 0"),
        ("predict small basic-motions", "6 features but the model takes 12"),
        ("predict small flat.npz", "no time axis"),
        ("predict small nothing.ts", "'nothing.ts' is neither"),
        ("predict small japanese-vowels --on fpga", "'fpga' is not a target"),
        ("predict small japanese-vowels --on sim --streams 9", "1 to 8 streams, not 9"),
        ("verify small japanese-vowels --on golden", "'golden' has no engine"),
        ("verify small japanese-vowels --limit 0", "limit must be 1 or more"),
        ("verify small japanese-vowels --waveform none/a.vcd", "No such file"),
        ("verify small", "Give MODEL and DATA"),
        ("bench small --on float", "'float' has no engine"),
        ("build arty", "no board 'arty'"),
        ("build none.toml", "Cannot read the board file 'none.toml'"),
        ("build ulx3s-25f --baud 12000000", "9,600 to 3,000,000 baud"),
        ("emulate icebreaker --baud 12", "Choose a baud rate"),
        ("bench small --on icebreaker", "use --on board"),
        ("bench", "Give MODEL"),
        ("bench small --suite", "or else --suite"),
        ("bench small --plot small", "name a .png"),
        ("bench small --on ./small", "is not a serial port"),
        ("bench small --on ./ttyUSB9", "plug the board in"),
        ("verify small japanese-vowels --on board --waveform a.vcd", "needs a simulated board"),
        ("train rnn --data flat.npz -o m", "no labels"),
        ("train rnn --data iris --test wine -o m", "13 features but the model takes 4"),
        ("train rnn --data iris --set epochs -o m", "KEY=VALUE"),
        ("train rnn --data iris -o none/m", "a folder that exists"),
        ("train rnn --data flat.npz -o flat.npz", "is the data"),
        ("train polarized --data iris --set eta=0.001 -o m", "raise eta"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(cli, rng, small_model, tmp_path, command, message):
    small_model.save("small")
    (tmp_path / "damaged").write_bytes((tmp_path / "small").read_bytes()[:-9])
    model_of(rng, random_layer(rng, 12, 300)).save("large")
    np.savez("nan.npz", x=np.full((1, 2, 12), np.nan))
    np.savez("flat.npz", x=np.zeros((5, 12)))
    result = cli(*command.split(), status=2)
    assert result.stdout == ""
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_labels_match_in_any_case_and_unknown_ones_are_named(cli, rng):
    model = model_of(rng, random_layer(rng, 1, 2), readout_bias=np.array([50.0, 0]))
    replace(model, labels=("Up", "Down")).save("m")
    np.savez("a.npz", x=np.zeros((4, 1, 1)), y=["UP", "up", "down", "left"])
    result = cli("verify", "m", "a.npz", "--json")
    assert json.loads(result.stdout)["accuracy"] == 0.5
    assert "such as 'left'" in result.stderr


def test_training_says_what_looks_wrong(cli):
    np.savez("a.npz", x=np.ones((50, 2)), y=["usual"] * 45 + ["rare"] * 5)
    notes = cli("train", "rnn", "--data", "a.npz", "--set", "epochs=50", "-o", "m").stderr
    for note in ("never vary: 0, 1", "give x[..., None]", "held-out data: class rare"):
        assert note in notes


def test_progress_reaches_a_log_file_while_a_study_holds_back_messages(capsys, monkeypatch):
    monkeypatch.setattr(console, "_QUIET_S", -1)
    with console.progress() as progress, quiet():
        progress("Running the study", 1, 4)
    assert capsys.readouterr().err == "Running the study: 25%\n"
