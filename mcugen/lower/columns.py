"""Lets one-dimensional layers stream. An image of one row has the same bytes as an image of one column."""

from dataclasses import replace

from mcugen.ir import Graph, Node, rewrite
from mcugen.kernels.geometry import transposed
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Reshape
from mcugen.ops.window import NHWC, reads_image


def rows_to_columns(graph: Graph) -> Graph:
    return rewrite(graph, _to_column)


def _to_column(node: Node, original: Node) -> Node | None:
    op = node.op
    if not reads_image(op) or {op.input_layout, op.output_layout} != {NHWC}:
        return None
    batch, rows, columns, channels = node.inputs[0].type.shape
    if (rows, op.window.size[0], node.type.shape[1]) != (1, 1, 1) or node.type.shape[2] == 1:
        return None
    op = replace(op, window=transposed(op.window))
    if isinstance(op, Linear):
        op = replace(op, filters=replace(op.filters, weights=op.filters.weights.transpose(0, 2, 1, 3)))
    column = node.derive(Reshape((batch, columns, 1, channels)), *node.inputs)
    return node.derive(Reshape(node.type.shape), node.derive(op, column))
