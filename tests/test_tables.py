"""A user's table, from training to each target. Three small models serve all the tests."""

import io
import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from sklearn import metrics

import axoncore
from axoncore.model import sequences
from axoncore.model.errors import DataError

from .model.networks import model_of, random_layer


def frame_of(result):
    frame = pd.read_csv(io.StringIO(result.stdout), dtype=str)
    for name in frame:
        with suppress(ValueError):
            frame[name] = frame[name].map(float)  # exactly
    return frame


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"H{k}" for k in range(300)],
            "area (m2)": rng.uniform(30, 200, 300).round(1),
            "damp": rng.uniform(0, 1e-4, 300),
            "town": rng.choice(["Ayr", "Ely", "Rye"], 300),
        }
    )
    price = 1e6 + 2000 * frame["area (m2)"] - 1e9 * frame.damp + 5e4 * (frame.town == "Ely")
    return frame.assign(price=price.round())


@pytest.fixture(scope="module")
def pricer(houses):
    return axoncore.train("mlp", houses, label="Price", hidden=8, epochs=60)


@pytest.fixture(scope="module")
def log():
    """Two machines take turns to write a row. The second misses a beat."""
    rng, k = np.random.default_rng(0), np.arange(600)
    state = k // 60 % 3
    frame = pd.DataFrame({"machine": np.array(["m1", "=m2"])[k % 2]})
    frame["time"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(k // 2, "s")
    frame["level"] = (state + rng.normal(0, 0.3, 600)).round(3)
    return frame.assign(state=np.array(["idle", "busy", "hot"])[state]).drop(index=21)


@pytest.fixture(scope="module")
def watcher(log):
    columns = {"label": "state", "sequence": "machine", "time": "time", "window": 5, "stride": 2}
    return axoncore.train("rnn", log, hidden=6, epochs=30, **columns)


@pytest.fixture
def files(cli, houses, pricer, log, watcher):
    pricer.save("pricer")
    watcher.save("watcher")
    houses.to_csv("houses.csv", index=False)
    log.to_csv("log.csv", index=False)


def test_regression_is_in_real_units_on_every_target(cli, files, houses, pricer):
    assert pricer.training["task"] == "regression" and pricer.training["r2"] > 0.98
    golden = cli("predict", "pricer", "houses.csv", "--raw")
    found = frame_of(golden)
    assert list(found) == ["prediction", "row", "id", "out_0"]
    assert list(found.id) == list(houses.id) and (found.prediction == found.out_0).all()
    assert metrics.r2_score(houses.price, found.prediction) > 0.98
    assert cli("predict", "pricer", "houses.csv", "--raw", "--on", "sim").stdout == golden.stdout
    assert cli("predict", "pricer", "-", "--raw", stdin=houses.to_csv()).stdout == golden.stdout
    with axoncore.Stream(pricer) as stream:
        assert (stream.feed(houses).labels == found.prediction).all()

    real = axoncore.predict(pricer, houses, on="float").labels
    report = json.loads(cli("verify", "pricer", "houses.csv", "--json").stdout)
    assert (report["mismatches"], report["accuracy"]) == (0, None)
    assert 0 < report["float_difference"] < 0.011
    for prefix, got in (("", found.prediction), ("float_", real)):
        oracles = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
        for name, oracle in zip(("rmse", "mae", "r2"), oracles, strict=True):
            assert report[prefix + name] == pytest.approx(oracle(houses.price, got))
    assert "town=ely" in cli("inspect", "pricer", "houses.csv").stdout


def test_the_model_file_holds_no_rows_or_ids(files, tmp_path):
    assert b"H17" not in (tmp_path / "pricer").read_bytes()
    assert b"m1" not in (tmp_path / "watcher").read_bytes()


def test_columns_are_matched_by_name(cli, files, houses, pricer):
    wanted = axoncore.predict(pricer, houses).labels
    other = houses.iloc[:, ::-1].assign(price="unknown", extra="x").drop(columns="id")
    other = other.rename(columns={"area (m2)": "AREA"}).assign(town=houses.town.str.upper())
    other.to_csv("other.csv", sep=";", decimal=",")
    assert (frame_of(cli("predict", "pricer", "other.csv")).prediction == wanted).all()
    loaded = axoncore.load_data(houses[houses.town != "Ayr"], label="price")
    assert (axoncore.predict(pricer, loaded).labels == wanted[houses.town != "Ayr"]).all()

    houses.rename(columns={"area (m2)": "area (ft2)"}).to_csv("feet.csv")
    for data, stdin in (("feet.csv", None), ("-", houses.drop(columns="area (m2)").to_csv())):
        message = cli("predict", "pricer", data, stdin=stdin, status=2).stderr
        assert "no column 'area (m2)'" in message


def test_empty_cells_and_new_categories_are_answered_and_named(cli, files, pricer):
    result = cli("predict", "pricer", "-", stdin="id,town,damp,area\n@A1,Oban,0,n/a\n")
    by_position = axoncore.predict(pricer, [[pricer.schema.features[0].fill, 0, 0, 0, 0]])
    assert frame_of(result).values.tolist() == [[by_position.labels[0], 1, "'@A1"]]
    assert "'Oban'" in result.stderr and "1 empty cell" in result.stderr


def test_windows_from_a_file_in_parts_and_live(cli, files, log, watcher, monkeypatch):
    windows, last_rows = [], []
    rows = log.reset_index(drop=True)
    second = rows[rows.machine == "=m2"]
    for run in (rows[rows.machine == "m1"], second[:10], second[10:]):
        for start in range(0, len(run) - 4, 2):
            windows.append(run[["level"]].to_numpy()[start : start + 5])
            last_rows.append(run.index[start + 4] + 1)
    wanted = axoncore.predict(watcher, windows)

    monkeypatch.setattr(sequences, "_PART_STEPS", 1)
    found = frame_of(cli("predict", "watcher", "log.csv", "--raw"))
    assert (found.filter(like="out_") == wanted.outputs).all(axis=None)
    assert list(found.last_row) == last_rows and set(found.machine) == {"m1", "'=m2"}
    live = frame_of(cli("predict", "watcher", "-", "--raw", stdin=log[:80].to_csv(sep="\t")))
    assert live.equals(found[found.last_row <= 80].sort_values("last_row", ignore_index=True))

    truth, names = rows.state[np.array(last_rows) - 1], list(watcher.labels)
    report = json.loads(cli("verify", "watcher", "log.csv", "--json").stdout)
    assert report["mismatches"] == 0 and report["accuracy"] > 0.85
    matrix = metrics.confusion_matrix(truth, wanted.labels, labels=names)
    assert report["confusion"] == matrix.tolist()
    recall = metrics.recall_score(truth, wanted.labels, labels=names, average=None)
    assert report["recall"] == pytest.approx(dict(zip(names, recall, strict=True)))


def test_times_that_would_hide_a_gap_are_refused(cli, files, log, watcher):
    with pytest.raises(DataError, match="learnt from dates"):
        axoncore.predict(watcher, log.assign(time=45352 + log.index // 2 / 86400))
    message = cli("predict", "watcher", "-", stdin=log[::-1].to_csv(), status=2).stderr
    assert "line 4" in message and "order of time" in message


def test_live_sequences_keep_their_own_state(cli, log, watcher):
    model = replace(watcher, schema=structs.replace(watcher.schema, window=None))
    model.save("m")
    live = frame_of(cli("predict", "m", "-", "--raw", stdin=log[:30].to_csv()))
    whole = [part[["level"]].to_numpy() for _, part in log[:30].groupby("machine")]
    last = live.groupby("machine").last().filter(like="out_")
    assert len(live) == 30 and (last == axoncore.predict(model, whole).outputs).all(axis=None)


def test_the_command_says_what_it_did(cli, houses):
    dear = houses.assign(price=np.where(houses.price > 1.2e6, "dear", "cheap"), floor=1)
    dear[:200].to_csv("a.csv", index=False)
    dear[200:].iloc[:, ::-1].to_csv("b.tsv", sep="\t")
    words = "train mlp --data a.csv --test b.tsv --label price --hidden 4 --set epochs=30 -o m"
    result = cli(*words.split())
    for note in ("'id': an id", "'town': 3 categories", "'floor': ignored: constant"):
        assert note in result.stderr
    found = frame_of(cli("predict", "m", "b.tsv")).prediction
    matrix = metrics.confusion_matrix(dear.price[200:], found)
    assert matrix.trace() > 90 and "on 100 held out" in result.stdout
    shown = [line.split()[2:] for line in result.stdout.splitlines()[-2:]]
    assert (np.array(shown, int) == matrix).all()


def test_a_model_without_names_reads_a_csv_by_position(cli, rng):
    model = replace(model_of(rng, random_layer(rng, 3, 4)), sequential=False)
    model.save("m")
    x = rng.normal(0, 1, (5, 3))
    wanted = axoncore.predict(model, x).outputs
    for frame in (pd.DataFrame(x), pd.DataFrame(x, columns=list("abc")).assign(label=1, note="x")):
        frame.to_csv("a.csv")
        found = frame_of(cli("predict", "m", "a.csv", "--raw")).filter(like="out_")
        assert (found == wanted).all(axis=None)
    frame.assign(d=2.5).to_csv("a.csv")
    assert "4 columns of numbers" in cli("predict", "m", "a.csv", status=2).stderr
    cli("predict", "m", "a.csv", "--ignore", "d")


def test_a_built_in_table_has_names(cli, rng):
    iris = axoncore.load_data("iris")
    model = replace(model_of(rng, random_layer(rng, 4, 4)), sequential=False, schema=iris.schema)
    model.save("m")
    names = ["Sepal.Length", "Sepal.Width", "petal_length", "PetalWidth"]
    frame = pd.DataFrame(iris.x[:9], columns=names).iloc[:, ::-1]
    wanted = axoncore.predict(model, iris.x[:9]).outputs
    assert (axoncore.predict(model, frame).outputs == wanted).all()
    live = frame_of(cli("predict", "m", "-", "--raw", stdin=frame.to_csv()))
    assert list(live) == ["prediction", "out_0", "out_1"]
    assert (live.filter(like="out_") == wanted).all(axis=None)
