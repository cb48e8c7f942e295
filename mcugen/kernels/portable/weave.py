"""Copies with strides on both sides."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest
from mcugen.kernels.registry import kernel
from mcugen.ops.weave import Weave
from mcugen.targets import Target


@kernel(Weave)
def weave(op: Weave, node: Node, target: Target) -> Iterator[Candidate]:
    nests = [Nest.over(strand.shape, [strand.source.strides, strand.target.strides]) for strand in op.strands]
    yield Candidate(
        "weave",
        "portable/weave",
        cycles=9 * node.type.count,
        code_size=sum(24 + 28 * len(nest.loops) for nest in nests),
        context={"nests": nests},
    )
