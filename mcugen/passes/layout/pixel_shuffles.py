"""Lets a convolution write each block of its channels where a pixel shuffle would move it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from mcugen.ir import Array, Graph, Node, Shape, row_major_strides
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.filters import FilterBank
from mcugen.ops.linear import Linear, is_convolution
from mcugen.ops.window import BLOCK_AXES
from mcugen.passes.layout.chains import Chain, ChainWriter, find_uses, rewrite_chains
from mcugen.passes.layout.desired import DesiredLayouts
from mcugen.passes.layout.views import Loop, View, inverse, permuted
from mcugen.passes.pipeline import Pass, PassContext


class FusePixelShuffles(Pass):
    """Let a convolution write its channels where a pixel shuffle or DEPTH_TO_SPACE after it would move them."""

    name = "fuse-pixel-shuffles"
    needs = ("absorb-transposes",)

    def run(self, graph: Graph, context: PassContext) -> Graph:
        orders: dict[Node, dict[object, View]] = defaultdict(dict)
        for chain, _ in find_uses(graph):
            orders[chain.source][chain.view.loops] = chain.view
        plans: dict[Node, _Plan] = {}
        for node, views in orders.items():
            view, *others = views.values()
            if not others and not view.is_plain:
                plans |= _plan_region(node, view, graph, context.layouts)

        def step(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain | None:
            if node not in plans:
                return None
            order, op = plans[node]
            if op is None:
                operands = [order.applied(operand, writer) for operand in operands]
            new = writer.apply(node, op or node.op, operands)
            return Chain(new, order.view(node.type.shape).inverted(node.type.shape))

        return rewrite_chains(graph, step) if plans else graph


class _Order(NamedTuple):
    """A transpose of a tensor whose axes have been cut up. Each part is a loop within one axis, outermost first."""

    parts: tuple[tuple[int, Loop], ...]  # the axis, and the loop in steps of that axis

    @staticmethod
    def of(view: View, shape: Shape) -> "_Order | None":
        pieces = view.reshaped(tuple(loop.size for loop in view.loops)).pieces(shape)
        if pieces is None:
            return None
        starts = sorted([math.prod(shape), *(piece.stride for piece in pieces)])
        sizes = {start: end // start for start, end in pairwise(starts)}
        strides = row_major_strides(shape)
        return _Order(tuple((axis, Loop(sizes[stride], stride // strides[axis])) for stride, axis, _ in pieces))

    def view(self, shape: Shape) -> View:
        """Of a tensor of the whole shape, or of one that broadcasts to it."""
        strides = row_major_strides(shape)
        loops = [Loop(loop.size if shape[axis] > 1 else 1, loop.stride * strides[axis]) for axis, loop in self.parts]
        return View.of(tuple(loop.size for loop in loops), loops)

    def applied(self, operand: Chain, writer: ChainWriter) -> Chain:
        view = self.view(operand.view.shape)
        sizes = tuple(loop.size for loop in view.loops)
        as_stored = operand.reshaped(permuted(sizes, view.loop_order))
        return writer.transposed(as_stored, inverse(view.loop_order)).reshaped(view.shape)


class _Plan(NamedTuple):
    order: _Order
    convolution: Linear[FilterBank] | None  # None for an elementwise operator, which works in any order


def _plan_region(last: Node, view: View, graph: Graph, layouts: DesiredLayouts) -> dict[Node, _Plan]:
    """For the node and all that it is computed from element by element, if convolutions begin every path."""
    order = _Order.of(view, last.type.shape)
    if order is None:
        return {}
    plans, region = {}, [last]
    for node in region:
        if isinstance(node.op, Elementwise):
            sources = [source for source in dict.fromkeys(node.inputs) if source.constant is None]
            if any(
                n.type.shape != last.type.shape or graph.is_result(n) or set(graph.users[n]) != {node} for n in sources
            ):
                return {}
            plans[node] = _Plan(order, None)
            region += sources
        elif is_convolution(node.op) and layouts.is_flexible(node) and (op := _writing(node.op, order)):
            plans[node] = _Plan(order, op)
        else:
            return {}
    return plans


def _writing(op: Linear[FilterBank], order: _Order) -> Linear[FilterBank] | None:
    """The convolution whose result lies in this order, which may cut up only its channels."""
    if op.groups > 1 or op.output_blocks:
        return None
    letters: list[str] = []
    channel_axes: dict[int, Array] = {}  # by place in the layout: how far each step along it goes in the old channels
    for letter, parts in groupby(order.parts, lambda part: op.output_layout[part[0]]):
        loops = [loop for _, loop in parts]
        if letter == "C":
            channel_axes[len(letters)] = _positions([np.arange(loop.size) * loop.stride for loop in loops])
        elif letter in letters or len(loops) > 1:
            return None
        letters.append(letter)
    if not 0 < len(channel_axes) <= len(BLOCK_AXES) + 1:
        return None
    # The longest axis stays C. Kernels take channels in pairs, so an odd length counts half.
    lengths = {place: steps.size / (1 + steps.size % 2) for place, steps in channel_axes.items()}
    *outer, inner = sorted(lengths, key=lengths.__getitem__)
    for place, letter in zip(outer, BLOCK_AXES, strict=False):
        letters[place] = letter
    return replace(
        op,
        filters=op.filters.outputs(_positions([channel_axes[place] for place in (*outer, inner)])),
        output_layout="".join([*(letter for letter in "NHW" if letter not in letters), *letters]),
        output_blocks=tuple(channel_axes[place].size for place in outer),
    )


def _positions(steps: Sequence[Array]) -> Array:
    """What nested loops visit."""
    return np.ravel(sum(np.ix_(*steps)))
