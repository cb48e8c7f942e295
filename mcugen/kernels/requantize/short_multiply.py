"""The rescale of a 64-bit sum that is proved to fit 32 bits. Its multiplier has 15, so two plain multiplies do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, INT16
from mcugen.kernels.requantize.interface import Requantization, Requantizer, Sums
from mcugen.kernels.requantize.narrowing import narrow


@dataclass(frozen=True)
class ShortMultiply(Requantizer[Thumb2]):
    """((sum * multiplier >> 16 >> early) + addend) >> right"""

    shifts_early: bool
    low: int
    high: int

    @property
    def operands(self) -> tuple[str, ...]:
        return *["early"] * self.shifts_early, "addend", "right", "multiplier"

    def emit(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        with b.scope():
            b.shift("lsl", part := b.register("part"), value, 16)
            b.shift("lsr", part, part, 16)
            b.shift("asr", value, value, 16)
            b.multiply(part, part, operand("multiplier"))
            b.multiply(value, value, operand("multiplier"))
            b.add_shifted(value, part, "lsr", 16)
        if self.shifts_early:
            b.shift("asr", value, value, operand("early"))
        b.add(value, value, operand("addend"))
        b.shift("asr", value, value, operand("right"))
        b.clamp(value, self.low, self.high)


def short_multiply(sums: Sums) -> Requantization[Thumb2] | None:
    if not sums.rescale.wide or sums.rescale.dtype not in (INT8, INT16) or (plan := narrow(sums)) is None:
        return None
    # The plan's multipliers have 15 bits, followed by up to 16 zeros.
    zeros = ints(np.log2(np.gcd(plan.multipliers, 1 << 16)))
    words = {"multiplier": plan.multipliers >> zeros, "early": 16 - zeros, "addend": plan.addends, "right": plan.shifts}
    form = ShortMultiply(bool(words["early"].any()), sums.rescale.low, sums.rescale.high)
    return Requantization(form, words, plan.starts, 0 * zeros)
