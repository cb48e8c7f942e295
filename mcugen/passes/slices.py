"""Saves copies among slices and joins."""

from itertools import accumulate

from mcugen.ir import Graph, Node, Op, Shape, put, rewrite
from mcugen.ops.movement import MOST_PARTS, Concat, Pad, Slice, Take, keeps_everything
from mcugen.passes.pipeline import Pass, PassContext


class FuseSlices(Pass):
    """Merge slices of slices and joins of joins, and slice a join's parts in place of the join."""

    name = "fuse-slices"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        def fuse(node: Node, original: Node) -> Node | None:
            if isinstance(node.op, Concat):
                return _join(node, node.op, [graph.has_one_use(part) for part in original.inputs])
            if isinstance(node.op, Pad) and node.type == node.inputs[0].type:
                return node.inputs[0]
            if isinstance(node.op, Slice | Take):
                return _pick(node, graph.has_one_use(original.inputs[0]))
            return None

        return rewrite(graph, fuse)


def picking(shape: Shape, axis: int, indices: Shape) -> Slice | Take:
    """Evenly spaced positions make a Slice, which needs no table and may need no copy."""
    step = indices[1] - indices[0] if len(indices) > 1 else 1
    if any(index != indices[0] + step * place for place, index in enumerate(indices)):
        return Take(axis, indices)
    return _along(Slice.whole(shape), axis, indices[0], step, len(indices))


def _along(op: Slice, axis: int, start: int, step: int, size: int) -> Slice:
    return Slice(put(op.start, axis, start), put(op.step, axis, step), put(op.shape, axis, size))


def _join(node: Node, op: Concat, is_private: list[bool]) -> Node | None:
    if len(node.inputs) == 1:
        return node.inputs[0]
    inner = {part for part, private in zip(node.inputs, is_private, strict=True) if private and _same_join(part, op)}
    parts = [piece for part in node.inputs for piece in (part.inputs if part in inner else [part])]
    return node.derive(op, *parts, absorbing=inner) if inner and len(parts) <= MOST_PARTS else None


def _same_join(node: Node, op: Concat) -> bool:
    return isinstance(node.op, Concat) and node.op.axis == op.axis


def _pick(node: Node, is_only_reader: bool) -> Node:
    op: Op = node.op
    (source,) = node.inputs
    if isinstance(op, Take):
        indices = op.indices
        if isinstance(inner := source.op, Take) and inner.axis == op.axis:
            indices, (source,) = tuple(inner.indices[index] for index in indices), source.inputs
        op = picking(source.type.shape, op.axis, indices)
    if isinstance(op, Slice) and isinstance(source.op, Concat):
        op, source = _within_parts(op, source, source.op.axis, is_only_reader and source is node.inputs[0])
    if isinstance(op, Slice) and isinstance(inner := source.op, Slice):
        start = tuple(a + step * b for a, step, b in zip(inner.start, inner.step, op.start, strict=True))
        op = Slice(start, tuple(a * b for a, b in zip(inner.step, op.step, strict=True)), op.shape)
        (source,) = source.inputs
    if keeps_everything(op, source.type.shape):
        return source
    return node if op.key == node.op.key and source is node.inputs[0] else node.derive(op, source)


def _within_parts(op: Slice, join: Node, axis: int, is_only_reader: bool) -> tuple[Slice, Node]:
    """The same slice of only those parts that it touches."""
    first, last = sorted((op.start[axis], op.start[axis] + op.step[axis] * (op.shape[axis] - 1)))
    starts = accumulate((part.type.shape[axis] for part in join.inputs), initial=0)
    touched = [
        (start, part)
        for start, part in zip(starts, join.inputs, strict=False)
        if start <= last and first < start + part.type.shape[axis]
    ]
    if len(touched) > 1 and not (is_only_reader and len(touched) < len(join.inputs)):
        return op, join
    source = touched[0][1] if len(touched) == 1 else join.derive(join.op, *(part for _, part in touched))
    return _along(op, axis, op.start[axis] - touched[0][0], op.step[axis], op.shape[axis]), source
