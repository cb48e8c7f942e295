"""Convolution and dense layers: a weighted sum for each output channel."""

from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeGuard, TypeVar

from mcugen.ir import FLOAT32, Array, Op, TensorType, require
from mcugen.ops.filters import FilterBank
from mcugen.ops.window import Window, WindowOp

F = TypeVar("F", bound=FilterBank)


@dataclass(frozen=True, eq=False)
class Linear(WindowOp, Generic[F]):
    """Weights are OHWI. Depthwise convolution is the case of one input channel for each group.

    A dense layer has a window of one pixel, and takes a tensor of any rank for a row of pixels.
    """

    filters: F
    groups: int = 1
    kernel_layout: str | None = field(default=None, kw_only=True)  # the order in flash; None lets the kernel choose
    is_dense: bool = field(default=False, kw_only=True)

    @property
    def name(self) -> str:
        return "Dense" if self.is_dense else "Conv2D"

    @property
    def takes_image(self) -> bool:
        return not self.is_dense

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.filters.weights.shape[3] == 1

    @property
    def is_padded(self) -> bool:
        return any(self.window.before + self.window.after)

    def result_pixel(self, image: TensorType) -> TensorType:
        count, rows, columns, depth = self.filters.weights.shape
        require((rows, columns) == self.window.size, "the weights do not match the window")
        require(
            image.shape[3] == depth * self.groups and count % self.groups == 0,
            f"weights of shape {self.filters.weights.shape} do not match {image.shape[3]} input channels",
        )
        require((image.dtype == FLOAT32) == (self.filters.dtype == FLOAT32), f"the weights do not suit {image}")
        return TensorType((count,), self.filters.dtype)

    def evaluate_nhwc(self, image: Array) -> Array:
        return self.filters.convolve(image, self.window, self.groups)

    def infer(self, *inputs: TensorType) -> TensorType:
        if self.takes_image:
            return super().infer(*inputs)
        (source,), depth = inputs, self.filters.weights.shape[3]
        require(source.shape[-1:] == (depth,), f"the input {source} does not end in {depth} values")
        pixel = self.result_pixel(TensorType((1, 1, 1, depth), source.dtype))
        return TensorType((*source.shape[:-1], pixel.count), pixel.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        if self.takes_image:
            return super().evaluate(*inputs)
        (source,) = inputs
        return self.evaluate_nhwc(source.reshape(1, 1, -1, source.shape[-1])).reshape(*source.shape[:-1], -1)

    def macs(self, *inputs: TensorType) -> int:
        return self.infer(*inputs).count * (self.filters.weights.size // self.filters.count)


def dense(filters: F) -> Linear[F]:
    """The layer that maps the last axis through a matrix of weights."""
    weights = filters.weights.reshape(filters.count, 1, 1, -1)
    return Linear(Window((1, 1)), replace(filters, weights=weights), is_dense=True)


def is_dense(op: Op) -> TypeGuard[Linear[Any]]:
    return isinstance(op, Linear) and op.is_dense


def is_convolution(op: Op) -> TypeGuard[Linear[Any]]:
    return isinstance(op, Linear) and not op.is_dense
