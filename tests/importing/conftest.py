import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


@pytest.fixture
def rows(rng):
    return rng.normal(size=(1500, 4))


@pytest.fixture
def sequences(rng):
    return rng.normal(size=(1000, 5, 4))
