"""Pools, reductions and short depthwise layers, which read their windows in place with channels in the lanes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import INT32_MAX, ints
from mcugen.ir import INT8, INT16, Array, TensorType, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.windows import Windows, run_by_run, tap_steps
from mcugen.kernels.geometry import Geometry, Image
from mcugen.kernels.loops import round_up
from mcugen.kernels.micro.helium.gemm import plan_for, products
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums, word_bytes
from mcugen.kernels.requantize.vector import in_lanes, requantize_lanes
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.ops.pool import AveragePool2D, MaxPool2D
from mcugen.ops.reduce import Accumulate, Sum
from mcugen.ops.window import Window

_UNROLL = 8
_MOST_AVERAGED = {INT8: 2048, INT16: 128}  # up to here, a rounding multiply by 2**31 // count + 1 divides exactly
_LONGEST_DOT = 4096  # each term costs a byte of flash

# Turns the values of a window's taps into outputs. It also gets the weights, or else the reciprocal of the taps' count.
Fold: TypeAlias = Callable[[Helium, Iterator[Register], Register], Register]


def _folding(name: str, query: Query, g: Geometry, lane: int, fold: Fold, weights: Array | None = None) -> Candidate:
    (height, width), lanes, size, depth = g.window.size, VECTOR_BYTES // lane, g.input.itemsize, g.input.size.c
    (down, across), unaligned = (step * size for step in tap_steps(g)), 0.75 * (depth * size % 4 > 0)

    def taps(b: Helium, source: Vectors, clipped: list[Register]) -> Iterator[Register]:
        values = [b.vector("values0"), b.vector("values1")]
        if clipped:
            row = b.holding("row", source.pointer)
            with b.count_down(b.holding("rows_left", clipped[0], ["r8"]), clipped[0]):
                tap = Vectors(b, b.holding("tap", row, ["r7"]))
                with b.count_down(b.holding("columns_left", clipped[1], ["r10"]), clipped[1]):
                    yield tap.load(values[0], 0, lane, size, unaligned)
                    tap.step(across)
                b.advance(row, down)
            return
        for y in b.unrolled("rows_left", height, max(_UNROLL // width, 1), (source, down)):
            for x in b.unrolled("columns_left", width, _UNROLL, (source, across)):
                yield source.load(values[(y * width + x) % 2], y * down + x * across, lane, size, unaligned)

    @cache
    def routine(is_clipped: bool) -> Routine:
        summary = f"Windows of {'up to ' * is_clipped}{height}x{width} pixels, {lanes} channels at a time."
        b = Helium(query.target, "windows", summary)
        source, output = b.pointer("input"), b.pointer("output", Kind.BUFFER)
        extra = b.argument("reciprocal") if weights is None else b.argument("weights", Kind.CONSTANT)
        pixels, *clipped = map(b.argument, ("pixels", "rows", "columns")[: 1 + 2 * is_clipped])
        with b.count_down(pixels, pixels):
            with b.over_lanes(depth, lane):
                output.store(fold(b, taps(b, source, clipped), extra), 0, lane, g.output.itemsize, unaligned)
                source.step(lanes * size)
                output.step(lanes * g.output.itemsize)
            source.step(g.window.stride[1] * g.input.byte_stride.w - round_up(depth, lanes) * size)
            output.step(g.output.byte_stride.w - round_up(depth, lanes) * g.output.itemsize)
            b.advance(extra, 0 if weights is None else -weights.size)
        return b.finish()

    def body(c: Function, windows: Windows) -> None:
        rows, columns, places = windows.rows.length, windows.columns.length, (windows.input, windows.output)
        inside = len(g.inside(0)) * len(g.inside(1)) / (g.output.size.h * g.output.size.w)
        extra = _reciprocal(height * width) if weights is None else c.constant("weights", weights)
        with c.when(e.either(e.less(rows, height), e.less(columns, width)) if inside else 1, 1 - inside) as otherwise:
            if g.is_padded:
                c.call(routine(True), *places, _reciprocal(rows * columns), windows.pixels, rows, columns)
            otherwise()
            c.call(routine(False), *places, extra, windows.pixels)

    return run_by_run(f"helium {name}", query, g, body)


def _reciprocal(count: Value) -> Value:
    if isinstance(count, int):
        return min(2**31 // count + 1, INT32_MAX)
    return e.choose(e.less(1, count), e.code("0x80000000u / {} + 1", e.word(count), cycles=8), INT32_MAX)


def _views(g: Geometry) -> list[Geometry]:
    """Those that suit. An image of one column is walked faster as one row, which cannot be cut into bands."""
    suits = g.always_reads and g.input.stride.c == g.output.stride.c == 1
    return [g, *[g.transposed()] * (g.input.size.w == g.output.size.w == 1 < g.output.size.h)] * suits


def _combine(name: str, start: int, lane: int, b: Helium, taps: Iterator[Register], *_: Register) -> Register:
    total = b.duplicate(b.vector("total"), b.constant("neutral", start) if start else 0, lane)
    for values in taps:
        b.update(name, total, values, lane)
    return total


@kernel(MaxPool2D, AveragePool2D)
def pool(op: MaxPool2D | AveragePool2D, query: Query) -> Iterator[Candidate]:
    dtype, averages = query.output.dtype, isinstance(op, AveragePool2D)
    if isinstance(op, AveragePool2D) and (op.rounding_offset or op.window.taps > _MOST_AVERAGED.get(dtype, 0)):
        return

    def fold(b: Helium, taps: Iterator[Register], reciprocal: Register) -> Register:
        total = _combine("vadd", 0, 4, b, taps) if averages else _combine("vmax", op.low, lane, b, taps)
        total = b.update("vqrdmulh", total, reciprocal) if averages else total
        return b.limit(total, (op.low, op.high), (low if averages else op.low, high), lane)

    if query.has_small_integers:
        lane, (low, high) = 4 if averages else dtype.itemsize, limits(dtype)
        yield from (_folding("pool", query, g, lane, fold) for g in _views(Geometry.of(query)))


@kernel(Sum)
def total(op: Sum, query: Query) -> Iterator[Candidate]:
    """Along the last axis, a sum is a dense layer whose weights are all 1."""
    if not query.has_small_integers or (g := Geometry.of_reduction(op, query)) is None:
        return
    terms, (low, high) = g.window.taps, limits(g.input.dtype)
    if g.input.size.c == 1 and terms <= _LONGEST_DOT:
        rows = Image.of(TensorType((1, 1, query.output.count, terms), g.input.dtype))
        ones = Filters(np.ones((1, terms), np.int8), ints([0]), op.input_zero_point, op.rescale)
        yield from products(query, Geometry(rows, g.output, Window((1, 1))), ones, 1)
    elif plan := in_lanes(Sums.between(op.rescale, low * terms, high * terms, -op.input_zero_point * terms)):
        add = partial(_combine, "vadd", 0, 4)
        yield _folding("sum", query, g, 4, lambda b, taps, _: requantize_lanes(b, plan, add(b, taps)))


@kernel(Accumulate)
def extreme(op: Accumulate, query: Query) -> Iterator[Candidate]:
    if op.function in ("maximum", "minimum") and query.has_small_integers and (g := Geometry.of_reduction(op, query)):
        fold = partial(_combine, f"v{op.function[:3]}", int(op.neutral(g.input.dtype)), g.input.itemsize)
        yield _folding(op.function, query, g, g.input.itemsize, fold)


@kernel(Linear)
def depthwise_in_place(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    """It suits a layer with few pixels, where spreading the inputs would take as long as the products."""
    g, filters = Geometry.of(query), op.filters
    suits = op.is_depthwise and not op.kernel_layout and not g.is_padded and filters.count == op.groups
    if not suits or (plan := plan_for(filters, g.input.dtype)) is None:
        return
    groups = np.minimum(np.arange(round_up(filters.count, WORD_LANES)), filters.count - 1).reshape(-1, WORD_LANES)
    fields = word_bytes(plan.starts[groups]), word_bytes(filters.matrix[groups].swapaxes(1, 2), 1)
    records = np.hstack([*fields, word_bytes(plan.table[groups].swapaxes(1, 2))]).ravel()

    def fold(b: Helium, taps: Iterator[Register], pointer: Register) -> Register:
        b.summary += f" They have their starting sums, each tap's weights, then each of {', '.join(plan.operands)}."
        weights, factors, spare = Vectors(b, pointer), b.vector("factors"), b.vector("spare")
        total = weights.next(b.vector("total"))
        for values in taps:
            b.update("vadd", total, b.update("vmul", values, weights.next(factors, 4, 1)))
        plan.requantizer.emit(b, total, lambda name: spare if name == "spare" else weights.next(factors))
        return total

    yield from (_folding("depthwise in place", query, view, 4, fold, records) for view in _views(g))
