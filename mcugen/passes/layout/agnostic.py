"""Layout-agnostic operators work in any axis order: they follow their inputs."""

from dataclasses import replace

from mcugen.ir import Node, Op, Shape
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.movement import Concat, Pad, Slice, Take
from mcugen.ops.reduce import Reduce, Sum
from mcugen.ops.resize import ResizeBilinear
from mcugen.passes.layout.views import permuted


def is_layout_agnostic(node: Node) -> bool:
    same_axes = all(source.type.rank == node.type.rank for source in node.inputs)
    return same_axes and isinstance(node.op, Elementwise | Reduce | Pad | Concat | Slice | Take | ResizeBilinear)


def nearest_exact(node: Node, perm: Shape) -> Shape:
    """Most reductions round as they go, so the axes that they reduce keep their order."""
    if not isinstance(node.op, Reduce) or (isinstance(node.op, Sum) and node.inputs[0].type.dtype.kind == "i"):
        return perm
    reduced = iter(sorted(set(node.op.axes)))
    return tuple(next(reduced) if axis in node.op.axes else axis for axis in perm)


def following(op: Op, perm: Shape) -> Op:
    """The operator for inputs that are transposed by `perm`. Its result is transposed likewise."""
    match op:
        case Reduce():
            return replace(op, axes=tuple(sorted(map(perm.index, op.axes))))
        case ResizeBilinear():
            return replace(op, axes=tuple(map(perm.index, op.axes)))
        case Concat() | Take():
            return replace(op, axis=perm.index(op.axis))
        case Pad():
            return replace(op, before=permuted(op.before, perm), after=permuted(op.after, perm))
        case Slice():
            return Slice(*(permuted(values, perm) for values in (op.start, op.step, op.shape)))
    return op
