"""Requantization in one multiply, proved for each channel from the range that its sum can reach.

A kernel's accumulator holds the sum times 2**gain. For a right shift s >= 1, TFLite Micro's two roundings equal
(sum * M + 2**30 + 2**(30 + s) - (2**31 if sum < 0)) >> (31 + s). That is the high word of accumulator * M, plus an
addend that also carries the zero point, shifted right by gain - 1 + s.
"""

from dataclasses import dataclass, replace

import numpy as np

from mcugen.asm.dsp import Dsp
from mcugen.asm.routine import Var
from mcugen.fixedpoint import INT32_MAX, Ints, ints
from mcugen.ir import INT8, INT16, Array, DType
from mcugen.kernels.narrowing import narrow
from mcugen.kernels.sums import sum_range
from mcugen.ops.linear import Filters


@dataclass(frozen=True)
class Form:
    """All that the instructions depend on, so that layers with other scales can share them."""

    gain: int  # 0 is doubled first, and then treated as 1
    sign_steps: int  # instructions for the sign term: none where negative sums clamp anyway
    late_zero_point: int  # added after the shift, where it does not fit in the addend
    low: int
    high: int
    itemsize: int
    shift: int | None = None  # where all channels share it, saturation does it at no cost

    @property
    def scale_words(self) -> int:
        """For each channel: the multiplier, the addend, and any shift, with the sign term in its top half."""
        return 2 if self.shift else 3

    @property
    def unsigned_bits(self) -> int | None:
        """The width for USAT, if the clamp is narrower than the type and spans a power of two."""
        span = self.high - self.low + 1
        if self.itemsize > 1 and self.low:
            return None  # the addend has no room for so low a floor
        return span.bit_length() - 1 if span < 256**self.itemsize and span.bit_count() == 1 else None

    @property
    def floor(self) -> int:
        """What is added after USAT."""
        return 0 if self.unsigned_bits is None else self.low

    @property
    def needs_spare(self) -> bool:
        """Whether `emit` may take a register for the sign term, or for a bound of an int16 clamp."""
        span = self.high - self.low + 1
        return bool(self.sign_steps) or (self.itemsize > 1 and span < 2**16 and self.unsigned_bits is None)

    @property
    def store(self) -> str:
        return "strb" if self.itemsize == 1 else "strh"

    def emit(self, r: Dsp, total: Var, scale: list[Var]) -> None:
        """Turn an accumulator into its output, in place."""
        multiplier, addend = scale[:2]
        if self.gain == 0:
            r.shift("lsl", total, total, 1)
        with r.scope():
            if self.sign_steps:
                plain, addend = addend, r.register("signed_addend")
                if self.sign_steps == 1:
                    r.alu("add", addend, plain, total, "asr", 31)
                else:
                    r.shift("asr", addend, total, 31)
                    r.smla(addend, addend, 0, scale[2], 1, plain)
            r.smmla(total, total, multiplier, addend, rounded=self.gain < 2)
        is_full = self.high - self.low + 1 == 256**self.itemsize
        right = self.shift or 0
        if not right or self.late_zero_point or not (is_full or self.unsigned_bits is not None):
            r.shift("asr", total, total, right or scale[2])
            r.advance(total, self.late_zero_point)
            right = 0
        if self.unsigned_bits is not None:
            r.saturate(total, total, self.unsigned_bits, signed=False, right=right)
            r.advance(total, self.floor)
        elif is_full:
            r.saturate(total, total, 8 * self.itemsize, right=right)
        else:
            r.limit(total, self.low, lower=True)
            r.limit(total, self.high, lower=False)


@dataclass(frozen=True, eq=False)
class Epilogue:
    form: Form
    scales: Ints  # a row for each channel
    gains: Ints  # what the kernel must apply, for each channel
    starts: Ints  # each channel's accumulator before its first product

    @property
    def is_uniform(self) -> bool:
        return bool((self.scales == self.scales[0]).all())


def plan_epilogue(filters: Filters, gain: int, most_gain: int | None = None, inputs: DType = INT8) -> Epilogue | None:
    """None where some channel cannot be proved exact.

    With `most_gain`, the kernel can scale each channel's weights. Every channel then gets the gain, from `gain` up
    to that, which gives all of them one shift.
    """
    rescale = filters.rescale
    form = Form(gain, 0, 0, rescale.low, rescale.high, rescale.dtype.itemsize)
    if rescale.dtype not in (INT8, INT16):
        return None
    if rescale.wide:
        return None if gain else _narrowed(filters, form)
    least, greatest = sum_range(filters, inputs)
    reach = np.maximum(-least, greatest)
    if np.any(reach > (INT32_MAX - 2**16) >> np.maximum(rescale.shifts, 0)):
        return None  # the reference wraps
    lowest_output = ints(rescale.apply(least))
    varies = lowest_output != rescale.apply(greatest)
    right = np.where(varies, -rescale.shifts, -rescale.shifts[varies].min() if varies.any() else 1)
    gains = np.full(filters.count, max(gain, 1))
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
            scales = np.stack([multipliers, addends, shift + (sign_term << 16)], axis=1)[:, : form.scale_words]
            gains = gains * (gain > 0)
            return Epilogue(replace(form, late_zero_point=late), scales, gains, filters.folded_bias << gains)
    return None


def _narrowed(filters: Filters, form: Form) -> Epilogue | None:
    """A wide rescale rounds once, so it takes the instructions of a gain of 2, and no gain."""
    if (plan := narrow(filters)) is None:
        return None
    form = replace(form, gain=2, shift=None if np.ptp(plan.shifts) else int(plan.shifts[0]))
    scales = np.stack([plan.multipliers, plan.addends, plan.shifts], axis=1)[:, : form.scale_words]
    return Epilogue(form, scales, np.zeros_like(plan.starts), plan.starts)


def words(values: Ints) -> Array:
    """Rows of 32-bit values, as rows of little-endian bytes."""
    return values.reshape(len(values), -1).astype("<u4", order="C").view(np.uint8)


def halfwords(values: Ints) -> Array:
    return values.reshape(len(values), -1).astype("<u2", order="C").view(np.uint8)
