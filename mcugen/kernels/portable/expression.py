"""A float expression, element by element."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.elementwise import Lookup
from mcugen.ops.expression import FloatExpression
from mcugen.targets import Target


@kernel(FloatExpression)
def expression(op: FloatExpression, node: Node, target: Target) -> Iterator[Candidate]:
    inputs = [source.type for source in node.inputs]
    types, axes = op.types(*inputs), op.reduction.axes if op.reduction else ()
    strides = list(map(broadcast_strides, (*inputs, node.type)))
    outer = Nest.over(node.type.shape, strides)
    inner = Nest.over(tuple(size if axis in axes else 1 for axis, size in enumerate(types[-1].shape)), strides, "k")
    rows, steps = None if op.reduction else pointwise_rows(node), len(op.terms) + bool(op.reduction)
    yield Candidate(
        "float expression",
        "portable/expression",
        cycles=40 * steps * types[-1].count,
        code_size=(60 + 60 * steps) * (1 if target.has_long_multiply else 2) + 24 * len(outer.loops + inner.loops),
        context={"outer": outer, "inner": inner, "rows": rows, "types": types},
        constants={
            f"table{index}": term.op.table
            for index, term in enumerate(op.terms, len(inputs))
            if isinstance(term.op, Lookup)
        },
        overlaps={} if op.reduction else pointwise_overlaps(node),
        rows=rows,
    )
