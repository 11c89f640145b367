"""The number formats and constant tables that the compiler, golden model and RTL share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

# Inputs and activations. The range leaves room to add a weight byte without wrapping, which
# Winograd's inner product does before it multiplies.
VALUE_BITS = 16
VALUE_MIN = -32640
VALUE_MAX = 32639

# A 16-bit weight runs as two signed bytes, 256 * high + low, which reach no further than this.
WEIGHT_MAX = {8: 127, 16: 32639}
SUM_BITS = 32
# What the graph's offsets leave of their bits is for the layout, which adds its own terms.
OFFSET_BITS = 24
OFFSET_MAX = 3 << OFFSET_BITS - 3
SHIFT_MIN = 1
SHIFT_MAX = 16

# tanh reads Q5.10 and writes Q3.12. Its result shares a row of weights with inputs that span
# about eight deviations: as Q1.14 it would leave the recurrent weights two bits fewer.
Z_FRACTION = 10
TANH_FRACTION = 12
TANH_BITS = 13

BIAS_BITS = 14
BIAS_FRACTION = 9
GAIN_BITS = 13
MODULATED_BITS = 19

# A beta is Q3.6. Its T and R are shares of a signal, from 0 to 1.
BETA_BITS = 10
BETA_FRACTION = 6
BETA_MAX = 2 ** (BETA_BITS - 1) - 1
SHARE_BITS = 10
SHARE_FRACTION = 9
SHARE_TO_GAIN = 1  # a split multiplies by Q1.10, as a gain does

# An echo drops these bits to be added to z, or to a share. So tanh's result keeps its value in z,
# and a half and an echo r make (1 + r) / 2.
ECHO_TO_Z = TANH_FRACTION - Z_FRACTION
ECHO_TO_GAIN = 3

# Angles are fractions of a turn. Direction k stands for the middle of its step, k + 1/2, which
# makes a quarter wave of the sine table mirror by inverting address bits.
DIRECTION_BITS = 10
GUARD_BITS = 6  # below a direction's own, so that small steps of learning add up
FINE_BITS = DIRECTION_BITS + GUARD_BITS
STRENGTH_BITS = DIRECTION_BITS - 2
HEADING_BITS = 22
SINE_BITS = 11
SINE_FRACTION = 10

# c, and the vectors of the update of p, which are kept divided by eta.
CENTROID_BITS = 16
VECTOR_BITS = 24
VECTOR_FRACTION = 14
VECTOR_LENGTH_MAX = 300  # times the CORDIC's gain, this stays inside VECTOR_BITS
SHORT_BITS = 6  # a CORDIC result that fits this many bits and a sign has no direction
MU_BITS = 14
CORDIC_STEPS = 18
REQUEST_BITS = 12  # a CORDIC result that fits this many bits and a sign is in the dead zone
REQUEST_MAX = 1 << 19  # of each word that asks for a blend; more could overflow the CORDIC
TURN_ONE = 1 << 21  # the length of a direction while it learns
RATE_MAX = 1  # of eta_d times a reward

CORDIC_GAIN = math.prod(math.hypot(1, 2**-step) for step in range(CORDIC_STEPS))
ARCTANGENTS = tuple(
    round(math.atan(2**-step) / math.tau * 2**HEADING_BITS) for step in range(CORDIC_STEPS)
)


def to_fixed(value: Floats | float, fraction: int = 0) -> Ints:
    """Round to `fraction` binary places, by the one rule: to the nearest, ties upwards."""
    return np.floor(np.ldexp(value, fraction) + 0.5).astype(np.int64)


def to_radians(angle: NDArray[Any], bits: int) -> Floats:
    return angle * np.float64(math.tau / 2**bits)


def to_vectors(angle: NDArray[Any], bits: int) -> Floats:
    """Unit vectors, along a new last axis."""
    radians = to_radians(angle, bits)
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1)


def to_angles(vectors: Floats, bits: int) -> Floats:
    """In steps of which a turn has 2**bits; not rounded."""
    return np.arctan2(vectors[..., 1], vectors[..., 0]) * (2**bits / math.tau)


# The table has tanh at the middle of each cell. The cells widen as the curve flattens, so that one
# block RAM holds them all. Within a cell, tanh rises in 8 steps along a line that 32 cells share:
# their mean one, unless that is so steep that tanh would fall from one cell to the next.
TANH_CELLS = np.repeat([8, 16, 32], [128, 64, 64])
TANH_END = int(TANH_CELLS.sum())
_middles = (np.cumsum(TANH_CELLS) - TANH_CELLS // 2) / 2**Z_FRACTION
TANH_TABLE = to_fixed(np.tanh(_middles), TANH_FRACTION)
_rises = (TANH_CELLS / np.cosh(_middles) ** 2 * 2 ** (TANH_FRACTION - Z_FRACTION)).reshape(8, -1)
_rise = np.minimum(_rises.mean(axis=1), (_rises.min(axis=1) - 1).clip(0) * 8 / 7)
TANH_LINES = to_fixed(np.outer(_rise, np.arange(-4, 4) / 8))

_betas = np.arange(BETA_MAX + 1) / 2**BETA_FRACTION
SIGMOID_TABLE = to_fixed(1 / (1 + np.exp(_betas)), SHARE_FRACTION)
"""R, for the betas from zero up."""

_quarter = (np.arange(2**STRENGTH_BITS) + 0.5) * math.tau / 2**DIRECTION_BITS
SINE_TABLE = np.minimum(to_fixed(np.sin(_quarter), SINE_FRACTION), 2**SINE_FRACTION - 1)
