"""Elementwise functions of numbers that are not quantized: floats, booleans, and integers, which wrap round."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcugen.ir import BOOL, FLOAT32, INT32, INT64, Array, DType, limits
from mcugen.ops.elementwise import Elementwise


def rounded_once(function: Callable[..., Array]) -> Callable[..., Array]:
    """Computes in double. That is as close as we can get to every libm, where numpy's float32 loops are not."""
    return lambda *values: np.asarray(function(*(value.astype(np.float64) for value in values)), FLOAT32)


_exp, _tanh = rounded_once(np.exp), rounded_once(np.tanh)
_erfc = rounded_once(np.vectorize(math.erfc, otypes=[float]))
_HALF, _ONE, _THREE, _SIX = np.array([0.5, 1, 3, 6], FLOAT32)


def _divide(a: Array, b: Array) -> Array:
    return np.asarray(a / b if a.dtype == FLOAT32 else (a - np.fmod(a, b)) // b)


def _tanh_gelu(x: Array) -> Array:
    inner = np.float32(math.sqrt(2 / math.pi)) * (x + np.float32(0.044715) * x * x * x)
    return np.asarray(_HALF * x * (_ONE + _tanh(inner)))


_COMPARISONS: dict[str, Callable[..., Array]] = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
}

FUNCTIONS: dict[str, Callable[..., Array]] = {
    **_COMPARISONS,
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: _ONE / np.sqrt(x),
    "exp": _exp,
    "log": rounded_once(np.log),
    "sin": rounded_once(np.sin),
    "cos": rounded_once(np.cos),
    "tanh": _tanh,
    "logistic": lambda x: _ONE / (_ONE + _exp(-x)),
    "elu": lambda x: np.where(x < 0, rounded_once(np.expm1)(x), x),
    "gelu": lambda x: _HALF * x * _erfc(x * np.float32(-math.sqrt(0.5))),
    "tanh_gelu": _tanh_gelu,
    "hard_swish": lambda x: x * np.clip(x + _THREE, 0, _SIX) / _SIX,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "floor_div": lambda a, b: np.floor(a.astype(np.float64) / b) if a.dtype == FLOAT32 else a // b,
    "floor_mod": np.mod,
    "pow": rounded_once(np.power),
    "maximum": lambda a, b: np.asarray(np.where(a > b, a, b)),
    "minimum": lambda a, b: np.asarray(np.where(a < b, a, b)),
    "prelu": lambda x, slope: np.where(x >= 0, x, x * slope),
    "logical_not": np.logical_not,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "select": np.where,
}
# Two C libraries may differ in the last bit of these.
INEXACT_FUNCTIONS = ("exp", "log", "sin", "cos", "tanh", "logistic", "elu", "gelu", "tanh_gelu", "pow")


@dataclass(frozen=True, eq=False)
class Formula(Elementwise):
    function: str  # a key of FUNCTIONS

    def result_dtype(self, *inputs: DType) -> DType:
        return BOOL if self.function in _COMPARISONS else inputs[-1]

    def evaluate(self, *inputs: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(FUNCTIONS[self.function](*inputs), self.result_dtype(*(x.dtype for x in inputs)))


@dataclass(frozen=True, eq=False)
class Cast(Elementwise):
    """C's conversion. A float first saturates to 32 bits, or to 64 for int64, and NaN becomes 0."""

    dtype: DType

    def result_dtype(self, *inputs: DType) -> DType:
        return self.dtype

    def evaluate(self, *inputs: Array) -> Array:
        (values,) = inputs
        if values.dtype == FLOAT32 and self.dtype.kind == "i":
            low, high = limits(INT64 if self.dtype == INT64 else INT32)
            real = np.nan_to_num(values.astype(np.float64))
            fits = np.abs(real) < -float(low)
            values = np.where(fits, np.where(fits, real, 0).astype(INT64), np.where(real < 0, low, high))
        return np.asarray(values).astype(self.dtype)
