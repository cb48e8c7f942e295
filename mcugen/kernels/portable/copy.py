"""Every operator that only moves elements, as strided copies."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcugen.ir import Node, Shape, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest
from mcugen.kernels.pointwise import pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.gather import Gather, UpdateSlice
from mcugen.ops.movement import Concat, Pad, Slice, Take, Transpose
from mcugen.targets import Target

_MOST_INLINE = 8  # loads; a longer run is worth a call


@dataclass(frozen=True)
class Run:
    """Neighbouring elements that are copied together."""

    count: int
    itemsize: int
    aligned: bool  # it starts on a word on both sides

    @staticmethod
    def packed(count: int, node: Node) -> "Run":
        """One of many that lie end to end."""
        return Run(count, node.type.dtype.itemsize, count * node.type.dtype.itemsize % 4 == 0)

    @property
    def nbytes(self) -> int:
        return self.count * self.itemsize

    @property
    def words(self) -> int:
        """How many words it is, where it is a few whole ones."""
        return self.nbytes // 4 if self.aligned and self.nbytes % 4 == 0 and self.nbytes <= 4 * _MOST_INLINE else 0

    @property
    def is_short(self) -> bool:
        return bool(self.words) or self.count <= _MOST_INLINE

    @property
    def cycles(self) -> float:
        return 6 + 4 * (self.words or self.count) if self.is_short else 30 + self.nbytes * (1 if self.aligned else 4.5)

    @property
    def code_size(self) -> int:
        return 8 * (self.words or self.count) if self.is_short else 16


@dataclass(frozen=True)
class Transfer:
    """At each position of the nest it copies a run, or the single elements at the offsets `steps`."""

    operand: int
    nest: Nest  # operand 0 is the source and 1 the output
    source_start: int
    output_start: int
    run: Run
    steps: Sequence[Shape] = ()

    @property
    def cycles(self) -> float:
        return self.run.cycles * math.prod(loop.count for loop in self.nest.loops)

    @property
    def lead(self) -> int:
        """How many bytes the output must start before the source, so that no element is lost before it is read."""
        spans = [(loop.count - 1) * (loop.strides[1] - loop.strides[0]) for loop in self.nest.loops]
        spans += [place - source for source, place in self.steps[-1:]]
        return max(self.output_start - self.source_start + sum(max(span, 0) for span in spans), 0) * self.run.itemsize


@dataclass(frozen=True)
class Border:
    """`count` elements of padding at each position of the nest."""

    nest: Nest
    start: int
    count: int
    byte: int | None  # where all bytes of the padding are the same


def _transfer(node: Node, operand: int, shape: Shape, source: tuple[int, Shape], output_start: int = 0) -> Transfer:
    """A block of `shape` goes to `output_start`. `source` is its start and strides in the operand."""
    itemsize = node.type.dtype.itemsize
    nest = Nest.over(shape, [source[1], row_major_strides(node.type.shape)])
    if not nest.loops or nest.loops[-1].strides != (1, 1):
        # A band of rows runs a part of a concatenation's first loop, so that stays whole.
        nest, steps = nest.unrolled(1 if isinstance(node.op, Concat) and len(nest.loops) == 1 else _MOST_INLINE, 2)
        return Transfer(operand, nest, source[0], output_start, Run(len(steps), itemsize, False), steps)
    outer = Nest(nest.loops[:-1])
    places = [source[0], output_start, *(stride for loop in outer.loops for stride in loop.strides)]
    run = Run(nest.loops[-1].count, itemsize, all(place * itemsize % 4 == 0 for place in places))
    return Transfer(operand, outer, source[0], output_start, run)


def _copy(transfers: Sequence[Transfer], borders: Sequence[Border] = ()) -> Candidate:
    """The first operand is read to its end before any other, so the output may overlap it."""
    return Candidate(
        "copy",
        "portable/copy",
        cycles=sum(part.cycles for part in transfers)
        + sum((25 + 2 * part.count) * math.prod(loop.count for loop in part.nest.loops) for part in borders),
        code_size=sum(16 + part.run.code_size + 24 * len(part.nest.loops) for part in transfers)
        + sum(24 + 24 * len(part.nest.loops) for part in borders),
        context={"transfers": transfers, "borders": borders, "rows": None},
        overlaps={transfers[0].operand: Overlap(transfers[0].lead)},
    )


def _dot(position: Shape, strides: Shape) -> int:
    return sum(index * stride for index, stride in zip(position, strides, strict=True))


@kernel(Transpose)
def transpose(op: Transpose, node: Node, target: Target) -> Iterator[Candidate]:
    strides = row_major_strides(node.inputs[0].type.shape)
    yield _copy([_transfer(node, 0, node.type.shape, (0, tuple(strides[axis] for axis in op.perm)))])


@kernel(Slice)
def strided_slice(op: Slice, node: Node, target: Target) -> Iterator[Candidate]:
    strides = row_major_strides(node.inputs[0].type.shape)
    steps = tuple(step * stride for step, stride in zip(op.step, strides, strict=True))
    yield _copy([_transfer(node, 0, op.shape, (_dot(op.start, strides), steps))])


@kernel(Concat)
def concat(op: Concat, node: Node, target: Target) -> Iterator[Candidate]:
    transfers, position = [], 0
    for operand, source in enumerate(node.inputs):
        shape, start = source.type.shape, position * row_major_strides(node.type.shape)[op.axis]
        transfers.append(_transfer(node, operand, shape, (0, row_major_strides(shape)), start))
        position += shape[op.axis]
    candidate = _copy(sorted(transfers, key=lambda part: -node.inputs[part.operand].type.count))
    rows = pointwise_rows(node) if op.axis > 1 and all(part.nest.loops for part in transfers) else None
    yield replace(candidate, rows=rows, context={**candidate.context, "rows": rows})


@kernel(Pad)
def pad(op: Pad, node: Node, target: Target) -> Iterator[Candidate]:
    shape, strides = node.inputs[0].type.shape, row_major_strides(node.type.shape)
    first, *others = np.array(op.value, node.type.dtype).tobytes()
    borders = []
    for axis, stride in enumerate(strides):
        nest, start = Nest.over(shape[:axis], [strides[:axis]]), _dot(op.before[:axis], strides[:axis])
        for place, size in (0, op.before[axis]), (op.before[axis] + shape[axis], op.after[axis]):
            if size:
                is_bytes = size * stride > _MOST_INLINE and all(byte == first for byte in others)
                borders.append(Border(nest, start + place * stride, size * stride, first if is_bytes else None))
    yield _copy([_transfer(node, 0, shape, (0, row_major_strides(shape)), _dot(op.before, strides))], borders)


@kernel(Take)
def take(op: Take, node: Node, target: Target) -> Iterator[Candidate]:
    shape, indices = node.inputs[0].type.shape, np.array(op.indices)
    outer, size, run = math.prod(shape[: op.axis]), shape[op.axis], Run.packed(math.prod(shape[op.axis + 1 :]), node)
    lead = int((np.arange(indices.size) - indices).max()) + (outer - 1) * max(indices.size - size, 0)
    yield Candidate(
        "take",
        "portable/take",
        cycles=(4 + run.cycles) * outer * indices.size,
        code_size=80 + run.code_size,
        context={"outer": outer, "size": size, "run": run},
        constants={"indices": indices.astype(np.min_scalar_type(size - 1))},
        overlaps={0: Overlap(max(lead, 0) * run.nbytes)},
    )


@kernel(Gather)
def gather(op: Gather, node: Node, target: Target) -> Iterator[Candidate]:
    run = Run.packed(node.type.shape[-1], node)
    cycles = (12 + run.cycles) * node.type.count / run.count
    yield Candidate("gather", "portable/gather", cycles, 130 + run.code_size, context={"run": run}, fallible=True)


@kernel(UpdateSlice)
def update_slice(op: UpdateSlice, node: Node, target: Target) -> Iterator[Candidate]:
    whole, part = (source.type.shape for source in node.inputs[:2])
    strides = row_major_strides(whole)
    update = _transfer(node, 1, part, (0, row_major_strides(part)))
    update = replace(update, run=replace(update.run, aligned=False))
    candidate = _copy([_transfer(node, 0, whole, (0, strides)), update])
    slack = [(size - count, stride) for size, count, stride in zip(whole, part, strides, strict=True)]
    yield replace(
        candidate,
        template="portable/update_slice",
        code_size=candidate.code_size + 24 * len(slack),
        context={**candidate.context, "slack": slack},
    )
