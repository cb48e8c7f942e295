"""Moves a separate activation into the clamp that a layer has anyway."""

from dataclasses import replace

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import FLOAT32, INT8, Array, Graph, Node, Op, rewrite
from mcugen.ops.elementwise import EVERY_INT8, Add, Lookup, Mul
from mcugen.ops.filters import FloatFilters
from mcugen.ops.formula import Formula
from mcugen.ops.linear import Linear
from mcugen.ops.pool import Pool2D
from mcugen.ops.reduce import Sum
from mcugen.passes.pipeline import Pass, PassContext


class FoldClamps(Pass):
    """Fold a table or a float operator that only clamps, such as a ReLU, into the layer before it."""

    name = "fold-clamps"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        def fold(node: Node, original: Node) -> Node | None:
            if not isinstance(node.op, Lookup | Formula) or not graph.has_one_use(original.inputs[-1]):
                return None
            source = node.inputs[-1]
            if isinstance(node.op, Lookup):
                op = _clamped(source.op, node.op.table) if node.type.dtype == INT8 else None
            else:
                op = _bounded(source.op, node.op, node.inputs[0].constant) if node.type == source.type else None
            return source.derive(op, *source.inputs, absorbing=[node]) if op else None

        return rewrite(graph, fold)


def _clamped(op: Op, table: Array) -> Op | None:
    if isinstance(op, Pool2D) and (bounds := _one_clamp(op.low, op.high, table)):
        return replace(op, low=bounds[0], high=bounds[1])
    if not isinstance(op, Linear | Add | Mul | Sum):
        return None
    rescale = op.filters.rescale if isinstance(op, Linear) else op.rescale
    if not (bounds := _one_clamp(rescale.low, rescale.high, table)):
        return None
    rescale = replace(rescale, low=bounds[0], high=bounds[1])
    if isinstance(op, Linear):
        return replace(op, filters=replace(op.filters, rescale=rescale))
    return replace(op, rescale=rescale)


def _bounded(op: Op, formula: Formula, bound: Array | None) -> Op | None:
    """With the bound as their first operand, these functions pass NaN on, as a layer's clamp does."""
    if formula.function not in ("maximum", "minimum") or bound is None or bound.size > 1 or np.isnan(bound).any():
        return None
    if not isinstance(op, Linear) or not isinstance(op.filters, FloatFilters):
        return None
    low, high = formula.evaluate(bound.ravel(), np.array([op.filters.low, op.filters.high], FLOAT32)).tolist()
    return replace(op, filters=replace(op.filters, low=low, high=high))


def _one_clamp(low: int, high: int, table: Array) -> tuple[int, int] | None:
    """The bounds that do the work of a clamp and then the table."""
    both = table[np.clip(ints(EVERY_INT8), low, high) + 128]
    bounds = int(both[0]), int(both[-1])
    return bounds if np.array_equal(both, np.clip(EVERY_INT8, *bounds)) else None
