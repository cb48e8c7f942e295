"""Lets a grouped convolution read its channels from before a channel shuffle.

There each pixel is several blocks, and each block has a few channels for every group. Taken as pixels of their own,
the blocks make a wider image whose groups are in order, and a window that is as many times wider reads them all.
"""

from dataclasses import replace

import numpy as np

from mcugen.ir import Array, Node, Shape
from mcugen.ops.filters import FilterBank
from mcugen.ops.linear import Linear, is_convolution
from mcugen.ops.window import NHWC


def interleaved_reading(node: Node, order: Array) -> tuple[Linear[FilterBank], Shape] | None:
    """The convolution for an input whose channel i is the old channel order[i], and the shape that it takes."""
    op = node.op
    if not is_convolution(op) or op.input_layout != NHWC or op.filters.order_matters:
        return None
    window, (count, rows, columns, depth) = op.window, op.filters.weights.shape
    groups, places = np.divmod(order, depth)
    share = int(np.argmax(groups > 0))  # the channels that a block has for each group
    if not share or depth % share or not np.array_equal(groups, np.arange(order.size) // share % op.groups):
        return None
    blocks = depth // share
    if blocks > 1 and columns > 1 and window.dilation[1] > 1:
        return None
    places = places.reshape(blocks, op.groups, share)
    by_group = op.filters.weights.reshape(op.groups, -1, rows, columns, depth)
    weights = np.stack([part[..., places[:, group].ravel()] for group, part in enumerate(by_group)])
    wider = replace(
        window,
        size=(rows, columns * blocks),
        stride=(window.stride[0], window.stride[1] * blocks),
        dilation=(window.dilation[0], window.dilation[1] if blocks == 1 else 1),
        before=(window.before[0], window.before[1] * blocks),
        after=(window.after[0], window.after[1] * blocks),
    )
    filters = replace(op.filters, weights=weights.reshape(count, rows, columns * blocks, share))
    batch, height, width, _ = node.inputs[0].type.shape
    return replace(op, window=wider, filters=filters), (batch, height, width * blocks, op.groups * share)
