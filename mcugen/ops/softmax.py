"""Softmax of int8 values."""

from dataclasses import dataclass

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array, DType, Op, TensorType, limits, require

SUM_INTEGER_BITS = 12


@dataclass(frozen=True, eq=False)
class Softmax(Op):
    """Along the last axis. `exponentials[d]`, with 31 fraction bits, is for a value d below the row's largest."""

    exponentials: Ints
    dtype: DType

    def infer(self, *inputs: TensorType) -> TensorType:
        require(inputs[0].rank > 0, "softmax needs an axis")
        return TensorType(inputs[0].shape, self.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        values = ints(inputs[0])
        exponentials = self.exponentials[values.max(axis=-1, keepdims=True) - values]
        total = fixedpoint.rounding_shift(exponentials, SUM_INTEGER_BITS).sum(axis=-1, keepdims=True)
        total = np.minimum(total, 2**32 - 1)
        headroom = 32 - fixedpoint.bit_length(total)
        reciprocal = fixedpoint.one_over_one_plus((total << headroom) - 2**31)
        right = SUM_INTEGER_BITS - headroom + 31 - 8 * self.dtype.itemsize
        shares = fixedpoint.rounding_shift(fixedpoint.doubling_high_mul(reciprocal, exponentials), right)
        low, high = limits(self.dtype)
        return np.asarray(np.minimum(shares + low, high), self.dtype)
