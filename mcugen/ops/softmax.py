"""Softmax of int8 values."""

from dataclasses import dataclass

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array, DType, limits
from mcugen.ops.vectors import VectorOp

SUM_INTEGER_BITS = 12


@dataclass(frozen=True, eq=False)
class Softmax(VectorOp):
    """`exponentials[d]`, with 31 fraction bits, is for a value d below the row's largest."""

    exponentials: Ints
    dtype: DType

    def result_dtype(self, source: DType) -> DType:
        return self.dtype

    def evaluate_vectors(self, vectors: Array) -> Array:
        values = ints(vectors)
        exponentials = self.exponentials[values.max(axis=-1, keepdims=True) - values]
        total = fixedpoint.rounding_shift(exponentials, SUM_INTEGER_BITS).sum(axis=-1, keepdims=True)
        total = np.minimum(total, 2**32 - 1)
        headroom = 32 - fixedpoint.bit_length(total)
        reciprocal = fixedpoint.one_over_one_plus((total << headroom) - 2**31)
        right = SUM_INTEGER_BITS - headroom + 31 - 8 * self.dtype.itemsize
        shares = fixedpoint.rounding_shift(fixedpoint.doubling_high_mul(reciprocal, exponentials), right)
        low, high = limits(self.dtype)
        return np.asarray(np.minimum(shares + low, high), self.dtype)
