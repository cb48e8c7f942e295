"""Requantization in one multiply of the DSP extension, proved for each channel from the range that its sum can reach.

A kernel's accumulator holds the sum times 2**gain. For a right shift s >= 1, TFLite Micro's two roundings equal
(sum * M + 2**30 + 2**(30 + s) - (2**31 if sum < 0)) >> (31 + s). That is the high word of accumulator * M, plus an
addend that also carries the zero point, shifted right by gain - 1 + s.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa import dsp
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.isa.thumb import shifted
from mcugen.fixedpoint import INT32_MAX, ints
from mcugen.ir import INT8, INT16
from mcugen.kernels.requantize.interface import Requantization, Requantizer, Sums
from mcugen.kernels.requantize.narrowing import narrow


@dataclass(frozen=True)
class HighWord(Requantizer[Dsp]):
    gain: int  # 0 is doubled first, and then treated as 1
    sign_steps: int  # instructions for the sign term: none where negative sums clamp anyway
    late_zero_point: int  # added after the shift, where it does not fit in the addend
    low: int
    high: int
    itemsize: int
    shift: int | None = None  # where all channels share it, saturation does it at no cost

    @property
    def operands(self) -> tuple[str, ...]:
        """A channel's own shift has the sign term in its top half."""
        return "multiplier", "addend", *["shift"] * (not self.shift)

    @property
    def is_full(self) -> bool:
        """Whether it clamps only to the limits of its type."""
        return bool(self.high - self.low + 1 == 256**self.itemsize)

    @property
    def unsigned_bits(self) -> int | None:
        """The width for USAT, if the clamp is narrower than the type and spans a power of two."""
        span = self.high - self.low + 1
        if self.itemsize > 1 and self.low:
            return None  # the addend has no room for so low a floor
        return span.bit_length() - 1 if not self.is_full and span.bit_count() == 1 else None

    @property
    def floor(self) -> int:
        """What is added after USAT."""
        return 0 if self.unsigned_bits is None else self.low

    @property
    def temporaries(self) -> int:
        """For the sign term, or for a bound of an int16 clamp."""
        return bool(self.sign_steps) or (self.itemsize > 1 and not self.is_full and self.unsigned_bits is None)

    def scale(self, b: Dsp, value: Register, operand: Callable[[str], Register]) -> int:
        """All but the clamp. Gives the right shift that it leaves to a saturation."""
        b.shift("lsl", value, value, int(self.gain == 0))
        with b.scope():
            addend = b.register("signed_addend") if self.sign_steps else operand("addend")
            if self.sign_steps == 1:
                b.add(addend, operand("addend"), shifted(value, "asr", 31))
            elif self.sign_steps:
                b.shift("asr", addend, value, 31)
                b.emit(dsp.SMLA[0, 1], addend, addend, operand("shift"), operand("addend"))
            b.emit(dsp.SMMLAR if self.gain < 2 else dsp.SMMLA, value, value, operand("multiplier"), addend)
        if self.shift and not self.late_zero_point and (self.is_full or self.unsigned_bits is not None):
            return self.shift
        b.shift("asr", value, value, self.shift or operand("shift"))
        b.add(value, value, self.late_zero_point)
        return 0

    def emit(self, b: Dsp, value: Register, operand: Callable[[str], Register]) -> None:
        right = self.scale(b, value, operand)
        if self.unsigned_bits is not None:
            b.saturate(value, value, self.unsigned_bits, signed=False, right=right)
            b.add(value, value, self.floor)
        elif self.is_full:
            b.saturate(value, value, 8 * self.itemsize, right=right)
        else:
            b.clamp(value, self.low, self.high)


def high_word(sums: Sums, gain: int, most_gain: int | None = None) -> Requantization[Dsp] | None:
    """None where some channel cannot be proved exact.

    With `most_gain`, the kernel can scale each channel's weights. Every channel then gets the gain, from `gain` up
    to that, which gives all of them one shift.
    """
    rescale = sums.rescale
    form = HighWord(gain, 0, 0, rescale.low, rescale.high, rescale.dtype.itemsize)
    if rescale.dtype not in (INT8, INT16):
        return None
    if rescale.wide:
        return None if gain else _narrowed(sums, form)
    least, greatest = sums.least, sums.greatest
    reach = np.maximum(-least, greatest)
    if np.any(reach > (INT32_MAX - 2**16) >> np.maximum(rescale.shifts, 0)):
        return None  # the reference wraps
    lowest_output = ints(rescale.apply(least))
    varies = lowest_output != rescale.apply(greatest)
    right = np.where(varies, -rescale.shifts, -rescale.shifts[varies].min() if varies.any() else 1)
    gains = np.full(len(least), max(gain, 1))
    if most_gain is not None and np.ptp(right):
        gains = max(gain, 2) + right.max() - right
        form = replace(form, gain=2)
    shift = gains - 1 + right
    if np.any(varies & (reach > INT32_MAX >> gains)) or shift.min() < (form.gain > 1) or shift.max() > 31:
        return None

    rounds_twice = right > 0
    sign_term = np.where(rounds_twice, 1 << (gains - 1), 0)
    if rescale.low < rescale.zero_point and np.any(varies & rounds_twice & (least < 0)):
        form = replace(form, sign_steps=1 if np.all(sign_term == 1) else 2)
    if most_gain is not None:
        if gains.max() > most_gain or form.sign_steps == 2 or shift[0] == 0:
            return None
        form = replace(form, shift=int(shift[0]))
    multipliers = np.where(varies, rescale.multipliers, 0)
    rounding = ((1 << shift) >> 1) + (sign_term >> 1)
    products = [(np.where(varies, end, 0) << gains) * multipliers >> 32 for end in (least, greatest)]
    level = np.where(varies, rescale.zero_point, lowest_output) - form.floor
    for late in (0, rescale.zero_point - form.floor):
        addends = rounding + ((level - late) << shift)
        if np.all(products[0] + addends - sign_term > -INT32_MAX) and np.all(products[1] + addends < INT32_MAX):
            operands = {"multiplier": multipliers, "addend": addends, "shift": shift + (sign_term << 16)}
            gains = gains * (gain > 0)
            return Requantization(replace(form, late_zero_point=late), operands, sums.bias << gains, gains)
    return None


def _narrowed(sums: Sums, form: HighWord) -> Requantization[Dsp] | None:
    """A wide rescale rounds once, so it takes the instructions of a gain of 2, and no gain."""
    if (plan := narrow(sums)) is None:
        return None
    form = replace(form, gain=2, shift=None if np.ptp(plan.shifts) else int(plan.shifts[0]))
    operands = {"multiplier": plan.multipliers, "addend": plan.addends, "shift": plan.shifts}
    return Requantization(form, operands, plan.starts, np.zeros_like(plan.starts))
