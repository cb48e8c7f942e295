"""Elementwise operators on int8 inputs. A routine runs the two innermost loops, and predicates each run's end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from mcugen.asm.helium import VECTOR_BYTES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.helium.requantize import Requantizer, hold_clamp
from mcugen.kernels.linear_sum import LinearSum, find_linear_sum
from mcugen.kernels.loops import Loop, Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.elementwise import EVERY_INT8, Add, Lookup, Mul
from mcugen.targets import Feature, Target

# Takes a vector for each input, and gives the one that holds the results.
Compute: TypeAlias = Callable[[Sequence[Var]], Var]

_LARGEST_PRODUCT = 255 * 255


def _takes_int8(node: Node) -> bool:
    return all(source.type.dtype == INT8 for source in node.inputs)


def _candidate(node: Node, lane: int, prepare: Callable[[Helium], Compute]) -> Candidate:
    """The routine takes the inputs, the output, the count of its outermost loop, and what `prepare` adds."""
    nest = Nest.over(node.type.shape, [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)])
    loops = nest.loops or (Loop("i0", 1, (1,) * (len(node.inputs) + 1)),)
    outer, inner, itemsize = Nest(loops[:-2]), loops[-1], node.type.dtype.itemsize
    rows, lanes = loops[-2] if len(loops) > 1 else None, VECTOR_BYTES // lane
    b = Helium(f"{node.op.name}, {lanes} elements at a time.")
    sources = [b.argument(f"input{index}", Kind.SOURCE) for index in range(len(node.inputs))]
    output, count = b.argument("output", Kind.DESTINATION), b.argument("count")
    compute = prepare(b)
    values = [b.vector(f"values{index}") for index in range(len(sources))]
    same = b.vconstant(b.vector("same_place"), 0) if 0 in inner.strides else None

    def run(length: Var | int) -> None:
        with b.over_lanes(length, lane, inner.count):
            for source, value, stride in zip(sources, values, inner.strides, strict=False):
                b.vload(value, source, lane, offsets=None if stride else same)
                b.advance(source, lanes * stride)
            b.vstore(compute(values), output, lane, itemsize)
            b.advance(output, lanes * itemsize)

    if rows:
        covered = -(-inner.count // lanes) * lanes
        with b.count_down(count, rows.count):
            run(inner.count)
            for index, pointer in enumerate([*sources, output]):
                elements = rows.strides[index] - covered * inner.strides[index]
                b.advance(pointer, elements * (itemsize if pointer == output else 1))
    else:
        run(count)
    calls = node.type.count // (inner.count * (rows.count if rows else 1))
    return Candidate(
        f"helium {node.op.name.lower()}",
        "helium/elementwise",
        cycles=calls * (b.call_cycles + 4),
        code_size=20 + 30 * len(outer.loops),
        context={"outer": outer, "first": loops[0].count, "count": (rows or inner).count, "rows": pointwise_rows(node)},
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
        yield replace(_candidate(node, 1, prepare), constants={"table": np.roll(op.table, 128).view(np.uint8)})


@kernel(Mul, needs=Feature.HELIUM)
def multiply(op: Mul, node: Node, target: Target) -> Iterator[Candidate]:
    if not _takes_int8(node) or not (requantizer := Requantizer.of(op.rescale, 0, -_LARGEST_PRODUCT, _LARGEST_PRODUCT)):
        return

    def prepare(b: Helium) -> Compute:
        zeros = [b.scalar(f"zero{index}", zero) for index, zero in enumerate(op.zero_points)]
        finish = requantizer.hold(b)

        def compute(values: Sequence[Var]) -> Var:
            for value, zero in zip(values, zeros, strict=True):
                b.lanewise("vsub", value, value, zero)
            b.lanewise("vmul", values[0], values[0], values[1])
            finish(values[0], values[1])
            return values[0]

        return compute

    yield _candidate(node, 4, prepare)


@kernel(Add, needs=Feature.HELIUM)
def add(op: Add, node: Node, target: Target) -> Iterator[Candidate]:
    if not _takes_int8(node) or not op.headroom:
        return
    if node.type.dtype == INT8 and (formula := find_linear_sum(op)):
        yield _candidate(node, 4, partial(_linear_sum, op, formula))
    elif op.addends[0].sign > 0 and all(addend.shift <= 0 <= addend.multiplier for addend in op.addends):
        terms = ints([addend.apply(EVERY_INT8, op.headroom) for addend in op.addends])
        if requantizer := Requantizer.of(op.rescale, 0, terms.min(axis=1).sum(), terms.max(axis=1).sum()):
            yield _candidate(node, 4, partial(_stepwise_sum, op, requantizer))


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


def _stepwise_sum(op: Add, requantizer: Requantizer, b: Helium) -> Compute:
    """The reference's own steps."""
    zeros = [b.scalar(f"zero{index}", addend.zero_point) for index, addend in enumerate(op.addends)]
    factors = [b.scalar(f"factor{index}", addend.multiplier) for index, addend in enumerate(op.addends)]
    one = b.scalar("one", 1) if any(addend.shift for addend in op.addends) else None
    finish = requantizer.hold(b)

    def compute(values: Sequence[Var]) -> Var:
        for value, addend, zero, factor in zip(values, op.addends, zeros, factors, strict=True):
            b.lanewise("vsub", value, value, zero)
            b.vshift("left", value, value, op.headroom)
            b.lanewise("vqrdmulh", value, value, factor)
            if one and addend.shift:
                b.divide(value, -addend.shift, one)
        b.lanewise("vadd" if op.addends[1].sign > 0 else "vsub", values[0], values[0], values[1])
        finish(values[0], values[1])
        return values[0]

    return compute
