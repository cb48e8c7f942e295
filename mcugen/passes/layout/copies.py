"""Lets a slice or a join, which copies anyway, do the work of a transpose next to it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcugen.ir import Graph, Node, Shape, row_major_strides
from mcugen.ops.movement import Concat, Slice
from mcugen.ops.strided_copy import Access, Block, StridedCopy
from mcugen.passes.layout.chains import Chain, ChainWriter, find_uses, rewrite_chains
from mcugen.passes.layout.views import Loop, View
from mcugen.passes.pipeline import Pass, PassContext


class FuseCopies(Pass):
    """Merge a transpose that is left into a slice or a join next to it, which copies its elements anyway."""

    name = "fuse-copies"
    needs = ("absorb-transposes",)

    def run(self, graph: Graph, context: PassContext) -> Graph:
        reads: dict[Node, dict[object, Chain]] = defaultdict(dict)
        for chain, _ in find_uses(graph):
            reads[chain.source][chain.view.loops] = chain
        if all(chain.view.is_plain for chains in reads.values() for chain in chains.values()):
            return graph

        def step(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain | None:
            if not isinstance(node.op, Slice | Concat):
                return None
            # It can write another order only if all its readers want that one.
            wanted = list(reads[node].values()) if len(reads[node]) == 1 else []
            for after in (*wanted, Chain.of(node)):
                is_plain = all(chain.view.is_plain for chain in (*operands, after))
                if (
                    not is_plain
                    and (op := _strided_copy(node, operands, after))
                    and (_copies(node) or _interleaves(op))
                ):
                    origins = {*node.origins, *(origin for chain in (*operands, after) for origin in chain.origins)}
                    copy = Node(op, tuple(operand.source for operand in operands), tuple(sorted(origins)))
                    return Chain(copy, after.view.inverted(node.type.shape))
            return None

        return rewrite_chains(graph, step)


class _Box(NamedTuple):
    start: Shape
    step: Shape
    shape: Shape


def _boxes(node: Node) -> Iterator[tuple[_Box, _Box]]:
    """For each operand: what is read of it, and where that goes."""
    zeros, ones = (0,) * node.type.rank, (1,) * node.type.rank
    if isinstance(op := node.op, Slice):
        yield _Box(op.start, op.step, op.shape), _Box(zeros, ones, op.shape)
    elif isinstance(op, Concat):
        start = list(zeros)
        for part in node.inputs:
            yield _Box(zeros, ones, part.type.shape), _Box(tuple(start), ones, part.type.shape)
            start[op.axis] += part.type.shape[op.axis]


def _copies(node: Node) -> bool:
    """Whether it has a step of its own. One whose parts are all in one piece can be a view."""
    for part, boxes in zip(node.inputs, _boxes(node), strict=True):
        for tensor, box in zip((part, node), boxes, strict=True):
            access = _access(View.plain(tensor.type.shape), box)
            if access and [loop.stride for loop in View.of((), access[1]).loops] not in ([], [1]):
                return True
    return False


def _interleaves(op: StridedCopy) -> bool:
    """Whether a part of a join is scattered among the others, so that the join needs a copy in this order too."""
    return any(
        sum((size - 1) * stride for size, stride in zip(block.shape, block.target.strides, strict=True))
        >= math.prod(block.shape)
        for block in op.blocks
    )


def _strided_copy(node: Node, operands: Sequence[Chain], after: Chain) -> StridedCopy | None:
    blocks = []
    for operand, (read, written) in zip(operands, _boxes(node), strict=True):
        source, target = _access(operand.view, read), _access(after.view.inverted(node.type.shape), written)
        # Both sides must run in the same loops.
        axes = View.of(tuple(loop.size for loop in target[1]), source[1]).axes if source and target else None
        if not source or not target or axes is None:
            return None
        nest = [
            (loop.size, loop.stride, whole.stride * step)
            for whole, loops in zip(target[1], axes, strict=True)
            for loop, step in zip(loops, row_major_strides(tuple(loop.size for loop in loops)), strict=True)
        ]
        shape, reading, writing = zip(*(nest or [(1, 0, 0)]), strict=True)
        blocks.append(Block(shape, Access(source[0], reading), Access(target[0], writing)))
    return StridedCopy(after.view.shape, tuple(blocks))


def _access(view: View, box: _Box) -> tuple[int, list[Loop]] | None:
    """The first position and the loops that visit a box of the view, if loops can."""
    if view.axes is None:
        return None
    offset = 0
    nest: list[Loop] = []
    for loops, start, step, count in zip(view.axes, *box, strict=True):
        if len(loops) <= 1:
            stride = loops[0].stride if loops else 0
            offset += start * stride
            nest.append(Loop(count, step * stride))
            continue
        end = len(nest)
        for loop in reversed(loops):
            start, place = divmod(start, loop.size)
            taken = min(count, loop.size)
            if (step != 1 and count > 1) or place + taken > loop.size or count % taken:
                return None
            offset += place * loop.stride
            nest.insert(end, Loop(taken, loop.stride))
            count //= taken
    return offset, nest
