"""How operators treat channels: the positions along a tensor's last axis."""

import numpy as np

from mcugen.ir import Array, Graph, Node, Op
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.linear import Linear, is_dense
from mcugen.ops.movement import Concat, Pad, Reshape, Slice, Take, Transpose, keeps_everything
from mcugen.ops.pool import FloatPool2D, Pool2D
from mcugen.ops.reduce import Reduce
from mcugen.ops.resize import ResizeBilinear
from mcugen.ops.window import WindowOp

MOST_CHANNELS = 1 << 20  # a longer axis is left alone, since passes keep a number for each channel


def channel_count(node: Node) -> int:
    return node.type.shape[-1] if node.type.shape else 1


def has_channels_last(op: Op) -> bool:
    return not isinstance(op, WindowOp) or (op.input_layout[-1] == op.output_layout[-1] == "C" and not op.output_blocks)


def mixes_channels(node: Node) -> bool:
    """Whether every output channel has weights of its own for every input channel."""
    op = node.op
    return isinstance(op, Linear) and op.groups == 1 and has_channels_last(op)


def tied_inputs(node: Node) -> tuple[Node, ...]:
    """The inputs whose channel c alone gives channel c of the node. Any other input has one channel, for all."""
    if not node.type.shape or not _treats_channels_apart(node):
        return ()
    return tuple(source for source in node.inputs if source.type.shape and channel_count(source) == channel_count(node))


def _treats_channels_apart(node: Node) -> bool:
    last = node.type.rank - 1
    match op := node.op:
        case Linear():
            return op.is_depthwise and has_channels_last(op)
        case Pool2D() | FloatPool2D():
            return has_channels_last(op)
        case Reduce() | ResizeBilinear():
            return last not in op.axes
        case Concat() | Take():
            return op.axis != last
        case Slice():
            return op.start[last] == 0 and op.step[last] == 1
        case Transpose():
            return op.perm[last] == last
    return isinstance(op, Elementwise | Pad | Reshape)


def picked_channels(node: Node) -> Array | None:
    """The input channels that the node picks, if it does nothing else."""
    op, last = node.op, node.type.rank - 1
    if not isinstance(op, Take | Slice) or max(map(channel_count, (node, *node.inputs))) > MOST_CHANNELS:
        return None
    if isinstance(op, Take) and op.axis == last:
        return np.array(op.indices)
    if isinstance(op, Slice) and last >= 0 and not tied_inputs(node):
        shape = node.inputs[0].type.shape
        if keeps_everything(Slice(op.start[:last], op.step[:last], op.shape[:last]), shape[:last]):
            return op.start[last] + op.step[last] * np.arange(op.shape[last])
    return None


def joins_channels(node: Node) -> bool:
    return isinstance(node.op, Concat) and node.op.axis == node.type.rank - 1 and channel_count(node) <= MOST_CHANNELS


def flattens_for_dense(node: Node, graph: Graph) -> bool:
    """Whether the node lays whole pixels side by side for dense layers, whose columns can follow the channels."""
    if not isinstance(node.op, Reshape) or not node.type.shape or tied_inputs(node) or graph.is_result(node):
        return False
    for_dense = all(is_dense(user.op) for user in graph.users[node])
    return for_dense and channel_count(node) % channel_count(node.inputs[0]) == 0
