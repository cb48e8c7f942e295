"""Operators on each vector. Each has a template of its own name that extends portable/vectors."""

from collections.abc import Iterator

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.registry import kernel
from mcugen.kernels.vectors import Vectors
from mcugen.ops.normalize import Normalize
from mcugen.targets import Target


@kernel(Normalize)
def normalize(op: Normalize, node: Node, target: Target) -> Iterator[Candidate]:
    vectors = Vectors.of(op, node)
    yield Candidate(
        op.name.lower(),
        f"portable/normalize/{op.name}",
        cycles=(50 + 200 / vectors.depth) * node.type.count,
        code_size=700,
        context={"vectors": vectors},
        constants=op.tables,
        overlaps=vectors.overlaps,
    )
