"""Elementwise operators on integers. A routine runs the two innermost loops."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache
from typing import TypeAlias

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind, Register
from mcugen.codegen.isa.helium import VECTOR_BYTES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.ir import INT8, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import nest_of, run_by_run
from mcugen.kernels.loops import round_up
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantization, Sums
from mcugen.kernels.requantize.linear_sum import find_linear_sum
from mcugen.kernels.requantize.vector import in_lanes, requantize_lanes
from mcugen.ops.arithmetic import Prelu, SquaredDifference
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import Add, Lookup, Mul
from mcugen.ops.matmul import MatMul

# Takes a vector of each input, or a spare in place of the second, and any table. Gives the vector of results.
Compute: TypeAlias = Callable[[Helium, Register, Register, Vectors], Register]
Table: TypeAlias = Callable[[Function], Pointer]


def lane_by_lane(query: Query, compute: Compute, table: Table | None = None, lane: int = 4) -> Candidate:
    """Two sets of vectors hide each other's waits, where they fit and the elements are one run of pairs."""
    nest, lanes = nest_of(query), VECTOR_BYTES // lane
    inner, rows = nest.inner, nest.loops[-2] if len(nest.loops) > 1 else None
    sizes = [tensor.dtype.itemsize for tensor in (*query.inputs, query.output)]

    @cache
    def routine(ways: int) -> Routine:
        b = Helium(query.target, "lanes", f"{query.op.name}, {ways * lanes} elements at a time.")
        cursors = [*(b.pointer(f"input{n}") for n in range(len(query.inputs))), b.pointer("output", Kind.BUFFER)]
        count, entries = b.argument("count"), cursors[0] if table is None else b.pointer("table", Kind.CONSTANT)
        for cursor, stride in zip(cursors, inner.strides, strict=True):
            cursor.offsets = None if stride else b.constant("same_place", 0, 4)
        with b.count_down(count, count) if rows else nullcontext():
            pairs = b.holding("pairs_left", count, ["lr"]) if ways > 1 else None
            with b.count_down(pairs, count) if pairs else b.over_lanes(inner.length if rows else count, lane):
                for way in range(ways):
                    values = b.vector(f"first{way}"), b.vector(f"second{way}")
                    for cursor, value, size in zip(cursors[:-1], values, sizes, strict=False):
                        cursor.load(value, 0, lane, size)
                    cursors[-1].store(compute(b, *values, entries), 0, lane, sizes[-1])
                    for cursor, stride, size in zip(cursors, inner.strides, sizes, strict=True):
                        cursor.step(lanes * stride * size)
            for index, down in enumerate(rows.strides if rows else ()):
                cursors[index].step((down - round_up(inner.length, lanes) * inner.strides[index]) * sizes[index])
        return b.finish()

    def body(c: Function, operands: list[Pointer], length: Value) -> None:
        in_pairs = not rows and all(inner.strides) and e.divides(2 * lanes, length)
        in_pairs = in_pairs and len(set(Helium.INSTRUCTION_SET.vectors) - set(routine(1).homes)) >= 2
        count = length // (2 * lanes) if in_pairs else length
        c.call(routine(1 + in_pairs), *operands, count, *([table(c)] if table else []))

    return run_by_run(f"helium {query.op.name.lower()}", query, body, depth=2 if rows else 1)


def centred(b: Helium, name: str, value: Register, zero_point: int) -> Register:
    return b.update("vsub", value, b.constant(f"{name}_zero", zero_point)) if zero_point else value


def _scaled(b: Helium, name: str, value: Register, multiplier: int, shift: int, headroom: int = 0) -> Register:
    """`fixedpoint.multiply`, of values that first grow by `headroom` bits."""
    if left := headroom + max(shift, 0):
        b.update("vshl", value, left)
    b.update("vqrdmulh", value, b.constant(f"{name}_multiplier", multiplier))
    return b.divide(value, -shift) if shift < 0 else value


def products_in_lanes(op: Mul | MatMul, query: Query, terms: int = 1) -> Requantization[Helium] | None:
    """For sums of so many products of the two inputs."""
    ends = (np.subtract(limits(x.dtype), zero) for x, zero in zip(query.inputs, op.zero_points, strict=True))
    corners = np.outer(*ends)
    return in_lanes(Sums.between(op.rescale, int(corners.min()) * terms, int(corners.max()) * terms))


