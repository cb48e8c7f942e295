"""Elementwise operators. Each but Lookup has a template of its own name that extends portable/elementwise."""

from collections.abc import Iterator

from mcugen.ir import FLOAT32, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.arithmetic import Div
from mcugen.ops.elementwise import Elementwise, FlipSign, Lookup
from mcugen.ops.formula import Cast, Formula
from mcugen.targets import Target


def _cost(op: Elementwise, node: Node) -> tuple[int, int]:
    """Cycles for each element, and bytes of code."""
    if isinstance(op, Div):
        return 130, 480
    if any(tensor.type.dtype == FLOAT32 for tensor in (node, *node.inputs)):
        return 60, 120
    if isinstance(op, Formula | Cast | FlipSign):
        return 12, 50
    return 22 * len(node.inputs), 90 * len(node.inputs)


@kernel(Elementwise)
def elementwise(op: Elementwise, node: Node, target: Target) -> Iterator[Candidate]:
    if isinstance(op, Lookup):
        return
    strides = [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)]
    nest, rows, (cycles, size) = Nest.over(node.type.shape, strides), pointwise_rows(node), _cost(op, node)
    yield Candidate(
        op.function if isinstance(op, Formula) else op.name.lower(),
        f"portable/elementwise/{op.name}",
        cycles=cycles * node.type.count,
        code_size=size + 24 * len(nest.loops),
        context={"nest": nest, "rows": rows},
        constants=op.tables,
        overlaps=pointwise_overlaps(node),
        rows=rows,
    )


@kernel(Lookup)
def lookup(op: Lookup, node: Node, target: Target) -> Iterator[Candidate]:
    rows = pointwise_rows(node)
    for lanes in (1, 8) if node.type.count >= 8 else (1,):
        yield Candidate(
            "lookup",
            "portable/lookup",
            cycles=(5 + 5 / lanes) * node.type.count,
            code_size=40 + 14 * lanes,
            context={"lanes": lanes, "rows": rows},
            constants=op.tables,
            overlaps=pointwise_overlaps(node),
            rows=rows,
        )
