"""Resource variables. They leave no node: reading one gives the value that was last assigned."""

import math

from mcugen.frontend.call import ANY_TYPE, Call, converts
from mcugen.frontend.context import context_of
from mcugen.ir import Node


@converts("VAR_HANDLE", types=(), options="becomes state")
def var_handle(call: Call) -> tuple[()]:
    return ()


@converts("READ_VARIABLE", types=(), options="any type; a variable that no run assigns is a constant")
def read_variable(call: Call) -> Node:
    variables = context_of(call).variables
    value = variables.read(variables.resource(call.tensor(0)))
    return call.reshape(value, call.output.shape) if math.prod(call.output.shape) == value.type.count else value


@converts("ASSIGN_VARIABLE", types=ANY_TYPE, typed_input=1)
def assign_variable(call: Call) -> tuple[()]:
    variables = context_of(call).variables
    variables.write(variables.resource(call.tensor(0)), call.input(1))
    return ()


@converts("CALL_ONCE", types=(), options="gives the values that a reset restores")
def call_once(call: Call) -> tuple[()]:
    context_of(call).run_initializer(call, call.option("InitSubgraphIndex"))
    return ()
