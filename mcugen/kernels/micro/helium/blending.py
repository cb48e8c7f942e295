"""Weighted sums of vectors, where the weights come at run time: BATCH_MATMUL and bilinear resizing."""

from collections.abc import Iterator

import numpy as np

from mcugen.codegen.expressions import Pointer
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium
from mcugen.ir import INT8
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.micro.helium.elementwise import centred, products_in_lanes
from mcugen.kernels.portable.matmul import product_loops
from mcugen.kernels.portable.resize import Corner, blending
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import word_bytes
from mcugen.kernels.requantize.vector import requantize_lanes
from mcugen.ops.matmul import MatMul
from mcugen.ops.resize import WEIGHT_BITS, ResizeBilinear

_UNROLL = 4
_CORNERS = 4


@kernel(MatMul)
def matmul(op: MatMul, query: Query) -> Iterator[Candidate]:
    rows, columns, terms = product_loops(op, query)
    plan = products_in_lanes(op, query, terms.length)
    if not plan or any(tensor.dtype != INT8 for tensor in (query.output, *query.inputs)):
        return
    summary = f"A row of {terms.length} values times {columns.length} columns, with four columns in the lanes. "
    b = Helium(query.target, "matmul", summary + "The table has their places on the right, and then in the output.")
    left, reading, writing = b.pointer("row"), b.pointer("columns"), b.pointer("output", Kind.BUFFER)
    table, total, values = b.pointer("table", Kind.CONSTANT), b.vector("total"), b.vector("values")
    reading.offsets = None if columns.strides[1] == 1 else table.load(b.vector("sources"))
    writing.offsets = None if columns.strides[2] == 1 else table.load(b.vector("places"), VECTOR_BYTES)
    value = b.register("value")
    with b.over_lanes(columns.length, 4):
        b.duplicate(total, 0)
        for k in b.unrolled("terms_left", terms.length, _UNROLL, (left, terms.strides[0]), (reading, terms.strides[1])):
            b.emit(thumb.LOAD_ELEMENT[1], value, left.at(k * terms.strides[0]))
            b.advance(value, -op.zero_points[0])
            reading.load(values, k * terms.strides[1], 4, 1)
            b.lanewise("vmla", total, centred(b, "right", values, op.zero_points[1]), value)
        writing.store(requantize_lanes(b, plan, total), 0, 4, 1)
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
    corners, output = [b.pointer(f"corner{index}") for index in range(_CORNERS)], b.pointer("output", Kind.BUFFER)
    weights = [b.argument(f"weight{index}") for index in range(_CORNERS)]
    total, values = b.vector("total"), b.vector("values")
    with b.over_lanes(depth, 4):
        for corner, weight in zip(corners, weights, strict=True):
            b.lanewise("vmul" if corner is corners[0] else "vmla", total, corner.load(values, 0, 4, 1), weight)
        output.store(b.divide(total, 2 * WEIGHT_BITS), 0, 4, 1)
        for cursor in *corners, output:
            cursor.step(WORD_LANES)
    routine = b.finish()

    def blend(c: Function, corners: list[Corner], output: Pointer) -> None:
        shares = (down * across for _, (down, across) in corners)
        c.call(routine, *(corner.place for corner in corners), output, *shares)

    yield blending("helium bilinear", op, query, last, blend)
