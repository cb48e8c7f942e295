"""Reductions over any axes."""

from collections.abc import Iterator

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.ir import INT32, UINT32, TensorType, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import Compute
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.portable.formulas import formula
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import requantize
from mcugen.memory import Overlap
from mcugen.ops.reduce import Accumulate, ArgExtreme, RunningSum, Sum


def reduction(
    name: str, query: Query, op: Sum | Accumulate, terms: TensorType, term: Compute, unroll: int = 1
) -> Candidate:
    """`term` makes an element of `terms` from one of each input. The loop through neighbouring inputs is unrolled."""
    strides = [broadcast_strides(tensor) for tensor in (*query.inputs, query.output)]
    outer = Nest.over(query.output.shape, strides)
    inner = Nest.over(tuple(size if axis in op.axes else 1 for axis, size in enumerate(terms.shape)), strides)
    along_terms = inner.inner.strides[0] == 1
    dtype = UINT32 if isinstance(op, Sum) else terms.dtype
    start = -op.input_zero_point * op.terms(terms) if isinstance(op, Sum) else op.neutral(dtype)

    def combine(total: Value, value: Value) -> Value:
        return total + e.cast(UINT32, value) if isinstance(op, Sum) else formula(op.function, dtype, value, total)

    def write(c: Function) -> None:
        for lanes in outer.batches(c, 1 if along_terms else unroll):
            totals = [c.variable("total", e.literal(start, dtype), dtype) for _ in lanes]
            for steps in inner.batches(c, 2 * unroll if along_terms and unroll > 1 else 1, "k"):
                for total, lane in zip(totals, lanes, strict=True):
                    for step in steps:
                        values = [c.let("a", x[i + k], x.dtype) for x, i, k in zip(c.inputs, lane, step, strict=False)]
                        c.assign(total, combine(total, term(c, values)))
            for total, lane in zip(totals, lanes, strict=True):
                result = requantize(c, op.rescale, e.cast(INT32, total)) if isinstance(op, Sum) else total
                c.assign(c.output[lane[-1]], result)

    return Candidate(name, query, write)


@kernel(Sum, Accumulate)
def reduce(op: Sum | Accumulate, query: Query) -> Iterator[Candidate]:
    name = "sum" if isinstance(op, Sum) else op.function
    for unroll in (1, 4):
        yield reduction(name, query, op, query.inputs[0], lambda c, values: values[0], unroll)


@kernel(ArgExtreme)
def arg_extreme(op: ArgExtreme, query: Query) -> Iterator[Candidate]:
    source = query.inputs[0]
    results = Nest.over(query.output.shape, [broadcast_strides(source), broadcast_strides(query.output)])

    def write(c: Function) -> None:
        with results.walk(c) as (start, place):
            extreme, position = c.variable("extreme", c.inputs[0][start], source.dtype), c.variable("position", 0)
            with c.loop("k", op.terms(source), start=1) as k:
                value = c.let("value", c.inputs[0][start + k * broadcast_strides(source)[op.axes[0]]], source.dtype)
                with c.when(e.code("{} > {}" if op.largest else "{} < {}", value, extreme), 0.2):
                    c.assign(extreme, value)
                    c.assign(position, k)
            c.assign(c.output[place], position)

    yield Candidate("argmax" if op.largest else "argmin", query, write)


@kernel(RunningSum)
def running_sum(op: RunningSum, query: Query) -> Iterator[Candidate]:
    shape, dtype = query.output.shape, query.output.dtype
    strides, length = row_major_strides(shape), shape[op.axis]

    def write(c: Function) -> None:
        with Nest.over((*shape[: op.axis], 1, *shape[op.axis + 1 :]), [strides]).walk(c) as (start,):
            total = c.variable("sum", e.literal(0, dtype), dtype)
            with c.loop("k", length) as k:
                place = c.let("place", start + (length - 1 - k if op.reverse else k) * strides[op.axis])
                before, term = c.let("before", total, dtype), c.let("term", c.inputs[0][place], dtype)
                c.assign(total, formula("add", dtype, before, term))
                c.assign(c.output[place], before if op.exclusive else total)

    yield Candidate("running sum", query, write, {0: Overlap(0)} if strides[op.axis] == 1 and not op.reverse else {})
