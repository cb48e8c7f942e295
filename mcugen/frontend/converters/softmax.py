"""Softmax and the other operators that normalize vectors."""

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.converters.functions import operand
from mcugen.frontend.scaling import checked_multiplier, expect_output_quant, refuse_fused_activation
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, INT16, Node, Quant, limits, require
from mcugen.ops.normalize import SOFTMAX16_SPAN, L2Normalize, LogSoftmax, Softmax16
from mcugen.ops.reduce import Accumulate
from mcugen.ops.softmax import Softmax

_DIFFERENCE_INTEGER_BITS = 5
_LONGEST_INT16_VECTOR = 2**16


def _exponents(scale: float) -> tuple[Ints, Ints]:
    """-d * scale and its exponential, for each difference d of two int8 values. Where it does not fit, that is 0."""
    fraction_bits = 31 - _DIFFERENCE_INTEGER_BITS
    real = min(scale * 2**fraction_bits, fixedpoint.INT32_MAX)
    if not real > 1:
        raise Blocked("its beta or its input scale is too small. Calibrate the model with representative data.")
    multiplier, shift = fixedpoint.quantize_multiplier(real)
    differences = np.arange(256)
    fits = differences <= ((2**_DIFFERENCE_INTEGER_BITS - 1) << fraction_bits) >> shift
    scaled = fixedpoint.doubling_high_mul(-(differences * fits) << shift, multiplier)
    exponentials = fixedpoint.exp_of_negative(scaled, _DIFFERENCE_INTEGER_BITS) * fits
    return ints(np.where(fits, scaled, -fixedpoint.INT32_MAX)), ints(exponentials)


def _along_vectors(call: Call, function: str, node: Node) -> Node:
    return call.emit(Accumulate((call.axis(-1, node.type.rank),), function), node)


def _below_largest(call: Call) -> Node:
    return call.formula("sub", operand(call), _along_vectors(call, "maximum", call.input()))


def _require_output(call: Call, span: str, quant: Quant) -> None:
    if call.output_quant.zero_point != quant.zero_point or abs(call.output_quant.scale / quant.scale - 1) > 1e-3:
        raise Blocked(f"its output does not span {span}. Export it with the converter's own output scale.")


@converts("SOFTMAX", types=(*QUANTIZED, "float32"), options="any beta; int8 and uint8 may give int16")
def softmax(call: Call) -> Node:
    source, beta, dtype = call.input(), call.option("Beta"), call.output_dtype
    if source.type.dtype == FLOAT32:
        scaled = _below_largest(call) if beta == 1 else call.formula("mul", _below_largest(call), beta)
        exponentials = call.formula("exp", scaled)
        return call.formula("div", exponentials, _along_vectors(call, "add", exponentials))
    if source.type.dtype == INT16:
        _require_output(call, "-1 to 1", Quant(2.0**-15, 0))
        require(beta > 0, "its beta is not positive")
        if source.type.shape[-1:] > (_LONGEST_INT16_VECTOR,):
            raise Blocked(f"its sum overflows for over {_LONGEST_INT16_VECTOR:,} values. Make the last axis shorter.")
        op = Softmax16(*checked_multiplier(call.quant().scale * beta / (SOFTMAX16_SPAN / 65535), 15))
        return call.emit(op, operand(call))
    if dtype != INT16:
        call.same_type(0)
    _require_output(call, "0 to 1", Quant(256.0**-dtype.itemsize, limits(dtype)[0]))
    return call.emit(Softmax(_exponents(beta * call.quant().scale)[1], dtype), source)


@converts("LOG_SOFTMAX", types=("int8", "uint8", "float32"))
def log_softmax(call: Call) -> Node:
    if not call.is_quantized:
        shifted = _below_largest(call)
        total = _along_vectors(call, "add", call.formula("exp", shifted))
        return call.formula("sub", shifted, call.formula("log", total))
    _require_output(call, "-16 to 0", Quant(1 / 16, 127))
    return call.emit(LogSoftmax(*_exponents(call.quant().scale)), operand(call))


@converts("L2_NORMALIZATION", types=("int8", "uint8", "float32"))
def l2_normalization(call: Call) -> Node:
    refuse_fused_activation(call)
    source = operand(call)
    if not call.is_quantized:
        norm = call.formula("sqrt", _along_vectors(call, "add", call.formula("mul", source, source)))
        return call.formula("div", source, call.formula("maximum", norm, 1e-6))
    expect_output_quant(call, Quant(1 / 128, 0))
    return call.emit(L2Normalize(call.quant().zero_point, 7 if call.output.type == "uint8" else 0), source)
