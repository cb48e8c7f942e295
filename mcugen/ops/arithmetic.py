"""Quantized elementwise arithmetic other than addition and multiplication."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import ints
from mcugen.ir import BOOL, Array, DType
from mcugen.ops.elementwise import Addend, Elementwise
from mcugen.ops.formula import FUNCTIONS
from mcugen.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class SquaredDifference(Elementwise):
    addends: tuple[Addend, Addend]  # the second has the sign -1
    headroom: int
    rescale: Rescale

    def evaluate(self, *inputs: Array) -> Array:
        a, b = (addend.apply(values, self.headroom) for addend, values in zip(self.addends, inputs, strict=True))
        return self.rescale.apply((a + b) ** 2)


@dataclass(frozen=True, eq=False)
class Div(Elementwise):
    """For 8-bit values. Division by zero saturates, and 0 / 0 is 0."""

    zero_points: tuple[int, int]
    rescale: Rescale

    def _normalize(self, *inputs: Array) -> tuple[Array, Array, Array, Array]:
        """The dividend with the quotient's sign, the divisor's magnitude, the former's headroom, and the last shift."""
        a, b = (ints(values) - zero_point for values, zero_point in zip(inputs, self.zero_points, strict=True))
        a, b = np.where(b < 0, -a, a), np.abs(b)
        headroom = 31 - fixedpoint.bit_length(np.where(a < 0, ~a, a))
        return a, b, headroom, fixedpoint.bit_length(b) - 1 + headroom - self.rescale.shifts[0]

    def shifts_too_far(self, *inputs: Array) -> Array:
        """Where the reference shifts 32 bits by more than 31, which C leaves undefined."""
        _, b, _, right = self._normalize(*inputs)
        return np.asarray((right > 31) & (b != 0))

    def evaluate(self, *inputs: Array) -> Array:
        a, b, headroom, right = self._normalize(*inputs)
        divisor, right = np.maximum(b, 1), np.clip(right, 0, 40)
        reciprocal = fixedpoint.one_over_one_plus((divisor << (32 - fixedpoint.bit_length(divisor))) - 2**31)
        quotient = fixedpoint.doubling_high_mul(a << headroom, reciprocal)
        scaled = fixedpoint.rounding_shift(fixedpoint.doubling_high_mul(quotient, self.rescale.multipliers[0]), right)
        result = np.where(b == 0, a << 8, scaled) + self.rescale.zero_point
        return np.asarray(np.clip(result, self.rescale.low, self.rescale.high), self.rescale.dtype)


@dataclass(frozen=True, eq=False)
class ScaledComparison(Elementwise):
    """Compares `factors[0] * a` with `factors[1] * b + offset`, in 64 bits."""

    SYMBOLS: ClassVar[dict[str, str]] = {
        "equal": "==",
        "not_equal": "!=",
        "less": "<",
        "less_equal": "<=",
        "greater": ">",
        "greater_equal": ">=",
    }

    function: str  # a key of SYMBOLS
    factors: tuple[int, int]
    offset: int

    def result_dtype(self, *inputs: DType) -> DType:
        return BOOL

    def evaluate(self, *inputs: Array) -> Array:
        a, b = (ints(values) * factor for values, factor in zip(inputs, self.factors, strict=True))
        return np.asarray(FUNCTIONS[self.function](a, b + self.offset))


@dataclass(frozen=True, eq=False)
class Prelu(Elementwise):
    """The first input where it is not negative, and else its product with the second. Each case has its rescale."""

    zero_points: tuple[int, int]
    above: Rescale
    below: Rescale
    sign: int = 1  # of the second case, applied after its rounding

    def evaluate(self, *inputs: Array) -> Array:
        x, slope = (ints(values) - zero_point for values, zero_point in zip(inputs, self.zero_points, strict=True))
        scaled = self.sign * fixedpoint.multiply(x * slope, self.below.multipliers[0], self.below.shifts[0])
        below = np.clip(fixedpoint.wrap32(scaled + self.below.zero_point), self.below.low, self.below.high)
        return np.asarray(np.where(x >= 0, self.above.apply(x), below), self.above.dtype)


@dataclass(frozen=True, eq=False)
class InverseSqrt(Elementwise):
    """A value that is not positive gives the highest result."""

    FRACTION_BITS: ClassVar[int] = 20  # of the root that is rescaled

    zero_point: int
    rescale: Rescale

    def evaluate(self, *inputs: Array) -> Array:
        x = ints(inputs[0]) - self.zero_point
        multipliers, shifts = fixedpoint.inverse_sqrt(x)
        roots = self.rescale.apply(fixedpoint.multiply(1, multipliers, shifts + self.FRACTION_BITS))
        return np.asarray(np.where(x > 0, roots, self.rescale.high), self.rescale.dtype)
