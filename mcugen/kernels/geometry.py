"""Where a layer with a window reads and writes. A dense layer is a 1x1 convolution over a row of pixels."""

import math
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import DType, Shape, TensorType, row_major_strides
from mcugen.kernels.query import Query
from mcugen.ops.reduce import Reduce
from mcugen.ops.window import BLOCK_AXES, NHWC, Window, reads_image, reorder


def transposed(window: Window) -> Window:
    return Window(*((columns, rows) for rows, columns in astuple(window)))


class Axes(NamedTuple):
    n: int
    h: int
    w: int
    c: int


@dataclass(frozen=True)
class Image:
    """A tensor as batch, rows, columns and channels, whatever its layout. Strides are in elements."""

    size: Axes
    stride: Axes
    dtype: DType
    blocks: Shape = (0,)  # where each block of `size.c` channels starts; see WindowOp.output_blocks

    @staticmethod
    def of(tensor: TensorType, layout: str = NHWC) -> "Image":
        axes, outer = (tensor.shape, row_major_strides(tensor.shape)), "".join(filter(layout.__contains__, BLOCK_AXES))
        size, strides = (reorder(values, layout, NHWC) for values in axes)
        steps = zip(*(reorder(values, layout, outer) for values in axes), strict=True)
        blocks = map(sum, product(*(range(0, count * step, step) for count, step in steps)))
        return Image.strided(size, strides, tensor.dtype, tuple(blocks))

    @staticmethod
    def strided(size: Shape, strides: Shape, dtype: DType, blocks: Shape) -> "Image":
        """An axis of size 1 has no stride of its own, so layouts that differ only there compare equal."""
        axes = zip(size, strides, row_major_strides(size), strict=True)
        return Image(Axes(*size), Axes(*(own if count > 1 else usual for count, own, usual in axes)), dtype, blocks)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def is_nhwc(self) -> bool:
        return self.stride == row_major_strides(self.size) and len(self.blocks) == 1

    @property
    def byte_stride(self) -> Axes:
        return Axes(*(step * self.itemsize for step in self.stride))

    def transposed(self) -> "Image":
        size, stride = (axes._replace(h=axes.w, w=axes.h) for axes in (self.size, self.stride))
        return Image.strided(size, stride, self.dtype, self.blocks)


@dataclass(frozen=True)
class Geometry:
    input: Image
    output: Image
    window: Window

    @staticmethod
    def of(query: Query) -> "Geometry":
        op, source, result = query.op, query.inputs[0], query.output
        if reads_image(op):
            return Geometry(Image.of(source, op.input_layout), Image.of(result, op.output_layout), op.window)
        return Geometry(_row(source, source.shape[-1]), _row(result, result.shape[-1]), Window((1, 1)))

    @staticmethod
    def of_reduction(op: Reduce, query: Query) -> "Geometry | None":
        """A reduction over neighbouring axes is a pool along one row."""
        source, terms = query.inputs[0], op.terms(query.inputs[0])
        axes = [axis for axis in op.axes if source.shape[axis] > 1]
        if not axes or math.prod(source.shape[axes[0] : axes[-1] + 1]) != terms:
            return None
        depth = math.prod(source.shape[axes[-1] + 1 :])
        return Geometry(_row(source, depth), _row(query.output, depth), Window((1, terms), (1, terms)))

    def transposed(self) -> "Geometry":
        """The same work, with rows and columns exchanged."""
        return Geometry(self.input.transposed(), self.output.transposed(), transposed(self.window))

    def starts(self, axis: int) -> Ints:
        """For each output row (axis 0) or column (axis 1), where its window starts in the input."""
        return ints(np.arange(self.output.size[1 + axis]) * self.window.stride[axis] - self.window.before[axis])

    def real_taps(self, axis: int) -> Ints:
        """For each output row or column, how many taps along that axis miss the padding."""
        starts, dilation = self.starts(axis), self.window.dilation[axis]
        first, end = (-((starts - edge) // dilation) for edge in (0, self.input.size[1 + axis]))
        return ints(np.maximum(np.minimum(end, self.window.size[axis]) - np.maximum(first, 0), 0))

    @cached_property
    def always_reads(self) -> bool:
        """Whether no window lies wholly in the padding."""
        return bool(self.real_taps(0).all() and self.real_taps(1).all())

    def inside(self, axis: int) -> range:
        """The output rows or columns whose window touches no padding."""
        window, count = self.window, self.output.size[1 + axis]
        first = min(-(-window.before[axis] // window.stride[axis]), count)
        last = (self.input.size[1 + axis] + window.before[axis] - window.extent[axis]) // window.stride[axis]
        return range(first, max(first, min(last + 1, count)))

    def clips(self, axis: int) -> bool:
        """Whether any window reaches into the padding along this axis."""
        return len(self.inside(axis)) < self.output.size[1 + axis]

    @property
    def is_padded(self) -> bool:
        return self.clips(0) or self.clips(1)

    def span(self, axis: int, outputs: int) -> int:
        """The rows or columns under so many neighbouring windows."""
        return (outputs - 1) * self.window.stride[axis] + self.window.extent[axis]


def _row(tensor: TensorType, depth: int) -> Image:
    return Image.of(TensorType((1, 1, tensor.count // depth, depth), tensor.dtype))
