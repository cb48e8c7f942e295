"""The weights of a linear layer, with the arithmetic that turns their sums into results."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import FLOAT32, Array, DType, require
from mcugen.ops.rescale import Rescale
from mcugen.ops.window import Window


@dataclass(frozen=True, eq=False)
class FilterBank(ABC):
    """A filter and a bias for each output channel, whatever their type."""

    weights: Array  # output channels first, input channels last
    bias: Array

    order_matters: ClassVar[bool] = False  # to a sum. If so, only `inputs` may move the weights within a filter

    def __post_init__(self) -> None:
        require(self.bias.shape == (self.count,), f"{self.bias.size} biases do not match {self.count} channels")

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def matrix(self) -> Array:
        """One row for each output channel."""
        return self.weights.reshape(self.count, -1)

    @property
    @abstractmethod
    def dtype(self) -> DType:
        """That of the results."""

    @property
    @abstractmethod
    def padding(self) -> int:
        """The input value that adds nothing to a sum."""

    @abstractmethod
    def convolve(self, image: Array, window: Window, groups: int) -> Array:
        """The results for an NHWC image and OHWI weights."""

    def outputs(self, chosen: Array) -> Self:
        """The filters of these output channels, in this order."""
        return replace(self, weights=self.weights[chosen], bias=self.bias[chosen])

    def inputs(self, chosen: Array) -> Self:
        """The filters for an input that holds only these channels, in this order."""
        return replace(self, weights=self.weights[..., chosen])


@dataclass(frozen=True, eq=False)
class Filters(FilterBank):
    """Quantized: output channel o is rescale(bias[o] + sum(weights[o] * (input - input_zero_point))).

    Weights have the zero point 0. They are int8, or int16 where uint8 weights need the range.
    """

    input_zero_point: int
    rescale: Rescale  # with a multiplier for each channel

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.rescale.multipliers.size == self.count, f"the weight scales do not match {self.count} channels")

    @property
    def dtype(self) -> DType:
        return self.rescale.dtype

    @property
    def padding(self) -> int:
        return self.input_zero_point

    @property
    def folded_bias(self) -> Ints:
        """The bias for kernels that sum raw inputs. Their padding must supply the input zero point."""
        return ints(self.bias - self.input_zero_point * self.matrix.sum(axis=1, dtype=np.int64))

    def outputs(self, chosen: Array) -> Self:
        return replace(
            self, weights=self.weights[chosen], bias=self.bias[chosen], rescale=self.rescale.channels(chosen)
        )

    def convolve(self, image: Array, window: Window, groups: int) -> Array:
        # float64 holds every sum exactly, and multiplies fast.
        grouped = self.weights.reshape(groups, -1, *self.weights.shape[1:]).astype(np.float64)
        sums = np.zeros(())
        for ky, kx, tap in window.slide(image.astype(np.float64) - self.input_zero_point, 0):
            pixels = tap.reshape(-1, groups, grouped.shape[-1]).transpose(1, 0, 2)
            products = pixels @ grouped[:, :, ky, kx].transpose(0, 2, 1)
            sums = sums + products.transpose(1, 0, 2).reshape(*tap.shape[:3], -1)
        return self.rescale.apply(ints(sums) + self.bias)


@dataclass(frozen=True, eq=False)
class FloatFilters(FilterBank):
    """Each product and each sum is rounded. A sum goes by rows, columns and channels; then come bias and clamp."""

    low: float
    high: float
    order: Array | None = None  # in which the input channels are summed, if a pass has reordered them
    has_sparse_input: bool = False  # a hint for kernels: it comes from a ReLU, so about half of it is 0

    order_matters: ClassVar[bool] = True

    @property
    def channel_order(self) -> Array:
        return np.arange(self.weights.shape[-1]) if self.order is None else self.order

    def inputs(self, chosen: Array) -> Self:
        order = self.channel_order.argsort()[chosen].argsort(kind="stable")
        return replace(self, weights=self.weights[..., chosen], order=order if (np.diff(order) < 0).any() else None)

    @property
    def dtype(self) -> DType:
        return FLOAT32

    @property
    def padding(self) -> int:
        return 0

    def convolve(self, image: Array, window: Window, groups: int) -> Array:
        grouped = self.weights.reshape(groups, -1, *self.weights.shape[1:])
        sums = np.zeros((), FLOAT32)
        with np.errstate(all="ignore"):
            for ky, kx, tap in window.slide(image, 0):
                pixels = tap.reshape(*tap.shape[:3], groups, 1, -1)
                for channel in self.channel_order:
                    sums = sums + pixels[..., channel] * grouped[:, :, ky, kx, channel]
            return np.asarray(np.clip(sums.reshape(*sums.shape[:3], -1) + self.bias, self.low, self.high), FLOAT32)
