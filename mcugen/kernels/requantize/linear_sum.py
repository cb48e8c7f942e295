"""Looks for one linear formula that gives an int8 ADD's exact result for all 65,536 pairs of inputs."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from mcugen.fixedpoint import INT32_MAX, ints
from mcugen.ops.elementwise import EVERY_INT8, Add

_SHIFTS = range(17, 25)  # what two narrowing shifts can do
_REACH = 3  # how far each factor may lie from its real value


@dataclass(frozen=True)
class LinearSum:
    """clamp((factors[0] * a + factors[1] * b + offset) >> right), with a step to spare before 32 bits overflow."""

    factors: tuple[int, int]
    offset: int
    right: int


def find_linear_sum(op: Add) -> LinearSum | None:
    rescale = op.rescale
    gain = math.ldexp(int(rescale.multipliers[0]), int(rescale.shifts[0]) + op.headroom - 31)
    slopes = [addend.sign * math.ldexp(addend.multiplier, addend.shift - 31) * gain for addend in op.addends]
    centre = rescale.zero_point - sum(s * addend.zero_point for s, addend in zip(slopes, op.addends, strict=True))
    right = min(int(31 - math.log2(abs(centre) + 128 * sum(map(abs, slopes)) + 4)), _SHIFTS[-1])
    if right not in _SHIFTS:
        return None
    a, b = (values.ravel() for values in np.meshgrid(ints(EVERY_INT8), ints(EVERY_INT8)))
    results = ints(op.evaluate(a, b))
    first, second = (round(slope * 2**right) for slope in slopes)
    least = (results << right) - first * a - second * b  # the least offset that reaches each result
    floors, ceilings = results > rescale.low, results < rescale.high
    if not floors.any() or not ceilings.any():
        return None
    # Only the pairs near the tightest bounds can matter once the factors move.
    margin = 4 * 128 * _REACH
    floors &= least >= least[floors].max() - margin
    ceilings &= least <= least[ceilings].min() + margin
    lower, upper = ((least[chosen], a[chosen], b[chosen]) for chosen in (floors, ceilings))
    for i, j in product(range(-_REACH, _REACH + 1), repeat=2):
        offset = int((lower[0] - i * lower[1] - j * lower[2]).max())
        fits = abs(offset) + 128 * (abs(first + i) + abs(second + j)) + (2 << right) <= INT32_MAX
        if fits and offset < (upper[0] - i * upper[1] - j * upper[2]).min() + (1 << right):
            return LinearSum((first + i, second + j), offset, right)
    return None
