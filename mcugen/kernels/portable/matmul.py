"""The product of two tensors, each read in place in any axis order."""

from collections.abc import Iterator
from functools import partial

from mcugen.codegen import expressions as e
from mcugen.codegen.function import Function
from mcugen.ir import INT32, INT64, UINT32, UINT64, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Axis, Nest, broadcast_strides
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import requantize
from mcugen.ops.matmul import MatMul, MatrixProduct


def product_loops(op: MatrixProduct, query: Query) -> tuple[Nest, Axis, Axis]:
    """The rows of all matrices, the columns and the terms of a sum, with strides for left, right and result."""
    shape, depth = op.product_shape(*query.inputs), op.operand_shapes(*query.inputs)[0][-1]
    left, right = (
        tuple(broadcast_strides(source)[axis] for axis in perm)
        for source, perm in zip(query.inputs, op.perms, strict=True)
    )
    result = tuple(row_major_strides(query.output.shape)[op.output_perm.index(axis)] for axis in range(len(shape)))
    rows = Nest.over(shape[:-1], [left[:-1], (*right[:-2], 0), result[:-1]])
    return rows, Axis(shape[-1], (0, right[-1], result[-1])), Axis(depth, (left[-1], right[-2], 0))


@kernel(MatMul)
def matmul(op: MatMul, query: Query) -> Iterator[Candidate]:
    """The right side's zero point leaves the inner loop: it only multiplies the sum of the left side's row."""
    rows, columns, terms = product_loops(op, query)
    unsigned, signed = (UINT64, INT64) if op.rescale.wide else (UINT32, INT32)

    def write(lanes: int, c: Function) -> None:
        with rows.walk(c) as (left, right, place):
            row, start = c.pointer("row", c.inputs[0] + left), e.literal(0, unsigned)
            if op.zero_points[1]:
                start = c.variable("start", start, unsigned)
                with c.loop("k", terms.length) as k:
                    c.assign(start, e.cast(unsigned, row[k * terms.strides[0]] - op.zero_points[0]), "-")
                c.assign(start, e.literal(op.zero_points[1], unsigned), "*")
            for indices in c.batches("j", columns.length, lanes):
                totals = [c.variable("sum", start, unsigned) for _ in indices]
                with c.loop("k", terms.length) as k:
                    a = c.let("a", row[k * terms.strides[0]] - op.zero_points[0], signed)
                    for total, j in zip(totals, indices, strict=True):
                        b = c.inputs[1][right + j * columns.strides[1] + k * terms.strides[1]]
                        c.assign(total, e.cast(unsigned, a * b), "+")
                for total, j in zip(totals, indices, strict=True):
                    c.assign(c.output[place + j * columns.strides[2]], requantize(c, op.rescale, e.cast(signed, total)))

    for lanes in 1, 2 if op.rescale.wide else 4:
        yield Candidate("matmul", query, partial(write, lanes))
