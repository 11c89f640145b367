"""The integer arithmetic of the golden model, one function for each RTL pipeline.

The functions take int64 arrays and broadcast.
"""

from typing import TypeVar

import numpy as np

from . import formats as f
from .formats import Floats, Ints

Int = TypeVar("Int", int, Ints)

_lines = np.repeat(f.TANH_LINES, len(f.TANH_TABLE) // len(f.TANH_LINES), axis=0)
_tanh = np.vstack([(_lines - f.TANH_TABLE[:, None])[::-1], _lines + f.TANH_TABLE[:, None]])
_TANH = np.repeat(_tanh, np.append(f.TANH_CELLS[::-1], f.TANH_CELLS).repeat(8) // 8)
_SINE = np.concatenate([f.SINE_TABLE, f.SINE_TABLE[::-1], -f.SINE_TABLE, -f.SINE_TABLE[::-1]])
_SIGMOID = np.concatenate([f.SIGMOID_TABLE[:0:-1], (1 << f.SHARE_FRACTION) - f.SIGMOID_TABLE])


def round_shift(value: Ints, shift: Ints | int) -> Ints:
    """Divide by 2**shift, rounding to the nearest and ties upwards."""
    return (value + (1 << shift >> 1)) >> shift


def signed(value: Int, bits: int) -> Int:
    """Read the low `bits` of a value as two's complement."""
    half = 1 << bits - 1
    return ((value + half) & (2 * half - 1)) - half


def dot(x: Ints | Floats, weights: Ints | Floats) -> Ints:
    """Exact `x @ weights.T`: the sums stay far below 2**53, so float64 BLAS loses nothing."""
    return (np.asarray(x, np.float64) @ np.asarray(weights, np.float64).T).astype(np.int64)


def saturate(value: Ints) -> Ints:
    return np.minimum(np.maximum(value, f.VALUE_MIN), f.VALUE_MAX)


def tanh(value: Ints) -> Ints:
    return _TANH.take(value + f.TANH_END, mode="clip")


def relu(value: Ints) -> Ints:
    return np.minimum(np.maximum(value, 0), f.VALUE_MAX)


def sine(direction: Ints) -> Ints:
    return _SINE.take(direction & (len(_SINE) - 1))


def gain(direction: Ints, strength: Ints, heading: Ints) -> Ints:
    """1 + alpha (d . p), from 2 sin(s) cos(t) = sin(t + s) - sin(t - s) with alpha = 2 sin(s)."""
    between = direction - round_shift(heading, f.HEADING_BITS - f.DIRECTION_BITS)
    return (1 << f.SINE_FRACTION) + sine(between + strength) - sine(between - strength)


def modulate(z: Ints, gain: Ints) -> Ints:
    return round_shift(z * gain, f.SINE_FRACTION)


def sigmoid(beta: Ints, reflected: Ints | bool = False) -> Ints:
    """T, or R if `reflected`. They add up to 1 exactly."""
    t = _SIGMOID.take(beta + f.BETA_MAX, mode="clip")
    return np.where(reflected, (1 << f.SHARE_FRACTION) - t, t)


def centroid(a: Ints, direction: Ints) -> Ints:
    """sum(|a| d) / (eps + sum(|a|)) over the last axis, which becomes (x, y).

    The divisor counts in units of eps, 2**-14.
    """
    d = sine(np.stack([direction + (1 << f.DIRECTION_BITS - 2), direction]))
    finer = f.VECTOR_FRACTION - f.TANH_FRACTION
    magnitude = np.abs(a)
    divisor = (magnitude.sum(axis=-1, keepdims=True) << finer) + 1
    dividend = dot(magnitude, d) << f.VECTOR_FRACTION - f.SINE_FRACTION + finer
    return round_shift(2 * dividend // divisor, 1)


def decay(v: Ints, mu: Ints | int) -> Ints:
    return round_shift(v * mu, f.MU_BITS)


def normalize(heading: Int, reach: Int, push_x: Int, push_y: Int) -> Int:
    """The heading of `CORDIC_GAIN * reach * p + push`, or that of p if the sum is too short.

    Takes plain integers too, which are far quicker than arrays of one element.
    """
    z = signed(heading, f.HEADING_BITS - 1)
    behind = (heading - z) >> f.HEADING_BITS - 1 & 1
    x, y = reach * (1 - 2 * behind), 0 * heading
    for step, angle in enumerate(f.ARCTANGENTS):
        turn = z >> 63 | 1
        x, y, z = x - turn * (y >> step), y + turn * (x >> step), z - turn * angle
    # What the rotation left in z stays there: it cancels the rotation's own error.
    x, y = x + push_x, y + push_y
    for step, angle in enumerate(f.ARCTANGENTS):
        turn = ~(x ^ y) >> 63 | 1
        x, y, z = x - turn * (y >> step), y + turn * (x >> step), z - turn * angle
    new = (z + ((x >> 63 & 1) << f.HEADING_BITS - 1)) & (1 << f.HEADING_BITS) - 1
    return heading + (new - heading) * (signed(x, f.SHORT_BITS + 1) != x)
