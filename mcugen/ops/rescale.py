"""The step from a wide sum back to a quantized value."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints
from mcugen.ir import Array, DType


@dataclass(frozen=True, eq=False)
class Rescale:
    """clamp(sum * multiplier * 2**(shift - 31) + zero_point), with one multiplier or one for each channel."""

    multipliers: Ints
    shifts: Ints
    zero_point: int
    low: int
    high: int
    dtype: DType
    wide: bool = False  # the sum has 64 bits, and rounds as `fixedpoint.multiply_wide` does

    @property
    def is_uniform(self) -> bool:
        return bool(np.all(self.multipliers == self.multipliers[0]) and np.all(self.shifts == self.shifts[0]))

    @property
    def scale(self) -> tuple[int, int]:
        """The multiplier and the shift of a uniform one."""
        return int(self.multipliers[0]), int(self.shifts[0])

    def channels(self, chosen: ArrayLike | slice) -> Self:
        """The rescale of some channels of a per-channel one."""
        index = chosen if isinstance(chosen, slice) else np.asarray(chosen)
        return replace(self, multipliers=self.multipliers[index], shifts=self.shifts[index])

    def apply(self, sums: ArrayLike) -> Array:
        """Channels lie along the last axis."""
        single = self.multipliers.size == 1
        multipliers, shifts = (self.multipliers[0], self.shifts[0]) if single else (self.multipliers, self.shifts)
        scale = fixedpoint.multiply_wide if self.wide else fixedpoint.multiply
        scaled = fixedpoint.wrap32(scale(sums, multipliers, shifts) + self.zero_point)
        return fixedpoint.clamp(scaled, self.low, self.high).astype(self.dtype)
