"""Elementwise operators. Each has a template of its own name that extends portable/elementwise."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.elementwise import Elementwise, Lookup
from mcugen.targets import Target


@kernel(Elementwise)
def elementwise(op: Elementwise, node: Node, target: Target) -> Iterator[Candidate]:
    strides = [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)]
    nest, rows = Nest.over(node.type.shape, strides), pointwise_rows(node)
    yield Candidate(
        op.name.lower(),
        f"portable/elementwise/{op.name}",
        cycles=(9 if isinstance(op, Lookup) else 25 * len(node.inputs)) * node.type.count,
        code_size=(20 if isinstance(op, Lookup) else 90) * len(node.inputs) + 24 * len(nest.loops),
        context={"nest": nest, "rows": rows},
        constants=op.tables,
        overlaps=pointwise_overlaps(node),
        rows=rows,
    )
