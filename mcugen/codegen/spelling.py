"""C spellings of types and numbers."""

import math

import numpy as np

from mcugen.ir import BOOL, FLOAT32, DType


def c_type(dtype: DType) -> str:
    return {FLOAT32: "float", BOOL: "uint8_t"}.get(dtype) or f"{'u' * (dtype.kind == 'u')}int{8 * dtype.itemsize}_t"


def c_float(value: float) -> str:
    """The shortest text that gives the same float32."""
    if math.isfinite(value):
        return f"{np.float32(value)!s}f"
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def c_number(value: float, dtype: DType) -> str:
    if dtype == FLOAT32:
        return c_float(value)
    return "INT64_MIN" if value == -(2**63) else str(int(value)) + "u" * (value >= 2**63)
