"""Operators that normalize vectors. The int8 softmax has a module of its own."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT8, INT16, Array, Quant, limits
from mcugen.ops.formula import FUNCTIONS
from mcugen.ops.interpolate import interpolate, sample
from mcugen.ops.softmax import SUM_INTEGER_BITS
from mcugen.ops.vectors import VectorOp

SOFTMAX16_SPAN = 10  # a value this far below the largest counts as nothing
_UNIT = Quant(float(np.float32(2) / np.float32(65535)), 0)


@dataclass(frozen=True, eq=False)
class Normalize(VectorOp):
    @property
    def tables(self) -> dict[str, Array]:
        """The constants that the computation reads, by name."""
        return {}


@cache
def _softmax16_tables() -> dict[str, Array]:
    negative = Quant(float(np.float32(SOFTMAX16_SPAN) / np.float32(65535)), 32767)
    return {
        "exponentials": sample(FUNCTIONS["exp"], negative, _UNIT),
        "reciprocals": sample(lambda x: 1 / (1 + x), Quant(_UNIT.scale / 2, -32768), _UNIT),
    }


@dataclass(frozen=True, eq=False)
class Softmax16(Normalize):
    """The multiplier and shift take a difference of SOFTMAX16_SPAN to 65535."""

    multiplier: int
    shift: int

    @property
    def tables(self) -> dict[str, Array]:
        return _softmax16_tables()

    def evaluate_vectors(self, vectors: Array) -> Array:
        values = ints(vectors)
        below = fixedpoint.multiply(values - values.max(axis=-1, keepdims=True), self.multiplier, self.shift)
        exponentials = interpolate(self.tables["exponentials"], np.clip(below + 32767, *limits(INT16)))
        total = exponentials.sum(axis=-1, keepdims=True)
        bits = fixedpoint.bit_length(total)
        mantissa = fixedpoint.rounding_shift(total << (31 - bits), 14) - (3 << 15)
        reciprocal = interpolate(self.tables["reciprocals"], np.clip(mantissa, *limits(INT16)))
        return np.asarray(np.minimum(fixedpoint.rounding_shift(exponentials * reciprocal, bits - 1), 32767), INT16)


@dataclass(frozen=True, eq=False)
class LogSoftmax(Normalize):
    """Both tables are for a value d below the largest: -d in real terms with 26 fraction bits, and e**-d with 31."""

    exponents: Ints
    exponentials: Ints

    @property
    def tables(self) -> dict[str, Array]:
        terms = fixedpoint.rounding_shift(self.exponentials, SUM_INTEGER_BITS)
        return {"exponents": self.exponents.astype(np.int32), "terms": terms.astype(np.uint32)}

    def evaluate_vectors(self, vectors: Array) -> Array:
        values = ints(vectors)
        below = values.max(axis=-1, keepdims=True) - values
        total = np.minimum(ints(self.tables["terms"])[below].sum(axis=-1, keepdims=True), fixedpoint.INT32_MAX)
        logarithms = self.exponents[below] - fixedpoint.logarithm(total, SUM_INTEGER_BITS)
        return np.asarray(np.clip(fixedpoint.rounding_shift(logarithms, 22) + 127, *limits(INT8)), INT8)


@dataclass(frozen=True, eq=False)
class L2Normalize(Normalize):
    """The result has 7 fraction bits."""

    zero_point: int
    headroom: int  # how many of those bits the values gain before the multiplication, which changes its rounding

    def evaluate_vectors(self, vectors: Array) -> Array:
        values = ints(vectors) - self.zero_point
        total = np.minimum((values**2).sum(axis=-1, keepdims=True), fixedpoint.INT32_MAX)
        multiplier, shift = fixedpoint.inverse_sqrt(total)
        scaled = fixedpoint.multiply(values << self.headroom, multiplier, shift + 7 - self.headroom)
        return np.asarray(np.clip(scaled, *limits(INT8)), INT8)
