"""The fixed-point arithmetic of TFLite Micro's reference kernels, on int64 arrays that hold 32-bit values."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]

INT32_MAX = 2**31 - 1


def ints(values: ArrayLike) -> Ints:
    return np.asarray(values, dtype=np.int64)


def wrap32(values: ArrayLike) -> Ints:
    return ints(values).astype(np.int32).astype(np.int64)


def clamp(values: ArrayLike, low: int, high: int) -> Ints:
    """np.clip takes several times as long on a few values, and a loop has many such calls."""
    return ints(np.minimum(np.maximum(ints(values), low), high))


def saturate32(values: ArrayLike) -> Ints:
    return clamp(values, -INT32_MAX - 1, INT32_MAX)


def round_half_away(values: ArrayLike) -> NDArray[Any]:
    """C's round(), as float64."""
    exact = np.asarray(values, dtype=np.float64)
    return np.asarray(np.copysign(np.floor(np.abs(exact) + 0.5), exact))


def quantize_multiplier(real: float) -> tuple[int, int]:
    """Split `real` into (multiplier, shift), so that it is about multiplier * 2**(shift - 31)."""
    fraction, shift = math.frexp(real)
    multiplier = int(math.copysign(math.floor(abs(fraction) * 2**31 + 0.5), fraction))
    if multiplier == 2**31:
        multiplier, shift = 2**30, shift + 1
    return (0, 0) if shift < -31 else (multiplier, shift)


def doubling_high_mul(a: ArrayLike, b: ArrayLike) -> Ints:
    """The high word of 2*a*b, with ties rounded up."""
    return saturate32((ints(a) * ints(b) + 2**30) >> 31)


def rounding_shift(values: ArrayLike, right: ArrayLike) -> Ints:
    """Divide by 2**right, with ties rounded away from zero."""
    x, right = ints(values), ints(right)
    half = (1 << right) >> 1
    return ints((x + half - ((x < 0) & (right > 0))) >> right)


