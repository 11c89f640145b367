import json
import re

import pytest
from matplotlib.image import imread

from .test_boards import TINY


@pytest.mark.slow
def test_the_standard_shapes_beside_the_baseline(cli, tmp_path):
    report = json.loads(cli("bench", "--suite", "--json", "--plot", "suite.png").stdout)
    shapes = {each["shape"]: each for each in report["shapes"]}
    ratios = [each["times_baseline"] for each in shapes.values() if each["times_baseline"]]
    assert (report["measured_on"], report["too_large"], len(ratios)) == ("simulation", [], 7)
    assert 1.5 <= min(ratios) < 2 <= report["times_baseline"] < max(ratios)
    rnn = shapes["rnn 4-48"]
    assert rnn["baseline_step_s"] == pytest.approx(7.37e-6, rel=1e-3)
    assert rnn["times_baseline"] == pytest.approx(7.37 * 48 / rnn["cycles_per_step"], rel=1e-3)
    assert rnn["macs_per_cycle"] * rnn["cycles_per_step"] == pytest.approx(52 * 48)
    lstm = shapes["lstm 12-32-9"]
    assert lstm["macs_per_cycle"] * lstm["cycles_per_step"] == pytest.approx(32 * (4 * 44 + 3 + 9))
    assert (rnn["streams"], shapes["mlp 4-8-3"]["streams"]) == (1, 8)
    assert imread(tmp_path / "suite.png").std() > 0.05


def test_shapes_that_do_not_fit_are_named_and_left_out(cli):
    result = cli("bench", "--suite", "--board", TINY)
    assert "Leaving out rnn 4-256" in result.stderr and "rnn 4-256" not in result.stdout
    assert "MARLANN at 54.12 MHz" in result.stdout and re.search("mlp 4-8-3 +2 ", result.stdout)
