"""The product of two tensors, each read in place in any axis order."""

from collections.abc import Iterator

from mcugen.ir import Node, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Loop, Nest, broadcast_strides
from mcugen.kernels.registry import kernel
from mcugen.ops.matmul import MatMul
from mcugen.targets import Target


def product_loops(op: MatMul, node: Node) -> tuple[Nest, Loop, Loop]:
    """The rows of all matrices, the columns and the terms of a sum, with strides for left, right and result."""
    types = [source.type for source in node.inputs]
    shape, depth = op.product_shape(*types), op.operand_shapes(*types)[0][-1]
    left, right = (
        tuple(broadcast_strides(source)[axis] for axis in perm) for source, perm in zip(types, op.perms, strict=True)
    )
    result = tuple(row_major_strides(node.type.shape)[op.output_perm.index(axis)] for axis in range(len(shape)))
    rows = Nest.over(shape[:-1], [left[:-1], (*right[:-2], 0), result[:-1]])
    return rows, Loop("j", shape[-1], (0, right[-1], result[-1])), Loop("k", depth, (left[-1], right[-2], 0))


@kernel(MatMul)
def matmul(op: MatMul, node: Node, target: Target) -> Iterator[Candidate]:
    rows, across, terms = product_loops(op, node)
    for most in 1, 2 if op.rescale.wide else 4:
        columns, lanes = Nest((across,) * (across.count > 1)).unrolled(most, 3)
        yield Candidate(
            "matmul",
            "portable/matmul",
            cycles=(3 + 7 / len(lanes)) * node.macs + 25 * node.type.count,
            code_size=150 + 30 * len(rows.loops) + 90 * len(lanes),
            context={"rows": rows, "columns": columns, "lanes": lanes, "depth": terms.count, "steps": terms.strides},
        )
