"""Requantization on DSP cores where negative sums matter: one rounding multiply for each of TFLite Micro's roundings.

The second multiplies by 2**(32 - right) + 1. The 1 sends negative ties down, which spares the sign term.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa import dsp
from mcugen.codegen.isa.dsp import Dsp
from mcugen.fixedpoint import doubling_high_mul
from mcugen.kernels.requantize.high_word import HighWord, high_word
from mcugen.kernels.requantize.interface import Requantization, Sums, nudge_is_safe


@dataclass(frozen=True)
class TwoMultiplies(HighWord):
    operands = ("multiplier", "addend", "divisor")

    def scale(self, b: Dsp, value: Register, operand: Callable[[str], Register]) -> int:
        b.shift("asr" if self.gain else "lsl", value, value, abs(self.gain - 1))
        b.emit(dsp.SMMULR, value, value, operand("multiplier"))
        b.emit(dsp.SMMLAR, value, value, operand("divisor"), operand("addend"))
        return 0


def shortest(sums: Sums, gain: int = 0) -> Requantization[Dsp] | None:
    """In one multiply or two, whichever takes fewer instructions. None where neither can be proved exact."""
    plan, rescale = high_word(sums, gain), sums.rescale
    if plan is None or not isinstance(form := plan.requantizer, HighWord) or not form.sign_steps:
        return plan
    multipliers = plan.operands["multiplier"]  # 0 for a channel that never changes
    right = np.where(multipliers, -rescale.shifts, 2)
    ends = doubling_high_mul(np.stack([sums.least, sums.greatest]), multipliers)
    if right.min() < 2 or not nudge_is_safe(rescale, ends, right, 32).all():
        return plan
    levels = np.where(multipliers, rescale.zero_point, rescale.apply(sums.least))
    operands = {"multiplier": multipliers, "addend": levels - form.floor, "divisor": (1 << 32 - right) + 1}
    return replace(plan, requantizer=TwoMultiplies(gain, 0, 0, form.low, form.high, form.itemsize), operands=operands)
