"""The C for one element of each elementwise operator. To add one, register a function for its class."""

from functools import singledispatch
from itertools import chain, count

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import BOOL, FLOAT32, INT8, INT16, INT32, INT64, DType, limits
from mcugen.kernels.portable.formulas import formula
from mcugen.kernels.requantize.plain import clamp, multiply, multiply_by, requantize, wrapping
from mcugen.ops.activation16 import Activation16, Sigmoid16
from mcugen.ops.arithmetic import Div, InverseSqrt, Prelu, ScaledComparison, SquaredDifference
from mcugen.ops.convert import Dequantize, Quantize, Requantize
from mcugen.ops.elementwise import Add, Elementwise, FlipSign, Lookup, Mul
from mcugen.ops.formula import Cast, Formula
from mcugen.ops.interpolate import Interpolate


@singledispatch
def element(op: Elementwise, c: Function, values: list[Value], types: list[DType]) -> Value:
    """`values` are variables that hold an element of each input, and `types` are theirs."""
    raise NotImplementedError(f"register the C of {op.name} with `element`")


def table_of(op: Elementwise, c: Function) -> e.Pointer:
    """Each table of a function gets a name of its own."""
    table, names = op.tables["table"], chain(["table"], map("table_{}".format, count(2)))
    return c.constant(next(name for name in names if c.constants.get(name, table) is table), table).scattered()


@element.register
def _lookup(op: Lookup, c: Function, values: list[Value], types: list[DType]) -> Value:
    return table_of(op, c)[values[0] + 128]


@element.register
def _flip_sign(op: FlipSign, c: Function, values: list[Value], types: list[DType]) -> Value:
    return e.cast(op.result_dtype(*types), values[0] + (128 if types[0] == INT8 else -128))


@element.register
def _add(op: Add | SquaredDifference, c: Function, values: list[Value], types: list[DType]) -> Value:
    a, b = (
        addend.sign * multiply(c, value - addend.zero_point, addend.multiplier, addend.shift, op.headroom)
        for addend, value in zip(op.addends, values, strict=True)
    )
    total = c.let("sum", a + b)
    if isinstance(op, SquaredDifference):
        total = wrapping(total, "*", total)
    return requantize(c, op.rescale, total)


@element.register
def _mul(op: Mul, c: Function, values: list[Value], types: list[DType]) -> Value:
    a, b = (e.cast(INT32, value) - zero_point for value, zero_point in zip(values, op.zero_points, strict=True))
    return requantize(c, op.rescale, wrapping(a, "*", b))


@element.register
def _requantize(op: Requantize, c: Function, values: list[Value], types: list[DType]) -> Value:
    return requantize(c, op.rescale, wrapping(values[0], "+", -op.input_zero_point))


@element.register
def _prelu(op: Prelu, c: Function, values: list[Value], types: list[DType]) -> Value:
    x, above, below = c.let("x", values[0] - op.zero_points[0]), op.above, op.below
    product = wrapping(x, "*", values[1] - op.zero_points[1])
    positive = multiply(c, x, *above.scale, zero_point=above.zero_point)
    negative = multiply(c, product, *below.scale, zero_point=below.zero_point * (op.sign > 0))
    scaled = e.choose(e.less(x, 0), negative if op.sign > 0 else wrapping(-negative, "+", below.zero_point), positive)
    return e.cast(above.dtype, clamp(c, c.let("scaled", scaled), above.low, above.high))


@element.register
def _div(op: Div, c: Function, values: list[Value], types: list[DType]) -> Value:
    r, operands = op.rescale, (value - zero_point for value, zero_point in zip(values, op.zero_points, strict=True))
    quotient = e.call("mg_divide", *operands, *r.scale, operations=80, long_multiplies=9)
    return e.cast(r.dtype, clamp(c, quotient, r.low - r.zero_point, r.high - r.zero_point) + r.zero_point)


def inverse_sqrt(c: Function, x: Value) -> tuple[Value, Value]:
    """As a multiplier and a shift."""
    shift = c.variable("shift", 0)
    root = e.call("mg_inverse_sqrt", e.word(x), e.code("&{}", shift), operations=70, cycles=120, long_multiplies=5)
    return c.let("multiplier", root), shift


@element.register
def _inverse_sqrt(op: InverseSqrt, c: Function, values: list[Value], types: list[DType]) -> Value:
    x = c.let("x", values[0] - op.zero_point)
    multiplier, shift = inverse_sqrt(c, e.maximum(x, 0))
    root = c.let("root", multiply_by(1, multiplier, shift + op.FRACTION_BITS))
    return e.choose(e.less(0, x), requantize(c, op.rescale, root), op.rescale.high)


@element.register
def _activation(op: Activation16, c: Function, values: list[Value], types: list[DType]) -> Value:
    argument = (e.cast(INT32, values[0]) * op.multiplier + (1 << op.right >> 1)) >> op.right
    helper = "mg_sigmoid16" if isinstance(op, Sigmoid16) else "mg_tanh16"
    return e.cast(INT16, e.call(helper, table_of(op, c).address, argument, operations=22, fetched=4))


@element.register
def _interpolate(op: Interpolate, c: Function, values: list[Value], types: list[DType]) -> Value:
    return e.call("mg_interpolate", table_of(op, c).address, values[0], operations=13, fetched=4)


@element.register
def _compare(op: ScaledComparison, c: Function, values: list[Value], types: list[DType]) -> Value:
    a, b = (e.cast(INT64, value) * factor for value, factor in zip(values, op.factors, strict=True))
    return e.code(f"{{}} {op.SYMBOLS[op.function]} {{}}", a, b + op.offset, operations=8, long_multiplies=2)


@element.register
def _formula(op: Formula, c: Function, values: list[Value], types: list[DType]) -> Value:
    return formula(op.function, op.result_dtype(*types), *values)


@element.register
def _cast(op: Cast, c: Function, values: list[Value], types: list[DType]) -> Value:
    if op.dtype == BOOL:
        return e.code("{} != 0", values[0], operations=3)
    if types[0] == FLOAT32:
        helper = "mg_truncate64" if op.dtype == INT64 else "mg_truncate32"
        return e.cast(op.dtype, e.call(helper, values[0], operations=12, float_operations=4))
    return e.cast(op.dtype, values[0])


@element.register
def _dequantize(op: Dequantize, c: Function, values: list[Value], types: list[DType]) -> Value:
    centred = e.cast(FLOAT32, e.cast(np.promote_types(types[0], INT32), values[0]) - op.quant.zero_point)
    return e.code("{} * {}", e.literal(op.quant.scale, FLOAT32), centred, float_operations=2)


@element.register
def _quantize(op: Quantize, c: Function, values: list[Value], types: list[DType]) -> Value:
    arguments = values[0], e.literal(op.quant.scale, FLOAT32), op.quant.zero_point, *limits(op.dtype)
    return e.cast(op.dtype, e.call("mg_quantize", *arguments, operations=30, float_operations=8))
