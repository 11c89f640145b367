"""The integer arithmetic of the golden model, one function for each RTL pipeline.

The functions take int64 arrays and broadcast. On values in their formats' ranges, all but `decay`
and `turn` also take int32, which is quicker.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import formats as f
from .formats import Floats, Ints

_lines = np.repeat(f.TANH_LINES, len(f.TANH_TABLE) // len(f.TANH_LINES), axis=0)
_tanh = np.vstack([(_lines - f.TANH_TABLE[:, None])[::-1], _lines + f.TANH_TABLE[:, None]])
_cells = np.append(f.TANH_CELLS[::-1], f.TANH_CELLS)
_TANH: NDArray[Any] = np.repeat(_tanh, _cells.repeat(8) // 8).astype(np.int32)
_SINE = np.concatenate([f.SINE_TABLE, f.SINE_TABLE[::-1], -f.SINE_TABLE, -f.SINE_TABLE[::-1]])
_SIGMOID = np.concatenate([f.SIGMOID_TABLE[:0:-1], (1 << f.SHARE_FRACTION) - f.SIGMOID_TABLE])
# For each direction, its share in the centroid's dividends, x and y, and in its divisor.
_finer = f.VECTOR_FRACTION - f.TANH_FRACTION
_units = np.stack([np.roll(_SINE, -len(_SINE) // 4), _SINE]) << f.VECTOR_FRACTION - f.SINE_FRACTION
_MOMENTS = np.vstack([_units, np.ones(len(_SINE))]) * 2**_finer
# NumPy clips far sooner to its own integers than to Python's.
_LEAST, _ZERO, _MOST = np.int32(f.VALUE_MIN), np.int32(0), np.int32(f.VALUE_MAX)


def round_shift(value: Ints, shift: Ints | int) -> Ints:
    """Divide by 2**shift, rounding to the nearest and ties upwards."""
    value = value + (1 << shift >> 1)
    value >>= shift
    return value


def signed[Int: (int, Ints)](value: Int, bits: int) -> Int:
    """Read the low `bits` of a value as two's complement."""
    half = 1 << bits - 1
    return ((value + half) & (2 * half - 1)) - half


def dot(x: Ints | Floats, weights: Ints | Floats) -> Ints:
    """Exact `x @ weights.T`: the sums stay far below 2**53, so float64 BLAS loses nothing."""
    return (np.asarray(x, np.float64) @ np.asarray(weights, np.float64).T).astype(np.int64)


def saturate(value: Ints) -> Ints:
    return np.asarray(value).clip(_LEAST, _MOST)


def tanh(value: Ints) -> Ints:
    """`take` works in C order, so the transposes spare the golden model's arrays a copy."""
    return _TANH.take(np.asarray(value).T + f.TANH_END, mode="clip").T


def relu(value: Ints) -> Ints:
    return np.asarray(value).clip(_ZERO, _MOST)


def sine(direction: Ints) -> Ints:
    return _SINE.take(direction & (len(_SINE) - 1))


def gain(direction: Ints, strength: Ints, heading: Ints) -> Ints:
    """1 + alpha (d . p), from 2 sin(s) cos(t) = sin(t + s) - sin(t - s) with alpha = 2 sin(s)."""
    between = direction - round_shift(heading, f.HEADING_BITS - f.DIRECTION_BITS)
    return (1 << f.SINE_FRACTION) + sine(between + strength) - sine(between - strength)


def modulate(z: Ints, gain: Ints | int) -> Ints:
    product = z * gain
    product += 1 << f.SINE_FRACTION - 1
    product >>= f.SINE_FRACTION
    return product


def sigmoid(beta: Ints, reflected: Ints | bool = False) -> Ints:
    """T, or R if `reflected`. They add up to 1 exactly."""
    t = _SIGMOID.take(beta + f.BETA_MAX, mode="clip")
    return np.where(reflected, (1 << f.SHARE_FRACTION) - t, t)


def centroid(a: Ints, direction: Ints) -> Ints:
    """sum(|a| d) / (eps + sum(|a|)) over the last axis, which becomes (x, y).

    The divisor counts in units of eps, 2**-14. In float64 the sums are exact, and the quotient is
    too near its true value to round otherwise.
    """
    sums = _MOMENTS.take(direction, axis=1, mode="wrap") @ np.abs(a.T).astype(np.float64)
    return np.floor(sums[:2] / (sums[2] + 1.0) + 0.5).astype(np.int64).T


