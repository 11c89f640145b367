"""Which rows, columns and held-out part a table gives. Nothing here trains."""

import logging

import numpy as np
import pandas as pd
import pytest

from axoncore import load_data
from axoncore.data import training_splits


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
