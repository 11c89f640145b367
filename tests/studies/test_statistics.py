import pytest
from scipy import stats

from axoncore.studies import statistics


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
