"""Comparisons, booleans and selection."""

import numpy as np

from mcugen.frontend.call import ANY_TYPE, PLAIN, Call, converts
from mcugen.frontend.scaling import checked_multiplier, warn_of_other_quantization
from mcugen.ir import BOOL, INT8, INT16, Node, require
from mcugen.ops.elementwise import EVERY_INT8, Addend


def _ranks(call: Call) -> list[Node]:
    """Both inputs as small integers that are in the order of the values that the reference compares."""
    quants = call.quant(0), call.quant(1)
    scaled = [Addend(quant.zero_point, *checked_multiplier(quant.scale, 14)).apply(EVERY_INT8, 8) for quant in quants]
    levels = np.unique(scaled)
    tables = [
        (np.searchsorted(levels, values) - 128).astype(INT8 if levels.size <= 256 else INT16) for values in scaled
    ]
    return [call.lookup(table, call.input(index)) for index, table in enumerate(tables)]


@converts(
    *("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
    types=("int8", "uint8", *PLAIN, "bool"),
    options="broadcasting",
)
def compare(call: Call) -> Node:
    first, second = call.tensor(0), call.tensor(1)
    require(first.type == second.type, f"it compares {first.type} with {second.type}")
    is_scaled = call.input().type.dtype == INT8 and first.scales.size + second.scales.size
    operands = _ranks(call) if is_scaled else [call.input(0), call.input(1)]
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
