"""Elementwise operators that end in one rescale."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import INT8, INT32, UINT32, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import element_by_element
from mcugen.kernels.micro.scalar.scaling import Scaling, clamp, held
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.linear_sum import find_linear_sum
from mcugen.kernels.requantize.plain import multiply
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import Add, Mul
from mcugen.ops.rescale import Rescale

_UNROLLS = (1, 4)

Total: TypeAlias = Callable[[Function, list[Value]], Value]


def _rescaled(name: str, query: Query, rescale: Rescale, total: Total) -> Iterator[Candidate]:
    """`total` must know its own range, given those of the inputs."""
    if not query.has_small_integers or rescale.wide:
        return
    probe = Function(query.target, [], query.output.dtype)
    least, greatest = e.bounds(
        total(probe, [e.variable(f"x{i}", *limits(x.dtype)) for i, x in enumerate(query.inputs)])
    )
    if least < limits(INT32)[0] or greatest > limits(INT32)[1]:
        return
    scaling = Scaling(Sums.between(rescale, int(least), int(greatest)))

    def compute(c: Function, values: list[Value]) -> Value:
        finish = scaling.finisher(c, held(rescale.low, rescale.high))
        return finish(e.cast(UINT32, total(c, [e.cast(INT32, value) for value in values])))

    yield from element_by_element(name, query, compute, _UNROLLS)


@kernel(Add)
def add(op: Add, query: Query) -> Iterator[Candidate]:
    def total(c: Function, values: list[Value]) -> Value:
        a, b = (
            addend.sign * multiply(c, value - addend.zero_point, addend.multiplier, addend.shift, op.headroom)
            for addend, value in zip(op.addends, values, strict=True)
        )
        return a + b

    if query.output.dtype != INT8 or (linear := find_linear_sum(op)) is None:
        return _rescaled("add", query, op.rescale, total)

    def compute(c: Function, values: list[Value]) -> Value:
        a, b = (e.cast(INT32, value) * factor for value, factor in zip(values, linear.factors, strict=True))
        return e.cast(INT8, clamp((a + b + linear.offset) >> linear.right, held(op.rescale.low, op.rescale.high)))

    return element_by_element("weighted sum", query, compute, _UNROLLS)


@kernel(Mul)
def mul(op: Mul, query: Query) -> Iterator[Candidate]:
    first, second = op.zero_points
    return _rescaled("mul", query, op.rescale, lambda c, values: (values[0] - first) * (values[1] - second))


@kernel(Requantize)
def requantize(op: Requantize, query: Query) -> Iterator[Candidate]:
    return _rescaled("requantize", query, op.rescale, lambda c, values: values[0] - op.input_zero_point)
