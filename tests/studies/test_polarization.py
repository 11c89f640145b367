"""The polarization study's tasks, networks, probes and verdicts, with nothing trained."""

from dataclasses import replace

import numpy as np
import pytest

import axoncore
from axoncore.model.errors import DataError
from axoncore.model.network import Layer, Network, initial_state, step
from axoncore.model.parameters import untrained
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences
from axoncore.studies.polarization import Run, make_page, make_plan, probes
from axoncore.studies.polarization.exams import Exam
from axoncore.studies.polarization.plan import DISTRACT, MODE, THROUGH_TIME
from axoncore.studies.polarization.runs import UNSEEN, after
from axoncore.studies.polarization.tasks import UNTAUGHT, Compass, Latched
from axoncore.studies.polarization.variants import (
    RESERVOIR,
    A,
    B,
    C,
    D,
    F,
    Wiring,
    settings_of,
    simplified,
    trained_parameters,
)


def test_distract_shows_its_class_in_the_cue_alone():
    test = DISTRACT[0].test
    x, y = np.array(list(test.inputs)), test.answers[:, 0]

    def named(o):
        return np.round(np.arctan2(o[..., 1], o[..., 0]) / (2 * np.pi / 16)) % 16

    assert np.mean(named(x[:, :2].sum(axis=1)) == y) > 0.97
    assert np.mean(named(x[:, 2:]) == y[:, None]) == pytest.approx(1 / 16, abs=0.01)
    assert x[0, :, 2].tolist() == [0] * 2 + [1] * 100


def test_seeds_and_parts_share_no_sequence():
    parts = [p for m in (MODE[0], MODE[1]) for p in (m.inputs, m.validation.inputs, m.test.inputs)]
    firsts = [x[0, 0] for part in parts for x in part]
    assert len(set(firsts)) == len(firsts) and MODE[0].inputs.longest == 2 + 8


def test_a_latch_holds_the_last_instruction():
    x = Latched(MODE)[0].test.inputs[0]
    assert (x[1:, 3:] == x[1, :2]).all() and (x[2:, :2] == 0).all()


@pytest.mark.parametrize(("turned", "north_west"), [(0, (-1, 1)), (90, (-1, -1))])
def test_the_compass_s_sides(turned, north_west):
    test = Compass(UNTAUGHT, turned)[0].test
    x = np.array(list(test.inputs))
    assert (x[0, 0, :4] > 0).tolist() == [False, True, True, False] and not x[:, 2:, :4].any()
    assert (test.answers[::2] == (x[::2, 2:, 4:] @ north_west > 0)).all()
    assert (test.answers[1::2] == (x[1::2, 2:, 4:] @ north_west < 0)).all()


def test_data_is_split_three_ways_and_needs_time(rng):
    x, y = rng.normal(size=(50, 3, 2)), np.arange(50) % 2
    material = make_plan(True, 2, axoncore.load_data(x, y), {}).focus[1]
    parts = material.inputs, material.validation.inputs, material.test.inputs
    assert [len(part) for part in parts] == [32, 8, 10]
    assert sorted(each[0, 0] for part in parts for each in part) == sorted(x[:, 0, 0])
    with pytest.raises(DataError, match="iris has no time axis"):
        make_plan(True, 2, "iris", {})


@pytest.fixture(scope="module")
def plan():
    return make_plan(False, 4, None, {})


def test_rivals_have_about_the_parameters_of_b(plan):
    jobs = [job for job in plan.jobs if job.name[:2] == ("distract", THROUGH_TIME)]
    sizes = {job.arm: trained_parameters(job.settings, 3, 16) for job in jobs}
    assert sizes[B] == 24 * (3 + 24 + 1 + 1) + 16 * 25 == sizes[A] + 24 == sizes[C] - 8
    assert sizes[RESERVOIR] == 16 * 69 and len(sizes) == 11
    assert all(abs(size / sizes[B] - 1) < 0.05 for size in sizes.values())


@pytest.mark.parametrize("variant", [A, D, F])
def test_a_network_whose_p_cannot_matter_equals_a_plain_one(variant, rng):
    network = untrained(settings_of(variant, 5, Wiring()), 0, 3, 2)
    plain, x = simplified(network), rng.normal(size=(6, 3))
    assert not plain.layers[0].polarized
    np.testing.assert_allclose(Reference(plain).feed(x), Reference(network).feed(x), atol=1e-12)


def test_f_is_b_with_p_reset_before_every_step(rng):
    b, f = (untrained(settings_of(each, 5, Wiring()), 0, 3, 2) for each in (B, F))
    x, state = rng.normal(size=(6, 3)), initial_state(np, b.layers[0])
    for each, wanted in zip(x, Reference(f).feed(x), strict=True):
        got, (state,) = step(np, b, [state._replace(p=np.array([1.0, 0.0]))], each)
        np.testing.assert_allclose(got, wanted, atol=1e-12)


