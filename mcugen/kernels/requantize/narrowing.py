"""The rescale of a 64-bit sum, done in 32 bits where the weights prove that this is exact.

The reference computes (sum * m + 2**(r - 1)) >> r, with a multiplier m of 15 bits. So m << 16 loses nothing when it is
shifted right by up to 15 bits, which lets channels share one shift. A bias that is too large for the accumulator
is split: whole multiples of 2**32 / multiplier come out of the product as an exact addend.
"""

from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import INT32_MAX, Ints, ints, reduce_multiplier
from mcugen.kernels.requantize.interface import Sums

_LARGEST_SUM = 2**46  # keeps the products below within 64 bits
_LONGEST_SHIFT = 15  # an int16 result fits a word before it
_LARGEST_TOTAL = INT32_MAX - 2**_LONGEST_SHIFT  # a kernel may add the rounding apart


@dataclass(frozen=True, eq=False)
class Narrowing:
    """For each channel, the result is the high word of (start + products) * multiplier, plus the addend, shifted."""

    starts: Ints
    multipliers: Ints
    addends: Ints
    shifts: Ints


def narrow(wide: Sums) -> Narrowing | None:
    """For a wide rescale. None where some channel cannot be proved exact."""
    rescale, bias, ends = wide.rescale, wide.bias, np.stack([wide.least, wide.greatest])
    if rescale.zero_point or max(np.abs(part.astype(np.float64)).max() for part in (bias, ends)) > _LARGEST_SUM:
        return None
    short, right = reduce_multiplier(rescale.multipliers), 15 - rescale.shifts
    if np.abs(ends * short >> right).max() >= INT32_MAX:
        return None  # the reference wraps
    lowest, highest = ints(rescale.apply(ends))
    varies = lowest != highest
    own = np.minimum(right - 16, _LONGEST_SHIFT)
    shared = own[varies].min(initial=_LONGEST_SHIFT)
    if shared < 1:
        return None
    for shifts in np.full_like(own, shared), np.where(varies, own, shared):
        spare = np.where(varies, right - 16 - shifts, 0)
        if spare.max() > _LONGEST_SHIFT:
            continue
        unit, multipliers = 1 << (16 + spare), (short << (16 - spare)) * varies
        units = np.where(np.abs(ends).max(axis=0) > INT32_MAX, (bias + unit // 2) // unit, 0)
        sums = (ends - units * unit) * varies
        addends = np.where(varies, units * short, lowest << shifts) + (1 << (shifts - 1))
        if np.abs(sums).max() <= INT32_MAX and np.abs((sums * multipliers >> 32) + addends).max() <= _LARGEST_TOTAL:
            return Narrowing((bias - units * unit) * varies, multipliers, addends, shifts)
    return None
