"""Lets kernels read and write by strides, in place of a transpose next to them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mcugen.ir import Graph, Node, Op, Shape
from mcugen.ops.filters import FilterBank, FloatFilters
from mcugen.ops.linear import Linear, dense, is_dense
from mcugen.ops.matmul import MatrixProduct
from mcugen.ops.vectors import VectorOp
from mcugen.ops.window import NHWC, Window, WindowOp
from mcugen.passes.layout.chains import Chain, ChainWriter, Use, find_uses, rewrite_chains
from mcugen.passes.layout.views import Loop, View, inverse, permuted
from mcugen.passes.pipeline import Pass, PassContext


class AbsorbTransposes(Pass):
    """Let convolutions, pools, matrix products and softmax read and write their neighbours' axis order in place."""

    name = "absorb-transposes"
    needs = ("propagate-layouts",)

    def run(self, graph: Graph, context: PassContext) -> Graph:
        uses = list(find_uses(graph))
        if all(use.chain.view.is_plain for use in uses):
            return graph
        # Reading by strides is the cheaper, and serves one reader alone, so only the other readers have a say.
        demands: dict[Node, list[Use]] = defaultdict(list)
        for use in uses:
            reader, writes_freely = use.reader, isinstance(use.chain.source.op, MatrixProduct | VectorOp)
            if writes_freely or not (reader and context.layouts.is_flexible(reader) and _reading(reader.op, use.chain)):
                demands[use.chain.source].append(use)

        def step(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain | None:
            if not context.layouts.is_flexible(node):
                return None
            op, inputs, perm = node.op, list(operands), _most_wanted(node, demands[node])
            if perm and is_dense(op):
                extra = 4 - node.type.rank
                op, inputs = _as_convolution(op.filters), [inputs[0].reshaped((1,) * extra + inputs[0].view.shape)]
                perm = (*range(extra), *(axis + extra for axis in perm))
            for index, operand in enumerate(inputs):
                op, inputs[index] = _reading(op, operand, index) or (op, operand)
            new = writer.apply(node, _writing(op, perm) if perm else op, inputs)
            return (Chain.undoing(new, perm) if perm else Chain.of(new)).reshaped(node.type.shape)

        return rewrite_chains(graph, step)


def _most_wanted(node: Node, uses: Sequence[Use]) -> Shape | None:
    """The transpose of the node's result that spares the most readers a copy."""
    if is_dense(node.op) and node.type.rank > 4:
        return None
    votes: Counter[Shape | None] = Counter({None: 0})
    for view in {use.chain.view.loops: use.chain.view for use in uses}.values():
        if view.is_plain:
            votes[None] += 1
        elif order := view.inverted(node.type.shape).memory_order(view.shape):
            votes[order] += 1
    return votes.most_common(1)[0][0]


def _writing(op: Op, perm: Shape) -> Op:
    if isinstance(op, MatrixProduct):
        return replace(op, output_perm=permuted(op.output_perm, perm))
    if isinstance(op, VectorOp):
        return replace(op, output_perm=permuted(op.perms(len(perm))[1], perm))
    assert isinstance(op, WindowOp)
    return replace(op, output_layout="".join(op.output_layout[axis] for axis in perm))


def _reading(op: Op, operand: Chain, index: int = 0) -> tuple[Op, Chain] | None:
    """The operator that reads the operand's source where it lies, and its plain operand."""
    if operand.view.is_plain:
        return op, operand
    if is_dense(op):
        return _dense_reading(op.filters, operand)
    order = operand.view.memory_order(operand.source.type.shape)
    if order is None or (plain := operand.transposed(order)) is None:
        return _unshuffled_reading(op, operand) if isinstance(op, Linear) else None
    if isinstance(op, MatrixProduct):
        perms = list(op.perms)
        perms[index] = permuted(inverse(order), perms[index])
        return replace(op, perms=(perms[0], perms[1])), plain
    if isinstance(op, VectorOp):
        return replace(op, input_perm=permuted(inverse(order), op.perms(len(order))[0])), plain
    assert isinstance(op, WindowOp)
    return replace(op, input_layout="".join(op.input_layout[axis] for axis in order)), plain


def _unshuffled_reading(op: Linear[FilterBank], operand: Chain) -> tuple[Op, Chain] | None:
    """Where blocks of pixels have been moved into the channels, a window of whole blocks reads them in place."""
    axes, window = operand.view.axes, op.window
    if axes is None or op.input_layout != NHWC or op.groups > 1 or window.dilation != (1, 1):
        return None
    if any(len(loops) > 1 for loops in axes[:3]):
        return None
    # Each loop of the channels joins the rows (1) or the columns (2), if it lies right inside them, or else stays (3).
    channels = axes[3]
    homes = [
        next((axis for axis in (1, 2) for outer in axes[axis] if outer.stride == loop.size * loop.stride), 3)
        for loop in channels
    ]
    if homes.count(3) > 1:
        return None
    if 3 not in homes and 2 in homes:  # more channels side by side are faster to read
        homes[homes.index(2)] = 3
    moved = [[loop for loop, home in zip(channels, homes, strict=True) if home == axis] for axis in (1, 2, 3)]
    rows, columns, depth = (math.prod(loop.size for loop in loops) for loops in moved)
    if rows * columns == 1:
        return None
    weights = op.filters.weights.reshape(op.filters.count, *window.size, *(loop.size for loop in channels))
    inner = [[3 + index for index, home in enumerate(homes) if home == axis] for axis in (1, 2, 3)]
    perm = (0, 1, *inner[0], 2, *inner[1], *inner[2])
    moving = [axis for axis in perm if weights.shape[axis] > 1]
    if _has_own_order(op.filters) or (op.filters.order_matters and moving != sorted(moving)):
        return None
    weights = weights.transpose(perm)
    size, stride, before, after = (
        (down * rows, across * columns) for down, across in (window.size, window.stride, window.before, window.after)
    )
    filters = replace(op.filters, weights=weights.reshape(-1, *size, depth))
    batch, height, width, _ = operand.view.shape
    image = View.of(
        (batch, height * rows, width * columns, depth), (*axes[0], *axes[1], *moved[0], *axes[2], *moved[1], *moved[2])
    )
    return _reading(
        replace(op, window=Window(size, stride, (1, 1), before, after), filters=filters), replace(operand, view=image)
    )


def _dense_reading(filters: FilterBank, operand: Chain) -> tuple[Op, Chain] | None:
    if ordered := operand.view.sorted_last():
        view, indices = ordered
        return _reading(dense(filters.inputs(indices.argsort())), replace(operand, view=view))
    # As a convolution it can step through two loops of rows, as N and W, and two loops of columns, as H and C.
    depth = operand.view.shape[-1]
    axes = operand.view.reshaped((operand.source.type.count // depth, depth)).axes
    if axes is None or any(len(loops) > 2 for loops in axes):
        return None
    (n, w), (h, c) = ((Loop(1, 0), Loop(1, 0), *loops)[-2:] for loops in axes)
    if h.size > 1 and _has_own_order(filters):
        return None
    image = View.of((n.size, h.size, w.size, c.size), (n, h, w, c))
    return _reading(_as_convolution(filters, h.size), replace(operand, view=image))


def _has_own_order(filters: FilterBank) -> bool:
    """An order of input channels, which cannot be spread over a window."""
    return isinstance(filters, FloatFilters) and filters.order is not None


def _as_convolution(filters: FilterBank, rows: int = 1) -> Linear[FilterBank]:
    return Linear(Window((rows, 1)), replace(filters, weights=filters.weights.reshape(filters.count, rows, 1, -1)))
