"""Gives operators the layouts that the user asks for."""

from collections.abc import Sequence
from dataclasses import replace

from mcugen.ir import Graph, Node
from mcugen.ops.linear import Linear
from mcugen.ops.window import WindowOp, permutation
from mcugen.passes.layout.chains import Chain, ChainWriter, rewrite_chains
from mcugen.passes.layout.desired import Layout
from mcugen.passes.pipeline import Pass, PassContext

_SLOW_KERNEL = (
    "only the portable kernel keeps weights in a named layout, and it is several times slower. "
    "Ask for the kernel layout default to get the tuned kernels."
)


class ChooseLayouts(Pass):
    """Give the operators that --layout names their layouts, with a transpose on each side."""

    name = "choose-layouts"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        changes = {
            node: layout for node in graph.nodes if (layout := context.layouts.of(node)) and not _has(node, layout)
        }

        def step(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain | None:
            if node not in changes or not isinstance(old := node.op, WindowOp):
                return None
            data, kernel = changes[node]
            op = replace(old, input_layout=data, output_layout=data)
            if isinstance(op, Linear):
                op = replace(op, kernel_layout=kernel)
            operand = writer.transposed(operands[0], permutation(old.input_layout, data))
            return Chain.undoing(writer.apply(node, op, [operand]), permutation(old.output_layout, data))

        if context.target.features and any(layout.kernel for layout in changes.values()):
            graph = replace(graph, warnings=(*graph.warnings, _SLOW_KERNEL))
        return rewrite_chains(graph, step) if changes else graph


def _has(node: Node, layout: Layout) -> bool:
    op = node.op
    kernel = op.kernel_layout if isinstance(op, Linear) else None
    return isinstance(op, WindowOp) and op.input_layout == op.output_layout == layout.data and kernel == layout.kernel
