"""Transposed convolution, as ordinary convolutions.

Along an axis of stride s, the outputs whose positions leave the same remainder by s form a phase. Each phase is a
convolution of stride 1 with every s-th weight, so no zeros are put between the inputs. For each phase of the rows,
the column phases with equally many weights share one convolution. Its channels hold them in turn, so that a reshape
lays them side by side.
"""

import math
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from mcugen.frontend import limits
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.filters import (
    channel_multipliers,
    float_filters,
    output_filters,
    read_bias,
    read_weights,
    require_symmetric,
)
from mcugen.frontend.joining import join
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import Node, Shape, require
from mcugen.ops.filters import FilterBank
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Slice
from mcugen.ops.window import Window

_SHAPE, _WEIGHTS, _IMAGE, _BIAS = range(4)


@dataclass(frozen=True)
class _Axis:
    """Output o of the operator is output (o + crop) // stride of phase (o + crop) % stride, counted from `first`."""

    inputs: int
    outputs: int
    kernel: int
    stride: int
    padding: int

    @property
    def crop(self) -> int:
        return self.padding % self.stride

    @property
    def first(self) -> int:
        return self.padding // self.stride

    @property
    def count(self) -> int:
        """How many outputs each phase computes."""
        return math.ceil((self.outputs + self.crop) / self.stride)

    def taps(self, phase: int) -> int:
        """A phase that no weight reaches gets one tap of zeros."""
        return max(math.ceil((self.kernel - phase) / self.stride), 1)


@converts(
    "TRANSPOSE_CONV", types=("int8", "int16", "float32"), typed_input=_IMAGE, options="any stride, fused activation"
)
def transpose_conv(call: Call) -> Node:
    image, filters = call.input(_IMAGE), _all_filters(call)
    count, *kernel, _ = filters.weights.shape
    inputs, outputs = image_size(image), _output_shape(call)[1:3]
    # The padding is that of the convolution which would take the output back to the input.
    window = read_window(call, (kernel[0], kernel[1]), (outputs[0], outputs[1]))
    rows, columns = (_Axis(inputs[i], outputs[i], kernel[i], window.stride[i], window.before[i]) for i in (0, 1))
    if max(window.stride) > limits.UPSAMPLING:
        raise Blocked(limits.too_large("its stride", limits.UPSAMPLING))
    groups = [list(group) for _, group in groupby(range(columns.stride), columns.taps)]
    phases = [
        join(call, 3, [_phases(call, image, filters, (rows, columns), row, group) for group in groups])
        for row in range(rows.stride)
    ]
    joined = join(call, 2, phases)
    batch = image.type.shape[0]
    whole = call.reshape(joined, (batch, rows.count * rows.stride, columns.count * columns.stride, count))
    return call.rearrange(Slice((0, rows.crop, columns.crop, 0), (1,) * 4, (batch, *outputs, count)), whole)


def _all_filters(call: Call) -> FilterBank:
    """Each phase takes its own weights from these."""
    if call.output.type == "float32":
        weights = read_weights(call, _WEIGHTS, 4)
        return float_filters(call, _IMAGE, weights, read_bias(call, _BIAS, len(weights)))
    weights = read_weights(call, _WEIGHTS, 4, ("int8",))
    require_symmetric(call, _WEIGHTS)
    wide = call.output.type == "int16"
    bias = read_bias(call, _BIAS, len(weights), ("int64", "int16") if wide else ("int32",))
    multipliers = channel_multipliers(call, _IMAGE, len(weights))
    return output_filters(call, _IMAGE, weights, bias, multipliers, wide)


def _output_shape(call: Call) -> Shape:
    """A shape that is known only at run time is taken from the stored output, as TFLite Micro takes it."""
    is_known = call.input(_SHAPE).constant is not None
    shape = call.integers(_SHAPE, "output shape") if is_known else call.output.shape
    require(len(shape) == 4 and min(shape[1:]) > 0, f"{shape} is no shape of an image")
    return shape


def _phases(
    call: Call, image: Node, filters: FilterBank, axes: tuple[_Axis, _Axis], row: int, group: list[int]
) -> Node:
    """One phase of the rows, for a group of phases of the columns."""
    (rows, columns), whole = axes, filters.weights
    taps = rows.taps(row), columns.taps(group[0])
    picked = [whole[:, row :: rows.stride, column :: columns.stride] for column in group]
    empty = np.zeros((len(whole), *taps, whole.shape[3]), whole.dtype)
    context_of(call).grow_constants(sum(empty.nbytes for part in picked if not part.size))
    weights = np.concatenate([part[:, ::-1, ::-1] if part.size else empty for part in picked])
    before = [size - 1 - axis.first for size, axis in zip(taps, axes, strict=True)]
    after = [axis.first + axis.count - axis.inputs for axis in axes]
    window = Window(taps, before=(max(before[0], 0), max(before[1], 0)), after=(max(after[0], 0), max(after[1], 0)))
    repeated = filters.outputs(np.arange(len(weights)) % filters.count)
    result = call.emit(Linear(window, replace(repeated, weights=weights)), image)
    start = (0, max(-before[0], 0), max(-before[1], 0), 0)
    return call.rearrange(
        Slice(start, (1,) * 4, (image.type.shape[0], rows.count, columns.count, len(weights))), result
    )
