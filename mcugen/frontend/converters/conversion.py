"""Changes of type and scale."""

from mcugen.frontend.call import QUANTIZED, Call, converts
from mcugen.frontend.scaling import output_rescale
from mcugen.ir import FLOAT32, Node, require
from mcugen.ops.convert import Dequantize, Quantize, Requantize


@converts("QUANTIZE", types=("float32", *QUANTIZED, "int32"), options="from float, or from one scale to another")
def quantize(call: Call) -> Node:
    source = call.input()
    allowed = QUANTIZED if source.type.dtype == FLOAT32 else (*QUANTIZED, "int32")
    require(call.output.type in allowed, f"it cannot give {call.output.type}")
    if source.type.dtype == FLOAT32:
        return call.emit(Quantize(call.output_quant, call.output_dtype), source)
    rescale = output_rescale(call, call.quant().scale / call.output_quant.scale)
    return call.unary(Requantize(call.quant().zero_point, rescale), source)


@converts("DEQUANTIZE", types=QUANTIZED)
def dequantize(call: Call) -> Node:
    return call.emit(Dequantize(call.quant()), call.input())
