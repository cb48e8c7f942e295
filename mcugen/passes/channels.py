"""How operators treat channels: the positions along a tensor's last axis."""

from dataclasses import replace

from mcugen.ir import Node, Op, Shape
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.linear import Conv2D, Dense
from mcugen.ops.movement import Concat, Pad, Reshape, Slice, Take, Transpose
from mcugen.ops.pool import Pool2D
from mcugen.ops.reduce import Reduce
from mcugen.ops.window import WindowOp


def channel_count(node: Node) -> int:
    return node.type.shape[-1] if node.type.shape else 1


def has_channels_last(op: Op) -> bool:
    return not isinstance(op, WindowOp) or op.input_layout[-1] == op.output_layout[-1] == "C"


def mixes_channels(node: Node) -> bool:
    """Whether every output channel has weights of its own for every input channel."""
    op = node.op
    return isinstance(op, Dense) or (isinstance(op, Conv2D) and op.groups == 1 and has_channels_last(op))


def tied_inputs(node: Node) -> tuple[Node, ...]:
    """The inputs whose channel c alone gives channel c of the node. Any other input has one channel, for all."""
    if not node.type.shape or not _treats_channels_apart(node):
        return ()
    return tuple(source for source in node.inputs if source.type.shape and channel_count(source) == channel_count(node))


def _treats_channels_apart(node: Node) -> bool:
    last = node.type.rank - 1
    match op := node.op:
        case Conv2D():
            return op.is_depthwise and has_channels_last(op)
        case Pool2D():
            return has_channels_last(op)
        case Reduce():
            return last not in op.axes
        case Concat() | Take():
            return op.axis != last
        case Slice():
            return op.start[last] == 0 and op.step[last] == 1
        case Transpose():
            return op.perm[last] == last
    return isinstance(op, Elementwise | Pad | Reshape)


def with_channel_count(op: Op, count: int) -> Op:
    """An operator with tied inputs, for another number of channels. Weights are the caller's concern."""
    if isinstance(op, Reshape | Slice):
        shape: Shape = (*op.shape[:-1], count)
        return replace(op, shape=shape)
    return replace(op, groups=count) if isinstance(op, Conv2D) else op
