"""The cheapest form of an elementwise node. Import uses it, so it holds whatever passes run."""

import numpy as np

from mcugen.ir import INT8, Array, Node
from mcugen.ops.convert import Dequantize
from mcugen.ops.elementwise import EVERY_INT8, Lookup
from mcugen.ops.movement import Slice


def without_repeats(node: Node) -> Node:
    """Let broadcasting do the work of inputs that only repeat a smaller tensor."""
    for index, source in enumerate(node.inputs):
        if isinstance(source.op, Slice) and _only_repeats(source.op, source.inputs[0]):
            inputs = (*node.inputs[:index], *source.inputs, *node.inputs[index + 1 :])
            if (simpler := node.derive(node.op, *inputs, absorbing=[source])).type == node.type:
                node = simpler
    return node


def _only_repeats(op: Slice, source: Node) -> bool:
    axes = zip(source.type.shape, op.shape, op.step, strict=True)
    return all(size == 1 or (size, 1) == (count, step) for size, count, step in axes)


def as_table(node: Node) -> Node | None:
    """One Lookup, where the node is a function of one int8 tensor. It sees through tables and dequantization."""
    traced = [_trace(source) for source in node.inputs]
    roots = {root for root, _ in traced} - {None}
    root = roots.pop() if len(roots) == 1 else None
    if root is None or (root.type.dtype, root.type.shape) != (INT8, node.type.shape):
        return None
    lookup = Lookup(node.op.evaluate(*(values for _, values in traced)))
    absorbed = (source for source in node.inputs if source is not root and source.constant is None)
    return root if lookup.is_identity else node.derive(lookup, root, absorbing=absorbed)


def _trace(node: Node) -> tuple[Node | None, Array]:
    """The tensor that decides the node's elements, if any, and their value for each int8 value of it."""
    if (constant := node.constant) is not None and constant.size and np.all(constant == constant.flat[0]):
        return None, np.full(EVERY_INT8.shape, constant.flat[0])
    if node.type.dtype != INT8 and isinstance(node.op, Dequantize | Lookup) and node.inputs[0].type.dtype == INT8:
        return node.inputs[0], node.op.evaluate(EVERY_INT8)
    return node, EVERY_INT8
