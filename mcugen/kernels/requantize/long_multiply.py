"""TFLite Micro's own steps, for any 32-bit sum, on a core with a long multiply."""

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

    @property
    def operands(self) -> tuple[str, ...]:
        return "multiplier", "right", *["left"] * self.shifts_left

    @property
    def temporaries(self) -> int:
        return 1

    def emit(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        if self.shifts_left:
            b.shift("lsl", value, value, operand("left"))
        with b.scope():
            spare = b.register("spare")
            b.emit(thumb.HIGH_MULTIPLY, value, operand("multiplier"), spare)
            b.emit(thumb.ROUNDING_SHIFT, value, operand("right"), spare)
        b.add(value, value, self.zero_point)
        b.clamp(value, self.low, self.high)


def long_multiply(sums: Sums) -> Requantization[Thumb2] | None:
    rescale = sums.rescale
    if (
        rescale.wide
        or rescale.dtype not in (INT8, INT16)
        or rescale.multipliers.min() < 0
        or abs(rescale.shifts).max() > 31
    ):
        return None
    left, right = np.maximum(rescale.shifts, 0), np.maximum(-rescale.shifts, 0)
    operands = {"multiplier": rescale.multipliers, "right": right | (right > 0) * thumb.SHIFTS_RIGHT, "left": left}
    requantizer = LongMultiply(bool(left.any()), rescale.zero_point, rescale.low, rescale.high)
    return Requantization(requantizer, operands, sums.bias, 0 * left)
