"""BATCH_MATMUL."""

import math

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.frontend.call import Call, converts
from mcugen.frontend.scaling import output_rescale
from mcugen.ir import FLOAT32, INT8, INT16, Node, Shape, require
from mcugen.ops.filters import FilterBank, Filters, FloatFilters
from mcugen.ops.linear import dense
from mcugen.ops.matmul import FloatMatMul, MatMul, MatrixProduct


def _order(rank: int, transposed: bool) -> Shape:
    return (*range(rank - 2), rank - 1, rank - 2) if transposed else tuple(range(rank))


@converts(
    "BATCH_MATMUL",
    types=("int8", "int16", "float32"),
    options="broadcasting, either side transposed; a constant right side becomes a dense layer",
)
def batch_matmul(call: Call) -> Node:
    call.same_type(0)
    if (call.output.type, call.tensor(1).type) != ("int16", "int8"):
        call.same_type(1)
    require(min(call.input(0).type.rank, call.input(1).type.rank) >= 2, "an input is no matrix")
    left, right = call.broadcast(call.input(0), call.input(1))
    op = _product(call, left.type.rank)
    filters = _as_filters(op, left, right)
    return call.emit(op, left, right) if filters is None else call.emit(dense(filters), left)


def _product(call: Call, rank: int) -> MatrixProduct:
    perms, plain = (_order(rank, call.option("AdjX")), _order(rank, call.option("AdjY"))), _order(rank, False)
    if not call.is_quantized:
        return FloatMatMul(perms=perms, output_perm=plain)
    a, b = call.quant(0), call.quant(1)
    rescale = output_rescale(call, a.scale * b.scale / call.output_quant.scale, wide=call.output_dtype == INT16)
    return MatMul((a.zero_point, b.zero_point), rescale, perms=perms, output_perm=plain)


def _as_filters(op: MatrixProduct, left: Node, right: Node) -> FilterBank | None:
    _, shape = op.operand_shapes(left.type, right.type)
    if right.constant is None or math.prod(shape[:-2]) != 1 or op.perms[0] != op.output_perm:
        return None
    weights = np.ascontiguousarray(right.constant.transpose(op.perms[1]).reshape(shape[-2:]).T)
    zeros = np.zeros(len(weights), np.int64)
    if not isinstance(op, MatMul):
        return FloatFilters(weights, zeros.astype(FLOAT32), -math.inf, math.inf)
    weights = ints(weights) - op.zero_points[1]
    if not np.array_equal(weights, weights.astype(INT8)):
        return None
    return Filters(weights.astype(INT8), zeros, op.zero_points[0], op.rescale.channels(zeros))
