"""Pools in any layout."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32, INT8, UINT8, UINT32
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, pixel_by_pixel
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import largest_divisor
from mcugen.kernels.portable.formulas import formula
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import clamp
from mcugen.ops.pool import AveragePool2D, FloatPool2D, Pool2D
from mcugen.targets import Feature

_LONGEST_STRAIGHT_ROW = 3
_MOST_LANES = 4  # channels that share a walk through the window


def average(c: Function, op: AveragePool2D, total: Value, count: Value) -> Value:
    """Ties go away from zero."""
    total = c.let("total", total + count * op.rounding_offset)
    if c.output.dtype == INT8 and not c.target.has_long_multiply and isinstance(count, int):
        factor = -(-(2**24) // count)
        if 256 * count * (factor * count - 2**24) <= 2**24:  # it divides every number under 256 * count exactly
            lifted = total + (count // 2 + count * (128 - op.rounding_offset)) + (0 if count % 2 else total >> 31)
            return clamp(c, e.cast(UINT8, (e.cast(UINT32, lifted) * factor) >> 24) - 128, op.low, op.high)
    nudged = total + e.choose(e.less(0, total), count // 2, -(count // 2))
    quotient = nudged if count == 1 else e.code("{} / {}", nudged, count, operations=4, cycles=4, long_multiplies=1)
    return clamp(c, quotient - op.rounding_offset, op.low, op.high)


@kernel(Pool2D, tuned_for=Feature.THUMB1)
def pool(op: Pool2D, query: Query) -> Iterator[Candidate]:
    g, is_average = Geometry.of(query), isinstance(op, AveragePool2D)

    def body(lanes: int, unroll: int, c: Function, windows: Windows) -> None:
        count = c.let("count", windows.rows.length * windows.columns.length)
        with c.loop("channel", g.output.size.c, step=lanes) as first:
            totals = [c.variable(f"value{lane}", 0 if is_average else op.low) for lane in range(lanes)]
            for _, _, tap in windows.taps(c, g, unroll):
                for lane, total in enumerate(totals):
                    value = tap[(first + lane) * g.input.stride.c]
                    c.assign(total, total + value if is_average else e.maximum(total, value))
            for lane, total in enumerate(totals):
                result = average(c, op, total, count) if isinstance(op, AveragePool2D) else e.minimum(total, op.high)
                c.assign(windows.output[(first + lane) * g.output.stride.c], e.cast(g.output.dtype, result))

    columns = 1 if g.clips(1) or g.window.size[1] > _LONGEST_STRAIGHT_ROW else g.window.size[1]
    for lanes, unroll in dict.fromkeys(((1, 1), (largest_divisor(g.output.size.c, _MOST_LANES), columns))):
        yield pixel_by_pixel("pool", query, g, partial(body, lanes, unroll))


@kernel(FloatPool2D, tuned_for=Feature.FPU)
def float_pool(op: FloatPool2D, query: Query) -> Iterator[Candidate]:
    g, start = Geometry.of(query), e.literal(0 if op.average else np.finfo(FLOAT32).min, FLOAT32)

    def body(lanes: int, c: Function, windows: Windows) -> None:
        count = e.cast(FLOAT32, windows.rows.length * windows.columns.length)
        with c.loop("channel", g.output.size.c, step=lanes) as first:
            totals = [c.variable(f"value{lane}", start, FLOAT32) for lane in range(lanes)]
            for _, _, tap in windows.taps(c, g):
                for lane, total in enumerate(totals):
                    value = c.let("next", tap[(first + lane) * g.input.stride.c], FLOAT32)
                    c.assign(total, formula("add" if op.average else "maximum", FLOAT32, value, total))
            for lane, total in enumerate(totals):
                result = formula("div", FLOAT32, total, count) if op.average else total
                c.assign(windows.output[(first + lane) * g.output.stride.c], result)

    for lanes in dict.fromkeys((1, largest_divisor(g.output.size.c, 2 * _MOST_LANES))):
        yield pixel_by_pixel("float pool", query, g, partial(body, lanes))
