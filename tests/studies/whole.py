"""Studies that train and simulate. `make studies` runs them."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
import time
from html import escape

import msgspec
import pytest
from distributed import LocalCluster

import axoncore
from axoncore.model.errors import CompileError, ToolError
from axoncore.model.parameters import untrained
from axoncore.model.progress import silent
from axoncore.studies import chip, reflectron, runner, study
from axoncore.studies.reflectron import runs
from axoncore.studies.workers import Workers


def test_a_run_is_what_train_and_bench_give():
    plan = reflectron.make_plan(False, None, "Iris", {})
    job = next(job for job in plan.jobs if job.name == ("iris", "defaults", "cross"))
    job = job._replace(seeds=2, settings=msgspec.structs.replace(job.settings, epochs=4))
    run = job.run([0, 1], silent)[1]
    model = axoncore.train(
        "n2s", axoncore.load_data("iris"), hidden=8, cross=True, epochs=4, seed=1
    )
    scores = model.training["float_accuracy"], model.training["accuracy"]
    assert (run.float_accuracy, run.integer_accuracy, run.parameters) == (*scores, 91)
    assert run.simulated_cycles == axoncore.bench(model).cycles_per_step


def test_a_study_of_a_file_resumes_and_reports_its_failures(tmp_path, monkeypatch, rng):
    """Untrained networks stand in for training, which is what takes the time."""
    name, calls, compile_model = "=<b>$x^$.csv", [], runs.Model.compile
    rows = (f"{a:.3f},{b:.3f},{'yes' if a > b else 'no'}\n" for a, b in rng.normal(size=(40, 2)))
    (tmp_path / name).write_text("a,b,kind\n" + "".join(rows))

    def fit_seeds(settings, examples, outputs, progress):
        calls.extend((settings, seed) for seed in examples)
        if examples and len(calls) == 8:
            raise KeyboardInterrupt
        return {s: None if settings.cross else untrained(settings, s, 2, outputs) for s in examples}

    def refuse_most(network, *arguments, **keywords):
        if network.parameters != 202:
            raise CompileError("<i>No.")
        return compile_model(network, *arguments, **keywords)

    monkeypatch.setattr(runs, "fit_seeds", fit_seeds)
    monkeypatch.setattr(runs.Model, "compile", refuse_most)
    arguments = {"quick": True, "seeds": 2, "data": tmp_path / name, "label": "kind", "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        study("reflectron", tmp_path / "out", **arguments)
    with (tmp_path / "out/reflectron.jsonl").open("a") as journal:
        journal.write('\n{"cut short')
    result = study("Reflectron", tmp_path / "out", **arguments)
    assert len(calls) == result.runs + 2 == len(set(calls)) + 2

    table = list(csv.DictReader(result.table.read_text().splitlines()))
    assert len(table) == result.runs and {row["data"] for row in table} == {"'" + name}
    problems = {row["arm"]: (row["problem"], row["cycles_over_baseline"]) for row in table}
    assert problems["MLP"] == ("", "1.0") and problems["both"] == ("diverged", "")
    assert problems["S2S"] == ("refused by the compiler", "")
    assert "Diverged: 8." in result.findings["Fixed point"]
    page = result.report.read_text("utf-8")
    assert escape(name) in page and escape("<i>No.") in page and "<svg" in page
    assert not re.search(r'<b>|<i>|<script|<link|src=|href="[^#]|url\([^#]', page)

    monkeypatch.setattr(chip, "connect", None)
    monkeypatch.setattr("axoncore.studies.render", lambda page: "")
    assert study("reflectron", tmp_path / "out", **arguments) == result
    with (tmp_path / name).open("a") as file:
        file.write("1,2,no\n")
    with pytest.raises(TypeError, match="not callable"):  # other data must be run again
        study("reflectron", tmp_path / "out", **arguments)


@pytest.fixture(scope="module")
def cluster():
    """The scheduler's web pages would listen on every interface unless they are placed too."""
    places = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **places) as cluster:
        yield cluster.scheduler_address


SCRIPT = """
import axoncore

print(axoncore.study("polarization", "out", quick=True, seeds=2, workers=2).runs)
"""


def test_the_quick_study_on_local_cores_and_then_on_a_cluster(cluster, tmp_path, cli):
    (tmp_path / "unguarded.py").write_text(SCRIPT)
    ran = subprocess.run([sys.executable, "unguarded.py"], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    journal, *files = (tmp_path / f"out/polarization.{kind}" for kind in ("jsonl", "csv", "html"))
    table, page = before = [file.read_text("utf-8") for file in files]
    rows = list(csv.DictReader(table.splitlines()))
    assert len(rows) == int(ran.stdout) and {row["problem"] for row in rows} == {""}
    on_rtl = [row for row in rows if row["rtl_accuracy"]]
    assert len(on_rtl) == 8 and {row["rtl_mismatches"] for row in on_rtl} == {"0"}
    assert not re.search(r'<script|<link|src=|href="[^#]|url\([^#]|\bnan\b', page)

    # The cluster must make again a job that trained through time, and a reservoir.
    lines = journal.read_text().splitlines()
    lost = [next(x for x in lines if f'"parameters":{size},' in x) for size in (248, 98)]
    journal.write_text("\n".join(line for line in lines if line not in lost))
    words = "study", "polarization", "--quick", "--seeds", 2, "-o", "out", "--json"
    result = cli(*words, "--cluster", cluster)
    assert [file.read_text("utf-8") for file in files] == before
    assert sorted(journal.read_text().split()) == sorted("\n".join(lines).split())

    findings = json.loads(result.stdout)["findings"]
    assert [title[:2] for title in findings][1:6] == ["H1", "H2", "H3", "H4", "H5"]
    headline = next(iter(findings.values()))
    assert headline.count("meets the goal") == 3 and "+50.0" in headline


def test_a_worker_with_other_code_is_refused(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "code_digest", lambda: "another")
    with pytest.raises(ToolError, match="another version of axoncore"):
        study("reflectron", tmp_path, quick=True, cluster=cluster)


def test_a_wrong_address_is_named_quickly(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address, start = f"tcp://127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        result = cli("study", "reflectron", "--quick", "-o", "out", "--cluster", address, status=2)
    assert f"No Dask scheduler answers at '{address}'" in result.stderr
    assert time.monotonic() - start < 20


def test_a_worker_that_dies_is_reported():
    with pytest.raises(ToolError, match="A worker died"):
        list(Workers(2).finish([lambda progress: os._exit(1)] * 2, silent))
