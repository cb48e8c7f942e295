"""Arithmetic on two tensors."""

import numpy as np

from mcugen.fixedpoint import quantize_multiplier
from mcugen.frontend.call import Call, converts
from mcugen.frontend.scaling import fused_clamp, output_rescale
from mcugen.ir import Node
from mcugen.ops.elementwise import Add, Addend, Mul

_OPTIONS = "broadcasting, fused activation"


def operands(call: Call) -> tuple[Node, ...]:
    call.same_type(0, 1)
    return call.broadcast(call.input(0), call.input(1))


@converts("ADD", "SUB", options=_OPTIONS)
def add(call: Call) -> Node:
    a, b = call.quant(0), call.quant(1)
    headroom = 20
    common_scale = 2 * max(a.scale, b.scale)
    addends = (
        Addend(a.zero_point, *quantize_multiplier(a.scale / common_scale)),
        Addend(b.zero_point, *quantize_multiplier(b.scale / common_scale), -1 if call.operator.name == "SUB" else 1),
    )
    rescale = output_rescale(call, common_scale / (2**headroom * call.output_quant.scale), fused_clamp(call))
    return call.emit(Add(addends, headroom, rescale), *operands(call))


@converts("MUL", options=_OPTIONS)
def mul(call: Call) -> Node:
    a, b = call.quant(0), call.quant(1)
    rescale = output_rescale(call, np.float64(a.scale) * b.scale / call.output_quant.scale, fused_clamp(call))
    return call.emit(Mul((a.zero_point, b.zero_point), rescale), *operands(call))
