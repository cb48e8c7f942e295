"""Changes of type and scale."""

from mcugen.frontend.call import ANY_TYPE, QUANTIZED, Call, converts
from mcugen.frontend.scaling import output_rescale
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, INT32, INT64, Node, require
from mcugen.ops.convert import Dequantize, Quantize, Requantize
from mcugen.ops.formula import Cast


@converts("QUANTIZE", types=("float32", *QUANTIZED, "int32"), options="from float, or from one scale to another")
def quantize(call: Call) -> Node:
    source = call.input()
    allowed = QUANTIZED if source.type.dtype == FLOAT32 else (*QUANTIZED, "int32")
    require(call.output.type in allowed, f"it cannot give {call.output.type}")
    if source.type.dtype == FLOAT32:
        return call.elementwise(Quantize(call.output_quant, call.output_dtype), source)
    rescale = output_rescale(call, call.quant().scale / call.output_quant.scale)
    return call.elementwise(Requantize(call.quant().zero_point, rescale), source)


@converts("DEQUANTIZE", types=(*QUANTIZED, "float16"), options="float16 only for constants, which become float32")
def dequantize(call: Call) -> Node:
    if (tensor := call.tensor(0)).type == "float16":
        if tensor.data is None or tensor.is_variable:
            raise Blocked("its float16 input is not constant. Export the model with float32 activations.")
        return call.literal(tensor.data, FLOAT32)
    return call.emit(Dequantize(call.quant()), call.input())


@converts("CAST", types=ANY_TYPE, options="to any of these types; it ignores scales")
def cast(call: Call) -> Node:
    node = call.input()
    if call.tensor(0).type == call.output.type:
        return node
    if node.type.dtype == FLOAT32 and call.output.type in ("uint32", "uint64"):
        node = call.elementwise(Cast(INT64), node)
    if call.tensor(0).type == "uint8":
        node = call.formula("add", call.elementwise(Cast(INT32), node), 128)
    if call.output.type == "uint8":
        node = call.formula("sub", call.elementwise(Cast(INT32), node), 128)
    return node if node.type.dtype == call.output_dtype else call.elementwise(Cast(call.output_dtype), node)
