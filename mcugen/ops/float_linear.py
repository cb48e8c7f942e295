"""Convolution in float, for a layer that was left out of a model's quantization."""

from dataclasses import dataclass

import numpy as np

from mcugen.ir import FLOAT32, Array, TensorType, require
from mcugen.ops.window import WindowOp


@dataclass(frozen=True, eq=False)
class FloatConv2D(WindowOp):
    """Weights are OHWI. Float sums depend on their order: it is that of the weights, and the bias comes last."""

    weights: Array
    bias: Array
    groups: int
    low: float
    high: float

    def result_pixel(self, image: TensorType) -> TensorType:
        count, depth = len(self.weights), self.weights.shape[3]
        fits = image.dtype == FLOAT32 and image.shape[3] == depth * self.groups and count % self.groups == 0
        require(fits, f"weights of shape {self.weights.shape} do not match the input {image}")
        return TensorType((count,), FLOAT32)

    def evaluate_nhwc(self, image: Array) -> Array:
        count, depth = len(self.weights), self.weights.shape[3]
        first_channels = np.arange(count) // (count // self.groups) * depth
        sums = np.zeros((), FLOAT32)
        with np.errstate(all="ignore"):
            for ky, kx, tap in self.window.slide(image, 0):
                for channel in range(depth):
                    sums = sums + tap[..., first_channels + channel] * self.weights[:, ky, kx, channel]
            return np.asarray(np.clip(sums + self.bias, self.low, self.high), FLOAT32)

    def macs(self, *inputs: TensorType) -> int:
        return self.infer(*inputs).count * int(self.weights[0].size)
