"""Common subexpressions."""

from collections.abc import Hashable

from mcugen.ir import Graph, Node, rewrite
from mcugen.passes.pipeline import Pass, PassContext


class MergeDuplicates(Pass):
    """Compute equal operators on equal inputs only once, and store equal constants once."""

    name = "merge-duplicates"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        first: dict[Hashable, Node] = {}
        return rewrite(graph, lambda node, _: first.setdefault((node.op.key, node.inputs), node))
