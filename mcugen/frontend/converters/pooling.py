"""Pools."""

from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.converters.functions import operand
from mcugen.frontend.scaling import activation_range, clamp_plain, fused_clamp, warn_of_other_quantization
from mcugen.frontend.windows import image_size, read_window
from mcugen.ir import Node
from mcugen.ops.pool import AveragePool2D, FloatPool2D, MaxPool2D
from mcugen.ops.window import Window

_OPTIONS = "stride, SAME or VALID, fused activation"


def _window(call: Call) -> Window:
    return read_window(call, (call.option("FilterHeight"), call.option("FilterWidth")), image_size(call.input()))


@converts("MAX_POOL_2D", "AVERAGE_POOL_2D", types=(*QUANTIZED, "float32"), options=_OPTIONS)
def pool_2d(call: Call) -> Node:
    image, window, average = operand(call), _window(call), call.operator.name == "AVERAGE_POOL_2D"
    if not call.is_quantized:
        return clamp_plain(call, call.emit(FloatPool2D(window, average), image), activation_range(call))
    warn_of_other_quantization(call, 0)
    if average:
        return call.emit(AveragePool2D(window, *fused_clamp(call), 128 if call.output.type == "uint8" else 0), image)
    return call.emit(MaxPool2D(window, *fused_clamp(call)), image)


@converts("L2_POOL_2D", types=("float32",), options=_OPTIONS)
def l2_pool_2d(call: Call) -> Node:
    squares = call.formula("mul", operand(call), operand(call))
    average = call.emit(FloatPool2D(_window(call), average=True), squares)
    return clamp_plain(call, call.formula("sqrt", average), activation_range(call))
