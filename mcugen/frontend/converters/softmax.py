"""Softmax."""

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.frontend.call import Call, converts
from mcugen.frontend.tensors import Blocked
from mcugen.ir import INT8, INT16, Node, limits
from mcugen.ops.softmax import Softmax

_DIFFERENCE_INTEGER_BITS = 5


def exponentials(scale: float) -> Ints:
    """e**(-d * scale) for each difference d of two int8 values; 0 where the exponent does not fit."""
    fraction_bits = 31 - _DIFFERENCE_INTEGER_BITS
    real = min(scale * 2**fraction_bits, fixedpoint.INT32_MAX)
    if not real > 1:
        raise Blocked("its beta or its input scale is too small. Calibrate the model with representative data.")
    multiplier, shift = fixedpoint.quantize_multiplier(real)
    differences = np.arange(256)
    fits = differences <= ((2**_DIFFERENCE_INTEGER_BITS - 1) << fraction_bits) >> shift
    scaled = fixedpoint.doubling_high_mul(-(differences * fits) << shift, multiplier)
    return ints(fixedpoint.exp_of_negative(scaled, _DIFFERENCE_INTEGER_BITS) * fits)


@converts("SOFTMAX", options="any beta; int8 may give int16")
def softmax(call: Call) -> Node:
    dtype, quant = call.output_dtype, call.output_quant
    steps = 256**dtype.itemsize
    if dtype not in (INT8, INT16) or quant.zero_point != limits(dtype)[0] or abs(quant.scale * steps - 1) > 1e-3:
        raise Blocked("its output does not span 0 to 1. Export it with the converter's own output scale.")
    return call.emit(Softmax(exponentials(call.option("Beta") * call.quant().scale), dtype), call.input())
