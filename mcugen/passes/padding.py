"""Moves explicit padding into the operator that reads it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from mcugen.ir import Graph, Node, Shape
from mcugen.ops.filters import FilterBank
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Pad
from mcugen.ops.pool import MaxPool2D
from mcugen.ops.window import NHWC, reorder
from mcugen.passes.layout.chains import Chain, ChainWriter, rewrite_chains
from mcugen.passes.layout.views import View
from mcugen.passes.pipeline import Pass, PassContext

_Layer: TypeAlias = Linear[FilterBank] | MaxPool2D


class FoldPadding(Pass):
    """Fold a pad into the window or the weights of the layer that reads it, where that is exact."""

    name = "fold-padding"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        return rewrite_chains(graph, _fold) if any(isinstance(node.op, Pad) for node in graph.nodes) else graph


def _fold(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain | None:
    if not isinstance(op := node.op, Linear | MaxPool2D):
        return None
    (operand,), pads = operands, []
    while isinstance(pad := operand.source.op, Pad) and _is_neutral(pad, op) and (moved := _moved(pad, operand)):
        before, after, unpadded = moved
        if (padded := _with_padding(op, before, after)) is None:
            break
        pads.append(operand.source)
        op, operand = padded, unpadded
    return Chain.of(node.derive(op, writer.node(operand), absorbing=pads)) if pads else None


def _is_neutral(pad: Pad, op: _Layer) -> bool:
    """A sum ignores its zero point. To a max pool, all up to its lower clamp is the same as padding."""
    return pad.value <= op.low if isinstance(op, MaxPool2D) else pad.value == op.filters.padding


def _moved(pad: Pad, operand: Chain) -> tuple[Shape, Shape, Chain] | None:
    """The padding along the operand's axes, and the operand without it, if the chain moves only whole axes."""
    (source,), rank = operand.source.inputs, len(operand.view.shape)
    pieces = operand.view.pieces(operand.source.type.shape)
    places = {piece.source_axis: piece.axis for piece in pieces or ()}
    if pieces is None or not len(pieces) == len(places) == len(set(places.values())):
        return None
    before, after = [0] * rank, [0] * rank
    for source_axis, axis in places.items():
        before[axis], after[axis] = pad.before[source_axis], pad.after[source_axis]
    shape = tuple(size - a - b for size, a, b in zip(operand.view.shape, before, after, strict=True))
    view = View.transposing(source.type.shape, tuple(places)).reshaped(shape)
    return tuple(before), tuple(after), Chain(source, view, operand.origins)


def _with_padding(op: _Layer, before: Shape, after: Shape) -> _Layer | None:
    if op.takes_image:
        (n, top, left, first), (m, bottom, right, last) = (reorder(a, op.input_layout, NHWC) for a in (before, after))
        window = replace(
            op.window,
            before=(op.window.before[0] + top, op.window.before[1] + left),
            after=(op.window.after[0] + bottom, op.window.after[1] + right),
        )
        op, before, after = replace(op, window=window), (n, first), (m, last)
    if any(before[:-1] + after[:-1]):
        return None
    if not before[-1] + after[-1]:
        return op
    if isinstance(op, MaxPool2D) or op.groups > 1:
        return None
    return replace(op, filters=op.filters.inputs(np.arange(before[-1], op.filters.weights.shape[-1] - after[-1])))
