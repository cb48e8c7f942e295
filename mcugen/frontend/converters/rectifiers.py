"""ReLU and its relatives."""

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.converters.functions import operand, saturated_table
from mcugen.frontend.scaling import (
    checked_multiplier,
    clamp_plain,
    output_rescale,
    quantized_range,
    warn_of_other_quantization,
)
from mcugen.ir import INT8, INT16, Node, limits
from mcugen.ops.arithmetic import Prelu
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import EVERY_INT8
from mcugen.ops.rescale import Rescale

_TYPES = (*QUANTIZED, "float32")
_RANGES = {"RELU": (0.0, np.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}


@converts(*_RANGES, types=_TYPES)
def relu(call: Call) -> Node:
    source, bounds = operand(call), _RANGES[call.operator.name]
    if not call.is_quantized:
        return clamp_plain(call, source, bounds)
    quant, dtype = call.quant(), call.output_dtype
    if call.operator.name == "RELU6" and call.output.type != "uint8":
        warn_of_other_quantization(call, 0)
        rescale = Rescale(ints([2**30]), ints([1]), quant.zero_point, *quantized_range(bounds, quant, dtype), dtype)
    else:
        clamp = quantized_range(bounds, call.output_quant, dtype)
        rescale = output_rescale(call, quant.scale / call.output_quant.scale, clamp)
    return call.elementwise(Requantize(quant.zero_point, rescale), source)


@converts("LEAKY_RELU", types=_TYPES, options="any alpha")
def leaky_relu(call: Call) -> Node:
    source, alpha = operand(call), call.option("Alpha")
    if not call.is_quantized:
        return call.formula("prelu", source, alpha)
    quant = call.quant()
    scales = quant.scale, quant.scale * abs(alpha)
    above, below = (output_rescale(call, scale / call.output_quant.scale) for scale in scales)
    op = Prelu((quant.zero_point, 0), above, below, -1 if alpha < 0 else 1)
    return call.elementwise(op, source, call.literal(1, INT8))


@converts("PRELU", types=_TYPES, options="broadcasting; the slopes of int16 are int8 or int16")
def prelu(call: Call) -> Node:
    source = operand(call)
    if (call.output.type, call.tensor(1).type) != ("int16", "int8"):
        call.same_type(1)
    if not call.is_quantized:
        return call.formula("prelu", source, call.input(1))
    x, slope = call.quant(0), call.quant(1)
    scales = x.scale, x.scale * slope.scale
    above, below = (output_rescale(call, scale / call.output_quant.scale) for scale in scales)
    return call.elementwise(Prelu((x.zero_point, slope.zero_point), above, below), source, call.input(1))


def _saturate16(values: Ints) -> Ints:
    return ints(np.clip(values, *limits(INT16)))


def _scale16(values: Ints, multiplier: int) -> Ints:
    return ints((values * fixedpoint.reduce_multiplier(multiplier) + 2**14) >> 15)


@converts("HARD_SWISH", types=("int8", "uint8", "float32"))
def hard_swish(call: Call) -> Node:
    if not call.is_quantized:
        return call.formula("hard_swish", operand(call))
    # All in 16 bits: x at the output's scale, times a gate that rises from 0 at -3 to 1 at 3.
    x, scale = (ints(EVERY_INT8) - call.quant().zero_point) << 7, call.quant().scale / 128
    multiplier, shift = checked_multiplier(scale / call.output_quant.scale, 0)
    gate_multiplier, gate_shift = checked_multiplier(scale / (3 / 32768))
    if gate_shift > 0:
        ramp = _saturate16(2 * _scale16(_saturate16(x << (gate_shift - 1)), gate_multiplier))
    else:
        ramp = fixedpoint.rounding_shift(_scale16(x, gate_multiplier), -gate_shift)
    product = ((ramp + 2**15) >> 1) * _scale16(x, multiplier)
    return saturated_table(call, fixedpoint.rounding_shift(np.sign(product) * (np.abs(product) >> 15), -shift))
