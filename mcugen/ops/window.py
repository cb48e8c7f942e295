"""What convolutions and pools share: a window that slides over an image, and the image's axis order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeGuard

import numpy as np

from mcugen.ir import Array, Op, Shape, TensorType, require

Pair: TypeAlias = tuple[int, int]  # rows, columns

NHWC = "NHWC"
NCHW = "NCHW"
BLOCK_AXES = "PQR"  # the letters of the axes that count blocks of channels


def permutation(source: str, wanted: str) -> Shape:
    """The transpose that takes a tensor from one layout to another."""
    return tuple(source.index(axis) for axis in wanted)


def reorder(shape: Shape, source: str, wanted: str) -> Shape:
    return tuple(shape[axis] for axis in permutation(source, wanted))


@dataclass(frozen=True)
class Window:
    size: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)  # padding above and to the left
    after: Pair = (0, 0)

    @property
    def extent(self) -> Pair:
        return (self.size[0] - 1) * self.dilation[0] + 1, (self.size[1] - 1) * self.dilation[1] + 1

    @property
    def taps(self) -> int:
        return self.size[0] * self.size[1]

    def output_size(self, size: Pair) -> Pair:
        rows, columns = (
            (size[axis] + self.before[axis] + self.after[axis] - self.extent[axis]) // self.stride[axis] + 1
            for axis in (0, 1)
        )
        require(rows > 0 and columns > 0, f"the window {self.extent} is larger than the padded input {size}")
        return rows, columns

    def slide(self, image: Array, fill: int) -> Iterator[tuple[int, int, Array]]:
        """For each tap: its row, its column, and what it reads of an NHWC image at every output position."""
        rows, columns = self.output_size((image.shape[1], image.shape[2]))
        padding = ((0, 0), (self.before[0], self.after[0]), (self.before[1], self.after[1]), (0, 0))
        padded = np.pad(image, padding, constant_values=fill) if any(self.before + self.after) else image
        for ky in range(self.size[0]):
            for kx in range(self.size[1]):
                tap = padded[:, ky * self.dilation[0] :: self.stride[0], kx * self.dilation[1] :: self.stride[1]]
                yield ky, kx, tap[:, :rows, :columns]


@dataclass(frozen=True, eq=False)
class WindowOp(Op):
    """An operator on one image. A layout is any order of the letters NHWC.

    `output_blocks` cuts the result's channels into blocks. Their axes have these sizes, outermost first, and C is then
    the channel within a block. So NHPWC puts each of P blocks in a row of its own, which is a pixel shuffle.
    """

    window: Window
    input_layout: str = field(default=NHWC, kw_only=True)
    output_layout: str = field(default=NHWC, kw_only=True)
    output_blocks: Shape = field(default=(), kw_only=True)

    @property
    def takes_image(self) -> bool:
        """If not, it takes a tensor of any rank for a row of pixels, and its layouts mean nothing."""
        return True

    @property
    def computed_layout(self) -> str:
        """That of an NHWC result whose channels have been cut into blocks."""
        return f"NHW{BLOCK_AXES[: len(self.output_blocks)]}C"

    def result_pixel(self, image: TensorType) -> TensorType:
        """The type of one output pixel, for an NHWC input."""
        return TensorType(image.shape[3:], image.dtype)

    def evaluate_nhwc(self, image: Array) -> Array:
        raise NotImplementedError

    def infer(self, *inputs: TensorType) -> TensorType:
        (image,) = inputs
        require(image.rank == 4, f"the input {image} does not have 4 axes")
        batch, rows, columns, _ = shape = reorder(image.shape, self.input_layout, NHWC)
        pixel = self.result_pixel(TensorType(shape, image.dtype))
        depth = pixel.count // math.prod(self.output_blocks)
        result = (batch, *self.window.output_size((rows, columns)), *self.output_blocks, depth)
        return TensorType(reorder(result, self.computed_layout, self.output_layout), pixel.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        result = self.evaluate_nhwc(inputs[0].transpose(permutation(self.input_layout, NHWC)))
        result = result.reshape(*result.shape[:3], *self.output_blocks, -1)
        return result.transpose(permutation(self.computed_layout, self.output_layout))


def reads_image(op: Op) -> TypeGuard[WindowOp]:
    return isinstance(op, WindowOp) and op.takes_image
