"""Conversions between float and quantized values, and between two quantizations."""

from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import ints, round_half_away
from mcugen.ir import FLOAT32, Array, DType, Quant, limits
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class Quantize(Elementwise):
    """Values out of range saturate, and NaN becomes the zero point."""

    quant: Quant
    dtype: DType

    def result_dtype(self, *inputs: DType) -> DType:
        return self.dtype

    def evaluate(self, *inputs: Array) -> Array:
        with np.errstate(over="ignore"):
            steps = np.nan_to_num(inputs[0] / np.float32(self.quant.scale))
        return np.asarray(np.clip(round_half_away(steps) + self.quant.zero_point, *limits(self.dtype)), self.dtype)


@dataclass(frozen=True, eq=False)
class Dequantize(Elementwise):
    quant: Quant

    def result_dtype(self, *inputs: DType) -> DType:
        return FLOAT32

    def evaluate(self, *inputs: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(self.quant.scale * (ints(inputs[0]) - self.quant.zero_point), np.float32)


@dataclass(frozen=True, eq=False)
class Requantize(Elementwise):
    input_zero_point: int
    rescale: Rescale

    def result_dtype(self, *inputs: DType) -> DType:
        return self.rescale.dtype

    def evaluate(self, *inputs: Array) -> Array:
        return self.rescale.apply(ints(inputs[0]) - self.input_zero_point)
