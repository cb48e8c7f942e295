"""Float convolution in any layout, read in place."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.ops.float_linear import FloatConv2D
from mcugen.targets import Target


@kernel(FloatConv2D)
def float_direct(op: FloatConv2D, node: Node, target: Target) -> Iterator[Candidate]:
    geometry = Geometry.of(node)
    yield Candidate(
        "float direct",
        "portable/float_linear",
        cycles=14 * node.macs + (30 + 12 * op.window.taps) * node.type.count,
        code_size=400,
        context={"g": geometry},
        constants={"weights": op.weights, "bias": op.bias},
        overlaps=geometry.overlaps(ahead=1),
    )
