"""Operators that read or change a shape, or make a tensor from one."""

import math

import numpy as np

from mcugen.frontend.call import ANY_TYPE, PLAIN, Call, converts
from mcugen.frontend.converters.movement import moved, repeated, require_short_axis, stored_zero
from mcugen.ir import FLOAT32, Node, Shape, ShapeError, require
from mcugen.ops.elementwise import broadcast_shape

_FOLDS = "evaluated at compile time"


def _wanted_shape(call: Call) -> Shape:
    if call.has(1) and call.input(1).type.rank == 1 and call.input(1).constant is not None:
        return call.integers(1, "shape")
    return tuple(call.option("NewShape", ()) or call.output.shape)


@converts("RESHAPE", types=ANY_TYPE, options="no copy")
def reshape(call: Call) -> Node:
    source = moved(call)
    # A dynamic batch leaves the stored shape false, so it counts only where the wanted one cannot be met.
    for shape in _wanted_shape(call), call.output.shape:
        shape = () if shape == (0,) and source.type.count == 1 else shape  # old files store a scalar so
        known = math.prod(size for size in shape if size != -1)
        if shape.count(-1) == 1 and known > 0:
            shape = tuple(source.type.count // known if size == -1 else size for size in shape)
        if min(shape, default=0) >= 0 and math.prod(shape) == source.type.count:
            return call.reshape(source, shape)
    raise ShapeError(f"{source.type} cannot take the shape {_wanted_shape(call)}")


@converts("EXPAND_DIMS", types=ANY_TYPE, options="no copy")
def expand_dims(call: Call) -> Node:
    source = moved(call)
    shape, axis = source.type.shape, call.axis(call.integer(1, "axis"), source.type.rank + 1)
    return call.reshape(source, (*shape[:axis], 1, *shape[axis:]))


@converts("SQUEEZE", types=ANY_TYPE, options="no copy")
def squeeze(call: Call) -> Node:
    source = moved(call)
    shape = source.type.shape
    units = {axis for axis, size in enumerate(shape) if size == 1}
    axes = {call.axis(axis, len(shape)) for axis in call.option("SqueezeDims", ())} or units
    require(axes <= units, f"the axes {sorted(axes)} of {source.type} do not all have size 1")
    return call.reshape(source, tuple(size for axis, size in enumerate(shape) if axis not in axes))


def _sizes(call: Call, value: Shape | int) -> Node:
    require(call.output.type in ("int32", "int64"), f"it cannot give {call.output.type}")
    return call.literal(value, call.output_dtype)


@converts("SHAPE", types=ANY_TYPE, options=_FOLDS)
def shape_of(call: Call) -> Node:
    return _sizes(call, call.input().type.shape)


@converts("RANK", types=ANY_TYPE, options=_FOLDS)
def rank_of(call: Call) -> Node:
    return _sizes(call, call.input().type.rank)


@converts("BROADCAST_ARGS", types=("int32", "int64"), options=_FOLDS)
def broadcast_args(call: Call) -> Node:
    call.same_type(0, 1)
    shapes = call.integers(0, "first shape"), call.integers(1, "second shape")
    rank = max(map(len, shapes))
    return _sizes(call, broadcast_shape(*((1,) * (rank - len(shape)) + shape for shape in shapes)))


@converts("RANGE", types=PLAIN, options=_FOLDS)
def arithmetic_series(call: Call) -> Node:
    call.same_type(0, 1, 2)
    values = [call.constant(index, role) for index, role in enumerate(("start", "limit", "delta"))]
    require(all(value.size == 1 and np.isfinite(value).all() for value in values), "its bounds are not numbers")
    start, limit, delta = (value.item() for value in values)
    require(delta != 0 and (limit - start) * delta >= 0, "it never reaches its limit")
    dtype = call.output_dtype
    with np.errstate(over="ignore"):
        steps = np.float32(limit - start) / np.float32(delta) if dtype == FLOAT32 else -((start - limit) // delta)
    count = math.ceil(min(steps, 2**62))
    require_short_axis(count)
    return call.literal(np.cumsum(np.array([start] + [delta] * count, dtype)[:count], dtype=dtype), dtype)


@converts("FILL", types=ANY_TYPE, typed_input=1, options="constant shape")
def fill(call: Call) -> Node:
    value = moved(call, 1)
    require(value.type.count == 1, "its value is not one number")
    return repeated(call, call.reshape(value, ()), call.integers(0, "shape"))


@converts("ZEROS_LIKE", types=ANY_TYPE, options="stores 0, whatever the zero point")
def zeros_like(call: Call) -> Node:
    call.same_type(0)
    value = -128 if call.output.type == "uint8" else 0
    if value != stored_zero(call):
        call.warn("like TFLite Micro, mcugen fills it with 0, which is not its zero point. Use a constant instead.")
    return repeated(call, call.literal(value, call.output_dtype), call.input().type.shape)
