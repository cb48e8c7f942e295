"""Reads a window's options, and makes SAME padding explicit."""

from dataclasses import replace

import tflite

from mcugen.frontend import limits
from mcugen.frontend.call import Call
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Node, require
from mcugen.ops.window import Pair, Window


def image_size(image: Node) -> Pair:
    require(image.type.rank == 4, f"the input {image.type} does not have 4 axes")
    return image.type.shape[1], image.type.shape[2]


def read_window(call: Call, size: Pair, image: Pair) -> Window:
    stride = call.option("StrideH"), call.option("StrideW")
    dilation = call.option("DilationHFactor", 1), call.option("DilationWFactor", 1)
    require(min(*size, *stride, *dilation) > 0, "its window, stride and dilation must be positive")
    window = Window(size, stride, dilation)
    if max(*window.extent, *stride, *dilation) > limits.WINDOW:
        raise Blocked(limits.too_large("its window or stride", limits.WINDOW, "pixels"))
    padding = call.option("Padding")
    require(padding in (tflite.Padding.SAME, tflite.Padding.VALID), f"{padding} is no kind of padding")
    if padding == tflite.Padding.VALID:
        return window
    rows, columns = (
        max((image[axis] - 1) // stride[axis] * stride[axis] + window.extent[axis] - image[axis], 0) for axis in (0, 1)
    )
    if (image[0] + rows) * (image[1] + columns) - image[0] * image[1] > limits.WINDOW:
        raise Blocked(limits.too_large("its padding", limits.WINDOW, "pixels"))
    return replace(window, before=(rows // 2, columns // 2), after=(rows - rows // 2, columns - columns // 2))
