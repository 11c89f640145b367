"""The golden arithmetic against floating point and Python's exact numbers."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from axoncore.model import arithmetic as arith
from axoncore.model import formats as f

ONE = 2**f.VECTOR_FRACTION
TURN = 2**f.HEADING_BITS


def radians(direction):
    return (direction + 0.5) * math.tau / 2**f.DIRECTION_BITS


@given(st.integers(-(2**40), 2**40), st.integers(0, 20))
def test_rounding_is_to_the_nearest_with_ties_upwards(value, shift):
    wanted = math.floor(Fraction(value, 2**shift) + Fraction(1, 2))
    assert arith.round_shift(np.int64(value), shift) == wanted
    assert f.to_fixed(value / 2**shift) == wanted


def test_ties_and_negative_values():
    assert arith.round_shift(np.arange(-5, 6), 1).tolist() == [-2, -2, -1, -1, 0, 0, 1, 1, 2, 2, 3]


def test_the_product_through_blas_is_exact(rng):
    x = rng.choice([f.VALUE_MIN, f.VALUE_MAX, 1], (20, 8192))
    weights = rng.choice([-32640, 32639, 1], (20, 8192))
    assert (arith.dot(x, weights) == x @ weights.T).all()


def test_tanh_is_within_one_512th_everywhere():
    value = np.arange(-(2 ** (f.MODULATED_BITS - 1)), 2 ** (f.MODULATED_BITS - 1))
    a = arith.tanh(value)
    assert np.abs(a / 2**f.TANH_FRACTION - np.tanh(value / 2**f.Z_FRACTION)).max() < 1 / 512
    assert (np.diff(a) >= 0).all()
    assert a[value == 0] == 0
    assert -a.min() == a.max() < 2 ** (f.TANH_BITS - 1)


def test_t_is_the_sigmoid_and_r_makes_it_one():
    beta = np.arange(-f.BETA_MAX - 1, f.BETA_MAX + 1)
    t, r = (arith.sigmoid(beta, reflected) / 2**f.SHARE_FRACTION for reflected in (False, True))
    assert np.abs(t - expit(beta / 2**f.BETA_FRACTION)).max() <= 2**-10
    assert (t + r == 1).all() and (t[0], t[beta == 0], t[-1]) == (0, 0.5, 1)


def test_gain_is_one_plus_alpha_times_the_alignment(rng):
    direction, strength = rng.integers(0, 1024, 50000), rng.integers(0, 256, 50000)
    heading = rng.integers(0, TURN, 50000)
    alpha = 2 * np.sin(strength * math.tau / 1024)
    wanted = 1 + alpha * np.cos(radians(direction) - heading * math.tau / TURN)
    got = arith.gain(direction, strength, heading)
    assert np.abs(got / 2**f.SINE_FRACTION - wanted).max() < 0.008
    assert set(got[strength == 0]) == {2**f.SINE_FRACTION}


def test_centroid_follows_its_equation_down_to_the_faintest_activity(rng):
    direction = rng.integers(0, 1024, 7)
    a = rng.integers(-4093, 4094, (2000, 7)) >> rng.integers(0, 13, (2000, 1))
    d = np.stack([np.cos(radians(direction)), np.sin(radians(direction))], axis=1)
    magnitude = np.abs(a) / 2**f.TANH_FRACTION
    wanted = magnitude @ d / (2**-14 + magnitude.sum(axis=1, keepdims=True))
    assert np.abs(arith.centroid(a, direction) / ONE - wanted).max() < 0.0011


def test_normalize_gives_the_angle_of_the_sum(rng):
    heading, length = rng.integers(0, TURN, 20000), rng.choice([0, 1, 15, 199], 20000)
    push = rng.choice([0.1, 1, 100], 20000) * np.exp(2j * np.pi * rng.random(20000))
    total = length * np.exp(2j * np.pi * heading / TURN) + push
    words = [
        heading,
        *map(f.to_fixed, np.array([length / f.CORDIC_GAIN, push.real, push.imag]) * ONE),
    ]
    got = arith.normalize(*words)
    error = np.angle(np.exp(2j * np.pi * got / TURN) / total)
    long = np.abs(total) > 0.01
    # The sideways error of the vector: a few steps of its format, and the CORDIC's last angle.
    assert (np.abs(error * total) < 16 / ONE + (length + abs(push)) * 2**-15)[long].all()
    assert got[:200].tolist() == [
        arith.normalize(*row) for row in np.transpose(words)[:200].tolist()
    ]


def test_p_comes_close_to_a_faint_c_at_the_smallest_eta():
    reach = round(255 * ONE / f.CORDIC_GAIN)  # eta = 1/256
    heading = TURN // 36
    for _ in range(10000):
        heading = arith.normalize(heading, reach, ONE // 10, 0)
    assert abs(arith.signed(heading, f.HEADING_BITS)) * 360 / TURN < 1.5


def test_p_stands_still_with_no_push(rng):
    heading = rng.integers(0, TURN, 5000)
    for length in (0, 1, 255):
        reach = np.array([round(length * ONE / f.CORDIC_GAIN)])
        moved = arith.normalize(heading, reach, 0 * heading, 0 * heading) - heading
        assert np.abs(arith.signed(moved, f.HEADING_BITS)).max() * 360 / TURN < 0.05
