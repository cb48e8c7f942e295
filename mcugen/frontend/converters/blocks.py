"""Operators that move blocks of pixels into the channels or the batch, and back."""

from dataclasses import replace

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.converters.movement import moved, padded, read_padding, stored_zero
from mcugen.frontend.converters.slicing import pick
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.windows import image_size
from mcugen.ir import Node, Shape, require
from mcugen.ops.filters import FilterBank
from mcugen.ops.linear import Linear, is_convolution
from mcugen.ops.movement import Pad, Reshape, Transpose
from mcugen.ops.window import Pair

# From (batch, rows, block rows, columns, block columns, channels), and back.
_TO_BATCH = (2, 4, 0, 1, 3, 5)
_FROM_BATCH = (2, 3, 0, 4, 1, 5)
_SWAP_DEPTH = (0, 1, 3, 2, 4, 5)


def _shuffle(call: Call, source: Node, split: Shape, perm: Shape, shape: Shape) -> Node:
    return call.reshape(call.emit(Transpose(perm), call.reshape(source, split)), shape)


def _block_size(call: Call) -> int:
    size: int = call.option("BlockSize")
    require(size > 0, "its block size is not positive")
    return size


@converts("SPACE_TO_DEPTH", types=ANY_TYPE)
def space_to_depth(call: Call) -> Node:
    source, block = moved(call), _block_size(call)
    rows, columns = (size // block for size in image_size(source))
    batch, _, _, depth = source.type.shape
    split = (batch, rows, block, columns, block, depth)
    return _shuffle(call, source, split, _SWAP_DEPTH, (batch, rows, columns, depth * block**2))


@converts("DEPTH_TO_SPACE", types=ANY_TYPE)
def depth_to_space(call: Call) -> Node:
    source, block = moved(call), _block_size(call)
    rows, columns = image_size(source)
    batch, depth = source.type.shape[0], source.type.shape[3] // block**2
    split = (batch, rows, columns, block, block, depth)
    return _shuffle(call, source, split, _SWAP_DEPTH, (batch, rows * block, columns * block, depth))


def _read_blocks(call: Call) -> tuple[Node, Pair, Pair, Pair]:
    """The image, the block, and the margins before and after. A sequence is an image of one row."""
    source, block = moved(call), call.integers(1, "block shape")
    if source.type.rank not in (3, 4):
        raise Blocked(f"it takes 3 or 4 axes, not {source.type}. Reshape the tensor before the export.")
    require(len(block) == source.type.rank - 2 and min(block) > 0, f"{block} is no block of {source.type}")
    before, after = read_padding(call, 2, len(block))
    if len(block) == 2:
        return source, (block[0], block[1]), (before[0], before[1]), (after[0], after[1])
    image = call.reshape(source, (source.type.shape[0], 1, *source.type.shape[1:]))
    return image, (1, block[0]), (0, before[0]), (0, after[0])


def _at_input_rank(call: Call, image: Node) -> Node:
    shape = image.type.shape
    return image if call.input().type.rank == 4 else call.reshape(image, (shape[0], *shape[2:]))


_OPTIONS = "3 or 4 axes; round a convolution, the pair becomes its dilation"


@converts("SPACE_TO_BATCH_ND", types=ANY_TYPE, options=_OPTIONS)
def space_to_batch(call: Call) -> Node:
    image, block, before, after = _read_blocks(call)
    image = padded(call, Pad((0, *before, 0), (0, *after, 0), stored_zero(call)), image)
    batch, height, width, depth = image.type.shape
    rows, columns = height // block[0], width // block[1]
    split = (batch, rows, block[0], columns, block[1], depth)
    result = _shuffle(call, image, split, _TO_BATCH, (batch * block[0] * block[1], rows, columns, depth))
    return _at_input_rank(call, result)


@converts("BATCH_TO_SPACE_ND", types=ANY_TYPE, options=_OPTIONS)
def batch_to_space(call: Call) -> Node:
    image, block, before, after = _read_blocks(call)
    count, rows, columns, depth = image.type.shape
    batch, height, width = count // (block[0] * block[1]), rows * block[0], columns * block[1]
    whole = _shuffle(call, image, (*block, batch, rows, columns, depth), _FROM_BATCH, (batch, height, width, depth))
    kept = range(before[0], height - after[0]), range(before[1], width - after[1])
    result = pick(call, whole, [range(batch), *kept, range(depth)])
    if dilated := _dilate(call, image, block, before, after):
        result = call.reshape(dilated, result.type.shape)
    return _at_input_rank(call, result)


def _under_reshapes(node: Node) -> Node:
    while isinstance(node.op, Reshape):
        node = node.inputs[0]
    return node


def _dilate(call: Call, image: Node, block: Pair, before: Pair, after: Pair) -> Node | None:
    """The cropped result as one convolution, if `image` is a convolution of what was moved into the batch."""
    layer = _under_reshapes(image)
    conv = layer.op
    if not is_convolution(conv) or conv.window.stride != (1, 1):
        return None
    shuffle = _under_reshapes(layer.inputs[0])
    if not isinstance(shuffle.op, Transpose) or shuffle.op.perm != _TO_BATCH or shuffle.type.shape[:2] != block:
        return None
    _, _, batch, rows, columns, depth = shuffle.type.shape
    source = _under_reshapes(shuffle.inputs[0])
    size: Shape = rows * block[0], columns * block[1]
    margins: list[Shape] = [(0, 0), (0, 0)]
    if isinstance(pad := source.op, Pad) and source.type.shape == (batch, *size, depth) and _is_border(pad, conv):
        source, margins = source.inputs[0], [pad.before[1:3], pad.after[1:3]]
        size = image_size(source)
    read, written = (rows, columns), image_size(image)
    if block[0] == rows == written[0] == 1 and image_size(layer.inputs[0]) == (columns, 1):  # a sequence down a column
        read, written, block, before, after = read[::-1], written[::-1], block[::-1], before[::-1], after[::-1]
        size, margins = size[::-1], [margin[::-1] for margin in margins]
    if layer.inputs[0].type.shape != (image.type.shape[0], *read, depth) or image_size(layer) != written:
        return None

    # What is cropped need not be padded. A crop beyond the padding is a slice.
    sides = zip((conv.window.before, conv.window.after), margins, (before, after), strict=True)
    first, last = ([own[i] * block[i] + margin[i] - crop[i] for i in (0, 1)] for own, margin, crop in sides)
    window = replace(
        conv.window,
        dilation=(conv.window.dilation[0] * block[0], conv.window.dilation[1] * block[1]),
        before=(max(first[0], 0), max(first[1], 0)),
        after=(max(last[0], 0), max(last[1], 0)),
    )
    result = layer.derive(
        replace(conv, window=window), call.reshape(source, (batch, *size, depth)), absorbing=[shuffle, image]
    )
    kept = (range(max(-first[i], 0), size + min(last[i], 0)) for i, size in enumerate(image_size(result)))
    return pick(call, result, [range(batch), *kept, range(result.type.shape[3])])


def _is_border(pad: Pad, conv: Linear[FilterBank]) -> bool:
    """Whether it is padding that the convolution can supply itself."""
    return pad.value == conv.filters.padding and not any(pad.before[::3] + pad.after[::3])
