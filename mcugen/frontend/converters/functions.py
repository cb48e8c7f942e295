"""Mathematical functions of one tensor. On 8-bit values each is a table."""

from collections.abc import Callable

import numpy as np

from mcugen.fixedpoint import round_half_away
from mcugen.frontend.call import PLAIN, Call, converts
from mcugen.frontend.scaling import output_rescale
from mcugen.ir import INT8, INT16, Array, Node, Quant, limits
from mcugen.ops.arithmetic import InverseSqrt, Prelu
from mcugen.ops.convert import Dequantize
from mcugen.ops.elementwise import EVERY_INT8
from mcugen.ops.formula import FUNCTIONS
from mcugen.ops.interpolate import Interpolate, sample


def operand(call: Call) -> Node:
    call.same_type(0)
    return call.input()


def saturated_table(call: Call, values: Array) -> Node:
    """`values` holds the result for each int8 input, without the output's zero point."""
    return call.lookup(np.clip(values + call.output_quant.zero_point, -128, 127).astype(INT8), operand(call))


def sampled(call: Call, function: Callable[[Array], Array]) -> Node:
    """The function of the real value, quantized again."""
    if call.output_dtype == INT16:
        return call.elementwise(Interpolate(sample(function, call.quant(), call.output_quant)), operand(call))
    with np.errstate(all="ignore"):
        gain = np.float32(1) / np.float32(call.output_quant.scale)
        steps = function(Dequantize(call.quant()).evaluate(EVERY_INT8)) * gain
    return saturated_table(call, round_half_away(np.nan_to_num(steps)))


def _smooth(call: Call, name: str) -> Node:
    return sampled(call, FUNCTIONS[name]) if call.is_quantized else call.formula(name, operand(call))


@converts("SIN", "COS", "FLOOR", "CEIL", "ROUND", "SIGN", types=("float32",))
def float_function(call: Call) -> Node:
    return call.formula(call.operator.name.lower(), operand(call))


@converts("SQUARE", types=PLAIN)
def square(call: Call) -> Node:
    return call.formula("mul", operand(call), operand(call))


@converts("EXP", types=("int8", "int16", "float32"))
def exp(call: Call) -> Node:
    return _smooth(call, "exp")


@converts("LOG", types=("int8", "int16", "float32"))
def log(call: Call) -> Node:
    if not call.is_quantized:
        return call.formula("log", operand(call))
    lowest = Dequantize(call.output_quant).evaluate(np.array(limits(call.output_dtype)[0]))
    return sampled(call, lambda x: np.where(x > 0, FUNCTIONS["log"](x), lowest))


@converts("GELU", types=("int8", "uint8", "int16", "float32"), options="exact or approximate")
def gelu(call: Call) -> Node:
    return _smooth(call, "tanh_gelu" if call.option("Approximate") else "gelu")


@converts("ELU", types=("int8", "float32"))
def elu(call: Call) -> Node:
    if not call.is_quantized:
        return call.formula("elu", operand(call))
    return sampled(call, lambda x: np.where(x < 0, FUNCTIONS["exp"](x) - np.float32(1), x))


@converts("SQRT", types=("int8", "float32"))
def sqrt(call: Call) -> Node:
    if not call.is_quantized:
        return call.formula("sqrt", operand(call))
    reals = np.maximum(Dequantize(call.quant()).evaluate(EVERY_INT8), 0)
    return saturated_table(call, np.trunc(np.sqrt(reals) / np.float32(call.output_quant.scale)))


@converts("RSQRT", types=("int8", "int16", "float32"))
def rsqrt(call: Call) -> Node:
    if not call.is_quantized:
        return call.formula("rsqrt", operand(call))
    quant = call.quant()
    rescale = output_rescale(call, 2.0**-InverseSqrt.FRACTION_BITS / (quant.scale**0.5 * call.output_quant.scale))
    return call.elementwise(InverseSqrt(quant.zero_point, rescale), operand(call))


@converts("ABS", types=("int8", "int16", *PLAIN))
def absolute(call: Call) -> Node:
    if not call.is_quantized:
        return call.formula("abs", operand(call))
    rescale = output_rescale(call, call.quant().scale / call.output_quant.scale)
    op = Prelu((call.quant().zero_point, 0), rescale, rescale)
    return call.elementwise(op, operand(call), call.literal(-1, INT8))


@converts("NEG", types=("int8", "int16", *PLAIN))
def neg(call: Call) -> Node:
    if call.is_quantized and call.output.scales.size:
        quant = call.quant()
        if call.output_quant != Quant(quant.scale, -quant.zero_point):
            call.warn("like LiteRT, mcugen negates the stored values, which does not suit its scales. Use MUL by -1.")
    return call.formula("neg", operand(call))
