"""The graph: what a model computes, as immutable typed nodes."""

from mcugen.ir.evaluate import Evaluator
from mcugen.ir.graph import Graph, Holding, Move, Node, Normalization, Origin, Port, Sliding, State
from mcugen.ir.lineage import inherit, pass_through, start_lineage
from mcugen.ir.op import Const, Input, Op, ShapeError, require
from mcugen.ir.rewrite import Rule, rebuild, rewrite, with_ends
from mcugen.ir.types import (
    BOOL,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    Array,
    DType,
    Quant,
    Shape,
    TensorType,
    limits,
    row_major_strides,
)

__all__ = [
    "BOOL",
    "FLOAT32",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "UINT8",
    "Array",
    "Const",
    "DType",
    "Evaluator",
    "Graph",
    "Holding",
    "Input",
    "Move",
    "Node",
    "Normalization",
    "Op",
    "Origin",
    "Port",
    "Quant",
    "Rule",
    "Shape",
    "ShapeError",
    "Sliding",
    "State",
    "TensorType",
    "inherit",
    "limits",
    "pass_through",
    "rebuild",
    "require",
    "rewrite",
    "row_major_strides",
    "start_lineage",
    "with_ends",
]
