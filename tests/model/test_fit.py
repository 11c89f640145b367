import numpy as np
import pytest

from axoncore.model.sequences import Sequences
from axoncore.model.settings import make_settings
from axoncore.model.training import fit


@pytest.mark.parametrize(
    ("shape", "counts"),
    [
        ((4, 8, 3), (67, 91, 163)),
        ((2, 16, 8, 3), (211, 283, 627)),
        ((13, 16, 8, 3), (387, 459, 1155)),
        ((30, 16, 8, 2), (650, 722, 1962)),
    ],
)
def test_the_parameter_counts_are_the_article_s(shape, counts):
    inputs, labels = Sequences.table(np.ones((shape[-1], shape[0]))), np.arange(shape[-1])
    for net, count in zip(("mlp", "n2s", "s2s"), counts, strict=True):
        settings = make_settings(net, {"hidden": shape[1:-1], "epochs": 0})
        assert fit(settings, inputs, labels, shape[-1]).parameters == count
