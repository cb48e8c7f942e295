"""Pools and means of int8 tensors, four channels at a time."""

from collections.abc import Callable, Iterator

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import INT8, UINT32
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, pixel_by_pixel, tap_steps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.portable.pool import average
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import requantize
from mcugen.ops.pool import AveragePool2D, MaxPool2D
from mcugen.ops.reduce import Sum

_LANE_TERMS = 256  # int8 values that a 16-bit lane can sum
_MOST_TERMS = 2**22


def _suits(g: Geometry) -> bool:
    return g.input.dtype == INT8 and g.input.stride.c == 1 and g.input.size.c >= 4


def _words(c: Function, g: Geometry) -> Iterator[Value]:
    """Yields the first channel of each word. The last word of an odd depth steps back."""
    with c.loop("word", g.input.size.c, step=4) as first:
        yield c.let("channel", e.minimum(first, g.input.size.c - 4))


def _load(g: Geometry, place: Pointer) -> Value:
    return e.call("mg_load_unaligned" if g.input.size.c % 4 else "mg_load32", place.bytes(), operations=2)


def _summing(name: str, query: Query, g: Geometry, finish: Callable[[Function, Value, Value], Value]) -> Candidate:
    def add(c: Function, lanes: list[e.Expr], place: Pointer) -> None:
        word = c.let("bytes", _load(g, place), UINT32)
        for total, helper in zip(lanes, ("mg_sxtab16", "mg_sxtab16_odd"), strict=True):
            c.assign(total, e.call(helper, total, word))

    def body(c: Function, windows: Windows) -> None:
        count, (row_step, column_step) = c.let("count", windows.rows.length * windows.columns.length), tap_steps(g)
        for channel in _words(c, g):
            sums = c.array("sums", 4)
            if g.window.taps <= _LANE_TERMS:
                lanes = [c.variable(half, 0, UINT32) for half in ("even", "odd")]
                for _, _, tap in windows.taps(c, g):
                    add(c, lanes, tap + channel)
                c.do(e.call("mg_add_lanes", sums.address, *lanes, operations=8))
            else:
                with (
                    c.loop("ky", windows.rows.length) as ky,
                    c.loop("start", windows.columns.length, step=_LANE_TERMS) as start,
                ):
                    lanes = [c.variable(half, 0, UINT32) for half in ("even", "odd")]
                    with c.loop("kx", c.let("terms", e.minimum(windows.columns.length - start, _LANE_TERMS))) as kx:
                        add(c, lanes, windows.input + (ky * row_step + (start + kx) * column_step + channel))
                    c.do(e.call("mg_add_lanes", sums.address, *lanes, operations=8))
            with c.loop("lane", 4) as lane:
                total = e.within(sums[lane], -128 * g.window.taps, 127 * g.window.taps)
                c.assign(windows.output[(channel + lane) * g.output.stride.c], finish(c, total, count))

    return pixel_by_pixel(name, query, g, body)


@kernel(AveragePool2D)
def average_pool(op: AveragePool2D, query: Query) -> Iterator[Candidate]:
    if _suits(g := Geometry.of(query)) and g.window.taps < _MOST_TERMS:
        yield _summing("pool by words", query, g, lambda c, total, count: e.cast(INT8, average(c, op, total, count)))


@kernel(Sum)
def mean(op: Sum, query: Query) -> Iterator[Candidate]:
    def finish(c: Function, total: Value, count: Value) -> Value:
        return requantize(c, op.rescale, total - count * op.input_zero_point)

    if (g := Geometry.of_reduction(op, query)) and _suits(g) and not op.rescale.wide and g.window.taps < _MOST_TERMS:
        yield _summing("sum by words", query, g, finish)


@kernel(MaxPool2D)
def max_pool(op: MaxPool2D, query: Query) -> Iterator[Candidate]:
    def repeated(value: int) -> Value:
        return e.literal(value % 256 * 0x01010101, UINT32)

    def body(c: Function, windows: Windows) -> None:
        for channel in _words(c, g):
            largest = c.variable("largest", repeated(op.low), UINT32)
            for _, _, tap in windows.taps(c, g):
                c.assign(largest, e.call("mg_max8", largest, _load(g, tap + channel), operations=2))
            if op.high < 127:
                c.assign(largest, e.code("~mg_max8(~{}, {})", largest, repeated(~op.high), operations=4))
            if g.output.size.c % 4 or g.output.stride.c != 1:
                for lane in range(4):
                    c.assign(windows.output[(channel + lane) * g.output.stride.c], e.cast(INT8, largest >> 8 * lane))
            else:
                c.do(e.call("mg_store32", (windows.output + channel).bytes(writable=True), largest))

    if _suits(g := Geometry.of(query)):
        yield pixel_by_pixel("pool by words", query, g, body)
