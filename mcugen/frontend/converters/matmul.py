"""BATCH_MATMUL."""

import math

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.frontend.call import Call, converts
from mcugen.frontend.scaling import output_rescale
from mcugen.ir import INT8, INT16, Node, Shape, require
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear, dense
from mcugen.ops.matmul import MatMul


def _order(rank: int, transposed: bool) -> Shape:
    return (*range(rank - 2), rank - 1, rank - 2) if transposed else tuple(range(rank))


@converts(
    "BATCH_MATMUL",
    types=("int8", "int16"),
    options="broadcasting, either side transposed; a constant right side becomes a dense layer",
)
def batch_matmul(call: Call) -> Node:
    call.same_type(0)
    if (call.output.type, call.tensor(1).type) != ("int16", "int8"):
        call.same_type(1)
    require(min(call.input(0).type.rank, call.input(1).type.rank) >= 2, "an input is no matrix")
    left, right = call.broadcast(call.input(0), call.input(1))
    a, b, rank = call.quant(0), call.quant(1), left.type.rank
    real = a.scale * b.scale / call.output_quant.scale
    rescale = output_rescale(call, real, wide=call.output_dtype == INT16)
    perms = _order(rank, call.option("AdjX")), _order(rank, call.option("AdjY"))
    op = MatMul((a.zero_point, b.zero_point), rescale, perms, _order(rank, False))
    layer = _as_dense(op, left, right)
    return call.emit(op, left, right) if layer is None else call.emit(layer, left)


def _as_dense(op: MatMul, left: Node, right: Node) -> Linear[Filters] | None:
    _, shape = op.operand_shapes(left.type, right.type)
    if right.constant is None or math.prod(shape[:-2]) != 1 or op.perms[0] != op.output_perm:
        return None
    weights = ints(right.constant).transpose(op.perms[1]).reshape(shape[-2:]).T - op.zero_points[1]
    if not np.array_equal(weights, weights.astype(INT8)):
        return None
    zeros = np.zeros(len(weights), np.int64)
    return dense(Filters(np.ascontiguousarray(weights, INT8), zeros, op.zero_points[0], op.rescale.channels(zeros)))
