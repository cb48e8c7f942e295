"""Operators on each vector. Each has a template of its own name that extends portable/normalize."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.normalize import Normalize
from mcugen.targets import Target


@kernel(Normalize)
def normalize(op: Normalize, node: Node, target: Target) -> Iterator[Candidate]:
    depth = node.type.shape[-1]
    yield Candidate(
        op.name.lower(),
        f"portable/normalize/{op.name}",
        cycles=(50 + 200 / depth) * node.type.count,
        code_size=700,
        context={"depth": depth},
        constants=op.tables,
        overlaps={0: Overlap(0)},
    )
