"""Reductions. Each operator has a template of its own name that extends portable/reduce."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.registry import kernel
from mcugen.ops.reduce import Reduce
from mcugen.targets import Target


@kernel(Reduce)
def reduce(op: Reduce, node: Node, target: Target) -> Iterator[Candidate]:
    source = node.inputs[0].type
    strides = broadcast_strides(source)
    reduced = tuple(size if axis in op.axes else 1 for axis, size in enumerate(source.shape))
    yield Candidate(
        op.name.lower(),
        f"portable/reduce/{op.name}",
        cycles=8 * source.count + 35 * node.type.count,
        code_size=140,
        context={
            "outer": Nest.over(node.type.shape, [strides, broadcast_strides(node.type)]),
            "inner": Nest.over(reduced, [strides], "k"),
            "terms": op.terms(source),
        },
    )
