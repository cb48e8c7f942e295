"""Every operator that only moves elements, as strided copies."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcugen.ir import Node, Shape, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest
from mcugen.kernels.registry import kernel
from mcugen.ops.movement import Concat, Pad, Slice, Take, Transpose
from mcugen.targets import Target

_SHORTEST_RUN = 8  # bytes; shorter runs are not worth a call


@dataclass(frozen=True)
class Transfer:
    """Copies `run` bytes at each position of the nest, or one element where `run` is 0."""

    operand: int
    nest: Nest  # operand 0 is the source and 1 the output
    source_start: int
    output_start: int
    run: int
    aligned: bool  # every run starts on a word
    cycles: float


def transfer(node: Node, operand: int, shape: Shape, source: tuple[int, Shape], output_start: int = 0) -> Transfer:
    """A block of `shape` goes to `output_start`. `source` is its start and strides in the operand."""
    itemsize, count = node.type.dtype.itemsize, math.prod(shape)
    nest = Nest.over(shape, [source[1], row_major_strides(node.type.shape)])
    if not nest.loops or nest.loops[-1].strides != (1, 1) or nest.loops[-1].count * itemsize < _SHORTEST_RUN:
        return Transfer(operand, nest, source[0], output_start, 0, False, 7 * count)
    outer, run = Nest(nest.loops[:-1]), nest.loops[-1].count * itemsize
    steps = [source[0], output_start, *(stride for loop in outer.loops for stride in loop.strides)]
    aligned = all(step * itemsize % 4 == 0 for step in steps)
    cycles = count * itemsize * (25 / run + (0.8 if aligned else 7))
    return Transfer(operand, outer, source[0], output_start, run, aligned, cycles)


def _copy(node: Node, transfers: list[Transfer], fill: float | None = None) -> Candidate:
    return Candidate(
        "copy",
        "portable/copy",
        cycles=sum(part.cycles for part in transfers) + (0 if fill is None else 2 * node.type.count),
        code_size=sum(24 + 24 * len(part.nest.loops) for part in transfers) + (0 if fill is None else 32),
        context={"transfers": transfers, "fill": fill},
    )


def _dot(position: Shape, strides: Shape) -> int:
    return sum(index * stride for index, stride in zip(position, strides, strict=True))


@kernel(Transpose)
def transpose(op: Transpose, node: Node, target: Target) -> Iterator[Candidate]:
    strides = row_major_strides(node.inputs[0].type.shape)
    yield _copy(node, [transfer(node, 0, node.type.shape, (0, tuple(strides[axis] for axis in op.perm)))])


@kernel(Slice)
def strided_slice(op: Slice, node: Node, target: Target) -> Iterator[Candidate]:
    strides = row_major_strides(node.inputs[0].type.shape)
    steps = tuple(step * stride for step, stride in zip(op.step, strides, strict=True))
    yield _copy(node, [transfer(node, 0, op.shape, (_dot(op.start, strides), steps))])


@kernel(Concat)
def concat(op: Concat, node: Node, target: Target) -> Iterator[Candidate]:
    transfers, position = [], 0
    for operand, source in enumerate(node.inputs):
        shape, start = source.type.shape, position * row_major_strides(node.type.shape)[op.axis]
        transfers.append(transfer(node, operand, shape, (0, row_major_strides(shape)), start))
        position += shape[op.axis]
    yield _copy(node, transfers)


@kernel(Pad)
def pad(op: Pad, node: Node, target: Target) -> Iterator[Candidate]:
    shape, start = node.inputs[0].type.shape, _dot(op.before, row_major_strides(node.type.shape))
    yield _copy(node, [transfer(node, 0, shape, (0, row_major_strides(shape)), start)], op.value)


@kernel(Take)
def take(op: Take, node: Node, target: Target) -> Iterator[Candidate]:
    shape = node.inputs[0].type.shape
    outer, inner = math.prod(shape[: op.axis]), math.prod(shape[op.axis + 1 :])
    yield Candidate(
        "take",
        "portable/take",
        cycles=7 * node.type.count + 8 * outer * len(op.indices),
        code_size=100,
        context={"outer": outer, "size": shape[op.axis], "inner": inner},
        constants={"indices": np.array(op.indices, np.min_scalar_type(shape[op.axis] - 1))},
    )
