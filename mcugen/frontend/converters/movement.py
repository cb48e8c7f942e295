"""Operators that reorder, pad, repeat and join tensors."""

import math

import numpy as np
import tflite

from mcugen.fixedpoint import round_half_away
from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.joining import join
from mcugen.frontend.moving_rows import write_rows
from mcugen.frontend.scaling import (
    refuse_fused_activation,
    require_same_quantization,
    warn_of_other_quantization,
)
from mcugen.frontend.subgraphs import REPLACES_ROWS
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, INT8, Node, Shape, require
from mcugen.ops.elementwise import EVERY_INT8, broadcast_shape
from mcugen.ops.movement import Pad, Slice, Take, Transpose

_LONGEST_INDEXED_AXIS = 1 << 20


def moved(call: Call, index: int = 0) -> Node:
    """The input of an operator that leaves its values alone."""
    call.same_type(index)
    warn_of_other_quantization(call, index)
    return call.input(index)


def require_short_axis(size: int) -> None:
    if size > _LONGEST_INDEXED_AXIS:
        raise Blocked(f"an axis has {size:,} elements, and the limit is {_LONGEST_INDEXED_AXIS:,}. Make it shorter.")


def stored_zero(call: Call) -> int:
    """The value in the graph that stands for 0 in the output."""
    if call.is_quantized and call.output.scales.size:
        return call.output_quant.zero_point
    return -128 if call.output.type == "uint8" else 0


def read_padding(call: Call, index: int, rank: int) -> tuple[Shape, Shape]:
    amounts = call.integers(index, "padding")
    require(len(amounts) == 2 * rank and min(amounts, default=0) >= 0, f"{amounts} is no padding of {rank} axes")
    return amounts[0::2], amounts[1::2]


def padded(call: Call, op: Pad, source: Node) -> Node:
    return call.emit(op, source) if any(op.before + op.after) else source


def repeated(call: Call, source: Node, shape: Shape) -> Node:
    """The source, broadcast to the shape."""
    require(len(shape) >= source.type.rank, f"{source.type} has more axes than {shape}")
    source = call.reshape(source, (1,) * (len(shape) - source.type.rank) + source.type.shape)
    require(broadcast_shape(source.type.shape, shape) == shape, f"{source.type} does not broadcast to {shape}")
    steps = tuple(int(size == wanted) for size, wanted in zip(source.type.shape, shape, strict=True))
    return call.rearrange(Slice((0,) * len(shape), steps, shape), source)


@converts("TRANSPOSE", types=ANY_TYPE)
def transpose(call: Call) -> Node:
    source = moved(call)
    perm = tuple(call.axis(axis, source.type.rank) for axis in call.integers(1, "permutation"))
    return call.emit(Transpose(perm), source)


@converts("PAD", "PADV2", types=ANY_TYPE, options="any axes; constant amounts and value")
def pad(call: Call) -> Node:
    source, value = moved(call), stored_zero(call)
    if call.has(2):
        call.same_type(2)
        require_same_quantization(call, 2)
        values = call.constant(2, "padding value")
        require(values.size == 1, "its padding value is not one number")
        value = values.item()
    return padded(call, Pad(*read_padding(call, 1, source.type.rank), value), source)


@converts("MIRROR_PAD", types=ANY_TYPE, options="REFLECT or SYMMETRIC")
def mirror_pad(call: Call) -> Node:
    node, mode = moved(call), call.option("Mode")
    require(mode in (tflite.MirrorPadMode.REFLECT, tflite.MirrorPadMode.SYMMETRIC), f"{mode} is no mirror mode")
    skip = int(mode == tflite.MirrorPadMode.REFLECT)
    axes = zip(node.type.shape, *read_padding(call, 1, node.type.rank), strict=True)
    for axis, (size, before, after) in reversed(list(enumerate(axes))):
        if before or after:
            require(max(before, after) <= size - skip, f"its padding is wider than axis {axis}")
            require_short_axis(size)
            whole = range(size)
            node = call.emit(Take(axis, (*whole[skip:][:before][::-1], *whole, *whole[::-1][skip:][:after])), node)
    return node


@converts("BROADCAST_TO", types=ANY_TYPE, options="constant shape; no copy before an elementwise operator")
def broadcast_to(call: Call) -> Node:
    return repeated(call, moved(call), call.integers(1, "shape"))


@converts("TILE", types=ANY_TYPE, options="constant multiples")
def tile(call: Call) -> Node:
    source, multiples = moved(call), call.integers(1, "multiples")
    require(len(multiples) == source.type.rank, f"its multiples do not match {source.type}")
    # An axis that has both a size and repeats becomes two.
    old: list[int] = []
    new: list[int] = []
    for size, count in zip(source.type.shape, multiples, strict=True):
        old += [size] if 1 in (size, count) else [1, size]
        new += [size * count] if 1 in (size, count) else [count, size]
    result = repeated(call, call.reshape(source, tuple(old)), tuple(new))
    return call.reshape(result, tuple(map(math.prod, zip(source.type.shape, multiples, strict=True))))


def _parts(call: Call) -> list[Node]:
    """The inputs of a join. Only uint8 ones may have a scale of their own."""
    parts = list(call.operands())
    if call.output.type == "uint8" and call.output.scales.size:
        return [_rescale_part(call, index) for index in range(len(parts))]
    strict = call.operator.name == "CONCATENATION" and call.output.type == "int8"
    (require_same_quantization if strict else warn_of_other_quantization)(call, *range(len(parts)))
    return parts


def _rescale_part(call: Call, index: int) -> Node:
    quant, result = call.quant(index), call.output_quant
    if quant == result:
        return call.input(index)
    with np.errstate(all="ignore"):
        gain = np.float32(quant.scale) * (np.float32(1) / np.float32(result.scale))
        steps = (EVERY_INT8.astype(FLOAT32) + np.float32(128)) * gain - np.float32(quant.zero_point + 128) * gain
    table = np.clip(round_half_away(np.nan_to_num(steps)) + result.zero_point, -128, 127)
    return call.lookup(table.astype(INT8), call.input(index))


@converts("CONCATENATION", types=ANY_TYPE, options="any axis; uint8 inputs may differ in scale")
def concatenation(call: Call) -> Node:
    refuse_fused_activation(call)
    if call.option(REPLACES_ROWS):
        call.same_type(0, 1)
        require_same_quantization(call, 0, 1)
        return write_rows(call, call.input(0), call.input(1), call.axis(call.option("Axis"), call.input().type.rank))
    parts = _parts(call)
    return join(call, call.axis(call.option("Axis"), parts[0].type.rank), parts)


@converts("PACK", types=ANY_TYPE, options="any axis")
def pack(call: Call) -> Node:
    parts = _parts(call)
    axis = call.axis(call.option("Axis"), parts[0].type.rank + 1)
    shapes = [(*part.type.shape[:axis], 1, *part.type.shape[axis:]) for part in parts]
    return join(call, axis, list(map(call.reshape, parts, shapes)))
