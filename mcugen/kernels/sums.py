"""The bounds from which tuned kernels prove that a shortcut is exact."""

import numpy as np

from mcugen.fixedpoint import Ints
from mcugen.ops.linear import Filters


def sum_range(filters: Filters) -> tuple[Ints, Ints]:
    """The least and the greatest sum of each channel, with its bias, over all int8 inputs."""
    positive = np.maximum(filters.matrix, 0).sum(axis=1, dtype=np.int64)
    negative = np.minimum(filters.matrix, 0).sum(axis=1, dtype=np.int64)
    bias = filters.folded_bias
    return bias - 128 * positive + 127 * negative, bias + 127 * positive - 128 * negative
