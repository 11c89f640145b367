import numpy as np
import pytest
from sktime.datasets import load_from_tsfile

from axoncore import load_data
from axoncore.data import files
from axoncore.data.builtin import archive_path
from axoncore.data.lines import read_steps
from axoncore.model.errors import DataError

TS = """\
# Two sequences
@problemName Small
@classLabel true Up Down
@data
1,2,3:4,5,6:Up
-1.5,2e1:0,7:Down
"""


def ts(tmp_path, text, encoding="utf-8"):
    (tmp_path / "data.TS").write_bytes(text.encode(encoding))
    return load_data(tmp_path / "data.TS")


@pytest.mark.parametrize("name", ["JapaneseVowels", "BasicMotions"])
def test_ts_reader_agrees_with_sktime(name):
    frame, labels = load_from_tsfile(str(archive_path(name, "TEST")))
    ours = load_data(archive_path(name, "TEST"))
    assert [label.lower() for label in ours.y] == list(labels)
    for sequence, (_, row) in zip(ours.x, frame.iterrows(), strict=True):
        assert (sequence == np.stack(list(row), axis=1)).all()


@pytest.mark.parametrize(
    "text",
    [
        TS,
        "\ufeff" + TS.replace("\n", "\r\n"),
        TS.replace("\n", "\n\n").replace(",", " , "),
        TS.replace("@classLabel true", "@CLASSLABEL True").replace("@data", "@DATA"),
        "A title\n" + TS.replace(":Up", ":UP"),
        TS.replace("2e1:0,7", "2e1,?:0,7,NaN"),
    ],
)
def test_ts_as_people_save_it(tmp_path, text):
    data = ts(tmp_path, text)
    assert [x.tolist() for x in data.x] == [[[1, 4], [2, 5], [3, 6]], [[-1.5, 0], [20, 7]]]
    assert data.y.tolist() == ["Up", "Down"]


def test_ts_with_time_stamps(tmp_path):
    text = "@timeStamps true\n@classLabel true a\n@data\n(-1,1.5),(0.5,2):(-1,3),(0.5,4):a\n"
    assert ts(tmp_path, text).x[0].tolist() == [[1.5, 3], [2, 4]]
    for old, new in (("-1,", "7,"), ("(0.5,2)", "(noon,2)"), ("(0.5,4)", "(9,4)")):
        with pytest.raises(DataError, match=r"line 4, needs .* rising numbers"):
            ts(tmp_path, text.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1,2,3", "1,?,3", "line 5, has a missing value"),
        ("1,2,3", "1;2;3", "line 5, has something other than numbers"),
        ("1,2,3", "1,2", "line 5, .* same number of steps"),
        (":0,7", "", "line 6, has 1 features"),
        (":Down\n", "\n", "line 6, ends in '0,7'"),
        ("@data", "", "no @data line"),
    ],
)
def test_ts_mistakes_name_their_line(tmp_path, old, new, message):
    with pytest.raises(DataError, match=message):
        ts(tmp_path, TS.replace(old, new))


def test_ts_in_another_encoding_says_so(tmp_path):
    with pytest.raises(DataError, match="not UTF-8"):
        ts(tmp_path, TS, "utf-16")


