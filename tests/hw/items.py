import numpy as np

from axoncore.model.random_graph import extreme_integers


def items(**columns):
    """Stream items from one array for each payload field."""
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def signed_values(rng, bits, *shape):
    return extreme_integers(rng, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, *shape)


def assert_pipeline_timing(block, timing):
    assert set(np.subtract(timing.outputs, timing.inputs)) == {block.latency}
    assert set(np.diff(timing.inputs)) == {block.interval}
