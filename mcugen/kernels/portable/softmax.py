"""Softmax through a table of exponentials."""

from collections.abc import Iterator

import numpy as np

from mcugen.ir import Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.registry import kernel
from mcugen.kernels.vectors import Vectors
from mcugen.ops.softmax import SUM_INTEGER_BITS, Softmax
from mcugen.targets import Target


@kernel(Softmax)
def softmax(op: Softmax, node: Node, target: Target) -> Iterator[Candidate]:
    vectors = Vectors.of(op, node)
    # From here on an exponential adds nothing to the sum and gives the lowest output, as 0 does.
    length = min(int(np.flatnonzero(op.exponentials >> (SUM_INTEGER_BITS - 1))[-1]) + 2, 256)
    yield Candidate(
        "softmax",
        "portable/softmax",
        cycles=(45 + 110 / vectors.depth) * node.type.count * (1 if target.has_long_multiply else 2.5),
        code_size=(200 if target.has_long_multiply else 420) + 24 * len(vectors.starts.loops[1:]),
        context={"vectors": vectors, "last": length - 1, "bits": SUM_INTEGER_BITS},
        constants={"exponentials": op.exponentials[:length].astype(np.int32)},
        overlaps=vectors.overlaps,
    )
