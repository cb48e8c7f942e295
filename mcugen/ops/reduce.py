"""Reductions over any set of axes. The reduced axes stay, with size 1."""

import math
from dataclasses import dataclass

from mcugen.fixedpoint import ints
from mcugen.ir import Array, DType, Op, Shape, TensorType, require
from mcugen.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class Reduce(Op):
    axes: Shape  # ascending

    def result_dtype(self, source: DType) -> DType:
        return source

    def terms(self, source: TensorType) -> int:
        """How many elements make one result."""
        return math.prod(source.shape[axis] for axis in self.axes)

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(all(0 <= axis < source.rank for axis in self.axes), f"{source} lacks the axes {self.axes}")
        shape = tuple(1 if axis in self.axes else size for axis, size in enumerate(source.shape))
        return TensorType(shape, self.result_dtype(source.dtype))


@dataclass(frozen=True, eq=False)
class Sum(Reduce):
    """A rescaled sum. A mean has 1/N in its multiplier, so it rounds differently from an average pool."""

    input_zero_point: int
    rescale: Rescale

    def result_dtype(self, source: DType) -> DType:
        return self.rescale.dtype

    def evaluate(self, *inputs: Array) -> Array:
        return self.rescale.apply((ints(inputs[0]) - self.input_zero_point).sum(axis=self.axes, keepdims=True))
