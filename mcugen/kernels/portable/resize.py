"""Bilinear resizing along any two axes."""

from collections.abc import Iterator

import numpy as np

from mcugen.ir import Array, Node, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.registry import kernel
from mcugen.ops.resize import WEIGHT_BITS, ResizeBilinear
from mcugen.targets import Target


def _narrowest(indices: Array) -> Array:
    return indices.astype(np.min_scalar_type(indices.max()))


@kernel(ResizeBilinear)
def bilinear(op: ResizeBilinear, node: Node, target: Target) -> Iterator[Candidate]:
    constants = {}
    for name, samples in zip("yx", op.samples, strict=True):
        constants[f"{name}_lower"], constants[f"{name}_upper"] = _narrowest(samples.lower), _narrowest(samples.upper)
        constants[f"{name}_weights"] = samples.weights if op.in_float else _narrowest(samples.weights)
    yield Candidate(
        "bilinear",
        "portable/resize",
        cycles=(400 if op.in_float else 22) * node.type.count,
        code_size=400 if target.has_long_multiply else 700,
        context={"strides": row_major_strides(node.inputs[0].type.shape), "bits": WEIGHT_BITS, "depth": 0},
        constants=constants,
    )
