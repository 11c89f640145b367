from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import axoncore
from axoncore.model.errors import DataError, SettingsError
from axoncore.targets import open_runner

from .model.networks import model_of, random_layer

every_target = pytest.mark.parametrize("on", ["float", "golden", "sim"])
COUNT = 3


def assert_same(got, wanted, on):
    assert got.outputs.shape == wanted.outputs.shape
    np.testing.assert_allclose(got.outputs, wanted.outputs, rtol=0, atol=1e-9 * (on == "float"))
    assert got.clipped_inputs == wanted.clipped_inputs
    if on != "float":
        assert np.array_equal(got.labels, wanted.labels)


def lone_streams(model, on):
    return [axoncore.Stream(model, on=on if on == "float" else "golden") for _ in range(COUNT)]


@pytest.fixture(params=["mean", "last", "lstm", "stateless", "table", "polarized table"])
def model(request, small_model, rng):
    kind = request.param
    if kind == "mean":
        return small_model
    if kind == "lstm":
        return axoncore.train("lstm", "japanese-vowels", hidden=5, epochs=0)
    has_state = kind in ("last", "polarized table")
    layer = random_layer(rng, 3, 5, recurrent=has_state, polarized=has_state)
    return replace(model_of(rng, layer), sequential="table" not in kind)


@every_target
def test_each_stream_answers_as_a_lone_one(model, rng, on):
    lone = lone_streams(model, on)
    with axoncore.Streams(model, COUNT, on=on) as streams:
        for steps, reset in [(1, []), (4, [1]), (0, []), (150, [0, 2]), (2, [None]), (3, [])]:
            x = rng.normal(0, 1, (COUNT, steps, model.network.inputs))
            x[1, :2, 0] = 1e6
            answers = streams.feed(x[:, 0] if steps == 1 else x)
            wanted = [stream.feed(piece) for stream, piece in zip(lone, x, strict=True)]
            for pair in zip(answers, wanted, strict=True):
                assert_same(*pair, on)
            assert {each.saturations for each in answers} == {sum(w.saturations for w in wanted)}
            for stream in reset:
                streams.reset(stream)
                for each in lone if stream is None else [lone[stream]]:
                    each.reset()


@pytest.mark.parametrize("on", ["float", "golden"])
def test_a_software_runner_leaves_the_later_streams_as_they_are(small_model, rng, on):
    x = (
        rng.normal(0, 1, (COUNT, 6, 12))
        if on == "float"
        else rng.integers(-999, 999, (COUNT, 6, 12))
    )
    with open_runner(small_model, on, None, COUNT) as runner:
        runner.reset_stream(2)
        pieces = [runner.feed(x[0, :1])[None], runner.feed_streams(x[:, 1:3])]
        pieces += [runner.feed_streams(x[:2, 3:4]), runner.feed_streams(x[:, 4:])]
    for stream, steps in enumerate([range(6), range(1, 6), [1, 2, 4, 5]]):
        got = np.vstack([piece[stream] for piece in pieces if stream < len(piece)])
        with open_runner(small_model, "float" if on == "float" else "golden", None) as alone:
            np.testing.assert_allclose(got, alone.feed(x[stream, steps]), rtol=0, atol=1e-9)


def test_the_golden_model_takes_more_streams_than_an_engine(small_model, vowels):
    x = vowels.inputs.values[:2000].reshape(100, 20, 12)
    answers = axoncore.Streams(small_model, 100).feed(x)
    assert np.array_equal(
        [a.outputs[-1] for a in answers], axoncore.predict(small_model, x).outputs
    )


def test_a_frame_has_a_row_for_each_stream(rng):
    frame = pd.DataFrame({"area": rng.uniform(30, 200, 60), "town": rng.choice(["A", "E"], 60)})
    model = axoncore.train("mlp", frame.assign(price=frame.area * 2.5), label="price", epochs=1)
    answers = axoncore.Streams(model, COUNT).feed(frame[["town", "area"]][:COUNT])
    assert [a.labels[0] for a in answers] == list(axoncore.predict(model, frame[:COUNT]).labels)


@every_target
def test_bad_input_changes_nothing(small_model, rng, on):
    x = rng.normal(0, 1, (COUNT, 2, 12))
    holed = x.copy()
    holed[2, 1, 7] = np.nan
    with axoncore.Streams(small_model, COUNT, on=on) as streams:
        for piece, message in [
            (holed, "stream 2 has NaN at sample 1, feature 7"),
            (x[:, :, :5], "5 features but the model takes 12"),
            (x[:2], "must be 3 streams"),
            (x[0, 0], "must be 3 streams"),
            ([x[0], x[1], x[2, :1]], "differ in shape"),
            ([["a"] * 12] * COUNT, "not an array of real numbers"),
        ]:
            with pytest.raises(DataError, match=message):
                streams.feed(piece)
        for stream in (-1, COUNT, 1.0, True):
            with pytest.raises(SettingsError, match="from 0 to 2"):
                streams.reset(stream)
        for got, lone, piece in zip(streams.feed(x), lone_streams(small_model, on), x, strict=True):
            assert_same(got, lone.feed(piece), on)


@pytest.mark.parametrize("count", [0, -1, 2.0, True, None])
def test_a_bad_count_is_refused(small_model, count):
    with pytest.raises(SettingsError, match="count must be"):
        axoncore.Streams(small_model, count)


def test_each_stream_s_piece_is_matched_by_name(rng):
    table = pd.DataFrame({"a": rng.normal(size=80), "b": 100 * rng.normal(size=80)})
    model = axoncore.train("mlp", table.assign(y=table.a > 0), label="y", epochs=3)
    swapped, wanted = table[["b", "a"]], axoncore.Stream(model).feed(table[:4]).outputs
    rows = [swapped.iloc[k] for k in range(4)]
    for pieces in ([table[:2], swapped[2:4]], [rows[:2], rows[2:]], swapped[:2].to_dict("records")):
        got = np.vstack([each.outputs for each in axoncore.Streams(model, 2).feed(pieces)])
        assert np.array_equal(got, wanted[: len(got)])
