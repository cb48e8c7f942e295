"""The product of two int8 tensors. A few columns of the right side are packed at run time, as weights would be."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from mcugen.codegen import expressions as e
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.ir import INT8, UINT32
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.copying import fill_words
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.loops import even_block
from mcugen.kernels.micro.dsp.multiply import ACCUMULATORS, Form, Multiply, multiply_routine
from mcugen.kernels.micro.dsp.panel import Pack, Reading, pack_routine
from mcugen.kernels.portable.matmul import product_loops
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.kernels.requantize.two_multiplies import shortest
from mcugen.ops.matmul import MatMul

_PACKED_BYTES = (512, 2048)
_UNROLL = 4
_LARGEST_PRODUCT = 255 * 255


@kernel(MatMul)
def matmul(op: MatMul, query: Query) -> Iterator[Candidate]:
    nest, columns, terms = product_loops(op, query)
    sums = Sums.between(op.rescale, -_LARGEST_PRODUCT * terms.length, _LARGEST_PRODUCT * terms.length)
    if any(x.dtype != INT8 for x in query.inputs) or not nest.loops or nest.inner.strides[1]:
        return
    if (plan := shortest(sums) or long_multiply(sums)) is None:
        return
    rows, itemsize, quads = nest.inner, query.output.dtype.itemsize, -(-terms.length // 4)
    tile = 3 if rows.length % 2 or rows.length % 3 == 0 else 2
    block, operands = ACCUMULATORS // tile, plan.table[0].tolist()
    reading = Reading(Patches((1, 1, terms.length), (0, 0, terms.strides[0]), rows.strides[0], INT8, 1), _UNROLL)
    pack = pack_routine(Pack(query.target, reading, False, tile, quads, True, True))

    def write(width: int, c: Function) -> None:
        steps = rows.strides[2] * itemsize, columns.strides[2] * itemsize
        spec = Multiply(query.target, Form.WIDE, tile, width, quads, plan.requantizer, itemsize, True, *steps)
        spec = replace(spec, unroll=_UNROLL, weights=Kind.INPUT)
        header, size = 4 * len(operands), width * spec.channel_bytes
        packed, panel = c.scratch("packed", header + size), c.scratch("panel", spec.tile_bytes)
        for index, word in enumerate(operands):
            c.do(e.call("mg_store32", (packed + 4 * index).address, e.literal(word, UINT32)))
        if terms.length % 4:
            fill_words(c, packed + header, 0, 1, size)
        with nest.outer().walk(c) as (left, right, place), c.loop("column", columns.length, step=width) as column:
            c.comment("The last columns and the last rows step back, so that all tiles are whole.")
            first = c.let("first", e.minimum(column, columns.length - width))
            with c.loop("j", width) as j:
                offset = header + j // block * block * spec.channel_bytes + 4 * (j % block)
                start = c.pointer("start", packed + offset, writable=True)
                total = c.variable("total", 0)
                with c.loop("k", terms.length) as k:
                    source = c.inputs[1][right + (first + j) * columns.strides[1] + k * terms.strides[1]]
                    value, lane = c.let("value", source - op.zero_points[1]), e.code("({} & 2)", k)
                    word = e.code("({0} >> 1 & ~1) | ({0} & 1)", k, operations=3)
                    half = start + (4 * block * (word + 1) + lane)
                    c.do(e.call("mg_store16", half.address, e.word(value), operations=3))
                    c.assign(total, value, "+")
                c.do(e.call("mg_store32", start.address, e.word(total * -op.zero_points[0])))
            with c.loop("i", rows.length, step=tile) as i:
                row = c.let("row", e.minimum(i, rows.length - tile))
                c.call(pack, c.inputs[0] + (left + row * rows.strides[0]), panel)
                output = c.output + (place + row * rows.strides[2] + first * columns.strides[2])
                c.call(multiply_routine(spec), panel, packed, output)

    widths = (even_block(columns.length, size // (8 * quads), block) for size in _PACKED_BYTES)
    for width in dict.fromkeys(min(width, columns.length // block * block) for width in widths):
        if width:
            yield Candidate(f"smlad {tile}x{block}", query, partial(write, width))