def test_npz_with_padding_capitals_and_byte_labels(tmp_path):
    x = np.array([[[1], [2]], [[3], [np.nan]]], np.float32)
    np.savez_compressed(tmp_path / "a.npz", X=x, Y=[[b"a"], [b"b"]], lengths=[2, 1])
    data = load_data(tmp_path / "a.npz")
    assert [x.tolist() for x in data.x] == [[[1], [2]], [[3]]]
    assert data.y.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": [[1]]}, "no array named x, only data"),
        ({"x": [[[1, 2], [3, np.nan]]]}, "NaN at sequence 0, step 1, feature 1"),
        ({"x": [[1], [np.inf]]}, "an infinity at sample 1"),
        ({"x": [1, 2]}, r"shape \(2,\)"),
        ({"x": np.zeros((0, 3))}, "is empty"),
        ({"x": np.zeros((2, 0, 3))}, "no steps"),
        ({"x": [["a"]]}, "not an array of real numbers"),
        ({"x": [[1j]]}, "complex"),
        ({"x": np.array([[1], None], object)}, "Python objects"),
        ({"x": [[1], [2]], "y": [0]}, "2 samples but labels of shape"),
        ({"x": [[1], [2]], "y": [0, np.nan]}, "label nan at sample 1"),
        ({"x": [[1], [2]], "y": [0, np.inf]}, "at sample 1"),
        ({"x": np.zeros((2, 3, 1)), "lengths": [3, 4]}, "from 1 to 3"),
    ],
)
def test_npz_mistakes_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(DataError, match=message):
        load_data(tmp_path / "a.npz")


def test_npz_that_is_cut_short_or_unpacks_past_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, x=np.zeros((100000, 2)))
    monkeypatch.setattr(files, "MAX_BYTES", 10 * path.stat().st_size)
    with pytest.raises(DataError, match="split it up"):
        load_data(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataError, match="cannot be read"):
        load_data(path)


@pytest.mark.parametrize(
    ("name", "train", "test", "features"),
    [
        ("JapaneseVowels", 270, 370, 12),
        ("basic-motions", 40, 40, 6),
        ("radar", 800, 200, 3),
        ("mode", 800, 200, 3),
        ("distract", 800, 200, 3),
        ("iris", 120, 30, 4),
        ("circles", 799, 201, 2),
        ("wine", 142, 36, 13),
        ("breast_cancer", 456, 113, 30),
    ],
)
def test_built_in_sizes(name, train, test, features):
    whole = load_data(name)
    assert [len(load_data(f"{name}:{split}")) for split in ("train", "test")] == [train, test]
    assert (len(whole), whole.inputs.features) == (train + test, features)


def test_radar_follows_its_definition():
    data = load_data("radar")
    speed = np.mean(
        [x[:8] * [2 * y - 1, 2 * y - 1, 1] for x, y in zip(data.x, data.y, strict=True)], 0
    )
    o2 = 0.6 * (1 - np.arange(8) / 8)
    wanted = [[-o2[t:].sum() / 4, o2[t], 0.5] for t in range(8)]
    np.testing.assert_allclose(speed, wanted, atol=0.03)
    assert all((x[8:] == [0, 0, 0.5]).all() for x in data.x)
    assert set(data.inputs.lengths) == set(range(9, 21))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n-3,4\n",
        "1,5;2\r\n\r\n;\r\n-3;4;\r\n",
        "Log of 3 May\nleft\tright\n1.5\t2\n-3\t4",
        '"a","b"\n"1.5", "2"\n\u22123, 4e0\n',
        " 1,5  2\n-3 4\n",
    ],
)
def test_live_lines_as_people_type_them(text):
    assert [x.tolist() for x in read_steps(text.splitlines(), 2)] == [[1.5, 2], [-3, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\nnan,2", "Line 2 has NaN"),
        ("nan,nan", "Line 1 has NaN"),
        ("x,2", "Line 1 has 'x'"),
        ("time,a,b\nnoon,1,2", "Line 2 has 'noon'"),
        ("a,b", "without a line of 2 numbers"),
        ("1,2\n1,2,3", "Line 2 has 3 features but the model takes 2"),
        ("1,2\n,2", "Line 2 has ''"),
    ],
)
def test_live_mistakes_name_their_line(text, message):
    with pytest.raises(DataError, match=message):
        list(read_steps(text.splitlines(), 2))


def test_two_columns_are_not_one_number_with_a_decimal_comma():
    with pytest.raises(DataError, match="2 features but the model takes 1"):
        list(read_steps(["1,5"], 1))
