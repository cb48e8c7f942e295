"""A slice or a join that also changes the order of axes."""

import math
from dataclasses import dataclass

import numpy as np

from mcugen.ir import Array, Op, Shape, TensorType, require


@dataclass(frozen=True)
class Access:
    """Positions in a flat tensor, in elements."""

    start: int
    strides: Shape

    def positions(self, shape: Shape) -> Array:
        steps = (np.arange(size) * stride for size, stride in zip(shape, self.strides, strict=True))
        return np.asarray(self.start + sum(np.ix_(*steps)))


@dataclass(frozen=True)
class Block:
    """Loops over `shape` copy from one access to the other."""

    shape: Shape
    source: Access
    target: Access


@dataclass(frozen=True, eq=False)
class StridedCopy(Op):
    """One block from each input. Together they fill the result."""

    shape: Shape
    blocks: tuple[Block, ...]

    def infer(self, *inputs: TensorType) -> TensorType:
        filled = sum(math.prod(block.shape) for block in self.blocks)
        require(len(inputs) == len(self.blocks) and filled == math.prod(self.shape), "the parts do not fill the whole")
        return TensorType(self.shape, inputs[0].dtype)

    def evaluate(self, *inputs: Array) -> Array:
        result = np.zeros(math.prod(self.shape), inputs[0].dtype)
        for block, values in zip(self.blocks, inputs, strict=True):
            result[block.target.positions(block.shape)] = values.ravel()[block.source.positions(block.shape)]
        return result.reshape(self.shape)
