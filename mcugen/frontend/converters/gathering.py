"""Operators that pick elements by index."""

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.ir import Node, require
from mcugen.ops.movement import Take


@converts("GATHER", types=ANY_TYPE)
def gather(call: Call) -> Node:
    source = call.input()
    require(not call.option("BatchDims"), "it has batch axes")
    shape, axis = source.type.shape, call.axis(call.option("Axis"), source.type.rank)
    taken = call.rearrange(Take(axis, call.integers(1, "indices")), source)
    return call.reshape(taken, shape[:axis] + call.input(1).type.shape + shape[axis + 1 :])
