"""Turns scales and fused activations into the integers that operators carry."""

import math

import numpy as np
import tflite
from numpy.typing import ArrayLike

from mcugen.fixedpoint import ints, quantize_multiplier
from mcugen.frontend.call import Call
from mcugen.frontend.tensors import Blocked
from mcugen.ir import DType, Node, Quant, limits
from mcugen.ops.convert import Quantize
from mcugen.ops.rescale import Rescale

_Activation = tflite.ActivationFunctionType
ACTIVATION_RANGES = {
    _Activation.NONE: (-np.inf, np.inf),
    _Activation.RELU: (0.0, np.inf),
    _Activation.RELU_N1_TO_1: (-1.0, 1.0),
    _Activation.RELU6: (0.0, 6.0),
}
_LARGEST_SHIFT = 30
_LARGEST_WIDE_SHIFT = 7


def activation_range(call: Call) -> tuple[float, float]:
    activation = call.option("FusedActivationFunction")
    if activation not in ACTIVATION_RANGES:
        name = {_Activation.TANH: "TANH", _Activation.SIGN_BIT: "SIGN_BIT"}.get(activation, activation)
        raise Blocked(f"the fused activation {name} is not supported. Export it as an operator of its own.")
    return ACTIVATION_RANGES[activation]


def quantized_range(real: tuple[float, float], quant: Quant, dtype: DType) -> tuple[int, int]:
    low, high = Quantize(quant, dtype).evaluate(np.array(real, np.float32)).tolist()
    return low, high


def fused_clamp(call: Call) -> tuple[int, int]:
    return quantized_range(activation_range(call), call.output_quant, call.output_dtype)


def checked_multiplier(real: float, largest_shift: int = _LARGEST_SHIFT) -> tuple[int, int]:
    if not math.isfinite(real) or (pair := quantize_multiplier(real))[1] > largest_shift:
        raise Blocked("its output scale is too small for its inputs. Calibrate it with representative data.")
    return pair


def output_rescale(
    call: Call, real_multipliers: ArrayLike, clamp: tuple[int, int] | None = None, wide: bool = False
) -> Rescale:
    """A rescale to the operator's output. It clamps to the whole type unless `clamp` is given."""
    reals = np.atleast_1d(real_multipliers).tolist()
    pairs = ints([checked_multiplier(real, _LARGEST_WIDE_SHIFT if wide else _LARGEST_SHIFT) for real in reals])
    low, high = clamp or limits(call.output_dtype)
    return Rescale(pairs[:, 0], pairs[:, 1], call.output_quant.zero_point, low, high, call.output_dtype, wide)


def clamp_plain(call: Call, node: Node, bounds: tuple[float, float]) -> Node:
    """An activation's range, applied to numbers that are not quantized."""
    for function, bound in zip(("maximum", "minimum"), bounds, strict=True):
        if np.isfinite(bound):
            node = call.formula(function, bound, node)  # in this order, NaN stays NaN
    return node


def keeps_quantization(call: Call, *indices: int) -> bool:
    """Whether these inputs have the output's scale and zero point. A tensor that has none agrees with any."""
    if not call.is_quantized or not call.output.scales.size:
        return True
    result = call.output_quant
    quants = (call.quant(index) for index in indices if call.tensor(index).scales.size)
    return all(q.zero_point == result.zero_point and math.isclose(q.scale, result.scale, rel_tol=1e-4) for q in quants)


def require_same_quantization(call: Call, *indices: int) -> None:
    if not keeps_quantization(call, *indices):
        raise Blocked("its inputs and its output differ in scale or zero point. Put a QUANTIZE before it.")


def warn_of_other_quantization(call: Call, *indices: int) -> None:
    """For operators that the reference runs without a look at the scales."""
    if not keeps_quantization(call, *indices):
        call.warn("its input and output differ in scale or zero point. Like TFLite Micro, mcugen does not rescale.")


def expect_output_quant(call: Call, fixed: Quant) -> None:
    """For operators whose arithmetic gives one scale, whatever the model says."""
    quant = call.output_quant
    if quant.zero_point != fixed.zero_point or not math.isclose(quant.scale, fixed.scale, rel_tol=1e-3):
        zero_point = fixed.zero_point + 128 * (call.output.type == "uint8")
        call.warn(
            f"as in TFLite Micro, its result has the scale 1/{1 / fixed.scale:g} and the zero point {zero_point}, "
            "but the model says otherwise. Export it with the converter's own output scale."
        )


def refuse_fused_activation(call: Call) -> None:
    if call.option("FusedActivationFunction") != _Activation.NONE:
        raise Blocked("it cannot have a fused activation. Export the activation as an operator of its own.")
