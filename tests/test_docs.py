"""The docs' examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import axoncore
from axoncore.model.settings import Settings, make_settings

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_api_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/api.md", "python")), {})
    assert (tmp_path / "paths.png").exists()


def test_the_scikit_learn_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/scikit-learn.md", "python")), {})
    assert (tmp_path / "wine.axon").exists()


@pytest.mark.slow
def test_the_readme_s_commands(cli):
    lines = [shlex.split(line, comments=True) for line in blocks("README.md", "sh")[1].splitlines()]
    assert lines.pop() == ["axoncore", "build", "icebreaker"]  # `make bitstream` runs this one
    *ending, serving = lines
    for program, *words in ending:
        assert program == "axoncore" and cli(*words).stdout
    command = [sys.executable, "-m", *serving, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline()
        server.kill()
    assert url.startswith("http://127.0.0.1:")


def test_the_board_file_on_the_page_is_the_example():
    assert blocks("docs/boards.md", "toml") == [(ROOT / "examples/colorlight-i5.toml").read_text()]


def test_the_declarations_on_the_page(monkeypatch):
    page = "docs/networks.md"
    assert blocks(page, "toml") == [(ROOT / "examples/mode-reservoir.toml").read_text()]
    monkeypatch.setattr(axoncore, "train", lambda net, _, **changes: make_settings(net, changes))
    exec("\n".join(blocks(page, "python")), names := {})
    assert [part.name for part in names["model"].blueprint.parts] == ["keeper.1", "keeper", "cells"]


def test_every_setting_is_described():
    page = (ROOT / "docs/training.md").read_text()
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in page] == []
