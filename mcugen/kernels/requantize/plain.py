"""Requantization as a C expression. The range of the value decides how short that can be."""

import numpy as np

from mcugen import fixedpoint
from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Value
from mcugen.codegen.function import Function
from mcugen.fixedpoint import INT32_MAX
from mcugen.ir import INT32, UINT32, limits
from mcugen.kernels.requantize.staircase import staircase_in_c
from mcugen.ops.rescale import Rescale
from mcugen.targets import Feature

_HALF = 2**30  # as a multiplier
_LARGEST_RIGHT_SHIFT = 30


def _fits(value: Value) -> bool:
    low, high = e.bounds(value)
    return low >= -INT32_MAX - 1 and high <= INT32_MAX


def wrapping(a: Value, operator: str, b: Value) -> Value:
    """A sum or a product of 32 bits, which wraps as the reference's does."""
    if _fits(exact := a + b if operator == "+" else a * b) or b == (operator == "*"):
        return exact
    return e.cast(INT32, e.code(f"{{}} {operator} {{}}", e.cast(UINT32, a), e.cast(UINT32, b)))


def clamp(c: Function, value: Value, low: int, high: int) -> Value:
    least, most = e.bounds(value)
    if least >= low or most <= high:
        return e.minimum(e.maximum(value, low), high)
    if c.target.has(Feature.THUMB1) and low == ~high and high in (127, 32767):
        operations = 1 if c.target.has(Feature.THUMB2) else 4
        return e.within(e.call(f"mg_saturate{high.bit_length() + 1}", value, operations=operations), low, high)
    return e.within(e.call("mg_clamp", value, low, high, operations=5), low, high)


def multiply(c: Function, value: Value, multiplier: int, shift: int, headroom: int = 0, zero_point: int = 0) -> Value:
    """`fixedpoint.multiply` of a value that first grows by `headroom` bits, plus a zero point."""
    left, right = headroom + max(shift, 0), max(-shift, 0)
    if multiplier == _HALF and left and not right and _fits(value * (1 << left)):
        return wrapping(value * (1 << left - 1), "+", zero_point)
    grown = wrapping(value, "*", 1 << headroom)
    scaled = e.call("mg_multiply", grown, multiplier, shift, operations=4 + 4 * bool(right), long_multiplies=1)
    if multiplier < 0 or not _fits(value * (1 << left)):
        return wrapping(scaled, "+", zero_point)
    ends = [int(end) for end in e.bounds(value)]
    low, high = fixedpoint.multiply([end << headroom for end in ends], multiplier, shift).tolist()
    reach = max(~(ends[0] << left), ends[1] << left)
    total = ((reach + 1) * multiplier >> 31) + (abs(zero_point) << right) + (1 << right)
    if not c.target.has(Feature.DSP) or right > _LARGEST_RIGHT_SHIFT or total > INT32_MAX:
        return wrapping(e.within(scaled, low, high), "+", zero_point)
    can_double = 2 * reach < INT32_MAX  # which saves an instruction where the value is shifted anyway
    helper = "mg_multiply_doubled" if can_double else "mg_multiply_whole"
    scaled = e.call(helper, value * (1 << left + can_double), multiplier, right, zero_point, operations=4 - can_double)
    return e.within(scaled, low + zero_point, high + zero_point)


def multiply_by(value: Value, multiplier: Value, shift: Value, *, wide: bool = False) -> Expr:
    """For a scale that only the running code knows, or a sum of 64 bits."""
    return e.call("mg_multiply" + "_wide" * wide, value, multiplier, shift, operations=14, long_multiplies=1 + wide)


def requantize(c: Function, rescale: Rescale, value: Value, channel: Value = 0) -> Value:
    """The value has 64 bits if the rescale is wide, and otherwise 32."""
    if rescale.is_uniform and not c.target.has_long_multiply and (short := staircase_in_c(c, rescale, value)):
        return short
    scale: tuple[Value, Value] = rescale.scale
    if not rescale.is_uniform:
        multipliers = c.constant("multipliers", rescale.multipliers.astype(np.int32))
        scale = multipliers[channel], c.constant("shifts", rescale.shifts.astype(np.int8))[channel]
    if rescale.is_uniform and not rescale.wide:
        scaled = multiply(c, value, *rescale.scale, zero_point=rescale.zero_point)
    else:
        scaled = wrapping(multiply_by(value, *scale, wide=rescale.wide), "+", rescale.zero_point)
    is_whole = rescale.dtype == INT32 and (rescale.low, rescale.high) == limits(INT32)
    return scaled if is_whole else e.cast(rescale.dtype, clamp(c, scaled, rescale.low, rescale.high))
