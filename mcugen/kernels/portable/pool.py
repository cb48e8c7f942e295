"""Pools in any layout."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import largest_divisor
from mcugen.kernels.registry import kernel
from mcugen.ops.pool import AveragePool2D, Pool2D
from mcugen.targets import Target

_MOST_LANES = 4  # channels that share a walk through the window


@kernel(Pool2D)
def pool(op: Pool2D, node: Node, target: Target) -> Iterator[Candidate]:
    geometry = Geometry.of(node)
    for lanes in dict.fromkeys((1, largest_divisor(geometry.output.size.c, _MOST_LANES))):
        yield Candidate(
            "pool",
            "portable/pool",
            cycles=(8 + 12 / lanes + (4 + 5 / lanes) * op.window.taps) * node.type.count,
            code_size=190 + (70 if target.has_long_multiply else 110) * lanes,
            context={"g": geometry, "average": isinstance(op, AveragePool2D), "lanes": lanes},
            overlaps=geometry.overlaps(ahead=1),
            rows=geometry.rows(),
        )
