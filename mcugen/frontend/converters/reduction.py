"""Reductions."""

import math
from dataclasses import replace

from mcugen.frontend.call import PLAIN, QUANTIZED, Call, converts
from mcugen.frontend.converters.functions import operand
from mcugen.frontend.scaling import output_rescale, require_same_quantization
from mcugen.ir import Node, Shape, require
from mcugen.ops.reduce import Accumulate, ArgExtreme, Sum

_EXTREMES = {"REDUCE_MAX": "maximum", "REDUCE_MIN": "minimum", "REDUCE_ANY": "maximum", "REDUCE_ALL": "minimum"}


def _axes(call: Call) -> Shape:
    rank = call.input().type.rank
    return tuple(sorted({call.axis(axis, rank) for axis in call.integers(1, "axis")})) if rank else ()


def _finish(call: Call, reduced: Node, axes: Shape) -> Node:
    sizes, keeps = enumerate(call.input().type.shape), call.option("KeepDims")
    return call.reshape(
        reduced, tuple(1 if axis in axes else size for axis, size in sizes if keeps or axis not in axes)
    )


def _accumulate(call: Call, function: str, axes: Shape) -> Node:
    source = operand(call)
    if source.constant is not None and not source.type.count:  # the product of an empty part of a shape
        require(function == "mul" and source.type.rank == 1, "it has nothing to reduce")
        return call.literal([1], source.type.dtype)
    return call.emit(Accumulate(axes, function), source)


@converts("MEAN", types=(*QUANTIZED, "float32"), options="any axes")
def mean(call: Call) -> Node:
    source, axes = operand(call), _axes(call)
    terms = math.prod(source.type.shape[axis] for axis in axes)
    require(terms > 0, "it has nothing to reduce")
    if not call.is_quantized:
        return _finish(call, call.formula("div", _accumulate(call, "add", axes), terms), axes)
    rescale = output_rescale(call, call.quant().scale / call.output_quant.scale)
    precision = min(terms.bit_length() - 1, 32, 31 + int(rescale.shifts[0]))
    rescale = replace(
        rescale, multipliers=(rescale.multipliers << precision) // terms, shifts=rescale.shifts - precision
    )
    return _finish(call, call.emit(Sum(axes, call.quant().zero_point, rescale), source), axes)


@converts("SUM", types=(*QUANTIZED, *PLAIN), options="any axes")
def total(call: Call) -> Node:
    source, axes = operand(call), _axes(call)
    if not call.is_quantized:
        return _finish(call, _accumulate(call, "add", axes), axes)
    rescale = output_rescale(call, call.quant().scale / call.output_quant.scale)
    return _finish(call, call.emit(Sum(axes, call.quant().zero_point, rescale), source), axes)


@converts("REDUCE_PROD", types=PLAIN, options="any axes")
def product(call: Call) -> Node:
    axes = _axes(call)
    return _finish(call, _accumulate(call, "mul", axes), axes)


@converts("REDUCE_MAX", "REDUCE_MIN", types=(*QUANTIZED, *PLAIN), options="any axes")
@converts("REDUCE_ANY", "REDUCE_ALL", types=("bool",), options="any axes")
def extreme(call: Call) -> Node:
    require_same_quantization(call, 0)
    axes = _axes(call)
    return _finish(call, _accumulate(call, _EXTREMES[call.operator.name], axes), axes)


@converts("ARG_MAX", "ARG_MIN", types=(*QUANTIZED, *PLAIN), options="any axis; gives int32 or int64")
def arg_extreme(call: Call) -> Node:
    source = call.input()
    require(call.output.type in ("int32", "int64"), f"it cannot give {call.output.type}")
    axes = (call.axis(call.integer(1, "axis"), source.type.rank),)
    op = ArgExtreme(axes, call.operator.name == "ARG_MAX", call.output_dtype)
    return _finish(call, call.emit(op, source), axes)
