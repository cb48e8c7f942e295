"""Pools."""

from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.scaling import fused_clamp
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import Node
from mcugen.ops.pool import AveragePool2D, MaxPool2D
from mcugen.ops.window import Window

_OPTIONS = "stride, SAME or VALID, fused activation"


def _window(call: Call) -> Window:
    call.same_type(0)
    return read_window(call, (call.option("FilterHeight"), call.option("FilterWidth")), image_size(call.input()))


@converts("MAX_POOL_2D", types=QUANTIZED, options=_OPTIONS)
def max_pool_2d(call: Call) -> Node:
    return call.emit(MaxPool2D(_window(call), *fused_clamp(call)), call.input())


@converts("AVERAGE_POOL_2D", types=QUANTIZED, options=_OPTIONS)
def average_pool_2d(call: Call) -> Node:
    offset = 128 if call.output.type == "uint8" else 0
    return call.emit(AveragePool2D(_window(call), *fused_clamp(call), offset), call.input())
