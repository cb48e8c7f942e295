"""Turns scales and fused activations into the integers that operators carry."""

import numpy as np
import tflite
from numpy.typing import ArrayLike

from mcugen.fixedpoint import ints, quantize_multiplier
from mcugen.frontend.call import Call
from mcugen.frontend.tensors import Blocked
from mcugen.ir import DType, Quant, limits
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


def output_rescale(
    call: Call, real_multipliers: ArrayLike, clamp: tuple[int, int] | None = None, wide: bool = False
) -> Rescale:
    """A rescale to the operator's output. It clamps to the whole type unless `clamp` is given."""
    pairs = ints([quantize_multiplier(real) for real in np.atleast_1d(real_multipliers).tolist()])
    if pairs[:, 1].max() > (_LARGEST_WIDE_SHIFT if wide else _LARGEST_SHIFT):
        raise Blocked("its output scale is too small for its inputs. Calibrate it with representative data.")
    low, high = clamp or limits(call.output_dtype)
    return Rescale(pairs[:, 0], pairs[:, 1], call.output_quant.zero_point, low, high, call.output_dtype, wide)