@kernel(Lookup)
def lookup(op: Lookup, query: Query) -> Iterator[Candidate]:
    def compute(b: Helium, values: Register, found: Register, table: Vectors) -> Register:
        table.offsets = values
        return table.load(found, 0, 1, 1)

    if op.table.itemsize == 1:  # the offsets are unsigned, so the table starts at the entry for 0
        yield lane_by_lane(query, compute, lambda c: c.constant("table", np.roll(op.table, 128).view(np.uint8)), 1)


@kernel(Requantize)
def requantize(op: Requantize, query: Query) -> Iterator[Candidate]:
    sums = Sums.between(op.rescale, *limits(query.inputs[0].dtype), -op.input_zero_point)
    if query.has_small_integers and (plan := in_lanes(sums)):
        yield lane_by_lane(query, lambda b, value, *_: requantize_lanes(b, plan, value))


@kernel(Mul)
def multiply(op: Mul, query: Query) -> Iterator[Candidate]:
    def product(b: Helium, x: Register, y: Register) -> Register:
        return b.update("vmul", centred(b, "first", x, op.zero_points[0]), centred(b, "second", y, op.zero_points[1]))

    if query.has_small_integers and (plan := products_in_lanes(op, query)):
        yield lane_by_lane(query, lambda b, x, y, _: requantize_lanes(b, plan, product(b, x, y)))


@kernel(Prelu)
def prelu(op: Prelu, query: Query) -> Iterator[Candidate]:
    """Both cases are computed, each on a value that is 0 where the other applies."""
    result, above, below = op.above, op.above.scale, op.below.scale

    def compute(b: Helium, value: Register, slope: Register, _: Vectors) -> Register:
        zero, negative = b.constant("zero", 0, 4), b.vector("negative")
        b.lanewise("vmin", negative, centred(b, "input", value, op.zero_points[0]), zero)
        _scaled(b, "below", b.update("vmul", centred(b, "slope", slope, op.zero_points[1]), negative), *below)
        b.free(negative)
        b.update("vadd" if op.sign > 0 else "vsub", _scaled(b, "above", b.update("vmax", value, zero), *above), slope)
        b.update("vadd", value, b.constant("zero_point", result.zero_point))
        for lane in (4, 2) if result.dtype == INT8 else (4,):
            b.narrow(value, lane)
        return b.limit(value, (result.low, result.high), limits(result.dtype), result.dtype.itemsize)

    if query.has_small_integers:
        yield lane_by_lane(query, compute)


@kernel(Add, SquaredDifference)
def add(op: Add | SquaredDifference, query: Query) -> Iterator[Candidate]:
    def weighted_sum(b: Helium, total: Register, second: Register, _: Vectors) -> Register:
        assert line
        offset = line.offset - (1 << 15) - (1 << line.right - 1)  # less what the two narrowing shifts add
        b.lanewise("vmlas", total, b.constant("first_factor", line.factors[0], 4), b.constant("offset", offset))
        b.lanewise("vmla", total, second, b.constant("second_factor", line.factors[1]))
        b.narrow(b.narrow(total, 4, 16), 2, line.right - 16)
        return b.limit(total, (op.rescale.low, op.rescale.high), limits(INT8), 1)

    def stepwise(b: Helium, first: Register, second: Register) -> Register:
        """The reference's own steps."""
        for name, value, addend in zip(("first", "second"), (first, second), op.addends, strict=True):
            _scaled(b, name, centred(b, name, value, addend.zero_point), addend.multiplier, addend.shift, op.headroom)
        b.update("vadd" if op.addends[1].sign > 0 else "vsub", first, second)
        return b.update("vmul", first, first) if isinstance(op, SquaredDifference) else first

    if isinstance(op, Add) and query.output.dtype == INT8 and (line := find_linear_sum(op)):
        yield lane_by_lane(query, weighted_sum)
    elif query.has_small_integers and op.addends[0].sign > 0:
        pairs = zip(op.addends, query.inputs, strict=True)
        ends = [addend.apply(limits(source.dtype), op.headroom).tolist() for addend, source in pairs]
        low, high = sum(map(min, ends)), sum(map(max, ends))
        bounds = (low, high) if isinstance(op, Add) else (0, max(-low, high) ** 2)
        if plan := in_lanes(Sums.between(op.rescale, *bounds)):
            yield lane_by_lane(query, lambda b, x, y, _: requantize_lanes(b, plan, stepwise(b, x, y)))
