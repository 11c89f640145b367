import json
from pathlib import Path

import numpy as np
import pytest

from axoncore.model.reflectron import N2S, S2S

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize(("kind", "count"), [("n2s", 32), ("s2s", 8)])
def test_the_equations_give_the_vectors_of_a_separate_implementation(kind, count):
    cases = [json.loads(line) for line in (DATA / f"{kind}.jsonl").read_text().splitlines()]
    assert len(cases) == count
    for case in cases:
        fields = {name: np.array(case[name]) for name in ("beta", "gamma", "back") if name in case}
        fields |= {name: case[name] for name in ("mix", "cross", "mixing") if name in case}
        layer = {"n2s": N2S, "s2s": S2S}[kind](**fields)
        got = layer.respond(np, *(np.array(case[name]) for name in "wbx")).y
        np.testing.assert_allclose(got, case["y"], rtol=0, atol=1e-9)
