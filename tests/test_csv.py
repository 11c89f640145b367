"""Reading tables. Nothing here trains: the splits that training would get are checked."""

import io

import numpy as np
import pandas as pd
import pytest

from axoncore import load_data
from axoncore.data import delimited, training_splits
from axoncore.model import sequences
from axoncore.model.errors import AxoncoreError, DataError

CLEAN = """\
site,temp,load,label
north,12.5,1200.5,walk
south,-3.25,15,run
north,0.125,3400,walk
south,7,8,run
"""
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
X = [[1, 0, 12.5, 1200.5], [0, 1, -3.25, 15], [1, 0, 0.125, 3400], [0, 1, 7, 8]]


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def splits(source, task="auto", **columns):
    return training_splits(source, None, task, 0, **columns)


def rows_of(data):
    pairs = zip(data.origin["first_row"], data.origin["last_row"], strict=True)
    return {row for first, last in pairs for row in range(first, last + 1)}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200").replace("3400", "3.400"),
        EUROPEAN.replace("1200", "1\u202f200"),
        "sep=;\n" + EUROPEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        CLEAN.replace("1200.5", '"$1,200.50"').replace("3400", '"3,400"'),
        CLEAN.replace("-3.25", "(3.25)").replace("0.125", "12.5%").replace(",15,", ",1.5E1,"),
        CLEAN.replace("-3.25", "\u22123.25")
        .replace("north,0", "NORTH.,0")
        .replace("8,run", "8,Run"),
        CLEAN.replace("site,temp,load,label", "Site,TEMP,Load ,LABEL"),
        "Walks, runs; and more\nExported,2024-03-01\n\n" + CLEAN,
        "Where,Readings,,\n" + CLEAN,
        "# " + CLEAN,
        CLEAN.replace("label\n", "label\n,degC,kg,\n"),
        CLEAN.replace("label\n", "label\n,-,-,\n"),
        CLEAN.replace("south,7", "site,temp,load,label\nsouth,7"),
        CLEAN + "Total,16.375,4623.5,\n",
        CLEAN + ",16.375,4623.5,SUM\nAverage:,4,1156,\n",
    ],
)
@pytest.mark.parametrize("label", [None, "label"])
def test_a_file_as_people_save_it(write, text, label):
    data = load_data(write(text, "data.TXT"), label=label)
    assert data.x.tolist() == X
    assert data.y.tolist() == ["walk", "run"] * 2
    assert data.origin["row"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("12.5", "12.5x"), "line 2, has '12.5x' in 'temp', .* --category"),
        ("Title\n\n" + CLEAN.replace("7,", "#DIV/0!,"), "line 7, has '#DIV/0!'"),
        (CLEAN.replace("7,", "inf,"), "line 5, has 'inf'"),
        (CLEAN.replace("7,", "7_0,"), "line 5, has '7_0'"),
        (CLEAN.replace("12.5", "12,5"), "line 2, has 5 cells where the table has 4"),
        (CLEAN[:-7], "line 5, has 2 cells"),
        (CLEAN.replace("walk", '"walk', 1), "line 2, is not CSV"),
        (CLEAN.replace("load", "temp"), "2 columns named 'temp'"),
        (CLEAN.replace("label", "gait"), "--label; it has 'site', 'temp', 'load', 'gait'"),
        ("a;label\n1.200;x\n15;y\n", "line 2, has '1.200' in 'a', whose mark may be"),
        ('a,label\n"1,200",x\n15,y\n', "line 2, has '1,200'"),
        ("a,label\n1 kg,x\n2 kg,y\n3 kg,x\n", "line 2, has '1 kg' .* unit"),
        ("a,label\n1,0.5\n3,1.5\n2,lost\n", "line 4, has 'lost' in 'label'"),
        ("a,label\n", "no rows"),
        ("", "no table"),
    ],
)
def test_a_mistake_is_named_with_its_line(write, text, message):
    with pytest.raises(DataError, match=message):
        splits(write(text))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": "gait"}, "no column 'gait', only 'site'"),
        ({"label": "site", "sequence": "Site"}, "two roles"),
        ({"window": 0}, "from 1"),
        ({"window": 5}, "at most 4 rows"),
        ({"stride": 2}, "go with --window"),
        ({"time": "site"}, "line 2, has 'north'"),
        ({"lable": "site"}, "no keyword 'lable'"),
    ],
)
def test_options_that_do_not_fit_are_refused(write, columns, message):
    with pytest.raises(AxoncoreError, match=message):
        splits(write(CLEAN), **columns)


