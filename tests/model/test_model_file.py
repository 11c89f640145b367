import json
import os
from pathlib import Path

import numpy as np
import pytest

import axoncore
from axoncore.model.errors import ModelFileError

DATA = Path(__file__).parents[1] / "data"
TARGETS = ("float", "golden")


def test_a_saved_model_is_the_same_model(small_model, small_model_file, vowels):
    loaded = axoncore.load(small_model_file)
    assert loaded.labels == tuple("123456789")
    assert loaded.training == small_model.training
    for on in ("float", "golden"):
        before, after = (axoncore.predict(m, vowels, on=on).outputs for m in (small_model, loaded))
        assert (before == after).all()


def test_a_file_of_format_1_opens_whole():
    """The file must stay as it is: a new format needs a migration that passes this test."""
    model, wanted = axoncore.load(DATA / "format-1.axon"), (DATA / "format-1.json").read_text()
    wanted = json.loads(wanted)
    real = axoncore.predict(model, wanted["x"], on="float")
    np.testing.assert_allclose(real.outputs, wanted["outputs"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(
        axoncore.predict(model, wanted["x"]).outputs, real.outputs, atol=0.05
    )
    assert model.labels == ("left", "right", "über")
    assert model.calibration.weight_bits == (16, 16, 16)
    assert model.training["settings"]["mu"] == 0.5
    assert (model.task, model.target, model.schema) == ("classification", None, None)


def test_a_file_of_format_2_opens_whole(tmp_path):
    """It has a layer of each kind of Reflectron, a regression's target and named columns."""
    wanted = json.loads((DATA / "format-2.json").read_text())
    (tmp_path / "x.csv").write_text(wanted["csv"])
    axoncore.load(DATA / "format-2.axon").save(tmp_path / "again")
    for path in (DATA / "format-2.axon", tmp_path / "again"):
        model = axoncore.load(path)
        real, integer = (axoncore.predict(model, tmp_path / "x.csv", on=on) for on in TARGETS)
        np.testing.assert_allclose(real.outputs, wanted["outputs"], rtol=0, atol=1e-9)
        np.testing.assert_allclose(integer.outputs, real.outputs, rtol=0.005)
        assert [str(layer.reflectron) for layer in model.network.layers] == wanted["layers"]
        assert (model.labels, model.schema.ids) == (("price",), ("id",))


def test_a_file_of_format_3_opens_whole(tmp_path):
    """It has each kind of GRU and LSTM, and a cell with a wider range than the others."""
    wanted = json.loads((DATA / "format-3.json").read_text())
    axoncore.load(DATA / "format-3.axon").save(tmp_path / "again")
    for path in (DATA / "format-3.axon", tmp_path / "again"):
        model = axoncore.load(path)
        real, integer = (axoncore.predict(model, wanted["x"], on=on) for on in TARGETS)
        np.testing.assert_allclose(real.outputs, wanted["outputs"], rtol=0, atol=1e-9)
        np.testing.assert_allclose(integer.outputs, real.outputs, atol=0.02)
        assert model.network.parameters == wanted["parameters"]
        assert model.calibration.signal_peaks[0][0] > 32


def test_a_wired_file_of_format_3_opens_whole(tmp_path):
    """It has chosen elements, a loop through a gate, a select and a polarization controller."""
    wanted = json.loads((DATA / "format-3-wired.json").read_text())
    axoncore.load(DATA / "format-3-wired.axon").save(tmp_path / "again")
    for path in (DATA / "format-3-wired.axon", tmp_path / "again"):
        model = axoncore.load(path)
        real, integer = (axoncore.predict(model, wanted["x"], on=on) for on in TARGETS)
        np.testing.assert_allclose(real.outputs, wanted["outputs"], rtol=0, atol=1e-9)
        np.testing.assert_allclose(integer.outputs, real.outputs, atol=0.05)
        assert model.network.shape == wanted["shape"]
        assert [x.steering for x in model.network.layers if x.steering] == [(4, 0.5, 0.6)]


def test_a_file_of_format_1_is_inspected_and_saved_again(cli):
    model = axoncore.load(DATA / "format-1.axon")
    model.save("again")
    x = json.loads((DATA / "format-1.json").read_text())["x"]
    before, after = (axoncore.predict(m, x).outputs for m in (model, axoncore.load("again")))
    assert (before == after).all()
    assert cli("inspect", "again").stdout == cli("inspect", DATA / "format-1.axon").stdout


def test_damage_anywhere_is_refused(small_model_file, tmp_path, rng):
    whole, path = small_model_file.read_bytes(), tmp_path / "damaged.axon"
    variants = [whole[:size] for size in (0, 7, 100, len(whole) - 1)] + [whole + b"\0", b"a,b\n1,2"]
    for at in [*range(0, 2500, 7), *rng.integers(0, len(whole), 100)]:
        variants.append(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
    variants.append(whole.replace(b'"version":"3"', b'"version":"0"'))
    for variant in variants:
        path.write_bytes(variant)
        with pytest.raises(ModelFileError, match=r"is damaged|format version"):
            axoncore.load(path)


def test_a_newer_format_says_to_upgrade(small_model_file, tmp_path):
    path = tmp_path / "newer.axon"
    path.write_bytes(small_model_file.read_bytes().replace(b'"version":"3"', b'"version":"4"'))
    with pytest.raises(ModelFileError, match=r"format version 4.*upgrade"):
        axoncore.load(path)


def test_a_failed_write_leaves_the_old_file(small_model, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.axon"
    path.write_bytes(b"the old model")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(ModelFileError, match="No space left"):
        small_model.save(path)
    assert path.read_bytes() == b"the old model"
    assert list(tmp_path.iterdir()) == [path]
