"""Elementwise operators on integers. A routine runs the two innermost loops."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa.helium import VECTOR_BYTES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.ir import INT8, Array, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import nest_of, run_by_run
from mcugen.kernels.loops import round_up
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantization, Sums
from mcugen.kernels.requantize.linear_sum import LinearSum, find_linear_sum
from mcugen.kernels.requantize.vector import hold, hold_clamp, in_lanes
from mcugen.ops.arithmetic import Prelu, SquaredDifference
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import Add, Lookup, Mul
from mcugen.ops.matmul import MatMul

# Takes a vector for each input, and a spare one if there is only one. Gives the one that holds the results.
Compute: TypeAlias = Callable[[Register, Register], Register]


def lane_by_lane(
    query: Query, lane: int, prepare: Callable[[Helium], Compute], table: Array | None = None
) -> Candidate:
    """`prepare` takes any `table` as an argument. Where vectors are left, two sets of them hide each other's waits."""
    nest, lanes = nest_of(query), VECTOR_BYTES // lane
    inner, rows = nest.inner, nest.loops[-2] if len(nest.loops) > 1 else None
    sizes = [tensor.dtype.itemsize for tensor in (*query.inputs, query.output)]

    @cache
    def routine(is_even: bool) -> tuple[Routine, int]:
        """With the elements that one of its `count` stands for."""
        b = Helium(query.target, "lanes", f"{query.op.name}, {lanes} elements at a time.")
        pointers = [b.argument(f"input{index}", Kind.INPUT) for index in range(len(query.inputs))]
        pointers.append(b.argument("output", Kind.BUFFER))
        count, compute = b.argument("count"), prepare(b)
        same = b.vector("same_place", 0) if 0 in inner.strides else None
        ways = 2 if is_even and b.spare(b.INSTRUCTION_SET.vectors) >= 4 else 1
        cursors = [
            Vectors(b, pointer, None if stride else same)
            for pointer, stride in zip(pointers, inner.strides, strict=True)
        ]
        steps = [lanes * stride * size for stride, size in zip(inner.strides, sizes, strict=True)]
        with b.count_down(count, count) if rows else nullcontext():
            if ways == 1:
                loop = b.over_lanes(inner.length if rows else count, lane)
            else:
                loop = (
                    b.repeat("pairs_left", inner.length // (2 * lanes))
                    if rows
                    else b.count_down(b.holding("pairs_left", count, ["lr"]), count)
                )
            with loop:
                for way in range(ways):
                    values = b.vector(f"first{way}"), b.vector(f"second{way}")
                    for cursor, value, size in zip(cursors[:-1], values, sizes, strict=False):
                        cursor.load(value, 0, lane, size)
                    cursors[-1].store(compute(*values), 0, lane, sizes[-1])
                    for cursor, step in zip(cursors, steps, strict=True):
                        cursor.step(step)
            for cursor, down, across, size in zip(
                cursors, rows.strides if rows else (), inner.strides, sizes, strict=False
            ):
                cursor.step((down - round_up(inner.length, lanes) * across) * size)
        return b.finish(), 1 if rows or ways == 1 else 2 * lanes

    def body(c: Function, operands: list[Pointer], length: Value) -> None:
        chosen, unit = routine(e.divides(2 * lanes, inner.length if rows else length))
        c.call(chosen, *operands, length // unit, *([] if table is None else [c.constant("table", table)]))

    return run_by_run(f"helium {query.op.name.lower()}", query, body, depth=2 if rows else 1)


@kernel(Lookup)
def lookup(op: Lookup, query: Query) -> Iterator[Candidate]:
    def prepare(b: Helium) -> Compute:
        table = b.argument("table", Kind.CONSTANT)
        return lambda values, found: Vectors(b, table, values).load(found, 0, 1, 1)

    if op.table.itemsize == 1:  # the offsets are unsigned, so the table starts at the entry for 0
        yield lane_by_lane(query, 1, prepare, np.roll(op.table, 128).view(np.uint8))


def product_bounds(op: Mul | MatMul, query: Query) -> tuple[int, int]:
    first, second = (
        np.subtract(limits(source.dtype), zero) for source, zero in zip(query.inputs, op.zero_points, strict=True)
    )
    return int(np.outer(first, second).min()), int(np.outer(first, second).max())


def _rescaled(
    plan: Requantization[Helium], combine: Callable[[Helium], Callable[[Register, Register], object]], b: Helium
) -> Compute:
    """What `combine` gives leaves its result in the first vector."""
    steps = combine(b), hold(b, plan)

    def compute(first: Register, second: Register) -> Register:
        for step in steps:
            step(first, second)
        return first

    return compute


@kernel(Requantize)
def requantize(op: Requantize, query: Query) -> Iterator[Candidate]:
    if query.has_small_integers and (
        plan := in_lanes(Sums.between(op.rescale, *limits(query.inputs[0].dtype), -op.input_zero_point))
    ):
        yield lane_by_lane(query, 4, partial(_rescaled, plan, lambda b: lambda *_: None))


@kernel(Mul)
def multiply(op: Mul, query: Query) -> Iterator[Candidate]:
    def combine(b: Helium) -> Callable[[Register, Register], object]:
        centre = _hold_zero_points(b, op.zero_points)
        return lambda first, second: b.lanewise("vmul", first, *centre(first, second))

    if query.has_small_integers and (plan := in_lanes(Sums.between(op.rescale, *product_bounds(op, query)))):
        yield lane_by_lane(query, 4, partial(_rescaled, plan, combine))


@kernel(Prelu)
def prelu(op: Prelu, query: Query) -> Iterator[Candidate]:
    """Both cases are computed, each on a value that is 0 where the other applies."""
    result = op.above

    def prepare(b: Helium) -> Compute:
        centre, offset = _hold_zero_points(b, op.zero_points), b.holding("offset", result.zero_point)
        above, below = _hold_scales(
            b, [(int(case.multipliers[0]), int(case.shifts[0])) for case in (op.above, op.below)]
        )
        zero, negative = b.vector("zero", 0), b.vector("negative")
        clamp = hold_clamp(b, (result.low, result.high), limits(result.dtype), result.dtype.itemsize)

        def compute(value: Register, slope: Register) -> Register:
            centre(value, slope)
            b.lanewise("vmin", negative, value, zero)
            b.lanewise("vmax", value, value, zero)
            b.lanewise("vmul", slope, negative, slope)
            b.lanewise("vadd" if op.sign > 0 else "vsub", value, above(value), below(slope))
            b.lanewise("vadd", value, value, offset)
            for lane in (4, 2) if result.dtype == INT8 else (4,):
                b.narrow(value, lane)
            return clamp(value)

        return compute

    if query.has_small_integers:
        yield lane_by_lane(query, 4, prepare)


@kernel(Add, SquaredDifference)
def add(op: Add | SquaredDifference, query: Query) -> Iterator[Candidate]:
    def stepwise(b: Helium) -> Callable[[Register, Register], object]:
        """The reference's own steps."""
        centre = _hold_zero_points(b, [addend.zero_point for addend in op.addends])
        scales = _hold_scales(b, [(addend.multiplier, addend.shift) for addend in op.addends], op.headroom)

        def combine(first: Register, second: Register) -> None:
            centre(first, second)
            b.lanewise("vadd" if op.addends[1].sign > 0 else "vsub", first, scales[0](first), scales[1](second))
            if isinstance(op, SquaredDifference):
                b.lanewise("vmul", first, first, first)

        return combine

    if not query.has_small_integers:
        return
    terms = [
        addend.apply(limits(x.dtype), op.headroom).tolist() for addend, x in zip(op.addends, query.inputs, strict=True)
    ]
    low, high = sum(map(min, terms)), sum(map(max, terms))
    sums = Sums.between(op.rescale, *((low, high) if isinstance(op, Add) else (0, max(-low, high) ** 2)))
    if isinstance(op, Add) and query.output.dtype == INT8 and (formula := find_linear_sum(op)):
        yield lane_by_lane(query, 4, partial(_weighted_sum, op, formula))
    elif op.addends[0].sign > 0 and (plan := in_lanes(sums)):
        yield lane_by_lane(query, 4, partial(_rescaled, plan, stepwise))


def _weighted_sum(op: Add, formula: LinearSum, b: Helium) -> Compute:
    roundings = (1 << 15) + (1 << formula.right - 1)  # what the two narrowing shifts add
    factors = b.vector("factor0", formula.factors[0]), b.holding("factor1", formula.factors[1])
    offset, clamp = (
        b.holding("offset", formula.offset - roundings),
        hold_clamp(b, (op.rescale.low, op.rescale.high), limits(INT8), 1),
    )

    def compute(total: Register, second: Register) -> Register:
        b.lanewise("vmlas", total, factors[0], offset)
        b.lanewise("vmla", total, second, factors[1])
        b.narrow(total, 4, 16)
        b.narrow(total, 2, formula.right - 16)
        return clamp(total)

    return compute


def _hold_zero_points(
    b: Helium, zero_points: Sequence[int]
) -> Callable[[Register, Register], tuple[Register, Register]]:
    """Gives the code that takes them from the inputs."""
    held = {index: b.holding(f"zero{index}", zero) for index, zero in enumerate(zero_points) if zero}

    def centre(first: Register, second: Register) -> tuple[Register, Register]:
        for index, zero in held.items():
            b.lanewise("vsub", (first, second)[index], (first, second)[index], zero)
        return first, second

    return centre


def _hold_scales(
    b: Helium, scales: Sequence[tuple[int, int]], headroom: int = 0
) -> list[Callable[[Register], Register]]:
    """The code of `fixedpoint.multiply` for each multiplier and shift, on values that first grow by `headroom`."""
    one = b.holding("one", 1) if any(shift < 0 for _, shift in scales) else None

    def scale(factor: Register, shift: int, value: Register) -> Register:
        if left := headroom + max(shift, 0):
            b.lanewise("vshl", value, value, left)
        b.lanewise("vqrdmulh", value, value, factor)
        if one and shift < 0:
            b.divide(value, -shift, one)
        return value

    return [partial(scale, b.holding(f"factor{index}", pair[0]), pair[1]) for index, pair in enumerate(scales)]
