"""Constant folding."""

import numpy as np

from mcugen.ir import Const, Graph, Node, rewrite
from mcugen.passes.pipeline import Pass, PassContext

_FREE_BYTES = 256  # about the code of the step that goes


class FoldConstants(Pass):
    """Compute operators on constants at compile time, unless the result would take much more flash."""

    name = "fold-constants"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        return rewrite(graph, _fold)


def _fold(node: Node, original: Node) -> Node | None:
    values = [source.constant for source in node.inputs if source.constant is not None]
    if not node.op.folds or not values or len(values) < len(node.inputs):
        return None
    if node.type.nbytes > _FREE_BYTES + 4 * sum(value.nbytes for value in values):
        return None
    return node.derive(Const(np.array(node.op.evaluate(*values), order="C")))
