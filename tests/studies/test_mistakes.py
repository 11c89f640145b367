import pytest

import axoncore
from axoncore.model.errors import DataError, SettingsError, ToolError
from axoncore.model.progress import silent
from axoncore.studies import study
from axoncore.studies.workers import Workers


@pytest.mark.parametrize("name", ["reflectron.html", "reflectron.csv", "reflectron.jsonl"])
def test_other_files_are_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SettingsError, match=f"{name}' is not from a study"):
        study("reflectron", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_mistakes_are_named_before_anything_is_written(tmp_path, rng):
    x = rng.normal(size=(30, 2))
    for error, message, arguments in [
        (SettingsError, "no study 'mirror'; choose .*reflectron", {"name": "mirror"}),
        (SettingsError, "2 to 1000 seeds, not 1", {"seeds": 1}),
        (SettingsError, "1 worker or more, not 0", {"workers": 0}),
        (SettingsError, "--cluster or --workers", {"workers": 2, "cluster": "127.0.0.1:1"}),
        (SettingsError, "'' is no cluster's address", {"cluster": ""}),
        (SettingsError, "is a file; name a folder", {"output": __file__}),
        (SettingsError, "--label describes your own data", {"label": "kind"}),
        (DataError, "compares accuracies", {"data": axoncore.load_data(x, x[:, 0])}),
        (DataError, "too few samples", {"data": axoncore.load_data(x[:2], [0, 1])}),
    ]:
        with pytest.raises(error, match=message):
            study(**{"name": "reflectron", "output": tmp_path / "out"} | arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:port", "127.0.0.1", "post://127.0.0.1:1"])
def test_what_is_no_address_is_refused_without_a_connection(address, monkeypatch):
    monkeypatch.setattr("distributed.Client", lambda *_, **__: pytest.fail("It connected."))
    with pytest.raises(ToolError, match="give the address that `dask scheduler` prints"):
        next(Workers(cluster=address).finish([print], silent))
