"""Every operator that only moves elements, as strided copies."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import mul

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import INT32, Shape, limits, row_major_strides
from mcugen.kernels.candidate import Candidate, Rows
from mcugen.kernels.copying import BARRIER, MOST_INLINE, copy_run, fill_words
from mcugen.kernels.drivers.elementwise import band_length, rows_of
from mcugen.kernels.loops import Nest
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.gather import Gather, UpdateSlice
from mcugen.ops.movement import Concat, Pad, Slice, Take, Transpose
from mcugen.ops.strided_copy import Access, Block, StridedCopy
from mcugen.targets import Feature


def _nest(block: Block) -> Nest:
    return Nest.over(block.shape, [block.source.strides, block.target.strides])


def _move(c: Function, block: Block, operand: int, output: Pointer, rows: Rows | None = None) -> None:
    nest, source, to = _nest(block), c.inputs[operand] + block.source.start, output + block.target.start
    length = band_length(c, nest, rows)
    rows_are_words = rows is not None and all(each.row_bytes % 4 == 0 for each in (rows, *rows.reads) if each)
    if nest.inner.strides != (1, 1):
        for steps in nest.batches(c, MOST_INLINE // 2, first_length=length):
            for start, place in steps:
                c.assign(to[place], source[start])
            c.do(BARRIER)
        return
    with nest.outer().walk(c, first_length=length) as (start, place):
        source, to = source + start, to + place
        aligned = all(e.divides(4, each.offset * to.dtype.itemsize) for each in (source, to))
        aligned &= not c.band or rows_are_words
        copy_run(c, to, source, nest.inner.length, aligned=aligned)


def _whole(shape: Shape) -> Access:
    return Access(0, row_major_strides(shape))


def _dot(position: Shape, strides: Shape) -> int:
    return sum(map(mul, position, strides))


def _copy(query: Query, blocks: dict[int, Block], rows: Rows | None = None) -> Candidate:
    """The blocks are by operand. The first is read to its end before any other, so the output may overlap it."""

    def write(c: Function) -> None:
        for operand, block in blocks.items():
            _move(c, block, operand, c.output, rows)

    # How many elements the output must start before the source, so that none is lost before it is read.
    operand, first = next(iter(blocks.items()))
    spans = (max((length - 1) * (place - source), 0) for length, (source, place) in _nest(first).loops)
    lead = max(first.target.start - first.source.start + sum(spans), 0)
    return Candidate("copy", query, write, {operand: Overlap(lead * query.output.dtype.itemsize)}, rows)


@kernel(Transpose, Slice, tuned_for=Feature.NONE)
def rearrange(op: Transpose | Slice, query: Query) -> Iterator[Candidate]:
    strides, shape = row_major_strides(query.inputs[0].shape), query.output.shape
    if isinstance(op, Transpose):
        source = Access(0, tuple(strides[axis] for axis in op.perm))
    else:
        source = Access(_dot(op.start, strides), tuple(map(mul, op.step, strides)))
    yield _copy(query, {0: Block(shape, source, _whole(shape))})


@kernel(StridedCopy, tuned_for=Feature.NONE)
def strided_copy(op: StridedCopy, query: Query) -> Iterator[Candidate]:
    yield replace(_copy(query, dict(enumerate(op.blocks))), kernel="strided copy", overlaps={})


@kernel(Concat, tuned_for=Feature.NONE)
def concat(op: Concat, query: Query) -> Iterator[Candidate]:
    blocks, position, strides = {}, 0, row_major_strides(query.output.shape)
    for operand, source in enumerate(query.inputs):
        blocks[operand] = Block(source.shape, _whole(source.shape), Access(position * strides[op.axis], strides))
        position += source.shape[op.axis]
    has_rows = len(blocks) > 1 and math.prod(query.output.shape[: op.axis]) > 1
    largest_first = dict(sorted(blocks.items(), key=lambda entry: -math.prod(entry[1].shape)))
    yield _copy(query, largest_first, rows_of(query) if has_rows else None)


@kernel(Pad, tuned_for=Feature.NONE)
def pad(op: Pad, query: Query) -> Iterator[Candidate]:
    shape, dtype, strides = query.inputs[0].shape, query.output.dtype, row_major_strides(query.output.shape)
    inside = _copy(query, {0: Block(shape, _whole(shape), Access(_dot(op.before, strides), strides))})
    byte, *others = np.array(op.value, dtype).tobytes()

    def fill(c: Function, to: Pointer, count: int) -> None:
        if count > MOST_INLINE and all(other == byte for other in others):
            size = count * dtype.itemsize
            if size % 4 == 0 and e.divides(4, to.offset * dtype.itemsize):
                fill_words(c, to, byte, 1, size)
            else:
                c.do(e.call("mg_fill_run", to.address, byte, size, operations=4, cycles=20 + size))
            return
        with c.loop("k", count) as k:
            c.assign(to[k], e.literal(op.value, dtype))
            c.do(BARRIER)

    def write(c: Function) -> None:
        inside.write(c)
        for axis, stride in enumerate(strides):
            corner = c.output + _dot(op.before[:axis], strides[:axis])
            for place, size in (0, op.before[axis]), (op.before[axis] + shape[axis], op.after[axis]):
                if size:
                    with Nest.over(shape[:axis], [strides[:axis]]).walk(c) as (start,):
                        fill(c, corner + (start + place * stride), size * stride)

    yield replace(inside, write=write)


@kernel(Take, tuned_for=Feature.NONE)
def take(op: Take, query: Query) -> Iterator[Candidate]:
    shape, indices, itemsize = query.inputs[0].shape, np.array(op.indices), query.output.dtype.itemsize
    outer, size, run = math.prod(shape[: op.axis]), shape[op.axis], math.prod(shape[op.axis + 1 :])

    def write(c: Function) -> None:
        table = c.constant("indices", indices.astype(np.min_scalar_type(size - 1)))
        with c.loop("block", outer) as block, c.loop("i", indices.size) as i:
            source = c.pointer("from", c.inputs[0] + (block * size + e.cast(INT32, table[i])) * run)
            copy_run(c, c.output + (block * indices.size + i) * run, source, run, aligned=run * itemsize % 4 == 0)

    lead = int((np.arange(indices.size) - indices).max()) + (outer - 1) * max(indices.size - size, 0)
    yield Candidate("take", query, write, {0: Overlap(max(lead, 0) * run * itemsize)})


@kernel(Gather, tuned_for=Feature.NONE)
def gather(op: Gather, query: Query) -> Iterator[Candidate]:
    (batch, outer, count, run), sizes = query.output.shape, query.inputs[0].shape[2:-1]

    def write(c: Function) -> None:
        source, indices = c.inputs
        with c.loop("n", batch) as n, c.loop("block", outer) as block, c.loop("i", count) as i:
            position = block = n * outer + block
            for axis, size in enumerate(sizes):
                index = c.let("index", indices[(n * count + i) * len(sizes) + axis], indices.dtype)
                too_large = e.less(size - 1, index) if size <= limits(indices.dtype)[1] else 0
                c.fail_if(e.either(e.less(index, 0), too_large))
                position = position * size + e.cast(INT32, index)
            to, chosen = c.output + (block * count + i) * run, c.pointer("from", source + position * run)
            copy_run(c, to, chosen, run, aligned=run * source.dtype.itemsize % 4 == 0)

    yield Candidate("gather", query, write)


@kernel(UpdateSlice, tuned_for=Feature.NONE)
def update_slice(op: UpdateSlice, query: Query) -> Iterator[Candidate]:
    whole, part = (source.shape for source in query.inputs[:2])
    unchanged = _copy(query, {0: Block(whole, _whole(whole), _whole(whole))})

    def write(c: Function) -> None:
        start: Value = 0
        for axis, (size, count, stride) in enumerate(zip(whole, part, row_major_strides(whole), strict=True)):
            if size > count:
                index = c.let("index", c.inputs[2][axis], c.inputs[2].dtype)
                inside = e.code("{0} < 0 ? 0 : {0} < {1} ? (int32_t){0} : {1}", index, size - count, operations=6)
                start = start + c.let("first", inside) * stride
        unchanged.write(c)
        _move(c, Block(part, _whole(part), _whole(whole)), 1, c.output + start)

    yield replace(unchanged, write=write)
