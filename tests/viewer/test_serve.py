"""Starting and stopping."""

import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest


@pytest.fixture
def model_file(model, tmp_path):
    model.save(path := tmp_path / "steered.axon")
    return path


def test_the_command_prints_its_address_and_ends_cleanly_on_ctrl_c(model_file):
    command = [sys.executable, "-m", "axoncore", "serve", model_file, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(trust_env=False) as client:  # whose connection stays open
                assert client.post(f"{url}/api/step", json={"x": [1, 2, 3]}).status_code == 200
                os.killpg(server.pid, signal.SIGINT)  # as a terminal does
                assert server.wait(20) == 0
            assert server.stderr.read().endswith("Ctrl-C ends the viewer.\n")
        finally:
            server.kill()


def test_mistakes_get_a_sentence(cli, model_file):
    def refusal(*words):
        return cli("serve", model_file, *words, status=2).stderr

    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in refusal("--port", port)
    assert "from 0 to 65535" in refusal("--port", 65536)
    assert "describes DATA" in refusal("--port", 0, "--window", 4)
    assert "not a target" in refusal("--port", port, "--on", "gpu")
    socket.create_server(("127.0.0.1", port)).close()  # the failed start let go of it
