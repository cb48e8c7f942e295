"""What every way to requantize is given, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mcugen.codegen.builder import Builder
from mcugen.codegen.instructions import Register
from mcugen.fixedpoint import INT32_MAX, Ints, ints, rounding_shift
from mcugen.ir import INT16, Array, DType, limits
from mcugen.ops.filters import Filters
from mcugen.ops.rescale import Rescale

B = TypeVar("B", bound=Builder, contravariant=True)


@dataclass(frozen=True, eq=False)
class Sums:
    """For each channel: its bias, and the least and greatest that the bias and the products add up to."""

    rescale: Rescale
    bias: Ints
    least: Ints
    greatest: Ints

    @staticmethod
    def of(filters: Filters, inputs: DType) -> "Sums":
        """Over all inputs of this type, which the kernel multiplies without taking their zero point off."""
        positive = np.maximum(filters.matrix, 0).sum(axis=1, dtype=np.int64)
        negative = np.minimum(filters.matrix, 0).sum(axis=1, dtype=np.int64)
        bias, (low, high) = filters.folded_bias, limits(inputs)
        least, greatest = bias + low * positive + high * negative, bias + high * positive + low * negative
        return Sums(filters.rescale, bias, least, greatest)

    @staticmethod
    def between(rescale: Rescale, least: int, greatest: int, bias: int = 0) -> "Sums":
        """Of one channel. The bounds are before the bias."""
        return Sums(rescale, ints([bias]), ints([bias + least]), ints([bias + greatest]))


@dataclass(frozen=True)
class Requantizer(ABC, Generic[B]):
    """The instructions. It holds all that they depend on, so layers with other scales can share a routine."""

    @property
    @abstractmethod
    def operands(self) -> tuple[str, ...]:
        """The words that it needs for each channel."""

    @property
    def temporaries(self) -> int:
        """The registers that `emit` takes."""
        return 1

    @abstractmethod
    def emit(self, b: B, value: Register, operand: Callable[[str], Register]) -> None:
        """Turns an accumulator into its output, in place. Only the output's own bits are defined afterwards."""


@dataclass(frozen=True, eq=False)
class Requantization(Generic[B]):
    """A requantizer, with its numbers for each channel."""

    requantizer: Requantizer[B]
    operands: Mapping[str, Ints]
    starts: Ints  # each accumulator before its first product
    gains: Ints  # the kernel must multiply each product by 2**gain

    @cached_property
    def table(self) -> Ints:
        """A row of operands for each channel."""
        return np.stack([self.operands[name] for name in self.requantizer.operands], axis=1)

    @property
    def is_uniform(self) -> bool:
        return bool((self.table == self.table[0]).all())


def word_bytes(values: ArrayLike, size: int = 4) -> Array:
    """Little-endian bytes, in a row for each index of the first axis. Values wrap to `size` bytes."""
    words = ints(values)
    return words.reshape(len(words), -1).astype(f"<u{size}", order="C").view(np.uint8)


def nudge_is_safe(rescale: Rescale, ends: Ints, right: Ints, bits: int) -> Ints:
    """For each channel, whether a factor of 2**(bits - right) + 1 moves only ties. `ends` bound what it multiplies.

    That holds for values below 2**(bits - right). Beyond, outputs must be clamped.
    """
    limit = (1 << (bits - right)) - 1
    reach = rounding_shift(limit, right)
    below = (ends[0] >= -limit) | (rescale.zero_point - reach <= rescale.low)
    above = (ends[1] <= limit) | (rescale.zero_point + reach >= rescale.high)
    return np.asarray(below & above)


def sums_fit_a_word(rows: Array) -> bool:
    """Whether the products of each row of weights with any int16 inputs add up within 32 bits."""
    return bool(np.abs(rows.astype(np.int32)).sum(axis=-1).max() <= INT32_MAX // -limits(INT16)[0])
