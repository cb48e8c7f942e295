"""Arithmetic on two or more tensors."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from mcugen.fixedpoint import ints, quantize_multiplier
from mcugen.frontend.call import PLAIN, QUANTIZED, Call, converts
from mcugen.frontend.scaling import (
    activation_range,
    clamp_plain,
    fused_clamp,
    output_rescale,
    warn_of_other_quantization,
)
from mcugen.frontend.tensors import Blocked
from mcugen.ir import FLOAT32, INT8, INT32, Node, require
from mcugen.ops.arithmetic import Div, SquaredDifference
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import EVERY_INT8, Add, Addend, Mul
from mcugen.ops.reduce import RunningSum

_SUM_HEADROOM = 19
_NUMBERS = (*QUANTIZED, *PLAIN)
_OPTIONS = "broadcasting, fused activation"


def _pair(call: Call) -> tuple[Node, Node]:
    call.same_type(0, 1)
    return call.input(0), call.input(1)


def _plain(call: Call) -> Node:
    if call.operator.name in ("DIV", "FLOOR_DIV", "FLOOR_MOD") and call.output_dtype != FLOAT32:
        require(bool(call.constant(1, "divisor").all()), "it divides by zero")
    return clamp_plain(call, call.formula(call.operator.name.lower(), *_pair(call)), activation_range(call))


def _addends(call: Call, sign: int) -> tuple[tuple[Addend, Addend], float]:
    """What brings both inputs to one scale, and that scale."""
    a, b = call.quant(0), call.quant(1)
    if call.output.type == "int16" and (a.zero_point or b.zero_point):
        raise Blocked("an int16 input has a zero point other than 0. Quantize int16 tensors symmetrically.")
    scale = 2 * max(a.scale, b.scale)
    first, second = (quantize_multiplier(quant.scale / scale) for quant in (a, b))
    return (Addend(a.zero_point, *first), Addend(b.zero_point, *second, sign)), scale


@converts("ADD", "SUB", types=_NUMBERS, options=_OPTIONS)
def add(call: Call) -> Node:
    if not call.is_quantized:
        return _plain(call)
    operands, subtracts = _pair(call), call.operator.name == "SUB"
    addends, scale = _addends(call, -1 if subtracts else 1)
    headroom = 20 if call.output_dtype == INT8 else 15
    rescale = output_rescale(call, scale / (2**headroom * call.output_quant.scale), fused_clamp(call))
    return call.elementwise(Add(addends, headroom, rescale), *operands)


@converts("MUL", types=_NUMBERS, options=_OPTIONS)
def mul(call: Call) -> Node:
    if not call.is_quantized:
        return _plain(call)
    operands, a, b = _pair(call), call.quant(0), call.quant(1)
    rescale = output_rescale(call, a.scale * b.scale / call.output_quant.scale, fused_clamp(call))
    return call.elementwise(Mul((a.zero_point, b.zero_point), rescale), *operands)


@converts("DIV", types=("int8", "uint8", *PLAIN), options=f"{_OPTIONS}; an int32 or int64 divisor is constant")
def div(call: Call) -> Node:
    if not call.is_quantized:
        return _plain(call)
    operands = _pair(call)
    return call.elementwise(quantized_division(call), *operands)


def quantized_division(call: Call) -> Div:
    a, b = call.quant(0), call.quant(1)
    rescale = output_rescale(call, a.scale / (b.scale * call.output_quant.scale), fused_clamp(call))
    return Div((a.zero_point, b.zero_point), rescale)


@converts("FLOOR_DIV", "FLOOR_MOD", types=PLAIN, options="broadcasting; an int32 or int64 divisor is constant")
@converts("POW", types=("float32",), options="broadcasting")
def plain_only(call: Call) -> Node:
    return _plain(call)


@converts("MAXIMUM", "MINIMUM", types=_NUMBERS, options="broadcasting")
def extreme(call: Call) -> Node:
    warn_of_other_quantization(call, 0, 1)
    return call.formula(call.operator.name.lower(), *_pair(call))


@converts("SQUARED_DIFFERENCE", types=("int8", "int16", *PLAIN), options="broadcasting")
def squared_difference(call: Call) -> Node:
    operands = _pair(call)
    if not call.is_quantized:
        difference = call.formula("sub", *operands)
        return call.formula("mul", difference, difference)
    addends, scale = _addends(call, -1)
    headroom = 7 if call.output_dtype == INT8 else 0
    rescale = output_rescale(call, scale**2 / (4**headroom * call.output_quant.scale))
    return call.elementwise(SquaredDifference(addends, headroom, rescale), *operands)


def _sum_of_many(call: Call, terms: Sequence[Node], add_up: Callable[..., Node]) -> Node:
    """int8 terms are widened to int32 before `add_up` gets them, and its result is rescaled."""
    if not call.is_quantized:
        return add_up(*terms)
    quant = call.quant()
    if any(call.quant(index) != quant for index in range(len(terms))):
        raise Blocked("its inputs differ in scale or zero point. Use ADD operators in its place.")
    if quant.zero_point:
        call.warn("like TFLite Micro, mcugen subtracts its input zero point once too often. Make that zero point 0.")
    widened = ((ints(EVERY_INT8) - quant.zero_point) << _SUM_HEADROOM).astype(INT32)
    total = add_up(*(call.lookup(widened, term) for term in terms))
    rescale = output_rescale(call, quant.scale / (2**_SUM_HEADROOM * call.output_quant.scale))
    return call.elementwise(Requantize(quant.zero_point << _SUM_HEADROOM, rescale), total)


@converts("ADD_N", types=("int8", *PLAIN))
def add_n(call: Call) -> Node:
    return _sum_of_many(call, call.operands(), lambda *terms: reduce(partial(call.formula, "add"), terms))


@converts("CUMSUM", types=("int8", *PLAIN), options="any axis, exclusive, reverse")
def cumsum(call: Call) -> Node:
    call.same_type(0)
    axis = call.axis(call.integer(1, "axis"), call.input().type.rank)
    op = RunningSum(axis, bool(call.option("Exclusive")), bool(call.option("Reverse")))
    return _sum_of_many(call, [call.input()], partial(call.emit, op))
