"""Elementwise operators on integers. A routine runs the two innermost loops, and predicates each run's end."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from mcugen.asm.helium import VECTOR_BYTES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.ir import INT8, Array, Node, limits
from mcugen.kernels.bounds import has_small_integers, product_bounds, sum_bounds
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.helium.requantize import Requantizer, hold_clamp
from mcugen.kernels.linear_sum import LinearSum, find_linear_sum
from mcugen.kernels.loops import Loop, Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.arithmetic import Prelu, SquaredDifference
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import Add, Lookup, Mul
from mcugen.targets import Feature, Target

# Takes a vector for each input, and gives the one that holds the results.
Compute: TypeAlias = Callable[[Sequence[Var]], Var]


def elementwise_candidate(
    node: Node, lane: int, prepare: Callable[[Helium], Compute], table: Array | None = None
) -> Candidate:
    """The routine takes the inputs, the output, the count of its outermost loop, and any `table`."""
    nest = Nest.over(node.type.shape, [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)])
    loops = nest.loops or (Loop("i0", 1, (1,) * (len(node.inputs) + 1)),)
    outer, inner = Nest(loops[:-2]), loops[-1]
    sizes = [tensor.type.dtype.itemsize for tensor in (*node.inputs, node)]
    rows, lanes = loops[-2] if len(loops) > 1 else None, VECTOR_BYTES // lane
    b = Helium(f"{node.op.name}, {lanes} elements at a time.")
    sources = [b.argument(f"input{index}", Kind.SOURCE) for index in range(len(node.inputs))]
    output, count = b.argument("output", Kind.DESTINATION), b.argument("count")
    compute = prepare(b)
    values = [b.vector(f"values{index}") for index in range(len(sources))]
    same = b.vconstant(b.vector("same_place"), 0) if 0 in inner.strides else None

    def run(length: Var | int) -> None:
        with b.over_lanes(length, lane, inner.count):
            for source, value, size, stride in zip(sources, values, sizes, inner.strides, strict=False):
                b.vload(value, source, lane, size, None if stride else same)
                b.advance(source, lanes * stride * size)
            b.vstore(compute(values), output, lane, sizes[-1])
            b.advance(output, lanes * sizes[-1])

    if rows:
        covered = -(-inner.count // lanes) * lanes
        with b.count_down(count, rows.count):
            run(inner.count)
            for index, pointer in enumerate([*sources, output]):
                elements = rows.strides[index] - covered * inner.strides[index]
                b.advance(pointer, elements * sizes[index])
    else:
        run(count)
    calls = node.type.count // (inner.count * (rows.count if rows else 1))
    return Candidate(
        f"helium {node.op.name.lower()}",
        "helium/elementwise",
        cycles=calls * (b.call_cycles + 4),
        code_size=20 + 30 * len(outer.loops),
        context={
            "outer": outer,
            "first": loops[0].count,
            "count": (rows or inner).count,
            "rows": pointwise_rows(node),
            "has_table": table is not None,
        },
        constants={} if table is None else {"table": table},
        routines={"compute": b},
        overlaps=pointwise_overlaps(node),
        rows=pointwise_rows(node),
    )


@kernel(Lookup, needs=Feature.HELIUM)
def lookup(op: Lookup, node: Node, target: Target) -> Iterator[Candidate]:
    def prepare(b: Helium) -> Compute:
        table, found = b.argument("table", Kind.SOURCE), b.vector("found")

        def compute(values: Sequence[Var]) -> Var:
            b.vload(found, table, offsets=values[0])
            return found

        return compute

    if op.table.itemsize == 1:
        # The offsets are unsigned, so the table starts at the entry for 0.
        yield elementwise_candidate(node, 1, prepare, np.roll(op.table, 128).view(np.uint8))


@kernel(Requantize, needs=Feature.HELIUM)
def requantize(op: Requantize, node: Node, target: Target) -> Iterator[Candidate]:
    if not has_small_integers(node):
        return
    if not (requantizer := Requantizer.of(op.rescale, -op.input_zero_point, *limits(node.inputs[0].type.dtype))):
        return

    def prepare(b: Helium) -> Compute:
        finish, spare = requantizer.hold(b), b.vector("spare")

        def compute(values: Sequence[Var]) -> Var:
            finish(values[0], spare)
            return values[0]

        return compute

    yield elementwise_candidate(node, 4, prepare)


@kernel(Mul, needs=Feature.HELIUM)
def multiply(op: Mul, node: Node, target: Target) -> Iterator[Candidate]:
    if not has_small_integers(node) or not (requantizer := Requantizer.of(op.rescale, 0, *product_bounds(op, node))):
        return

    def prepare(b: Helium) -> Compute:
        centre, finish = _hold_zero_points(b, op.zero_points), requantizer.hold(b)

        def compute(values: Sequence[Var]) -> Var:
            centre(values)
            b.lanewise("vmul", values[0], values[0], values[1])
            finish(values[0], values[1])
            return values[0]

        return compute

    yield elementwise_candidate(node, 4, prepare)


@kernel(Prelu, needs=Feature.HELIUM)
def prelu(op: Prelu, node: Node, target: Target) -> Iterator[Candidate]:
    """Both cases are computed, each on a value that is 0 where the other applies."""
    result, cases = op.above, (op.above, op.below)
    if not has_small_integers(node):
        return

    def prepare(b: Helium) -> Compute:
        centre, offset = _hold_zero_points(b, op.zero_points), b.scalar("offset", result.zero_point)
        above, below = _hold_scales(b, [(int(case.multipliers[0]), int(case.shifts[0])) for case in cases])
        zero, negative = b.vconstant(b.vector("zero"), 0), b.vector("negative")
        clamp = hold_clamp(b, result.low, result.high, result.dtype, result.dtype.itemsize)

        def compute(values: Sequence[Var]) -> Var:
            value, slope = values
            centre(values)
            b.lanewise("vmin", negative, value, zero)
            b.lanewise("vmax", value, value, zero)
            b.lanewise("vmul", negative, negative, slope)
            above(value)
            below(negative)
            b.lanewise("vadd" if op.sign > 0 else "vsub", value, value, negative)
            b.lanewise("vadd", value, value, offset)
            for lane in (4, 2) if result.dtype == INT8 else (4,):
                b.vnarrow(value, lane)
            clamp(value)
            return value

        return compute

    yield elementwise_candidate(node, 4, prepare)


@kernel(Add, SquaredDifference, needs=Feature.HELIUM)
def add(op: Add | SquaredDifference, node: Node, target: Target) -> Iterator[Candidate]:
    if not has_small_integers(node):
        return
    if isinstance(op, Add) and node.type.dtype == INT8 and (formula := find_linear_sum(op)):
        yield elementwise_candidate(node, 4, partial(_linear_sum, op, formula))
    elif op.addends[0].sign > 0 and (requantizer := Requantizer.of(op.rescale, 0, *sum_bounds(op, node))):
        yield elementwise_candidate(node, 4, partial(_stepwise_sum, op, requantizer))


def _linear_sum(op: Add, formula: LinearSum, b: Helium) -> Compute:
    roundings = (1 << 15) + (1 << formula.right - 1)  # what the two narrowing shifts add
    first = b.vconstant(b.vector("factor0"), formula.factors[0])
    second, offset = b.scalar("factor1", formula.factors[1]), b.scalar("offset", formula.offset - roundings)
    clamp = hold_clamp(b, op.rescale.low, op.rescale.high, INT8, 1)

    def compute(values: Sequence[Var]) -> Var:
        total = values[0]
        b.fused("vmlas", total, first, offset)
        b.fused("vmla", total, values[1], second)
        b.vnarrow(total, 4, 16)
        b.vnarrow(total, 2, formula.right - 16)
        clamp(total)
        return total

    return compute


def _stepwise_sum(op: Add | SquaredDifference, requantizer: Requantizer, b: Helium) -> Compute:
    """The reference's own steps."""
    centre = _hold_zero_points(b, [addend.zero_point for addend in op.addends])
    scales = _hold_scales(b, [(addend.multiplier, addend.shift) for addend in op.addends], op.headroom)
    finish = requantizer.hold(b)

    def compute(values: Sequence[Var]) -> Var:
        centre(values)
        for value, scale in zip(values, scales, strict=True):
            scale(value)
        b.lanewise("vadd" if op.addends[1].sign > 0 else "vsub", values[0], values[0], values[1])
        if isinstance(op, SquaredDifference):
            b.lanewise("vmul", values[0], values[0], values[0])
        finish(values[0], values[1])
        return values[0]

    return compute


def _hold_zero_points(b: Helium, zero_points: Sequence[int]) -> Callable[[Sequence[Var]], None]:
    """Gives the code that takes them from the inputs."""
    held = {index: b.scalar(f"zero{index}", zero) for index, zero in enumerate(zero_points) if zero}

    def centre(values: Sequence[Var]) -> None:
        for index, zero in held.items():
            b.lanewise("vsub", values[index], values[index], zero)

    return centre


def _hold_scales(b: Helium, scales: Sequence[tuple[int, int]], headroom: int = 0) -> list[Callable[[Var], None]]:
    """The code of `fixedpoint.multiply` for each multiplier and shift, on values that first grow by `headroom`."""
    one = b.scalar("one", 1) if any(shift < 0 for _, shift in scales) else None

    def scale(factor: Var, shift: int, value: Var) -> None:
        if left := headroom + max(shift, 0):
            b.vshift("left", value, value, left)
        b.lanewise("vqrdmulh", value, value, factor)
        if one and shift < 0:
            b.divide(value, -shift, one)

    return [partial(scale, b.scalar(f"factor{index}", pair[0]), pair[1]) for index, pair in enumerate(scales)]
