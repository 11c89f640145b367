"""Which rows, columns and held-out part a table gives. Nothing here trains."""

import logging

import numpy as np
import pandas as pd
import pytest

from axoncore import load_data
from axoncore.data import training_splits
from axoncore.model.errors import DataError
from axoncore.model.settings import make_settings
from axoncore.training import settings_for


def splits(source, **columns):
    return training_splits(source, None, "auto", 0, **columns)


def warnings_in(caplog):
    return "\n".join(each.getMessage() for each in caplog.records if each.levelname == "WARNING")


def log_of(times):
    """`a` tells the rows apart."""
    return pd.DataFrame({"millis": times, "a": np.arange(len(times)) + 0.5})


def rows_in(frame, **columns):
    return [x[:, 0].astype(int).tolist() for x in load_data(frame, number="a", **columns).x]


TICKS = np.arange(20) * 20


@pytest.mark.parametrize(
    "times",
    [
        np.r_[TICKS + 103, TICKS + 111],
        np.r_[TICKS, TICKS],
        np.r_[TICKS, TICKS + 290],
        [f"09:{k:02}:{second:02}" for second in (0, 7) for k in range(20)],
    ],
)
def test_no_window_mixes_the_runs_of_a_clock_that_restarts(times, caplog):
    wanted = [list(range(k, k + 4)) for k in (*range(17), *range(20, 37))]
    assert rows_in(log_of(times), window=4) == wanted
    assert "'millis' starts again in 1 place, from row 21 on" in warnings_in(caplog)
    assert rows_in(log_of(times)[::-1], window=4, time="millis") == wanted


def test_a_restart_in_one_sequence_leaves_the_others_sorted():
    frame = log_of(np.r_[TICKS, TICKS + 5, 0, 40, 20]).assign(run=["p"] * 40 + ["q"] * 3)
    assert rows_in(frame, sequence="run", time="millis") == [list(range(40)), [40, 42, 41]]


@pytest.mark.parametrize(
    "order",
    [
        np.random.default_rng(0).permutation(40),
        np.r_[39:-1:-1],
        np.r_[20:40, :20],
        np.r_[:10, 11, 10, 12:20, 23:35, 20:23, 35:40],
    ],
)
def test_rows_that_are_only_out_of_order_are_sorted(order, caplog):
    caplog.set_level(logging.INFO, "axoncore")
    frame = log_of(np.arange(40) * 20).iloc[order]
    assert rows_in(frame, window=40, time="millis") == [list(range(40))]
    assert "Sorting the rows by 'millis'" in caplog.text and not warnings_in(caplog)


