"""Pooling. Padding takes no part: it is never the maximum, and an average leaves it out of the count."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import Array
from mcugen.ops.window import WindowOp


@dataclass(frozen=True, eq=False)
class Pool2D(WindowOp):
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class MaxPool2D(Pool2D):
    def evaluate_nhwc(self, image: Array) -> Array:
        largest = reduce(np.maximum, (tap for _, _, tap in self.window.slide(image, self.low)))
        return np.asarray(np.clip(largest, self.low, self.high), image.dtype)


@dataclass(frozen=True, eq=False)
class AveragePool2D(Pool2D):
    rounding_offset: int = 0  # ties round away from -rounding_offset: 128 for tensors that were uint8

    def evaluate_nhwc(self, image: Array) -> Array:
        sums, counts = (
            reduce(np.add, (tap for _, _, tap in self.window.slide(values, 0)))
            for values in (ints(image) + self.rounding_offset, np.ones(image.shape, np.int64))
        )
        average = np.sign(sums) * ((np.abs(sums) + counts // 2) // counts) - self.rounding_offset
        return np.asarray(np.clip(average, self.low, self.high), image.dtype)


@dataclass(frozen=True, eq=False)
class FloatPool2D(WindowOp):
    average: bool  # or else the maximum

    def evaluate_nhwc(self, image: Array) -> Array:
        inside = [tap > 0 for _, _, tap in self.window.slide(np.ones(image.shape, np.int8), 0)]
        taps = [tap for _, _, tap in self.window.slide(image, 0)]
        if self.average:
            with np.errstate(all="ignore"):
                return np.asarray(reduce(np.add, taps) / np.sum(inside, axis=0, dtype=image.dtype))
        lowest = np.finfo(image.dtype).min
        return np.asarray(reduce(np.fmax, (np.where(*pair, lowest) for pair in zip(inside, taps, strict=True)), lowest))
