"""Operators that pick or replace elements by index."""

import math

import numpy as np

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.converters.movement import moved
from mcugen.ir import FLOAT32, Node, require, row_major_strides
from mcugen.ops.convert import Dequantize
from mcugen.ops.gather import Gather, UpdateSlice
from mcugen.ops.movement import Take

_CHECKED = "an index out of range at run time is an error"


def _indices(call: Call, index: int) -> Node:
    require(call.tensor(index).type in ("int16", "int32", "int64"), f"its indices are {call.tensor(index).type}")
    return call.input(index)


def _gather(call: Call, source: Node, indices: Node, axes: range, batch_axes: int = 0) -> Node:
    """The last axis of `indices` holds a position along each of `axes`."""
    shape, picks = source.type.shape, indices.type.shape[batch_axes:-1]
    require(shape[:batch_axes] == indices.type.shape[:batch_axes], "the batch axes of its inputs differ")
    before, sizes, after = shape[: axes.start], shape[axes.start : axes.stop], shape[axes.stop :]
    batch, places = math.prod(shape[:batch_axes]), indices.constant
    if places is not None:
        require(bool(np.all((places >= 0) & (places < sizes))), f"an index is outside {source.type}")
        if not places.size and source.constant is not None:  # a part of a shape may be empty
            return call.literal(np.empty(before + picks + after), source.type.dtype)
    if places is not None and batch == 1:
        flat = places.reshape(-1, len(axes)) @ np.array(row_major_strides(sizes))
        merged = call.reshape(source, (*before, math.prod(sizes), *after))
        picked = call.rearrange(Take(axes.start, tuple(flat.tolist())), merged)
    else:
        blocks = call.reshape(source, (batch, math.prod(before[batch_axes:]), *sizes, math.prod(after)))
        picked = call.emit(Gather(), blocks, call.reshape(indices, (batch, math.prod(picks), len(axes))))
    return call.reshape(picked, before + picks + after)


def _gather_along(call: Call, source: Node, indices: Node, axis: int, batch_axes: int = 0) -> Node:
    return _gather(call, source, call.reshape(indices, (*indices.type.shape, 1)), range(axis, axis + 1), batch_axes)


@converts("GATHER", types=ANY_TYPE, options=f"any axis, batch axes; {_CHECKED}")
def gather(call: Call) -> Node:
    source, indices, batch_axes = moved(call), _indices(call, 1), call.option("BatchDims")
    axis = call.axis(call.option("Axis"), source.type.rank)
    batch_axes += indices.type.rank if batch_axes < 0 else 0
    require(0 <= batch_axes <= min(axis, indices.type.rank), f"it cannot have {batch_axes} batch axes")
    return _gather_along(call, source, indices, axis, batch_axes)


@converts("GATHER_ND", types=ANY_TYPE, options=_CHECKED)
def gather_nd(call: Call) -> Node:
    source, indices = moved(call), _indices(call, 1)
    require(indices.type.rank > 0 and 0 < indices.type.shape[-1] <= source.type.rank, "its indices do not match")
    return _gather(call, source, indices, range(indices.type.shape[-1]))


@converts("EMBEDDING_LOOKUP", types=ANY_TYPE, typed_input=1, options=f"int8 may give float32; {_CHECKED}")
def embedding_lookup(call: Call) -> Node:
    dequantizes = call.tensor(1).type == "int8" and call.output_dtype == FLOAT32
    table = call.input(1) if dequantizes else moved(call, 1)
    rows = _gather_along(call, table, _indices(call, 0), call.axis(0, table.type.rank))
    return call.emit(Dequantize(call.quant(1)), rows) if dequantizes else rows


@converts("DYNAMIC_UPDATE_SLICE", types=ANY_TYPE, options="a position out of range is clamped")
def dynamic_update_slice(call: Call) -> Node:
    return call.emit(UpdateSlice(), moved(call, 0), moved(call, 1), _indices(call, 2))
