"""Copies with strides on both sides."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest
from mcugen.kernels.registry import kernel
from mcugen.ops.strided_copy import StridedCopy
from mcugen.targets import Target


@kernel(StridedCopy)
def strided_copy(op: StridedCopy, node: Node, target: Target) -> Iterator[Candidate]:
    nests = [Nest.over(block.shape, [block.source.strides, block.target.strides]) for block in op.blocks]
    yield Candidate(
        "strided copy",
        "portable/strided_copy",
        cycles=9 * node.type.count,
        code_size=sum(24 + 28 * len(nest.loops) for nest in nests),
        context={"nests": nests},
    )
