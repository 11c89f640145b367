"""scikit-learn's own checks, and every preset. `make estimators` runs them."""

import numpy as np
import pytest
from sklearn.utils import estimator_checks

from axoncore import Classifier, Regressor
from axoncore.model.settings import PRESETS, make_settings

from .test_estimators import slopes

BOTH = pytest.mark.parametrize("kind", [Classifier, Regressor])


@BOTH
def test_every_check_passes(kind):
    results = estimator_checks.check_estimator(kind(), on_fail=None)
    assert len(results) > 45
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] != "passed"] == []


@BOTH
def test_column_names_are_checked(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@BOTH
@pytest.mark.parametrize("net", PRESETS)
def test_every_preset_learns_and_the_rtl_agrees(rng, kind, net):
    if make_settings(net, {}).recurrent:
        x, y = slopes(rng, np.full(120, 4))
    else:
        x = rng.uniform(-1, 1, (120, 2))
        y = x[:, 0] - x[:, 1]
    y = y > 0 if kind is Classifier else y
    estimator = kind(net, hidden=6, epochs=150).fit(x[:90], y[:90])
    assert estimator.score(x[90:], y[90:]) > 0.85
    golden = estimator.predict(x[90:])
    assert (estimator.set_params(on="sim", streams=3).predict(x[90:]) == golden).all()
