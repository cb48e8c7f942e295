"""Pools, reductions and short depthwise layers, which read their windows in place with channels in the lanes."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import INT32_MAX, ints
from mcugen.ir import INT8, INT16, TensorType, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, run_by_run, tap_steps
from mcugen.kernels.geometry import Geometry, Image
from mcugen.kernels.loops import round_up
from mcugen.kernels.micro.helium.gemm import plan_for, products
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums, word_bytes
from mcugen.kernels.requantize.vector import hold, hold_clamp, in_lanes, zero_point_of
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.ops.pool import AveragePool2D, MaxPool2D
from mcugen.ops.reduce import Accumulate, Sum
from mcugen.ops.window import Window

_UNROLL = 8
_MOST_AVERAGED = {INT8: 2048, INT16: 128}  # up to here, a rounding multiply by 2**31 // count + 1 divides exactly
_LONGEST_DOT = 4096  # each term costs a byte of flash


class _Fold(NamedTuple):
    """The code that turns the values under a window into an output."""

    start: Callable[[Register], object]  # of the total
    take: Callable[[Register, Register], object]  # the total and a tap's values
    finish: Callable[[Register, Register], object]  # the total and a spare vector
    rewind: Callable[[], object] = lambda: None  # after a pixel


def _combining(b: Helium, name: str, start: int, lane: int, finish: Callable[[Register, Register], object]) -> _Fold:
    return _Fold(
        lambda total: b.duplicate(total, start, lane),
        lambda total, values: b.lanewise(name, total, total, values, lane),
        finish,
    )


def _candidate(
    name: str,
    query: Query,
    g: Geometry,
    lane: int,
    prepare: Callable[[Helium], _Fold],
    more: Callable[[Function, Value], list[Pointer | Value]] = lambda c, taps: [],
) -> Iterator[Candidate]:
    """`prepare` may add arguments. `more` gives their values for a window with so many taps."""
    (height, width), lanes, itemsize, depth = g.window.size, VECTOR_BYTES // lane, g.input.itemsize, g.input.size.c

    @cache
    def routine(is_clipped: bool) -> Routine:
        b = Helium(
            query.target,
            "windows",
            f"Windows of {'up to ' * is_clipped}{height}x{width} pixels, {lanes} channels at a time.",
        )
        source, output = Vectors(b, b.argument("input", Kind.INPUT)), Vectors(b, b.argument("output", Kind.BUFFER))
        pixels, *sizes = map(b.argument, ("pixels", "rows", "columns")[: 1 + 2 * is_clipped])
        fold, total, values = prepare(b), b.vector("total"), [b.vector("values0"), b.vector("values1")]
        (down, across), unaligned = (step * itemsize for step in tap_steps(g)), 0.75 * (depth * itemsize % 4 > 0)
        with b.count_down(pixels, pixels):
            with b.over_lanes(depth, lane):
                fold.start(total)
                if is_clipped:
                    row = b.holding("row", source.pointer)
                    with b.count_down(b.holding("rows_left", sizes[0], thumb.HIGH), sizes[0]):
                        tap = Vectors(b, b.holding("tap", row, thumb.LOW))
                        with b.count_down(b.holding("columns_left", sizes[1], thumb.HIGH), sizes[1]):
                            fold.take(total, tap.load(values[0], 0, lane, itemsize, unaligned))
                            tap.step(across)
                        b.advance(row, down)
                for y in b.unrolled("rows_left", height * (not is_clipped), max(_UNROLL // width, 1), (source, down)):
                    for x in b.unrolled("columns_left", width, _UNROLL, (source, across)):
                        values.reverse()
                        fold.take(total, source.load(values[0], y * down + x * across, lane, itemsize, unaligned))
                fold.finish(total, values[0])
                output.store(total, 0, lane, g.output.itemsize, unaligned)
                source.step(lanes * itemsize)
                output.step(lanes * g.output.itemsize)
            source.step(g.window.stride[1] * g.input.byte_stride.w - round_up(depth, lanes) * itemsize)
            output.step(g.output.byte_stride.w - round_up(depth, lanes) * g.output.itemsize)
            fold.rewind()
        return b.finish()

    def body(c: Function, windows: Windows) -> None:
        rows, columns, places = (
            windows.rows.length,
            windows.columns.length,
            (windows.input, windows.output, windows.pixels),
        )
        inside = len(g.inside(0)) * len(g.inside(1)) / (g.output.size.h * g.output.size.w)
        with c.when(e.either(e.less(rows, height), e.less(columns, width)) if inside else 1, 1 - inside) as otherwise:
            if g.is_padded:
                c.call(routine(True), *places, rows, columns, *more(c, rows * columns))
            otherwise()
            c.call(routine(False), *places, *more(c, height * width))

    if g.always_reads and g.input.stride.c == g.output.stride.c == 1:
        yield run_by_run(f"helium {name}", query, g, body)


def _along_rows(g: Geometry) -> Geometry:
    """An image of one column is walked faster as one row."""
    return g.transposed() if g.input.size.w == g.output.size.w == 1 == g.window.size[1] else g


@kernel(MaxPool2D, AveragePool2D)
def pool(op: MaxPool2D | AveragePool2D, query: Query) -> Iterator[Candidate]:
    g, dtype = _along_rows(Geometry.of(query)), query.output.dtype

    def largest(b: Helium) -> _Fold:
        clamp = hold_clamp(b, (op.low, op.high), (op.low, limits(dtype)[1]), dtype.itemsize)
        return _combining(b, "vmax", op.low, dtype.itemsize, lambda total, _: clamp(total))

    def average(b: Helium) -> _Fold:
        reciprocal, clamp = b.argument("reciprocal"), hold_clamp(b, (op.low, op.high), limits(dtype), 4)
        return _combining(
            b, "vadd", 0, 4, lambda total, _: [b.lanewise("vqrdmulh", total, total, reciprocal), clamp(total)]
        )

    def reciprocal(c: Function, taps: Value) -> list[Pointer | Value]:
        if isinstance(taps, int):
            return [min(2**31 // taps + 1, INT32_MAX)]
        return [e.choose(e.less(1, taps), e.code("0x80000000u / {} + 1", e.word(taps), cycles=8), INT32_MAX)]

    if query.has_small_integers and isinstance(op, MaxPool2D):
        yield from _candidate("pool", query, g, dtype.itemsize, largest)
    elif isinstance(op, AveragePool2D) and not op.rounding_offset and op.window.taps <= _MOST_AVERAGED.get(dtype, 0):
        yield from _candidate("pool", query, g, 4, average, reciprocal)


@kernel(Sum)
def total(op: Sum, query: Query) -> Iterator[Candidate]:
    """Along the last axis, a sum is a dense layer whose weights are all 1."""
    if not query.has_small_integers or (g := Geometry.of_reduction(op, query)) is None:
        return
    terms, dtype, (low, high) = g.window.taps, g.input.dtype, limits(g.input.dtype)
    if g.input.size.c == 1 and terms <= _LONGEST_DOT:
        rows = Image.of(TensorType((1, 1, query.output.count, terms), dtype))
        ones = Filters(np.ones((1, terms), np.int8), ints([0]), op.input_zero_point, op.rescale)
        yield from products(query, Geometry(rows, g.output, Window((1, 1))), ones, 1)
    elif plan := in_lanes(Sums.between(op.rescale, low * terms, high * terms, -op.input_zero_point * terms)):
        yield from _candidate("sum", query, g, 4, lambda b: _combining(b, "vadd", 0, 4, hold(b, plan)))


@kernel(Accumulate)
def extreme(op: Accumulate, query: Query) -> Iterator[Candidate]:
    if op.function in ("maximum", "minimum") and query.has_small_integers and (g := Geometry.of_reduction(op, query)):
        form = f"v{op.function[:3]}", int(op.neutral(g.input.dtype)), g.input.itemsize
        yield from _candidate(op.function, query, g, g.input.itemsize, lambda b: _combining(b, *form, lambda *_: None))


@kernel(Linear)
def depthwise_in_place(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    """It suits a layer with few pixels, where spreading the inputs would take as long as the products."""
    g, filters = Geometry.of(query), op.filters
    if not op.is_depthwise or op.kernel_layout or g.is_padded or filters.count != op.groups:
        return
    if (plan := plan_for(filters, g.input.dtype)) is None:
        return
    groups = np.minimum(np.arange(round_up(filters.count, WORD_LANES)), filters.count - 1).reshape(-1, WORD_LANES)
    fields = word_bytes(plan.starts[groups]), word_bytes(filters.matrix[groups].swapaxes(1, 2), 1)
    records = np.hstack([*fields, word_bytes(plan.table[groups].swapaxes(1, 2))]).ravel()

    def prepare(b: Helium) -> _Fold:
        operands = ", ".join(plan.requantizer.operands)
        b.summary += (
            f" Every four have their starting sums, their weights for each tap, then a vector each of {operands}."
        )
        weights, factors = Vectors(b, b.argument("weights", Kind.CONSTANT)), b.vector("factors")
        zero_point = b.holding("zero_point", zero_point_of(plan.requantizer))

        def following(into: Register, size: int = 4) -> Register:
            weights.load(into, 0, 4, size)
            weights.step(WORD_LANES * size)
            return into

        def take(total: Register, values: Register) -> None:
            b.lanewise("vmul", values, values, following(factors, 1))
            b.lanewise("vadd", total, total, values)

        def finish(total: Register, spare: Register) -> None:
            held = {"zero_point": zero_point, "spare": spare}
            plan.requantizer.emit(b, total, lambda name: held.get(name) or following(factors))

        return _Fold(following, take, finish, lambda: weights.step(-len(records)))

    yield from _candidate(
        "depthwise in place", query, _along_rows(g), 4, prepare, lambda c, _: [c.constant("weights", records)]
    )
