"""Reading and writing at indices that are computed at run time."""

import operator
from dataclasses import dataclass

import numpy as np

from mcugen.errors import RunError
from mcugen.ir import Array, Op, TensorType, require


@dataclass(frozen=True, eq=False)
class Gather(Op):
    """Takes (batch, outer, *sizes, inner) and indices (batch, count, len(sizes)) to (batch, outer, count, inner)."""

    def infer(self, *inputs: TensorType) -> TensorType:
        source, indices = inputs
        suits = indices.rank == 3 and source.rank == indices.shape[2] + 3 and source.shape[0] == indices.shape[0]
        require(suits and indices.dtype.kind == "i", f"{indices} are no indices into {source}")
        return TensorType((*source.shape[:2], indices.shape[1], source.shape[-1]), source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        source, indices = inputs
        if np.any((indices < 0) | (indices >= source.shape[2:-1])):
            raise RunError(f"an index is out of range for the size {source.shape[2:-1]}. Give valid indices.")
        return np.stack([block[:, *places.T] for block, places in zip(source, indices, strict=True)])


@dataclass(frozen=True, eq=False)
class UpdateSlice(Op):
    """The first input, with the second written at the position in the third. That moves as far as needed to fit."""

    def infer(self, *inputs: TensorType) -> TensorType:
        whole, part, start = inputs
        fits = whole.rank == part.rank == start.count and all(map(operator.ge, whole.shape, part.shape))
        require(fits and start.dtype.kind == "i", f"{part} does not go into {whole} at {start}")
        return whole

    def evaluate(self, *inputs: Array) -> Array:
        whole, part, start = inputs
        first = np.clip(start.ravel(), 0, np.subtract(whole.shape, part.shape, dtype=np.int64))
        result = whole.copy()
        result[tuple(map(slice, first, first + part.shape))] = part
        return result
