"""Comparisons, booleans and selection."""

from fractions import Fraction

import numpy as np

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.scaling import checked_multiplier, warn_of_other_quantization
from mcugen.ir import BOOL, INT8, INT16, Node, require
from mcugen.ops.arithmetic import ScaledComparison
from mcugen.ops.elementwise import EVERY_INT8, Addend

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_DECISIVE_RATIO = Fraction(1 << 16)  # of two scales, at which one step of int16 outweighs the other's whole range


def _ranks(call: Call) -> list[Node]:
    """Both inputs as small integers that are in the order of the values that the reference compares."""
    quants = call.quant(0), call.quant(1)
    scaled = [Addend(quant.zero_point, *checked_multiplier(quant.scale, 14)).apply(EVERY_INT8, 8) for quant in quants]
    levels = np.unique(scaled)
    tables = [
        (np.searchsorted(levels, values) - 128).astype(INT8 if levels.size <= 256 else INT16) for values in scaled
    ]
    return [call.lookup(table, call.input(index)) for index, table in enumerate(tables)]


def _by_real_values(call: Call) -> ScaledComparison:
    """Exact, since the ratio of two float32 scales is one of small integers."""
    a, b = call.quant(0), call.quant(1)
    ratio = min(max(Fraction(a.scale) / Fraction(b.scale), 1 / _DECISIVE_RATIO), _DECISIVE_RATIO)
    left, right = ratio.as_integer_ratio()
    return ScaledComparison(call.operator.name.lower(), (left, right), left * a.zero_point - right * b.zero_point)


@converts(*COMPARISONS, types=ANY_TYPE, options="broadcasting; int16 by its real values")
def compare(call: Call) -> Node:
    first, second = call.tensor(0), call.tensor(1)
    require(first.type == second.type, f"it compares {first.type} with {second.type}")
    operands, is_scaled = [call.input(0), call.input(1)], first.scales.size + second.scales.size
    if is_scaled and operands[0].type.dtype == INT8:
        operands = _ranks(call)
    elif is_scaled and first.type == "int16" and call.quant(0) != call.quant(1):
        return call.elementwise(_by_real_values(call), *operands)
    return call.formula(call.operator.name.lower(), *operands)


@converts("LOGICAL_AND", "LOGICAL_OR", types=("bool",), options="broadcasting")
def connective(call: Call) -> Node:
    call.same_type(0, 1)
    return call.formula(call.operator.name.lower(), call.input(0), call.input(1))


@converts("LOGICAL_NOT", types=("bool",))
def logical_not(call: Call) -> Node:
    return call.formula("logical_not", call.input())


@converts("SELECT", "SELECT_V2", types=ANY_TYPE, typed_input=1, options="broadcasting")
def select(call: Call) -> Node:
    call.same_type(1, 2)
    warn_of_other_quantization(call, 1, 2)
    condition, chosen = call.input(0), call.input(1)
    require(condition.type.dtype == BOOL, f"its condition is {call.tensor(0).type}, not bool")
    if call.operator.name == "SELECT" and condition.type.rank == 1:  # the older operator picks along the first axis
        condition = call.reshape(condition, condition.type.shape + (1,) * (chosen.type.rank - 1))
    return call.formula("select", condition, chosen, call.input(2))
