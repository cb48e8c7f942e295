"""Operators that read or change a shape and leave the elements alone."""

import numpy as np

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.ir import Const, Node, require


@converts("EXPAND_DIMS", types=ANY_TYPE, options="no copy")
def expand_dims(call: Call) -> Node:
    source = call.input()
    shape, axis = source.type.shape, call.axis(call.integer(1, "axis"), source.type.rank + 1)
    return call.reshape(source, (*shape[:axis], 1, *shape[axis:]))


@converts("SQUEEZE", types=ANY_TYPE, options="no copy")
def squeeze(call: Call) -> Node:
    source = call.input()
    shape = source.type.shape
    units = {axis for axis, size in enumerate(shape) if size == 1}
    axes = {call.axis(axis, len(shape)) for axis in call.option("SqueezeDims", ())} or units
    require(axes <= units, f"the axes {sorted(axes)} of {source.type} do not all have size 1")
    return call.reshape(source, tuple(size for axis, size in enumerate(shape) if axis not in axes))


@converts("SHAPE", types=ANY_TYPE, options="folds at compile time")
def shape_of(call: Call) -> Node:
    require(call.output.type in ("int32", "int64"), f"it cannot give {call.output.type}")
    return Node(Const(np.array(call.input().type.shape, call.output_dtype)), (), (call.origin,))
