"""Files that could be misread in silence. The models here have columns but no training."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import axoncore
from axoncore import live, load_data
from axoncore.data.cells import TEXT
from axoncore.data.features import encode
from axoncore.data.table import Table
from axoncore.model.errors import DataError, SettingsError
from axoncore.model.schema import Feature

from .model.networks import model_of, random_layer


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return tmp_path / "data.csv"

    return write


@pytest.fixture
def learn(write, rng):
    def learn(text, **columns):
        """A model of this table, and its outputs for the rows."""
        data = load_data(write(text), **columns)
        model = model_of(rng, random_layer(rng, data.x.shape[1], 4))
        model = replace(model, sequential=False, schema=data.schema)
        return model, axoncore.predict(model, data.x).outputs.tolist()

    return learn


@pytest.fixture(params=["file", "stdin"])
def predict(request, write):
    def predict(model, text, **columns):
        if request.param == "file":
            return axoncore.predict(model, write(text), **columns).outputs.tolist()
        with axoncore.Stream(model) as stream:
            results = live.answer(stream, io.StringIO(text), **columns)
            return np.vstack([result.outputs for result in results]).tolist()

    return predict


@pytest.mark.parametrize("other", ["01.2005", "10.2020", "2005.10", "31.12", "08.30", "1.6"])
def test_a_date_or_a_code_does_not_settle_the_points_of_another_column(write, other):
    path = write(f"made;price;label\n{other};950 €;x\n{other};16.150 €;y\n")
    with pytest.raises(DataError, match=r"line 3, has '16\.150 €' in 'price', whose mark"):
        load_data(path)
    assert load_data(path, decimal=",").x.tolist() == [[950], [16150]]


@pytest.mark.parametrize(("other", "price"), [("1,5", 16150), ("0.125", 16.15), ("-3.5", 16.15)])
def test_an_amount_settles_the_points_of_another_column(write, other, price):
    text = f"made;a;price;label\n01.2005;{other};950;x\n01.2005;{other};16.150;y\n"
    assert load_data(write(text)).x.tolist() == [[950], [price]]


def test_a_point_speaks_for_its_own_column_in_later_rows(learn, predict):
    text = "a;b;label\n1.5;2;x\n1.125;1;y\n"
    model, wanted = learn(text)
    assert predict(model, "a;b\n1.125;1\n") == wanted[1:]
    model, wanted = learn(text.replace(";", ","))
    assert predict(model, text) == wanted
    with pytest.raises(DataError, match=r"line 3, has '1\.000' in 'b'"):
        predict(model, "a;b\n1.5;2\n1.5;1.000\n")


SALES = pd.DataFrame(
    [[0.5, -1, 0.25, 1, 1.5], [-0.5, 0.75, -1, 0, 2.5]],
    columns=["Income", "Income (partner)", "Sales (2022)", "Sales (2023)", "Sales"],
)


def test_a_column_serves_one_name(learn, predict):
    model, wanted = learn(SALES.to_csv(index=False), label="Sales")
    new = SALES.drop(columns="Sales")
    for frame in (
        new,
        new.rename(columns=str.upper),
        new.assign(**{"Sales (a)": 1, "Sales (b)": 2}),
    ):
        assert predict(model, frame.to_csv(index=False)) == wanted
        assert axoncore.predict(model, frame).outputs.tolist() == wanted
    for name in new:
        with pytest.raises(DataError, match=f"no column '{re.escape(name)}', only"):
            predict(model, SALES.drop(columns=name).to_csv(index=False))
        with pytest.raises(DataError, match="no column"), axoncore.Stream(model) as stream:
            stream.feed(SALES.drop(columns=name))


def test_a_column_that_fits_two_names_alike_serves_neither(learn, predict):
    model, _ = learn("a (x),a (y),b,label\n1,2,3,p\n2,1,0,q\n")
    with pytest.raises(DataError, match=r"no column 'a \(x\)', 'a \(y\)'"):
        predict(model, "a,b\n1,2\n")


@pytest.mark.parametrize("title", ["", "churn\n", "churn,,,\n"])
@pytest.mark.parametrize("index", [range(4), list("pqrs")])
@pytest.mark.parametrize("a", [[3, 1, 4, 1], list("uvvu")])
def test_a_value_like_the_labels_name_is_not_the_header(write, title, index, a):
    frame = pd.DataFrame({"a": a, "b": list("xxyy"), "churn": ["stay", "churn"] * 2}, index)
    assert load_data(write(title + frame.to_csv()), label="churn").y.tolist() == list(frame.churn)
    frame = frame.rename(columns={"churn": "label"})
    assert load_data(write(title + frame.to_csv())).y.tolist() == list(frame.label)


def test_a_value_given_as_the_label_is_no_column(write):
    with pytest.raises(DataError, match="no column 'churn', only 'a', 'state'"):
        load_data(write("a,state\n3,stay\n1,churn\n4,churn\n"), label="churn")


def test_a_row_with_names_is_matched_by_them(learn):
    frame = pd.DataFrame({"a": [0.5, -1, None], "b": [1, 0, -1], "label": [0, 1, 0]})
    model, wanted = learn(frame.to_csv(index=False))
    frame = frame[["b", "a"]]
    series = [row for _, row in frame.iterrows()]
    dicts = [*frame[:2].to_dict("records"), {"B": -1, "a": None, "note": "x"}]
    with axoncore.Stream(model) as stream:
        for rows in (series, dicts, frame.itertuples(index=False)):
            assert [stream.feed(row).outputs[0].tolist() for row in rows] == wanted
        assert stream.feed(series).outputs.tolist() == wanted
        assert stream.feed(pd.Series([0.5, 1])).outputs.tolist() == wanted[:1]
        for row, why in (({"a": 1, "c": 2}, "no column 'b'"), ({"a": [1, 2], "b": 1}, "several")):
            with pytest.raises(DataError, match=why):
                stream.feed(row)
    assert axoncore.predict(model, series).outputs.tolist() == wanted


def test_a_feature_cannot_be_ignored(learn, predict):
    text = SALES.to_csv(index=False)
    model, wanted = learn(text, label="Sales", ignore="Income (partner)")
    for name in ("Income", "sales(2022)"):
        with pytest.raises(SettingsError, match=f"reads '{re.escape(name)}', so it cannot"):
            predict(model, text, ignore=name)
    assert predict(model, text, ignore=["Income (partner)", "Sales"]) == wanted


@pytest.mark.parametrize("notes", [("Average", "ok"), ("ok", "Average")])
@pytest.mark.parametrize("total", ["", "Gesamtergebnis", "Ergebnis", "Gesamtsumme", "Mittelwert:"])
def test_a_row_that_is_filled_like_the_data_is_no_total(learn, predict, write, notes, total):
    model, wanted = learn("plan,a,label\nx,1,p\ny,-1,q\n")
    text = "note,plan,a,label\n{},x,1,p\n{},y,-1,q\n".format(*notes)
    text += f"{total},all,0,\n" * bool(total)
    assert predict(model, text) == wanted
    assert load_data(write(text)).origin["row"].tolist() == [1, 2]


def test_a_row_with_an_id_is_no_total(learn, predict):
    model, wanted = learn("id,a,label\n1,1,p\n2,-1,q\n")
    assert predict(model, "id,note,a\n1,ok,1\n2,Average,-1\n,Total,0\n") == wanted


@pytest.mark.parametrize("title", ["", 'Pipes of 5"\n', '"Two\nlines"\n', '"Unclosed\n'])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_header_may_have_line_breaks_in_its_cells(learn, predict, write, title, end):
    header = '"Fläche\n(m²)";label;"Zimmer\n\n(""n"")"\n'
    text = (title + header + "0,5;x;1\n" + header + "-1,5;y;0\n").replace("\n", end)
    model, wanted = learn(text)
    assert model.schema.inputs == ["Fläche (m²)", 'Zimmer ("n")']
    assert load_data(write(text), label="label").x.tolist() == [[0.5, 1], [-1.5, 0]]
    assert predict(model, text) == wanted
    with pytest.raises(DataError, match=f"line {len(text.splitlines())}, has 'oops'"):
        predict(model, text.replace("-1,5", "oops"))


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", None), (";", None), (";", ","), (";", ".")]
)
def test_a_lone_row_reads_as_it_does_among_others(separator, decimal):
    def read(cell, rows):
        columns = {"a": np.array([cell] * rows, TEXT), "b": np.array(["7"] * rows, TEXT)}
        table = Table(name="t", columns=columns, separator=separator, decimal=decimal)
        try:
            return encode(table, [Feature("a", fill=-1.0), Feature("b", fill=0.0)])[0].tolist()
        except DataError as error:
            return str(error)

    for cell in (
        "1.5",
        "-2,5",
        "1.234",
        "1,234",
        " 3e2 ",
        "1_2",
        "inf",
        "nan",
        "",
        "$4",
        "5%",
        "x",
    ):
        assert read(cell, 1) == read(cell, 2)
