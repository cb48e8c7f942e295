"""Elementwise operators, alone or in a float expression."""

from collections.abc import Iterator

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32, INT8, INT32, TensorType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import element_by_element, nest_of, run_by_run
from mcugen.kernels.portable.arithmetic import element
from mcugen.kernels.portable.formulas import rounded
from mcugen.kernels.portable.reduce import reduction
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.linear_sum import find_linear_sum
from mcugen.kernels.requantize.plain import clamp
from mcugen.ops.arithmetic import Prelu, SquaredDifference
from mcugen.ops.audio import ChannelStep
from mcugen.ops.convert import Requantize
from mcugen.ops.elementwise import EVERY_INT8, Add, Elementwise, FlipSign, Lookup, Mul
from mcugen.ops.expression import FloatExpression
from mcugen.ops.formula import Formula
from mcugen.targets import Feature

_MOST_TABLES = 128
_UNROLLS = (1, 4)
_RESCALING = (Add, Mul, Prelu, Requantize, SquaredDifference)
_TRIVIAL = (Lookup, FlipSign)


def _plain(op: Elementwise, query: Query, unrolls: tuple[int, ...]) -> Iterator[Candidate]:
    name, types = op.function if isinstance(op, Formula) else op.name.lower(), [x.dtype for x in query.inputs]
    return element_by_element(name, query, lambda c, values: element(op, c, values, types), unrolls)


@kernel(Elementwise)
def any_function(op: Elementwise, query: Query) -> Iterator[Candidate]:
    if not isinstance(op, (*_RESCALING, *_TRIVIAL, ChannelStep)):
        yield from _plain(op, query, (1,))


@kernel(*_TRIVIAL, tuned_for=Feature.NONE)
def trivial(op: Elementwise, query: Query) -> Iterator[Candidate]:
    return _plain(op, query, _UNROLLS)


@kernel(*_RESCALING, tuned_for=Feature.THUMB1)
def rescaling(op: Elementwise, query: Query) -> Iterator[Candidate]:
    if not isinstance(op, Add) or query.output.dtype != INT8 or (linear := find_linear_sum(op)) is None:
        return _plain(op, query, _UNROLLS if query.target.has(Feature.DSP) else (1,))

    def compute(c: Function, values: list[Value]) -> Value:
        a, b = (e.cast(INT32, value) * factor for value, factor in zip(values, linear.factors, strict=True))
        return e.cast(INT8, clamp(c, (a + b + linear.offset) >> linear.right, op.rescale.low, op.rescale.high))

    return element_by_element("weighted sum", query, compute, _UNROLLS if query.target.has_long_multiply else (1,))


@kernel(Elementwise, tuned_for=Feature.NONE)
def channel_tables(op: Elementwise, query: Query) -> Iterator[Candidate]:
    """For an int8 tensor and a constant with few elements: each of those gets a table of all results."""
    variable = next((index for index, constant in enumerate(query.constants) if constant is None), 0)
    if len(query.inputs) != 2 or query.inputs[variable] != TensorType(query.output.shape, INT8):
        return
    if (other := query.constants[1 - variable]) is None or other.value.size > _MOST_TABLES:
        return
    operands = [EVERY_INT8[None, :], other.value.reshape(-1, 1)]
    tables, inner = op.evaluate(*(operands[::-1] if variable else operands)), nest_of(query).inner

    def body(c: Function, places: list[Pointer], length: Value) -> None:
        centre = c.constant("tables", tables).scattered() + (places[1 - variable].offset * 256 + 128)
        for indices in c.batches("i", length, 4 if inner.length >= 4 else 1):
            values = [c.let("a", places[variable][index], INT8) for index in indices]
            for index, value in zip(indices, values, strict=True):
                c.assign(places[-1][index], centre[index * (256 * inner.strides[1 - variable]) + value])

    yield run_by_run("channel tables", query, body, baked=1 - variable)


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

    name, unrolls = "float expression", _UNROLLS if query.target.has(Feature.FPU) else (1,)
    if op.reduction:
        yield reduction(name, query, op.reduction, types[-1], compute)
    else:
        yield from element_by_element(name, query, compute, unrolls)