def test_the_decimal_mark_can_be_named(write):
    path = write("a;label\n1.200;x\n15;y\n")
    assert [load_data(path, decimal=mark).x[0, 0] for mark in ".,"] == [1.2, 1200]


def test_numbers_are_read_exactly_across_blocks_and_without_a_header(write, rng):
    x = rng.normal(0, 1, (6000, 3)) * [1e-9, 1, 1e12]
    np.savetxt(text := io.StringIO(), np.column_stack([x, x[:, 0] > 0]), delimiter=",")
    data = load_data(write(text.getvalue()), label="column4")
    assert (data.x == x).all() and (data.y == (x[:, 0] > 0)).all()


def test_each_kind_of_column_in_a_file_sorted_by_class(write, rng):
    n = 90
    frame = pd.DataFrame(
        {
            "CustomerID": rng.permutation(9999)[:n],
            "n": np.cumsum(rng.integers(1, 4, n)),
            "batch": np.arange(n) // 7,
            "tick": np.cumsum(rng.uniform(0, 1, n)),
            "time": rng.uniform(0, 9, n),
            "when": pd.date_range("2024-01-01", periods=n).strftime("%d %b %Y"),
            "remark": [f"it was seen by number {k}" for k in range(n)],
            "firmware": 3,
            "nothing": np.nan,
            "reaction time": rng.uniform(0, 1, n),
            "NO": rng.integers(0, 9, n),
            "fault": rng.choice(["none", "Leak", None], n),
            "label": np.repeat([5, 7, 9], n // 3),
        }
    )
    for source in (write(frame), frame):
        training, held_out = splits(source)
        assert training.schema.inputs == [
            "reaction time",
            "NO",
            "fault=",
            "fault=leak",
            "fault=none",
        ]
        assert list(training.notes["columns"]) == list(frame)
        assert held_out.y.tolist() == [5] * 6 + [7] * 6 + [9] * 6
    asked = splits(frame, number="tick", category=["firmware", "batch"], ignore=["NO", "fault"])
    assert [f.name for f in asked[0].schema.features] == ["batch", "tick", "reaction time"]


def test_nothing_is_fitted_on_the_held_out_part(write, rng):
    frame = pd.DataFrame({"day": range(50), "a": rng.normal(0, 1, 50), "b": 1.0})
    frame = frame.assign(kind=["p", "q"] * 20 + ["late"] * 10, label=[0, 0, 1, 1, 0] * 10)
    frame.loc[40:, ["a", "b"]] += 100
    frame.loc[[3, 45], "a"] = np.nan
    training, held_out = splits(write(frame.sample(frac=1, random_state=0)), time="day")
    assert sorted(map(int, held_out.origin["day"])) == list(range(40, 50))
    assert training.schema.inputs == ["a", "kind=p", "kind=q"]
    assert held_out.x[held_out.origin["day"] == "45"].tolist() == [[frame.a[:40].median(), 0, 0]]


def test_the_rows_of_one_subject_stay_on_one_side(rng):
    frame = pd.DataFrame({"patient_id": np.arange(100) % 20, "a": rng.normal(0, 1, 100)})
    training, held_out = splits(frame.assign(label=frame.patient_id % 2))
    assert len(held_out) == 20
    assert not set(training.origin["patient_id"]) & set(held_out.origin["patient_id"])


@pytest.mark.parametrize(
    ("values", "task", "found"),
    [
        (np.arange(300) % 3, "auto", "classification"),
        (np.arange(300) % 26, "auto", "classification"),
        (np.arange(300), "auto", "regression"),
        (np.arange(300) % 3 / 2, "auto", "regression"),
        (np.arange(300) % 3, "regression", "regression"),
        (np.arange(300) % 3 / 2, "classification", "classification"),
    ],
)
def test_classes_or_amounts(rng, values, task, found):
    x = rng.normal(0, 1, (300, 1))
    for source in (load_data(x, values), pd.DataFrame({"a": x[:, 0], "label": values})):
        assert splits(source, task)[0].task == found


def test_many_repeated_whole_numbers_are_classes_in_arrays_and_amounts_in_tables(rng):
    x, ages = rng.normal(0, 1, (300, 1)), np.arange(300) % 50 + 18
    assert splits(load_data(x, ages))[0].task == "classification"
    assert splits(pd.DataFrame({"a": x[:, 0], "label": ages}))[0].task == "regression"


def test_scattered_rows_make_sequences_in_order_of_time(write):
    text = "run,t,a,label\nb,10,4,\na,2,2,up\nb,9,3,down\na,1,1,up\nc,1,9,\n"
    data = load_data(write(text), sequence="run", time="t")
    assert [x.tolist() for x in data.x] == [[[3], [4]], [[1], [2]]]
    assert data.y.tolist() == ["down", "up"]
    assert [data.origin[k].tolist() for k in ("run", "last_row")] == [["b", "a"], [1, 2]]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%S+01:00", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M",
     "%d %b %Y %H:%M", "%Y/%m/%d %H:%M", "%s"],
)  # fmt: skip
def test_windows_take_their_last_label_and_span_no_gap(write, rng, form, caplog):
    hours = np.array([0, 1, 2, 3, 4, 5, 7, 8, 10, 11, 12, 13]) * 6
    times = (pd.Timestamp("2024-01-11") + pd.to_timedelta(hours, "h")).strftime(form)
    a, y = rng.normal(0, 1, 12), list("pqrpqrpqrpqr")
    data = load_data(write(pd.DataFrame({"time": times, "a": a, "label": y})), window=3, stride=2)
    assert [x[:, 0].tolist() for x in data.x] == [a[k : k + 3].tolist() for k in (0, 2, 8)]
    assert data.y.tolist() == [y[2], y[4], y[10]]
    assert "shorter than the window of 3: line 8" in caplog.text


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "02/02/2024", "03/02/2024"], "line 3, .* day may be first or second"),
        (["23:59:58", "23:59:59", "00:00:00"], "line 4, .* next day"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "line 4, has '2024-02-30'"),
        (["1", "", "3"], "line 3, has nothing in 'time'"),
    ],
)
def test_doubtful_times_are_refused(write, times, message):
    with pytest.raises(DataError, match=message):
        load_data(write(pd.DataFrame({"time": times, "a": [1, 3, 2]})), time="time", window=2)


