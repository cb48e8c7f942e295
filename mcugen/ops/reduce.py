"""Reductions over any set of axes. The reduced axes stay, with size 1."""

import math
from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import BOOL, FLOAT32, Array, DType, Op, Shape, TensorType, limits, require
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


@dataclass(frozen=True, eq=False)
class Accumulate(Reduce):
    """Combines plain numbers in row-major order, on which a float sum or product depends."""

    function: str  # "add", "mul", "maximum" or "minimum"

    def neutral(self, dtype: DType) -> float:
        """The value that changes no other."""
        low, high = (0, 1) if dtype == BOOL else (-np.inf, np.inf) if dtype == FLOAT32 else limits(dtype)
        return {"add": 0, "mul": 1, "maximum": low, "minimum": high}[self.function]

    def evaluate(self, *inputs: Array) -> Array:
        (values,) = inputs
        combine = {"add": np.add, "mul": np.multiply, "maximum": np.fmax, "minimum": np.fmin}[self.function]
        shape = self.infer(TensorType(values.shape, values.dtype)).shape
        terms = np.moveaxis(values, self.axes, range(len(self.axes))).reshape(-1, *shape)
        with np.errstate(all="ignore"):
            return np.asarray(combine.accumulate(terms, 0, values.dtype)[-1])


@dataclass(frozen=True, eq=False)
class ArgExtreme(Reduce):
    """The first position of the largest or the smallest value along one axis."""

    largest: bool
    dtype: DType

    def result_dtype(self, source: DType) -> DType:
        return self.dtype

    def evaluate(self, *inputs: Array) -> Array:
        (values,), (axis,) = inputs, self.axes
        if values.dtype.kind == "f":  # NaN wins no comparison, so it counts only where it comes first
            first = np.take(values, [0], axis)
            values = np.where(np.isnan(values) | np.isnan(first), first, values)
        return np.asarray((np.argmax if self.largest else np.argmin)(values, axis, keepdims=True), self.dtype)


@dataclass(frozen=True, eq=False)
class RunningSum(Op):
    """Of plain numbers along one axis. It is no reduction, since the shape stays."""

    axis: int
    exclusive: bool  # each result leaves its own term out
    reverse: bool

    def infer(self, *inputs: TensorType) -> TensorType:
        require(0 <= self.axis < inputs[0].rank, f"{inputs[0]} has no axis {self.axis}")
        return inputs[0]

    def evaluate(self, *inputs: Array) -> Array:
        order = slice(None, None, -1 if self.reverse else 1)
        terms = np.moveaxis(inputs[0], self.axis, 0)[order]
        with np.errstate(all="ignore"):
            sums = np.cumsum([np.zeros_like(terms[0]), *terms], 0, terms.dtype)
        return np.moveaxis((sums[:-1] if self.exclusive else sums[1:])[order], 0, self.axis)
