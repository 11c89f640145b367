import csv
import re
from html import escape

import msgspec
import pytest
from scipy import stats

import axoncore
from axoncore.model.errors import CompileError, DataError, SettingsError
from axoncore.model.parameters import untrained
from axoncore.model.progress import silent
from axoncore.studies import runs, statistics, study
from axoncore.studies.folder import Folder
from axoncore.studies.reflectron import make_page, make_plan
from axoncore.studies.reflectron.plan import widened


def test_a_paired_interval_is_scipy_s(rng):
    first, second = rng.normal(0.9, 0.05, (2, 10))
    wanted = stats.ttest_rel(first, second)
    got = statistics.paired(first, second, 1e-6)
    assert got == pytest.approx(
        ((first - second).mean(), *wanted.confidence_interval(), wanted.pvalue)
    )


def test_few_seeds_that_agree_exactly_settle_nothing():
    def verdict(seeds, gain):
        return statistics.verdicts([statistics.paired([0.9 + gain] * seeds, [0.9] * seeds, 1 / 30)])

    assert verdict(3, 0) == verdict(3, 1 / 30) == ["cannot tell"]
    assert (verdict(10, 0), verdict(10, 1 / 30), verdict(10, -1 / 30)) == (
        ["tie"],
        ["higher"],
        ["lower"],
    )


def test_a_difference_that_many_comparisons_could_explain_only_leans():
    weak, none = (
        statistics.Difference(0.05, 0.05 - w, 0.05 + w, p) for w, p in ((0.045, 0.03), (1, 0.9))
    )
    assert statistics.verdicts([weak]) == ["higher"]
    assert statistics.verdicts([weak, none]) == ["leans higher", "cannot tell"]


def test_holm_and_mcnemar_by_hand():
    # The bounds are 0.05 over 4, 3, 2 and 1, and the first failure ends it.
    assert statistics.significant([0.04, 0.016, 0.03, 0.012]) == [False, True, False, True]
    assert statistics.paired_events(6, 0) == pytest.approx(2 / 2**6)
    assert statistics.paired_events(0, 0) == 1


def test_mlps_of_equal_parameters():
    assert (widened((8,), 4, 3, 91), widened((8,), 4, 3, 163)) == ((11,), (20,))
    assert widened((16, 8), 30, 2, 1962) == (38, 19)  # 1,959


@pytest.fixture(scope="module")
def plan():
    return make_plan(False, None, "Iris", {})


def test_the_plan_has_the_article_s_settings(plan):
    jobs = {job.name[1:]: job for job in plan.jobs}
    for arm, rate in (("MLP", 0.05), ("N2S", 0.05), ("both", 0.05), ("S2S", 0.001)):
        job, settings = jobs["article", arm], jobs["article", arm].settings
        assert settings.learning_rate / settings.batch == pytest.approx(rate)
        assert (settings.epochs, settings.hidden, job.standardised) == (200, (8,), False)
    assert jobs["defaults", "N2S"].standardised and jobs["defaults", "N2S"].seeds == 10


def findings(plan, changes):
    """Of made-up results, which are the same for all arms but for what `changes` gives."""

    def run(arm, seed):
        fields = {"float_accuracy": 0.9 + seed % 3 / 100, "classes_predicted": 3}
        fields |= {"simulated_cycles": 20, "saturated_at_start": 0.1}
        fields |= changes.get(arm, lambda seed: {})(seed)
        sizes = {"parameters": 1, "samples": 400, "test_samples": 100, "classes": 3}
        return runs.Run(training_accuracy=1, **sizes, **fields)

    results = {job.name: [run(job.arm, seed) for seed in range(job.seeds)] for job in plan.jobs}
    return " ".join(section.finding for section in make_page(plan, results).sections)


def test_verdicts_follow_the_numbers(plan):
    text = findings(plan, {})
    for words in ("No advantage: ", "nothing to rescue", "Not shown: 6 tied", "No: 8 tied"):
        assert words in text

    flat = {"float_accuracy": 0.33, "classes_predicted": 1}
    changes = {
        "S2S": lambda seed: {"float_accuracy": 0.95 + seed % 3 / 100, "simulated_cycles": 50},
        "N2S": lambda seed: flat if seed % 5 == 0 else {},
        "unique": lambda seed: flat if seed % 5 == 1 else {},
        "mix inputs, unit weights": lambda seed: flat | {"saturated_at_start": 0.8},
    }
    text = findings(plan, changes)
    for words in (
        "A Reflectron beats both MLPs on iris",
        "1 better (iris: S2S +5.0)",
        "S2S 2.5 (",
        "With cross, 20 recover and 0 others collapse: it helps",
        "With unique, 20 recover and 20 others collapse: no gain shown",
        "2 narrower (iris: cross",
        "Yes, in places",
        "80% of the outputs start saturated, against 10%",
        "Every seed then ends with flat predictions",
    ):
        assert words in text


def test_a_run_is_what_train_and_bench_give(plan, tmp_path):
    job = next(job for job in plan.jobs if job.name == ("iris", "defaults", "cross"))
    job = job._replace(seeds=2, settings=msgspec.structs.replace(job.settings, epochs=4))
    run = runs.run_jobs([job], Folder(tmp_path, "test"), silent)[job.name][1]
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
    arguments = {"quick": True, "seeds": 2, "data": tmp_path / name, "label": "kind"}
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

    monkeypatch.setattr(runs, "Target", None)
    monkeypatch.setattr("axoncore.studies.render", lambda page: "")
    assert study("reflectron", tmp_path / "out", **arguments) == result
    with (tmp_path / name).open("a") as file:
        file.write("1,2,no\n")
    with pytest.raises(TypeError, match="not callable"):  # other data must be run again
        study("reflectron", tmp_path / "out", **arguments)


@pytest.mark.parametrize("name", ["reflectron.html", "reflectron.csv", "reflectron.jsonl"])
def test_other_files_are_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(SettingsError, match=f"{name}' is not from a study"):
        study("reflectron", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_mistakes_are_named_before_anything_is_written(tmp_path, rng):
    x = rng.normal(size=(30, 2))
    for error, message, arguments in [
        (SettingsError, "no study 'mirror'; choose reflectron", {"name": "mirror"}),
        (SettingsError, "2 to 1000 seeds, not 1", {"seeds": 1}),
        (SettingsError, "is a file; name a folder", {"output": __file__}),
        (SettingsError, "--label describes your own data", {"label": "kind"}),
        (DataError, "compares accuracies", {"data": axoncore.load_data(x, x[:, 0])}),
        (DataError, "too few samples", {"data": axoncore.load_data(x[:2], [0, 1])}),
    ]:
        with pytest.raises(error, match=message):
            study(**{"name": "reflectron", "output": tmp_path / "out"} | arguments)
    assert not list(tmp_path.iterdir())
