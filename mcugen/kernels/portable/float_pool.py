"""Pools in a float island, in any layout."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.ops.pool import FloatPool2D
from mcugen.targets import Target


@kernel(FloatPool2D)
def float_pool(op: FloatPool2D, node: Node, target: Target) -> Iterator[Candidate]:
    cycles = 60 * (1 + op.window.taps) * node.type.count
    yield Candidate("float_pool", "portable/float_pool", cycles, code_size=300, context={"g": Geometry.of(node)})