def multiply(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Ints:
    """Scale a 32-bit value. It rounds twice, which one rounding does not reproduce."""
    shift = ints(shift)
    widened = wrap32(ints(values) << np.maximum(shift, 0))
    return rounding_shift(doubling_high_mul(widened, multiplier), np.maximum(-shift, 0))


def reduce_multiplier(multiplier: ArrayLike) -> Ints:
    """The 16-bit multiplier that scales 64-bit sums."""
    return ints(np.minimum((ints(multiplier) + 2**15) >> 16, 0x7FFF))


def multiply_wide(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Ints:
    """Scale a 64-bit sum: a shorter multiplier and one rounding."""
    right = 15 - ints(shift)
    return wrap32((ints(values) * reduce_multiplier(multiplier) + (1 << (right - 1))) >> right)


def fraction(real: float, integer_bits: int = 0) -> int:
    """`real` as a 32-bit fixed-point number."""
    return min(round(real * 2 ** (31 - integer_bits)), INT32_MAX)


def exp_of_negative(values: ArrayLike, integer_bits: int) -> Ints:
    """e**x for x <= 0, with 31 fraction bits: a series within a quarter, then one factor for each higher bit."""
    a = ints(values)
    fraction_bits = 31 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    within = (a & (quarter - 1)) - quarter
    x = saturate32(within << integer_bits) + fraction(1 / 8)
    x2 = doubling_high_mul(x, x)
    x3, x4 = doubling_high_mul(x2, x), doubling_high_mul(x2, x2)
    tail = rounding_shift(doubling_high_mul(rounding_shift(x4, 2) + x3, fraction(1 / 3)) + x2, 1)
    centre = fraction(math.exp(-1 / 8))
    result = saturate32(centre + doubling_high_mul(centre, x + tail))
    quarters = within - a
    for power in range(-2, min(integer_bits, 5)):
        scaled = doubling_high_mul(result, fraction(math.exp(-(2.0**power))))
        result = np.where(quarters & (1 << (fraction_bits + power)), scaled, result)
    if integer_bits > 5:
        result = np.where(a < -(1 << (fraction_bits + 5)), 0, result)
    return ints(np.where(a == 0, INT32_MAX, result))


def _two_over_one_plus(values: ArrayLike) -> Ints:
    """2 / (1 + x) for x in [0, 1), with 29 fraction bits: three Newton steps."""
    half = (ints(values) + INT32_MAX + 1) >> 1
    x = fraction(48 / 17, 2) + doubling_high_mul(half, fraction(-32 / 17, 2))
    for _ in range(3):
        error = fraction(1, 2) - doubling_high_mul(half, x)
        x = x + saturate32(doubling_high_mul(x, error) << 2)
    return ints(x)


def one_over_one_plus(values: ArrayLike) -> Ints:
    """1 / (1 + x) for x in [0, 1), with 31 fraction bits."""
    return saturate32(_two_over_one_plus(values) << 1)


def sigmoid(values: ArrayLike, integer_bits: int) -> Ints:
    """1 / (1 + e**-x), with 31 fraction bits."""
    x = ints(values)
    upper = one_over_one_plus(exp_of_negative(-np.abs(x), integer_bits))
    return ints(np.select([x > 0, x < 0], [upper, INT32_MAX - upper], 2**30))


def tanh(values: ArrayLike, integer_bits: int) -> Ints:
    """With 31 fraction bits."""
    x = ints(values)
    doubled = _two_over_one_plus(exp_of_negative(-np.abs(x), integer_bits + 1))
    return ints(np.sign(x) * saturate32((doubled - fraction(1, 2)) << 2))


def bit_length(values: ArrayLike) -> Ints:
    """Of values that are not negative."""
    return ints(np.frexp(ints(values))[1])


def inverse_sqrt(values: ArrayLike) -> tuple[Ints, Ints]:
    """1 / sqrt(x) as a multiplier and a shift: five Newton steps. Below 2 it gives 1."""
    x = np.maximum(ints(values), 2)
    pairs = (29 - bit_length(x)) >> 1
    half = (((x << np.maximum(2 * pairs, 0) >> np.maximum(-2 * pairs, 0)) >> 1) + 1) >> 1
    root = ints(fraction(1, 3))
    for _ in range(5):
        cube = saturate32(doubling_high_mul(doubling_high_mul(root, root), root) << 6)
        root = saturate32((doubling_high_mul(fraction(1.5, 3), root) - doubling_high_mul(half, cube)) << 3)
    multiplier = doubling_high_mul(root, fraction(math.sqrt(0.5))) << np.maximum(pairs - 11, 0)
    small = ints(values) < 2
    return ints(np.where(small, INT32_MAX, multiplier)), ints(np.where(small, 0, np.minimum(pairs - 11, 0)))


def logarithm(values: ArrayLike, integer_bits: int) -> Ints:
    """ln x for x >= 1, with 26 fraction bits: a power of sqrt(2), and a rational function for the rest."""
    x, mul = ints(values), doubling_high_mul
    root_half, fourth_root = fraction(math.sqrt(0.5)), 2**0.25
    spare, spare_below = 31 - bit_length(x), 31 - bit_length(mul(x, root_half))
    rest = np.minimum(saturate32(mul(x << spare, root_half) << 1), saturate32(x << spare_below))
    quarters = np.maximum(4 * (integer_bits - spare) - 3, 4 * (integer_bits - spare_below) - 1)
    centre = fraction(1 / fourth_root)
    mean, offset = (rest + centre + 1) >> 1, 2 * (rest - centre)
    square = mul(offset, offset)
    numerator = mul(offset, rest) + mul(mul(offset, square), fraction(11 / 240 * fourth_root))
    series = fraction(2 / fourth_root - fourth_root) + offset + mul(fraction(fourth_root / 20), square)
    reciprocal = one_over_one_plus(mul(mean, series) + mul(fraction(fourth_root / 4), offset))
    return ints(2 * (mul(quarters << 23, fraction(math.log(2))) + mul(rounding_shift(numerator, 6), reciprocal)))