@pytest.mark.parametrize("rising", [True, False])
@pytest.mark.parametrize("label", ["amount > 300", "amount > 55", "amount * 2.5"])
@pytest.mark.parametrize("decimals", [2, 0, -1])
def test_a_table_sorted_by_its_best_feature_keeps_it(rng, rising, label, decimals):
    frame = pd.DataFrame({"amount": rng.lognormal(4, 1, 200).round(decimals), "a": rng.random(200)})
    frame = frame.assign(label=frame.eval(label)).sort_values("amount", ascending=rising)
    assert splits(frame)[0].schema.inputs == ["amount", "a"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("b", np.delete(np.arange(105), [3, 30, 31, 60, 90])),
        ("b", np.arange(100) / 50),
        ("ticket number", np.arange(100) ** 2),
        ("elapsed", np.arange(100) ** 2),
        ("id", np.arange(100) ** 2),
    ],
)
def test_dropping_numbers_is_a_warning(rng, name, values, caplog):
    frame = pd.DataFrame({name: values, "a": rng.random(100), "label": np.arange(100) // 50})
    assert splits(frame, ignore=name)[0].schema.inputs == ["a"] and not warnings_in(caplog)
    assert splits(frame)[0].schema.inputs == ["a"]
    assert f"Column '{name}'" in warnings_in(caplog)


def test_a_rare_class_alone_does_not_put_labels_in_order(rng):
    k = np.arange(200)
    frame = pd.DataFrame({"wear": rng.random(200).cumsum(), "a": rng.random(200)})
    assert splits(frame.assign(label=k % 30 == 9), window=2)[0].schema.inputs == ["wear", "a"]
    assert splits(frame.assign(label=k // 30 % 2), window=2)[0].schema.inputs == ["a"]


ROWS = np.arange(1600)


@pytest.mark.parametrize(
    ("net", "changes", "labels", "columns", "readout"),
    [
        ("rnn", {}, np.sin(ROWS), {"window": 64}, "last"),
        ("polarized", {}, ROWS // 40 % 2, {"window": 64}, "last"),
        ("rnn", {}, ROWS // 32 % 2 + ROWS // 800, {"window": 64, "stride": 64}, "last"),
        ("rnn", {}, ROWS % 700 == 100, {"window": 64}, "last"),
        ("rnn", {}, ROWS // 800, {"window": 64}, "mean"),
        ("rnn", {}, ROWS // 64 % 2, {"window": 64, "stride": 64}, "mean"),
        ("rnn", {}, ROWS // 100 / 7, {"sequence": "run"}, "mean"),
        ("rnn", {"readout": "mean"}, np.sin(ROWS), {"window": 64}, "mean"),
        ("mlp", {}, np.sin(ROWS), {"window": 64}, "mean"),
    ],
)
def test_the_readout_follows_a_label_that_changes(rng, net, changes, labels, columns, readout):
    frame = pd.DataFrame({"a": rng.random(1600), "run": ROWS // 100, "label": labels})
    training = splits(frame, **columns)[0]
    assert settings_for(make_settings(net, changes), training).readout == readout


def visits(rng, name, form="P{}", count=70):
    who = np.arange(3 * count) % count
    frame = pd.DataFrame({name: map(form.format, who * 7), "a": rng.random(len(who))})
    return frame.assign(label=who % 2)


def shared(name, training, held_out):
    return set(training.origin[name]) & set(held_out.origin[name])


@pytest.mark.parametrize(
    ("name", "form", "count", "columns"),
    [
        ("who", "Ann Lee{}", 70, {}),
        ("name", "P{}", 20, {}),
        ("patient_no", "{}", 20, {}),
        ("SubjectNr", "{}", 20, {}),
        ("Customer Number", "C{}", 20, {}),
        ("userid", "{}", 20, {}),
        ("ward", "{}.5", 3, {"group": "Ward"}),
    ],
)
def test_groups_are_no_features_and_stay_on_one_side(rng, name, form, count, columns):
    training, held_out = splits(
        visits(rng, name, form, count).assign(label=rng.random(3 * count)), **columns
    )
    assert training.schema.inputs == ["a"] and not shared(name, training, held_out)
    assert training.notes["held_out"] == f"whole groups by '{name}'"


def test_the_surest_group_is_taken_and_a_kind_of_customer_is_a_feature(rng):
    frame = visits(rng, "patient_no").assign(customer=["new", "regular"] * 105)
    frame.insert(0, "town", [f"T{k // 3}" for k in range(210)])
    training, held_out = splits(frame)
    assert training.schema.inputs == ["a", "customer=new", "customer=regular"]
    assert not shared("patient_no", training, held_out)
    assert not shared("town", *splits(frame, group="town"))


def test_rows_with_no_id_are_no_group(rng):
    frame = visits(rng, "user", count=20)
    frame.loc[frame.index % 20 >= 5, "user"] = ""
    assert shared("user", *splits(frame)) == {""}


def test_groups_in_a_table_with_times(rng, caplog):
    frame = visits(rng, "patient", count=20).assign(day=range(60))
    training, held_out = splits(frame, time="day")
    assert set(held_out.origin["patient"]) == {f"P{7 * k}" for k in range(16, 20)}
    assert not shared("patient", training, held_out) and not warnings_in(caplog)

    frame["label"] = frame.day % 3
    assert not shared("patient", *splits(frame, time="day", group="patient"))
    assert splits(frame, time="day")[0].notes["held_out"] == "the last in time"
    assert "12 of the 12 held-out ids in 'patient' also occur in training" in warnings_in(caplog)


def test_a_group_holds_whole_recordings(rng):
    k = np.arange(200)
    frame = pd.DataFrame({"run": k // 10, "site": k // 50, "a": rng.random(200)})
    frame["label"] = frame.run % 2
    held_out = splits(frame, sequence="run", group="site")[1]
    assert len(held_out) == 5 and len({int(run) // 5 for run in held_out.origin["run"]}) == 1
    with pytest.raises(DataError, match=r"row 51.* changes within a recording"):
        splits(frame, window=4, group="site")


def test_group_is_an_option_of_training_alone(cli):
    assert "--group" in cli("train", "--help").stdout
    assert "--group" not in cli("predict", "--help").stdout
