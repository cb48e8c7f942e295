"""A slice or a join that also changes the order of axes."""

import math
from dataclasses import dataclass

import numpy as np

from mcugen.ir import Array, Op, Shape, TensorType, require


@dataclass(frozen=True)
class Walk:
    """Positions in a flat tensor, in elements."""

    start: int
    strides: Shape

    def positions(self, shape: Shape) -> Array:
        steps = (np.arange(size) * stride for size, stride in zip(shape, self.strides, strict=True))
        return np.asarray(self.start + sum(np.ix_(*steps)))


@dataclass(frozen=True)
class Strand:
    """Loops over `shape` copy from one walk to the other."""

    shape: Shape
    source: Walk
    target: Walk


@dataclass(frozen=True, eq=False)
class Weave(Op):
    """One strand from each input. Together they fill the result."""

    shape: Shape
    strands: tuple[Strand, ...]

    def infer(self, *inputs: TensorType) -> TensorType:
        filled = sum(math.prod(strand.shape) for strand in self.strands)
        require(len(inputs) == len(self.strands) and filled == math.prod(self.shape), "the parts do not fill the whole")
        return TensorType(self.shape, inputs[0].dtype)

    def evaluate(self, *inputs: Array) -> Array:
        result = np.zeros(math.prod(self.shape), inputs[0].dtype)
        for strand, values in zip(self.strands, inputs, strict=True):
            result[strand.target.positions(strand.shape)] = values.ravel()[strand.source.positions(strand.shape)]
        return result.reshape(self.shape)