def latch():
    """Two neurons face apart. An input wakes one, p follows it, and so it stays the stronger."""
    layer = Layer(
        weights=np.array([[1.0, 0, 0.3], [0, 1, 0.3]]),
        bias=np.zeros(2),
        directions=np.array([[0.0, 1], [0, -1]]),
        alpha=np.full(2, 0.9),
        eta=1.0,
    )
    return Network(layers=(layer,), readout_weights=np.eye(2), readout_bias=np.zeros(2))


def test_probes_of_a_latch_made_by_hand():
    sequences = [np.array([[k == 0, k == 1, 0], *[[0, 0, 1]] * 3], float) for k in (0, 1, 0, 1)]
    exam = Exam(Sequences.of(sequences), np.array([[0] * 3, [1] * 3] * 2), history=1)
    wanted = {
        probes.UNTOUCHED: 1,
        probes.RESET_ALWAYS: 0.5,
        probes.HALF_TURN: 0,
        "p rotated by 30° once": 1,
        probes.DECISION_CHANGE: 1,
        probes.OUTPUT_CHANGE: 2,
        probes.WITHIN: 0,
        probes.BETWEEN: 180,
        probes.ORDERED: 1,
        probes.SPREAD: np.degrees(2**0.5),
    }
    got = probes.probe(latch(), exam, 0)
    assert {name: got[name] for name in wanted} == pytest.approx(wanted, abs=1e-4)

    layer = replace(latch().layers[0], directions=np.array([[0.0, 1], [0, 1]]))
    got = probes.probe(replace(latch(), layers=(layer,)), exam, 0)
    assert (got[probes.SPREAD], got[probes.ORDERED]) == pytest.approx((0, 0.5), abs=1e-4)


def findings(plan, change):
    """Of made-up results, which are the same for all arms but for what `change` does."""

    def run(job, seed):
        scores = [0.8 + seed / 100] * (100 if job.task.depth > 1 else 1)
        accuracies = probes.UNTOUCHED, *probes.OF_P, *probes.OF_DIRECTIONS, UNSEEN
        measures = dict.fromkeys([*accuracies, *map(after, job.few_examples)], scores[0])
        measures |= {probes.OUTPUT_CHANGE: 0, probes.DECISION_CHANGE: 0, probes.ORDERED: 0.5}
        measures |= dict.fromkeys((probes.WITHIN, probes.BETWEEN, probes.SPREAD), 40)
        sizes = {"parameters": 1, "neurons": 1, "test_sequences": 1000, "rtl_sequences": 1000}
        made = Run(
            validation=0.5, float_accuracy=scores, rtl_accuracy=scores, measures=measures, **sizes
        )
        change(job, made)
        return made

    results = {job.name: [run(job, seed) for seed in range(job.seeds)] for job in plan.jobs}
    return {each.title.split(":")[0]: each.finding for each in make_page(plan, results).sections}


def test_verdicts_follow_the_numbers(plan, monkeypatch):
    monkeypatch.setattr("axoncore.studies.polarization.report.plots.curves", lambda *_, **__: None)
    found = findings(plan, lambda job, run: None)
    assert {found[f"H{k}"].split(".")[0] for k in range(1, 6)} == {"Not supported"}
    assert found["Collapse of p"] == "p collapses in no seed."
    assert "81.5%, which misses the goal of 99%" in next(iter(found.values()))
    assert found["Learning directions from a local reward"].startswith("No gain shown")

    def change(job, run):
        run.measures |= {probes.OUTPUT_CHANGE: 0.3, probes.ORDERED: 0.2}
        gain = {C: 0.1, "local rule": 0.1, "local rule, reward flipped": 0.1 * (job.task.depth > 1)}
        run.float_accuracy = [x + gain.get(job.arm, 0) for x in run.float_accuracy]
        if job.name == ("distract", THROUGH_TIME, B):
            run.float_accuracy[12:] = [0.1] * 88
            run.measures |= {probes.PERMUTED: 0.1, probes.SPREAD: 1}
        if job.arm == f"{C}, k 0.25":
            run.validation, run.float_accuracy = 0.6, [0.25] * 100
        if job.arm == C:
            run.rtl_accuracy = [1.0] * 100

    found = findings(plan, change)
    verdicts = [found[f"H{k}"].split(".")[0] for k in range(1, 6)]
    assert verdicts == ["Supported", "Mixed", "Contradicted", "Supported", "Supported in places"]
    assert found["Collapse of p"] == f"p collapses in {B} on distract, in 4 of 4 seeds."
    assert "100: 100.0%, which meets the goal of 99%, and is +18.5" in next(iter(found.values()))
    assert f"{C}, k 0.25 on distract (25.0%)" in found["Sweeps"]  # the worst on the test data
    assert "both controls on japanese-vowels." in found["Learning directions from a local reward"]
