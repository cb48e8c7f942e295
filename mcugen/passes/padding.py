"""Moves explicit padding into the window that reads it."""

from dataclasses import replace

from mcugen.ir import Graph, Node, rewrite
from mcugen.ops.linear import Conv2D
from mcugen.ops.movement import Pad
from mcugen.ops.pool import MaxPool2D
from mcugen.ops.window import NHWC, reorder
from mcugen.passes.pipeline import Pass, PassContext


class FoldPadding(Pass):
    """Fold PAD into the next convolution or max pool, where that is exact."""

    name = "fold-padding"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        return rewrite(graph, _fold)


def _fold(node: Node, original: Node) -> Node | None:
    op = node.op
    if not isinstance(op, Conv2D | MaxPool2D) or not isinstance(pad := node.inputs[0].op, Pad):
        return None
    # A convolution pads with its zero point. To a max pool, all up to its lower clamp is the same as padding.
    if not (pad.value == op.filters.input_zero_point if isinstance(op, Conv2D) else pad.value <= op.low):
        return None
    before, after = reorder(pad.before, op.input_layout, NHWC), reorder(pad.after, op.input_layout, NHWC)
    if before[0] or before[3] or after[0] or after[3]:
        return None
    window = replace(
        op.window,
        before=(op.window.before[0] + before[1], op.window.before[1] + before[2]),
        after=(op.window.after[0] + after[1], op.window.after[1] + after[2]),
    )
    folded = node.derive(replace(op, window=window), *node.inputs[0].inputs, absorbing=node.inputs)
    return _fold(folded, original) or folded
