"""LOGISTIC and TANH."""

import math
from collections.abc import Callable

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.converters.functions import operand, sampled
from mcugen.frontend.scaling import expect_output_quant
from mcugen.frontend.tensors import Blocked
from mcugen.ir import INT8, Node, Quant
from mcugen.ops.activation16 import ARGUMENT_ONE, Sigmoid16, Tanh16
from mcugen.ops.elementwise import EVERY_INT8
from mcugen.ops.formula import FUNCTIONS

_INTEGER_BITS = 4


def _table(call: Call, function: Callable[[Ints, int], Ints], fraction_bits: int, zero_point: int) -> Node:
    expect_output_quant(call, Quant(2.0**-fraction_bits, zero_point))
    quant = call.quant()
    multiplier, shift = fixedpoint.quantize_multiplier(quant.scale * 2 ** (31 - _INTEGER_BITS))
    radius = int((2**_INTEGER_BITS - 1) * 2.0 ** (31 - _INTEGER_BITS - shift))
    x = ints(EVERY_INT8) - quant.zero_point
    exact = function(fixedpoint.multiply(x, multiplier, min(shift, 31)), _INTEGER_BITS)
    inside = np.clip(fixedpoint.rounding_shift(exact, 31 - fraction_bits) + zero_point, -128, 127)
    return call.lookup(np.select([x <= -radius, x >= radius], [-128, 127], inside).astype(INT8), operand(call))


def _argument16(call: Call, exact_powers: tuple[int, ...]) -> tuple[int, int]:
    """The multiplier and right shift. A scale near one of these powers of two counts as that power."""
    expect_output_quant(call, Quant(2.0**-15, 0))
    quant = call.quant()
    real = quant.scale * ARGUMENT_ONE
    if quant.zero_point or real >= 2**16:
        raise Blocked("its int16 input has a zero point, or too large a scale. Calibrate it with representative data.")
    for power in exact_powers:
        if abs(math.log2(quant.scale) - power) < 1e-3:
            return int(ARGUMENT_ONE * 2.0**power), 0
    right = next((right for right in range(31) if real * 2**right > 32767 / 2), 31)
    return int(real * 2**right), right


@converts("LOGISTIC", "TANH", types=(*QUANTIZED, "float32"))
def sigmoid(call: Call) -> Node:
    name = call.operator.name.lower()
    match call.tensor(0).type, name:
        case "int8", "logistic":
            return _table(call, fixedpoint.sigmoid, 8, -128)
        case "int8", "tanh":
            return _table(call, fixedpoint.tanh, 7, 0)
        case "int16", "logistic":
            return call.elementwise(Sigmoid16(*_argument16(call, (-12,))), operand(call))
        case "int16", "tanh":
            return call.elementwise(Tanh16(*_argument16(call, (-12, -11))), operand(call))
        case "uint8", _:
            return sampled(call, FUNCTIONS[name])
    return call.formula(name, operand(call))
