"""Pools and means, several channels at a time. Small windows are written out."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, pixel_by_pixel, tap_steps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import largest_divisor
from mcugen.kernels.micro.scalar.products import WORKING_REGISTERS
from mcugen.kernels.portable.pool import average
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import requantize
from mcugen.ops.pool import AveragePool2D, MaxPool2D
from mcugen.ops.reduce import Sum

_MOST_LANES = 8
_MOST_STRAIGHT_TAPS = 9
_MOST_TERMS = 2**14  # of 16 bits, whose sum and rounding fit a word


class _Reduction(NamedTuple):
    name: str
    start: int
    step: Callable[[Value, Value], Value]
    finish: Callable[[Function, Value, Value], Value]  # takes the total and the count of terms


def _reduce(query: Query, g: Geometry, reduction: _Reduction) -> Iterator[Candidate]:
    if not query.has_small_integers or g.window.taps > _MOST_TERMS:
        return
    is_straight = not g.is_padded and g.window.taps <= _MOST_STRAIGHT_TAPS
    most = 2 if is_straight else min(query.target.registers - WORKING_REGISTERS, _MOST_LANES)
    lanes, (row_step, column_step) = largest_divisor(g.output.size.c, most), tap_steps(g)

    def taps(c: Function, windows: Windows, channel: Value) -> Iterator[Pointer]:
        if is_straight:
            corner = c.pointer("corner", windows.input + channel * g.input.stride.c)
            return (corner + (ky * row_step + kx * column_step) for ky, kx in product(*map(range, g.window.size)))
        return (c.pointer("tap", tap + channel * g.input.stride.c) for _, _, tap in windows.taps(c, g))

    def body(c: Function, windows: Windows) -> None:
        count = c.let("count", windows.rows.length * windows.columns.length)
        with c.loop("channel", g.output.size.c, step=lanes) as channel:
            totals = [c.variable(f"value{lane}", reduction.start) for lane in range(lanes)]
            for tap in taps(c, windows, channel):
                for lane, total in enumerate(totals):
                    c.assign(total, reduction.step(total, tap[lane * g.input.stride.c]))
            for lane, total in enumerate(totals):
                result = e.cast(g.output.dtype, reduction.finish(c, total, count))
                c.assign(windows.output[(channel + lane) * g.output.stride.c], result)

    yield pixel_by_pixel(f"{reduction.name} of {lanes} at once", query, g, body)


def _add(total: Value, term: Value) -> Value:
    return total + term


@kernel(AveragePool2D)
def average_pool(op: AveragePool2D, query: Query) -> Iterator[Candidate]:
    reduction = _Reduction("pool", 0, _add, lambda c, total, count: average(c, op, total, count))
    return _reduce(query, Geometry.of(query), reduction)


@kernel(MaxPool2D)
def max_pool(op: MaxPool2D, query: Query) -> Iterator[Candidate]:
    def finish(c: Function, largest: Value, count: Value) -> Value:
        return e.minimum(largest, op.high) if op.high < limits(query.output.dtype)[1] else largest

    return _reduce(query, Geometry.of(query), _Reduction("pool", op.low, e.maximum, finish))


@kernel(Sum)
def mean(op: Sum, query: Query) -> Iterator[Candidate]:
    def finish(c: Function, total: Value, count: Value) -> Value:
        return requantize(c, op.rescale, total - count * op.input_zero_point)

    if (g := Geometry.of_reduction(op, query)) and not op.rescale.wide:
        yield from _reduce(query, g, _Reduction("sum", 0, _add, finish))
