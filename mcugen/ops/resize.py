"""Bilinear resizing."""

from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import Ints, ints, rounding_shift
from mcugen.ir import FLOAT32, Array, Op, Shape, TensorType, require

WEIGHT_BITS = 10


@dataclass(frozen=True, eq=False)
class Samples:
    """Position i of the result lies `weights[i]` of the way from `lower[i]` to `upper[i]`."""

    lower: Ints
    upper: Ints
    weights: Array  # integers with WEIGHT_BITS fraction bits, or float32


@dataclass(frozen=True, eq=False)
class ResizeBilinear(Op):
    """Float weights on int8 values mean uint8 arithmetic: in float, on values 128 higher."""

    axes: Shape  # that of the rows, then that of the columns
    samples: tuple[Samples, Samples]

    @property
    def in_float(self) -> bool:
        return bool(self.samples[0].weights.dtype == FLOAT32)

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        shape = list(source.shape)
        for axis, samples in zip(self.axes, self.samples, strict=True):
            require(axis < source.rank and samples.upper.max() < shape[axis], f"a sample lies outside {source}")
            shape[axis] = len(samples.weights)
        return TensorType(tuple(shape), source.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        (image,) = inputs
        offset = 128 if self.in_float and image.dtype != FLOAT32 else 0
        one = np.float32(1) if self.in_float else 1 << WEIGHT_BITS
        terms = [image.astype(FLOAT32) + np.float32(offset) if self.in_float else ints(image)]
        for axis, samples in zip(self.axes, self.samples, strict=True):
            weights = samples.weights.reshape(-1, *(1,) * (image.ndim - axis - 1))
            sides = (samples.lower, one - weights), (samples.upper, weights)
            terms = [np.take(term, places, axis) * share for places, share in sides for term in terms]
        total = terms[0] + terms[1] + terms[2] + terms[3]
        if offset:
            total = ints(total + np.float32(0.5)) - offset
        return np.asarray(total if self.in_float else rounding_shift(total, 2 * WEIGHT_BITS), image.dtype)
