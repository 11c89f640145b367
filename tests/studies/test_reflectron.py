import pytest

from axoncore.studies.reflectron import make_page, make_plan, runs
from axoncore.studies.reflectron.plan import widened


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
