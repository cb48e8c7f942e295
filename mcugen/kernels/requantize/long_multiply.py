"""TFLite Micro's own steps, for any 32-bit sum, by a long multiply or by its stand-in on Thumb-1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.ir import INT8, INT16
from mcugen.kernels.requantize.interface import Requantization, Requantizer, Sums


@dataclass(frozen=True)
class LongMultiply(Requantizer[Thumb2]):
    shifts_left: bool
    zero_point: int
    low: int
    high: int
    by_halves: bool  # on Thumb-1, where skipping the multiply is worth a branch

    @property
    def operands(self) -> tuple[str, ...]:
        return *["left"] * self.shifts_left, "multiplier", "right"

    @property
    def temporaries(self) -> int:
        return 3 if self.by_halves else 1

    def emit(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        if self.shifts_left:
            b.shift("lsl", value, value, operand("left"))
        if not self.by_halves or self.low < self.zero_point:
            self._scale(b, value, operand)
            return
        with b.when(value, "<", 0, 0.45, signed=True) as otherwise:
            b.move(value, self.low)
            otherwise()
            self._scale(b, value, operand)

    def _scale(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        with b.scope():
            spare = b.register("spare")
            b.emit(thumb.HIGH_MULTIPLY, value, operand("multiplier"), spare)
            b.emit(thumb.ROUNDING_SHIFT, value, operand("right"), spare)
        b.add(value, value, self.zero_point)
        b.clamp(value, self.low, self.high)


def long_multiply(sums: Sums, *, by_halves: bool = False) -> Requantization[Thumb2] | None:
    rescale = sums.rescale
    in_range = rescale.multipliers.min() >= 0 and abs(rescale.shifts).max() <= 31
    if rescale.wide or rescale.dtype not in (INT8, INT16) or not in_range:
        return None
    left, right = np.maximum(rescale.shifts, 0), np.maximum(-rescale.shifts, 0)
    operands = {"multiplier": rescale.multipliers, "right": right | (right > 0) * thumb.SHIFTS_RIGHT, "left": left}
    requantizer = LongMultiply(bool(left.any()), rescale.zero_point, rescale.low, rescale.high, by_halves)
    return Requantization(requantizer, operands, sums.bias, 0 * left)
