"""Reductions."""

import math
from dataclasses import replace

from mcugen.frontend.call import Call, converts
from mcugen.frontend.scaling import output_rescale
from mcugen.ir import Node, Shape
from mcugen.ops.reduce import Reduce, Sum


def read_axes(call: Call) -> Shape:
    rank = call.input().type.rank
    return tuple(sorted({call.axis(axis, rank) for axis in call.integers(1, "axis")}))


def emit_reduction(call: Call, op: Reduce) -> Node:
    reduced = call.emit(op, call.input())
    if call.option("KeepDims"):
        return reduced
    return call.reshape(reduced, tuple(size for axis, size in enumerate(reduced.type.shape) if axis not in op.axes))


@converts("MEAN", types=("int8", "int16"), options="any axes")
def mean(call: Call) -> Node:
    call.same_type(0)
    axes = read_axes(call)
    terms = math.prod(call.input().type.shape[axis] for axis in axes)
    rescale = output_rescale(call, call.quant().scale / call.output_quant.scale)
    precision = min(terms.bit_length() - 1, 32, 31 + int(rescale.shifts[0]))
    rescale = replace(
        rescale, multipliers=(rescale.multipliers << precision) // terms, shifts=rescale.shifts - precision
    )
    return emit_reduction(call, Sum(axes, call.quant().zero_point, rescale))
