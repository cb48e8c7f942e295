"""Transposed convolution, as ordinary convolutions.

Along an axis of stride s, the outputs whose positions leave the same remainder by s form a phase. Each phase is a
convolution of stride 1 with every s-th weight, so no zeros are put between the inputs. One convolution computes a
phase of the rows; its channels hold all phases of the columns, which a reshape then lays side by side.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcugen.frontend import limits
from mcugen.frontend.call import Call, converts
from mcugen.frontend.filters import channel_multipliers, output_filters, read_bias, read_weights, require_symmetric
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import Node, Shape, require
from mcugen.ops.linear import Conv2D, Filters
from mcugen.ops.movement import Concat, Slice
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
        return max(math.ceil((self.kernel - phase) / self.stride), 1)


@converts("TRANSPOSE_CONV", types=("int8", "int16"), typed_input=_IMAGE, options="any stride, fused activation")
def transpose_conv(call: Call) -> Node:
    image, filters = call.input(_IMAGE), _filters(call)
    inputs, kernel, outputs = image_size(image), filters.weights.shape[1:3], _output_shape(call)[1:3]
    # The padding is that of the convolution which would take the output back to the input.
    window = read_window(call, (kernel[0], kernel[1]), (outputs[0], outputs[1]))
    rows, columns = (_Axis(inputs[i], outputs[i], kernel[i], window.stride[i], window.before[i]) for i in (0, 1))
    if filters.weights.size * rows.stride * columns.stride > limits.COMPUTED_CONSTANT_BYTES * math.prod(kernel):
        raise Blocked(limits.too_large("its stride for these weights", limits.COMPUTED_CONSTANT_BYTES, "bytes"))
    phases = [_row_phase(call, image, filters, rows, columns, phase) for phase in range(rows.stride)]
    joined = call.emit(Concat(2), *phases) if len(phases) > 1 else phases[0]
    batch = image.type.shape[0]
    whole = call.reshape(joined, (batch, rows.count * rows.stride, columns.count * columns.stride, filters.count))
    return call.rearrange(Slice((0, rows.crop, columns.crop, 0), (1,) * 4, (batch, *outputs, filters.count)), whole)


def _filters(call: Call) -> Filters:
    weights = read_weights(call, _WEIGHTS, 4, ("int8",))
    require_symmetric(call, _WEIGHTS)
    wide = call.output.type == "int16"
    bias = read_bias(call, _BIAS, len(weights), ("int64", "int16") if wide else ("int32",))
    return output_filters(call, _IMAGE, weights, bias, channel_multipliers(call, _IMAGE, len(weights)), wide)


def _output_shape(call: Call) -> Shape:
    """A shape that is known only at run time is taken from the stored output, as TFLite Micro takes it."""
    is_known = call.input(_SHAPE).constant is not None
    shape = call.integers(_SHAPE, "output shape") if is_known else call.output.shape
    require(len(shape) == 4 and min(shape[1:]) > 0, f"{shape} is no shape of an image")
    return shape


def _row_phase(call: Call, image: Node, filters: Filters, rows: _Axis, columns: _Axis, phase: int) -> Node:
    count, _, _, depth = filters.weights.shape
    taps = rows.taps(phase), columns.taps(0)
    picked = filters.weights[:, phase :: rows.stride]
    padded = np.zeros((count, taps[0], taps[1] * columns.stride, depth), picked.dtype)
    padded[:, : picked.shape[1], : columns.kernel] = picked
    by_phase = padded.reshape(count, *taps, columns.stride, depth).transpose(3, 0, 1, 2, 4)
    weights = by_phase.reshape(-1, *taps, depth)[:, ::-1, ::-1].copy()
    channels = np.tile(np.arange(count), columns.stride)
    stacked = replace(filters, weights=weights, bias=filters.bias[channels], rescale=filters.rescale.channels(channels))

    axes = rows, columns
    before = [size - 1 - axis.first for size, axis in zip(taps, axes, strict=True)]
    after = [axis.first + axis.count - axis.inputs for axis in axes]
    window = Window(taps, before=(max(before[0], 0), max(before[1], 0)), after=(max(after[0], 0), max(after[1], 0)))
    result = call.emit(Conv2D(window, stacked), image)
    start = (0, max(-before[0], 0), max(-before[1], 0), 0)
    return call.rearrange(
        Slice(start, (1,) * 4, (image.type.shape[0], rows.count, columns.count, len(weights))), result
    )
