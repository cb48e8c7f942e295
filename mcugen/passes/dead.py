"""Dead node removal."""

from dataclasses import replace

from mcugen.ir import Graph
from mcugen.passes.pipeline import Pass, PassContext


class RemoveDead(Pass):
    """Remove operators whose results nothing reads."""

    name = "remove-dead"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        return replace(graph, unused=())
