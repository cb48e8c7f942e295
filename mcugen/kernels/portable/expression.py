"""A float expression, element by element."""

from collections.abc import Iterator

from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import element_by_element
from mcugen.kernels.portable.arithmetic import element
from mcugen.kernels.portable.formulas import rounded
from mcugen.kernels.portable.reduce import accumulating, reduction
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.elementwise import Lookup
from mcugen.ops.expression import FloatExpression
from mcugen.targets import Feature


@kernel(FloatExpression, tuned_for=Feature.FPU)
def expression(op: FloatExpression, query: Query) -> Iterator[Candidate]:
    types = op.types(*query.inputs)

    def compute(c: Function, inputs: list[Value]) -> Value:
        values = list(inputs)
        for term, result in zip(op.terms, types[len(inputs) :], strict=True):
            value = element(term.op, c, [values[i] for i in term.operands], [types[i].dtype for i in term.operands])
            may_fuse = result.dtype == FLOAT32 and not isinstance(term.op, Lookup)
            name = f"term{len(values) - len(inputs)}"
            values.append(c.let(name, rounded(value) if may_fuse else value, result.dtype))
        return values[-1]

    name, unrolls = "float expression", (1, 4) if query.target.has(Feature.FPU) else (1,)
    if op.reduction:
        yield reduction(name, query, op.reduction, types[-1], accumulating(op.reduction, FLOAT32), compute)
    else:
        yield from element_by_element(name, query, compute, unrolls)
