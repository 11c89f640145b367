"""The package as a user installs it, and the boundaries between its parts."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from matplotlib.image import imread

import axoncore

ROOT = Path(__file__).parents[1]
FOLDERS = ["axoncore", "boards", "hw", "model", "sim"]


def python(*arguments, **options):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, symlinks=True)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    for folder in FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and path.suffix != ".pyc":
                inside = str(path.relative_to(ROOT)).removeprefix("axoncore/")
                assert (site / "axoncore" / inside).is_file()

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = python("-c", "import axoncore.hw.engine as e; print(e.__file__)", **options)
    assert where.startswith(str(site))
    report = json.loads(python("-m", "axoncore", "demo", "--json", **options))
    assert (report["samples"], report["mismatches"]) == (370, 0)
    assert report["accuracy"] >= 0.965
    assert report["float_agreement"] >= 0.99
    assert imread(tmp_path / report["plot"]).std() > 0.05


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("axoncore.cli", {"numpy", "amaranth", "jax"}),
        (
            "axoncore.prediction, axoncore.device, axoncore.model.model_file",
            {"amaranth", "jax", "pandas"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(modules, absent):
    loaded = python("-c", f"import sys, {modules}; print(*sys.modules)").split()
    assert not absent & set(loaded)


def test_every_public_name_resolves():
    assert all(callable(getattr(axoncore, name)) for name in axoncore.__all__)
