"""ADD, SUB and MUL of int8 tensors, with no long multiply. Compilers do well enough with loops this simple."""

from collections.abc import Iterator

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import INT8
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import element_by_element
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.linear_sum import find_linear_sum
from mcugen.kernels.requantize.plain import UINT32, clamp, requantize
from mcugen.kernels.requantize.staircase import FRACTION_BITS, Staircase, staircase
from mcugen.ops.elementwise import EVERY_INT8, Add, Mul


def _is_int8(query: Query) -> bool:
    return all(tensor.dtype == INT8 for tensor in (query.output, *query.inputs))


@kernel(Add)
def add(op: Add, query: Query) -> Iterator[Candidate]:
    def by_formula(c: Function, values: list[Value]) -> Value:
        assert line
        total = c.let("sum", (values[0] * line.factors[0] + values[1] * line.factors[1] + line.offset) >> line.right)
        return e.cast(INT8, clamp(c, total, op.rescale.low, op.rescale.high))

    def by_tables(c: Function, values: list[Value]) -> Value:
        """The addend with the larger scale is a multiple of its input, and needs none."""
        total: Value = 0
        for index, (addend, value) in enumerate(zip(op.addends, values, strict=True)):
            terms = addend.apply(EVERY_INT8, op.headroom).astype(np.int32)
            if np.ptp(np.diff(terms)):
                total += e.within(c.constant(f"terms{index}", terms)[value + 128], int(terms.min()), int(terms.max()))
            else:
                total += value * int(terms[1] - terms[0]) + int(terms[128])
        return requantize(c, op.rescale, total)

    if not _is_int8(query):
        return
    if line := find_linear_sum(op):
        yield from element_by_element("add by one formula", query, by_formula)
    else:
        yield from element_by_element("add by tables", query, by_tables)


@kernel(Mul)
def mul(op: Mul, query: Query) -> Iterator[Candidate]:
    corners = np.outer(*(np.array([-128, 127]) - zero_point for zero_point in op.zero_points))
    if not _is_int8(query) or not (plan := staircase(Sums.between(op.rescale, corners.min(), corners.max()))):
        return
    form, word = plan.requantizer, {name: e.literal(values[0], UINT32) for name, values in plan.operands.items()}
    assert isinstance(form, Staircase)

    def compute(c: Function, values: list[Value]) -> Value:
        a, b = (value - zero_point for value, zero_point in zip(values, op.zero_points, strict=True))
        above = c.let("above", e.cast(UINT32, a * b + int(plan.starts[0])), UINT32)
        line = c.let("line", above * word["coarse"] + (above * word["fine"] >> form.fine_bits) + word["offset"], UINT32)
        if form.has_negatives:
            line += e.choose(e.code("{} < {}", line, word["offset"]), word["adjustment"], 0)
        inside = (line >> FRACTION_BITS) + form.zero_point * form.has_negatives
        outside = e.choose(above >> 31, form.low, form.high)
        return e.choose(e.code("{} < {}", above, word["span"]), e.cast(INT8, inside), e.cast(INT8, outside))

    yield from element_by_element("mul by staircase", query, compute)
