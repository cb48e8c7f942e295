"""Weighted sums of vectors, where the weights come at run time: BATCH_MATMUL and bilinear resizing."""

from collections.abc import Iterator

import numpy as np

from mcugen.codegen.expressions import Pointer
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium, Vectors
from mcugen.ir import INT8
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.micro.helium.elementwise import product_bounds
from mcugen.kernels.portable.matmul import product_loops
from mcugen.kernels.portable.resize import Corner, blending
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums, word_bytes
from mcugen.kernels.requantize.vector import hold, in_lanes
from mcugen.ops.matmul import MatMul
from mcugen.ops.resize import WEIGHT_BITS, ResizeBilinear

_UNROLL = 4
_CORNERS = 4


@kernel(MatMul)
def matmul(op: MatMul, query: Query) -> Iterator[Candidate]:
    rows, columns, terms = product_loops(op, query)
    plan = in_lanes(Sums.between(op.rescale, *(bound * terms.length for bound in product_bounds(op, query))))
    if not plan or any(tensor.dtype != INT8 for tensor in (query.output, *query.inputs)) or len(plan.operands) > 5:
        return
    summary = f"A row of {terms.length} values times {columns.length} columns, with four columns in the lanes. "
    b = Helium(query.target, "matmul", summary + "The table has their places on the right, and then in the output.")
    left, right = Vectors(b, b.argument("left", Kind.INPUT)), b.argument("right", Kind.INPUT)
    pointers, table = (right, b.argument("output", Kind.BUFFER)), Vectors(b, b.argument("table", Kind.CONSTANT))
    reading, writing = (
        Vectors(b, pointer, None if step == 1 else table.load(b.vector(f"{pointer.name}_places"), VECTOR_BYTES * index))
        for index, (pointer, step) in enumerate(zip(pointers, columns.strides[1:], strict=True))
    )
    b.free(table.pointer)
    total, values, value = b.vector("total"), b.vector("values"), b.register("value")
    zero, finish = b.holding("zero", op.zero_points[1]), hold(b, plan)
    with b.over_lanes(columns.length, 4):
        b.duplicate(total, 0)
        for k in b.unrolled("terms_left", terms.length, _UNROLL, (left, terms.strides[0]), (reading, terms.strides[1])):
            b.emit(thumb.LOAD_ELEMENT[1], value, left.at(k * terms.strides[0]))
            b.advance(value, -op.zero_points[0])
            reading.load(values, k * terms.strides[1], 4, 1)
            b.lanewise("vmla", total, b.lanewise("vsub", values, values, zero) if op.zero_points[1] else values, value)
        finish(total, values)
        writing.store(total, 0, 4, 1)
        for cursor, step in zip((left, reading, writing), columns.strides, strict=True):
            cursor.step(WORD_LANES * step)
    routine, places = b.finish(), word_bytes(np.outer(columns.strides[1:], range(WORD_LANES))).ravel()

    def write(c: Function) -> None:
        with rows.walk(c) as positions:
            operands = (start + at for start, at in zip((*c.inputs, c.output), positions, strict=True))
            c.call(routine, *operands, c.constant("places", places))

    yield Candidate("helium matmul", query, write)


@kernel(ResizeBilinear)
def bilinear(op: ResizeBilinear, query: Query) -> Iterator[Candidate]:
    depth, last = query.output.shape[-1], query.output.rank - 1
    if query.output.dtype != INT8 or op.in_float or last in op.axes or depth < 3:
        return
    b = Helium(query.target, "blend", f"Blends four pixels of {depth} channels.")
    corners = [Vectors(b, b.argument(f"corner{index}", Kind.INPUT)) for index in range(_CORNERS)]
    output, weights = (
        Vectors(b, b.argument("output", Kind.BUFFER)),
        [b.argument(f"weight{index}") for index in range(_CORNERS)],
    )
    total, values, one = b.vector("total"), b.vector("values"), b.holding("one", 1)
    with b.over_lanes(depth, 4):
        for corner, weight in zip(corners, weights, strict=True):
            b.lanewise("vmul" if corner is corners[0] else "vmla", total, corner.load(values, 0, 4, 1), weight)
        b.divide(total, 2 * WEIGHT_BITS, one)
        output.store(total, 0, 4, 1)
        for cursor in *corners, output:
            cursor.step(WORD_LANES)
    routine = b.finish()

    def blend(c: Function, corners: list[Corner], output: Pointer) -> None:
        c.call(
            routine, *(corner.place for corner in corners), output, *(down * across for _, (down, across) in corners)
        )

    yield blending("helium bilinear", op, query, last, blend)
