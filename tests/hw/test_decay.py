from axoncore.hw.decay import Decay
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.random_graph import extreme_integers

from .items import items, signed_values


def test_decay(check, rng):
    v = signed_values(rng, f.VECTOR_BITS, 250)
    mu = extreme_integers(rng, 0, 2**f.MU_BITS - 1, 250)
    v[:4], mu[:4] = [-3, -1, 1, 3], 2 ** (f.MU_BITS - 1)  # ties
    timing = check(Decay(), items(v=v, mu=mu), items(v=arith.decay(v, mu)))
    assert timing.outputs[:2] == [Decay.latency, 2 * Decay.latency + 1]