def decay(v: Ints, mu: Ints | int) -> Ints:
    return round_shift(v * mu, f.MU_BITS)


def normalize[Int: (int, Ints)](heading: Int, reach: Int, push_x: Int, push_y: Int) -> Int:
    """The heading of `CORDIC_GAIN * reach * p + push`, or that of p if the sum is too short.

    Like `blend`, it takes plain integers too, which are far quicker than arrays of one element.
    """
    z, sign = _fold(heading)
    x, y, z = _rotate(reach * sign, z)
    return _heading(*_measure(x + push_x, y + push_y, z), 1, heading)


def blend[Int: (int, Ints)](heading: Int, *words: Int) -> Int:
    """The heading of `CORDIC_GAIN**2 * |size| * p + push`, or that of p if `gauge` is too short.

    `words` are the x and y of gauge, size and push. With q in each, in the right proportions,
    that is (1 - k) |q| p + k q, which points as the blend of p and unit(q) does.
    """
    gauge, size = (_measure(x, y, 0 * x)[0] for x, y in (words[:2], words[2:4]))
    z, sign = _fold(heading)
    # The length comes out negative for a q in the left half plane, and so does the whole sum.
    sign = sign * (size >> 31 | 1)
    x, y, z = _rotate(size, z)
    blended = _heading(*_measure(x + sign * words[4], y + sign * words[5], z), sign, heading)
    return heading + (blended - heading) * (signed(gauge, f.REQUEST_BITS + 1) != gauge)


def turn(direction: Ints, heading: Ints, a: Ints, pull: int) -> Ints:
    """Fine directions after the local rule, which turns each by atan(rate a sin(p - d)).

    `pull` is -rate * TURN_ONE / CORDIC_GAIN. A negative a counts as its inverse, half a turn away.
    """
    spare, negative = f.HEADING_BITS - f.FINE_BITS, a >> 63
    middle = (2 * direction + 1) << spare - 1
    between = middle + (~heading >> spare << spare) + (negative << f.HEADING_BITS - 1)
    magnitude = (a ^ negative) % 2**f.TANH_FRACTION << f.MU_BITS - f.TANH_FRACTION
    return (middle + swing(between, decay(magnitude, pull)) >> spare) % 2**f.FINE_BITS


def swing[Int: (int, Ints)](angle: Int, reach: Int) -> Int:
    """atan(CORDIC_GAIN * reach * sin(angle) / TURN_ONE), as a heading."""
    z, sign = _fold(angle)
    _, y, z = _rotate(reach * sign, z)
    return _measure(0 * y + f.TURN_ONE, y, z)[1]


def _fold[Int: (int, Ints)](heading: Int) -> tuple[Int, Int]:
    """An angle in the right half plane, and -1 if the heading is opposite to it or else 1."""
    z = signed(heading, f.HEADING_BITS - 1)
    return z, 1 - 2 * ((heading - z) >> f.HEADING_BITS - 1 & 1)


def _rotate[Int: (int, Ints)](x: Int, z: Int) -> tuple[Int, Int, Int]:
    """What it leaves of z is kept for `_measure`, where it cancels the rotation's own error."""
    y = 0 * z
    for step, angle in enumerate(f.ARCTANGENTS):
        turn = z >> 31 | 1
        x, y, z = x - turn * (y >> step), y + turn * (x >> step), z - turn * angle
    return x, y, z


def _measure[Int: (int, Ints)](x: Int, y: Int, z: Int) -> tuple[Int, Int]:
    """Turn a vector onto the nearer half of the x axis, and add its angle from there to z."""
    for step, angle in enumerate(f.ARCTANGENTS):
        turn = (x ^ y) >> 31 | 1
        x, y, z = x + turn * (y >> step), y - turn * (x >> step), z + turn * angle
    return x, z


def _heading[Int: (int, Ints)](x: Int, z: Int, sign: Int | int, otherwise: Int) -> Int:
    new = (z + (((x ^ sign) >> 31 & 1) << f.HEADING_BITS - 1)) & (1 << f.HEADING_BITS) - 1
    return otherwise + (new - otherwise) * (signed(x, f.SHORT_BITS + 1) != x)
