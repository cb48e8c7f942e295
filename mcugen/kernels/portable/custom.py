"""Calls the user's function, with a description of each tensor."""

from collections.abc import Iterator, Sequence

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32, INT32, Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.custom import Custom, Operand
from mcugen.targets import Feature

_NULL = e.Expr("NULL")


@kernel(Custom, tuned_for=Feature.NONE)
def custom(op: Custom, query: Query) -> Iterator[Candidate]:
    def write(c: Function) -> None:
        def table(name: str, values: Array) -> Value:
            return c.constant(name, values).address if values.size else _NULL

        def describe(side: str, operands: Sequence[Operand]) -> Value:
            rows: list[Sequence[Value]] = [
                (
                    table(f"{side}{index}_shape", np.array(each.type.shape, INT32)),
                    each.type.rank,
                    each.type.count,
                    e.literal(each.scales[0] if each.scales.size else 0, FLOAT32),
                    each.zero_point,
                    table(f"{side}{index}_scales", each.scales) if each.scales.size > 1 else _NULL,
                    each.channel_axis,
                )
                for index, each in enumerate(operands)
            ]
            return c.structures(f"{op.function.model}_tensor_t", f"{side}s", rows) if rows else _NULL

        tensors = (pointer.address for pointer in (*c.inputs, *c.outputs))
        facts = describe("input", op.inputs), describe("output", op.outputs)
        options = table("options", op.options), op.options.size
        call = e.call(op.function.name, *tensors, *facts, *options, operations=4 + len(op.inputs + op.outputs))
        c.fail_if(status := c.let("status", call), status)

    yield Candidate("your own function", query, write)
