"""Types for writing passes and instruments. They may change between releases."""

from mcugen.ir import Const, Evaluator, Graph, Input, Node, Op, Origin, Port, State, TensorType, rewrite
from mcugen.passes import DEFAULT_PASSES, Instrument, Pass, PassContext
from mcugen.passes.text import graph_text

__all__ = [
    "DEFAULT_PASSES",
    "Const",
    "Evaluator",
    "Graph",
    "Input",
    "Instrument",
    "Node",
    "Op",
    "Origin",
    "Pass",
    "PassContext",
    "Port",
    "State",
    "TensorType",
    "graph_text",
    "rewrite",
]
