"""Convolution and dense layers: a weighted sum for each output channel, then a rescale."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array, Op, TensorType, require
from mcugen.ops.rescale import Rescale
from mcugen.ops.window import WindowOp


@dataclass(frozen=True, eq=False)
class Filters:
    """Output channel o is rescale(bias[o] + sum(weights[o] * (input - input_zero_point)))."""

    weights: Array  # output channels first, zero point 0; int8, or int16 where uint8 weights need the range
    bias: Ints
    input_zero_point: int
    rescale: Rescale  # with a multiplier for each channel

    def __post_init__(self) -> None:
        require(self.bias.shape == (self.count,), f"{self.bias.size} biases do not match {self.count} channels")
        require(self.rescale.multipliers.size == self.count, f"the weight scales do not match {self.count} channels")

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def matrix(self) -> Array:
        """One row for each output channel."""
        return self.weights.reshape(self.count, -1)

    @property
    def folded_bias(self) -> Ints:
        """The bias for kernels that sum raw inputs. Their padding must supply the input zero point."""
        return ints(self.bias - self.input_zero_point * self.matrix.sum(axis=1, dtype=np.int64))

    def outputs(self, chosen: Array) -> Self:
        """The filters of these output channels, in this order."""
        return replace(
            self, weights=self.weights[chosen], bias=self.bias[chosen], rescale=self.rescale.channels(chosen)
        )

    def inputs(self, chosen: Array) -> Self:
        """The filters for an input that holds only these channels, in this order."""
        return replace(self, weights=self.weights[..., chosen])

    def centred(self, values: Array) -> Array:
        """Inputs without their zero point, as float64: it holds every sum exactly, and multiplies fast."""
        return values.astype(np.float64) - self.input_zero_point

    def finish(self, sums: Array) -> Array:
        return self.rescale.apply(ints(sums) + self.bias)


@dataclass(frozen=True, eq=False)
class Conv2D(WindowOp):
    """Weights are OHWI. Depthwise convolution is the case of one input channel for each group."""

    filters: Filters
    groups: int = 1
    kernel_layout: str | None = field(default=None, kw_only=True)  # the order in flash; None lets the kernel choose

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.filters.weights.shape[3] == 1

    def result_pixel(self, image: TensorType) -> TensorType:
        count, rows, columns, depth = self.filters.weights.shape
        require((rows, columns) == self.window.size, "the weights do not match the window")
        require(
            image.shape[3] == depth * self.groups and count % self.groups == 0,
            f"weights of shape {self.filters.weights.shape} do not match {image.shape[3]} input channels",
        )
        return TensorType((count,), self.filters.rescale.dtype)

    def evaluate_nhwc(self, image: Array) -> Array:
        grouped = self.filters.weights.reshape(self.groups, -1, *self.filters.weights.shape[1:]).astype(np.float64)
        sums = np.zeros(())
        for ky, kx, tap in self.window.slide(self.filters.centred(image), 0):
            pixels = tap.reshape(-1, self.groups, grouped.shape[-1]).transpose(1, 0, 2)
            products = pixels @ grouped[:, :, ky, kx].transpose(0, 2, 1)
            sums = sums + products.transpose(1, 0, 2).reshape(*tap.shape[:3], -1)
        return self.filters.finish(sums)

    def macs(self, *inputs: TensorType) -> int:
        return self.infer(*inputs).count * (self.filters.weights.size // self.filters.count)


@dataclass(frozen=True, eq=False)
class Dense(Op):
    """Maps the last axis through a matrix of weights."""

    filters: Filters
    groups: ClassVar[int] = 1
    kernel_layout: ClassVar[None] = None

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        count, depth = self.filters.weights.shape
        require(source.shape[-1:] == (depth,), f"the input {source} does not end in {depth} values")
        return TensorType((*source.shape[:-1], count), self.filters.rescale.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        return self.filters.finish(self.filters.centred(inputs[0]) @ self.filters.weights.T.astype(np.float64))

    def macs(self, *inputs: TensorType) -> int:
        return inputs[0].count * self.filters.count
