"""Requantization as a staircase: two 32-bit products whose steps are proved to lie where TFLite Micro's do.

Between its clamps, an int8 output is a non-decreasing function of the sum with fewer than 256 steps. With
a = sum - origin, the function

    (a * coarse + (a * fine >> fine_bits) + offset) >> 24

never decreases either, so it is the same function if it is right on both sides of each step. Positive results round
their ties the other way than negative ones, which takes a second offset.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Register
from mcugen.codegen.isa.thumb1 import ADD_AND_ADJUST
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.fixedpoint import INT32_MAX, Ints, ints
from mcugen.ir import INT8, UINT32
from mcugen.kernels.requantize.interface import Requantization, Requantizer, Sums
from mcugen.ops.rescale import Rescale

FRACTION_BITS = 24

_FINE_BITS = (13, 12, 15, 10)  # more bits give a truer slope, and fewer let longer staircases fit
_NUDGES = (0, 1, -1, 2, -2)
_UNBOUNDED = 1 << 40
_LARGEST_SUM = INT32_MAX - 256  # adding a zero point cannot wrap


@dataclass(frozen=True)
class Staircase(Requantizer[Thumb2]):
    """Accumulators start at -origin. Those below 0 give the low clamp, and those from `span` on the high one."""

    fine_bits: int
    zero_point: int
    low: int
    high: int

    @property
    def has_negatives(self) -> bool:
        """`adjustment` is then added where adding `offset` carries. Otherwise `offset` holds the zero point too."""
        return self.low < self.zero_point

    @property
    def operands(self) -> tuple[str, ...]:
        return "span", "fine", *(("adjustment", "coarse", "offset") if self.has_negatives else ("offset", "coarse"))

    def emit(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        with b.when(value, ">=", operand("span"), 0.02 if self.has_negatives else 0.45) as otherwise:
            b.shift("lsr", value, value, 31)
            if (difference := (self.low - self.high) % 256) != 1:
                b.multiply(value, value, difference)
            b.add(value, value, self.high)
            otherwise()
            with b.scope():
                b.multiply(part := b.register("part"), value, operand("fine"))
                b.multiply(value, value, operand("coarse"))
                b.add_shifted(value, part, "lsr", self.fine_bits)
            if self.has_negatives:
                b.emit(ADD_AND_ADJUST, value, operand("offset"), operand("adjustment"))
            else:
                b.add(value, value, operand("offset"))
            b.shift("lsr", value, value, FRACTION_BITS)
            b.add(value, value, self.zero_point * self.has_negatives)


def staircase(sums: Sums) -> Requantization[Thumb2] | None:
    """None where some channel has no exact one. Channels with one scale get one staircase."""
    rescale, least, most = sums.rescale, sums.least, sums.greatest
    if rescale.wide or rescale.dtype != INT8 or rescale.shifts.max() > 0 or rescale.low >= rescale.high:
        return None
    if rescale.is_uniform:
        rescale, least, most = rescale.channels([0]), least.min(keepdims=True), most.max(keepdims=True)
    if max(-least.min(), most.max(), (most - least).max()) > _LARGEST_SUM or rescale.multipliers.min() < 0:
        return None
    levels = ints(np.arange(rescale.low + 1, rescale.high + 1) - rescale.zero_point)
    steps = np.clip(_first_sums(rescale, levels), least[:, None], most[:, None] + 1)
    origin = steps[:, 0].copy()
    steps -= origin[:, None]
    for fine_bits in _FINE_BITS:
        if (fitted := _fit_channels(rescale, levels, steps, fine_bits)) is not None:
            form, zeros = Staircase(fine_bits, rescale.zero_point, rescale.low, rescale.high), 0 * sums.bias
            words = dict(zip(("coarse", "fine", "offset", "adjustment"), fitted + zeros, strict=True))
            words["offset"] += 0 if form.has_negatives else rescale.zero_point << FRACTION_BITS
            return Requantization(form, words | {"span": steps[:, -1] + zeros}, sums.bias - origin, zeros)
    return None


def staircase_in_c(c: Function, rescale: Rescale, value: e.Value) -> e.Value | None:
    """For one scale, and a value whose range is known."""
    least, most = (int(np.clip(bound, -_UNBOUNDED, _UNBOUNDED)) for bound in e.bounds(value))
    if (plan := staircase(Sums.between(rescale.channels([0]), least, most))) is None:
        return None
    form, word = plan.requantizer, {name: e.literal(each[0], UINT32) for name, each in plan.operands.items()}
    assert isinstance(form, Staircase)
    above = c.let("above", e.cast(UINT32, value + int(plan.starts[0])), UINT32)
    line = above * word["coarse"] + (above * word["fine"] >> form.fine_bits) + word["offset"]
    if form.has_negatives:
        line = c.let("line", line, UINT32)
        line += e.choose(e.code("{} < {}", line, word["offset"]), word["adjustment"], 0)
    inside = e.cast(INT8, (line >> FRACTION_BITS) + form.zero_point * form.has_negatives)
    outside = e.choose(above >> 31, form.low, form.high)
    return e.cast(INT8, e.choose(e.code("{} < {}", above, word["span"]), inside, outside))


def _first_sums(rescale: Rescale, levels: Ints) -> Ints:
    """For each channel and level, the least sum whose scaled value reaches the level."""
    right, multipliers = -rescale.shifts[:, None], rescale.multipliers[:, None]
    before_shift = (levels << right) - ((1 << right) >> 1) + ((levels <= 0) & (right > 0))
    product = (np.clip(before_shift, -INT32_MAX - 1, INT32_MAX + 1) << 31) - (1 << 30)
    first = -(-product // np.maximum(multipliers, 1))
    return ints(np.where(multipliers > 0, first, np.where(levels > 0, _UNBOUNDED, -_UNBOUNDED)))


def _fit_channels(rescale: Rescale, levels: Ints, steps: Ints, fine_bits: int) -> Ints | None:
    """Rows of coarse, fine, offset and adjustment. Slopes near the true one are tried until each channel has one."""
    right = 31 - rescale.shifts
    nearest = ((rescale.multipliers << fine_bits + 1 >> right - FRACTION_BITS) + 1) >> 1
    # A very flat staircase has a step or none within reach, and needs no fine part.
    whole = nearest >> fine_bits
    slopes = [*(nearest + nudge for nudge in _NUDGES), whole << fine_bits, whole + 1 << fine_bits]
    fitted, left = np.zeros((4, len(steps)), np.int64), np.arange(len(steps))
    for slope in slopes:
        tried = np.maximum(slope[left], 0)
        coarse, fine = tried >> fine_bits, tried & (1 << fine_bits) - 1
        offset, adjustment, exact = _fit_offsets(levels, steps[left], coarse, fine, fine_bits)
        fitted[:, left] = coarse, fine, offset, adjustment
        left = left[~exact]
        if not left.size:
            return fitted
    return None


def _fit_offsets(levels: Ints, steps: Ints, coarse: Ints, fine: Ints, fine_bits: int) -> tuple[Ints, Ints, Ints]:
    """The offset and adjustment for these slopes, and whether they put every step in its place."""

    def shortfall(a: Ints) -> Ints:
        return ints((levels << FRACTION_BITS) - a * coarse[:, None] - (a * fine[:, None] >> fine_bits))

    span = steps[:, -1]
    # The offset must lift the sum at each step to its level, and leave the sum before it below.
    at_least = np.where(steps < span[:, None], shortfall(steps), -_UNBOUNDED)
    below = np.where(steps > 0, shortfall(steps - 1), _UNBOUNDED)
    (offset, limit), (upper_offset, upper_limit) = (
        (at_least[:, side].max(axis=1, initial=-_UNBOUNDED), below[:, side].min(axis=1, initial=_UNBOUNDED))
        for side in (levels <= 0, levels > 0)
    )
    upper_offset = np.maximum(upper_offset, offset)
    last = np.maximum(span - 1, 0)
    fits = (last * fine < 1 << 32) & (last * coarse + (last * fine >> fine_bits) < 1 << 32)
    exact = fits & (offset < limit) & (upper_offset < upper_limit)
    # Only a negative offset ever carries. Any other starts the channel at zero or above, where one offset serves.
    offset = np.where((offset >= 0) | (levels[0] > 0), upper_offset, offset)
    return offset, upper_offset - offset, exact | (span == 0)