@pytest.mark.parametrize(
    ("run_length", "sequence", "how"),
    [
        (20, None, "the last in time"),
        (200, None, "the last in time of each class"),
        (20, "ten", "whole groups by 'ten'"),
        (200, "two", "the last in time of each recording"),
    ],
)
def test_held_out_windows_share_no_row_with_training(rng, run_length, sequence, how):
    k = np.arange(400)
    frame = pd.DataFrame({"a": rng.normal(0, 1, 400), "label": k // run_length % 2})
    if sequence:
        frame[sequence] = k // {"ten": 40, "two": 200}[sequence]
    training, held_out = splits(frame, window=8, sequence=sequence)
    assert training.notes["held_out"] == how
    assert not rows_of(training) & rows_of(held_out)
    assert set(training.y) == set(held_out.y) == {0, 1}
    assert 0.15 < len(held_out) / (len(training) + len(held_out)) < 0.25
    with pytest.raises(DataError, match="Windows overlap"):
        training.split(0)


def test_windows_hold_each_row_once_and_limits_are_named(write, rng, monkeypatch):
    path = write(pd.DataFrame({"a": rng.normal(0, 1, 1000), "label": np.arange(1000) % 2}))
    assert load_data(path, window=100).inputs.values.shape == (1000, 1)
    monkeypatch.setattr(sequences, "MAX_VALUES", 5000)
    with pytest.raises(DataError, match="longer --stride"):
        splits(path, window=100)
    monkeypatch.setattr(delimited, "MAX_CELLS", 1000)
    with pytest.raises(DataError, match="split it up"):
        load_data(path)


def test_ts_with_a_target_is_regression(write):
    data = load_data(write("@targetLabel true\n@data\n1,2:3\n4,5:-6e1\n", "a.ts"))
    assert (data.task, data.y.tolist()) == ("regression", [3, -60])
