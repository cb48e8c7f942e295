"""The bounds from which tuned kernels prove that a shortcut is exact."""

import numpy as np

from mcugen.fixedpoint import INT32_MAX, Ints
from mcugen.ir import INT8, INT16, Array, DType, limits
from mcugen.ops.linear import Filters


def sum_range(filters: Filters, inputs: DType = INT8) -> tuple[Ints, Ints]:
    """The least and the greatest sum of each channel, with its bias, over all inputs of this type."""
    positive = np.maximum(filters.matrix, 0).sum(axis=1, dtype=np.int64)
    negative = np.minimum(filters.matrix, 0).sum(axis=1, dtype=np.int64)
    bias, (low, high) = filters.folded_bias, limits(inputs)
    return bias + low * positive + high * negative, bias + high * positive + low * negative


def sums_fit_a_word(rows: Array) -> bool:
    """Whether the products of each row of weights with any int16 inputs add up within 32 bits."""
    return bool(np.abs(rows.astype(np.int32)).sum(axis=-1).max() <= INT32_MAX // -limits(INT16)[0])
