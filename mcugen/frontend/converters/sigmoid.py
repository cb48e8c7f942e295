"""LOGISTIC and TANH."""

from collections.abc import Callable

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.frontend.call import Call, converts
from mcugen.ir import INT8, Node
from mcugen.ops.elementwise import EVERY_INT8

_INTEGER_BITS = 4


def _table(call: Call, function: Callable[[Ints, int], Ints], fraction_bits: int, zero_point: int) -> Node:
    quant = call.quant()
    multiplier, shift = fixedpoint.quantize_multiplier(quant.scale * 2 ** (31 - _INTEGER_BITS))
    radius = int((2**_INTEGER_BITS - 1) * 2.0 ** (31 - _INTEGER_BITS - shift))
    x = ints(EVERY_INT8) - quant.zero_point
    exact = function(fixedpoint.multiply(x, multiplier, min(shift, 31)), _INTEGER_BITS)
    inside = np.clip(fixedpoint.rounding_shift(exact, 31 - fraction_bits) + zero_point, -128, 127)
    return call.lookup(np.select([x <= -radius, x >= radius], [-128, 127], inside).astype(INT8), call.input())


@converts("LOGISTIC")
def logistic(call: Call) -> Node:
    return _table(call, fixedpoint.sigmoid, 8, -128)


@converts("TANH")
def tanh(call: Call) -> Node:
    return _table(call, fixedpoint.tanh, 7, 0)
