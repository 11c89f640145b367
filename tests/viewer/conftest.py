from contextlib import ExitStack, contextmanager

import httpx
import pytest

import axoncore

from .models import X, steered


@contextmanager
def _serving(*arguments, **options):
    with axoncore.Viewer(*arguments, **options) as viewer:
        plain = {"trust_env": False, "verify": False}  # no proxy, and no certificates to load
        with httpx.Client(base_url=f"{viewer.url}/api", timeout=60, **plain) as client:
            client.viewer = viewer
            yield client


@pytest.fixture
def serve():
    """Start a viewer, and give a client of its API."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(_serving(*arguments, **options))


@pytest.fixture(scope="session")
def model():
    return steered()


@pytest.fixture(scope="module")
def shared(model):
    with _serving(model, axoncore.load_data(X, ["left", "right"] * 2)) as client:
        yield client


@pytest.fixture
def api(shared):
    """On the golden model, from a fresh state. A test that gives rewards serves its own."""
    shared.post("reset", json={}).raise_for_status()
    return shared
