"""What these kernels ask of a target and of a layer."""

from mcugen.asm.thumb1 import Thumb1
from mcugen.asm.thumb1_wide import Thumb1Wide
from mcugen.ir import INT8, INT16, Node
from mcugen.ops.linear import Conv2D, Dense
from mcugen.ops.rescale import Rescale
from mcugen.targets import Feature, Target


def builder_for(target: Target) -> type[Thumb1]:
    return Thumb1Wide if target.has(Feature.THUMB2) else Thumb1


def can_rescale(rescale: Rescale) -> bool:
    in_range = (rescale.multipliers >= 0) & (abs(rescale.shifts) < 32)
    return not rescale.wide and rescale.dtype in (INT8, INT16) and bool(in_range.all())


def can_filter(op: Conv2D | Dense, node: Node) -> bool:
    chosen_layout = isinstance(op, Conv2D) and op.kernel_layout is not None
    narrow = node.inputs[0].type.dtype == INT8 and op.filters.weights.dtype == INT8
    return narrow and not chosen_layout and can_rescale(op.filters.rescale)
