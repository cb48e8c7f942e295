"""Operators that only move elements."""

import math

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.ir import Node, require
from mcugen.ops.movement import Concat, Pad, Transpose


@converts("RESHAPE", types=ANY_TYPE, options="no copy")
def reshape(call: Call) -> Node:
    source = call.input()
    has_shape = call.has(1) and call.input(1).type.rank == 1 and call.input(1).constant is not None
    shape = call.integers(1, "shape") if has_shape else call.option("NewShape", ()) or call.output.shape
    known = math.prod(size for size in shape if size != -1)
    require(shape.count(-1) <= 1 and all(size > 0 or size == -1 for size in shape), f"{shape} is no shape")
    return call.reshape(source, tuple(source.type.count // known if size == -1 else size for size in shape))


@converts("TRANSPOSE", types=ANY_TYPE)
def transpose(call: Call) -> Node:
    source = call.input()
    perm = tuple(call.axis(axis, source.type.rank) for axis in call.integers(1, "permutation"))
    return call.emit(Transpose(perm), source)


@converts("PAD", "PADV2", types=ANY_TYPE, options="any axes")
def pad(call: Call) -> Node:
    amounts = call.integers(1, "padding")
    if call.has(2):
        call.same_type(2)
        values = call.constant(2, "padding value")
        require(values.size == 1, "its padding value is not one number")
        value = values.item()
    else:
        value = call.output_quant.zero_point if call.output.scales.size and call.output.type != "float32" else 0
    return call.emit(Pad(amounts[0::2], amounts[1::2], value), call.input())


@converts("CONCATENATION", types=ANY_TYPE, options="any axis")
def concatenation(call: Call) -> Node:
    indices = range(len(call.operator.inputs))
    call.same_type(*indices)
    parts = [call.input(index) for index in indices]
    return call.emit(Concat(call.axis(call.option("Axis"), parts[0].type.rank)), *parts)


@converts("PACK", types=ANY_TYPE, options="any axis")
def pack(call: Call) -> Node:
    indices = range(len(call.operator.inputs))
    call.same_type(*indices)
    parts = [call.input(index) for index in indices]
    axis = call.axis(call.option("Axis"), parts[0].type.rank + 1)
    layers = [call.reshape(part, (*part.type.shape[:axis], 1, *part.type.shape[axis:])) for part in parts]
    return layers[0] if len(layers) == 1 else call.emit(Concat(axis), *layers)
