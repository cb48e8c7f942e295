"""Pools in any layout."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.ops.pool import AveragePool2D, Pool2D
from mcugen.targets import Target


@kernel(Pool2D)
def pool(op: Pool2D, node: Node, target: Target) -> Iterator[Candidate]:
    geometry = Geometry.of(node)
    yield Candidate(
        "pool",
        "portable/pool",
        cycles=(20 + 9 * op.window.taps) * node.type.count,
        code_size=260,
        context={"g": geometry, "average": isinstance(op, AveragePool2D)},
        overlaps=geometry.overlaps(ahead=1),
        rows=geometry.rows(),
    )
