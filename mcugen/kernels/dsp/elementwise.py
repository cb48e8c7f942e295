"""ADD, SUB and MUL of int8 tensors."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from mcugen.fixedpoint import INT32_MAX, ints
from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest, broadcast_strides
from mcugen.kernels.pointwise import pointwise_overlaps, pointwise_rows
from mcugen.kernels.registry import kernel
from mcugen.ops.elementwise import EVERY_INT8, Add, Mul
from mcugen.targets import Feature, Target

_LARGEST_RIGHT_SHIFT = 22  # the zero point, shifted by this much, still fits beside the product
_NUDGES = (0, -1, 1)


def fit_line(op: Add) -> tuple[int, int, int, int] | None:
    """(p, q, offset, right) such that clamp((p * a + q * b + offset) >> right) is exact for all 65,536 pairs."""
    rescale = op.rescale
    exact = ints(op.evaluate(EVERY_INT8[:, None], EVERY_INT8[None, :]))
    to_output = float(rescale.multipliers[0]) * 2.0 ** (int(rescale.shifts[0]) - 31 + op.headroom)
    slopes = [addend.sign * addend.multiplier * 2.0 ** (addend.shift - 31) * to_output for addend in op.addends]
    right = 31 - int(256 * (abs(slopes[0]) + abs(slopes[1])) + 130).bit_length()
    above, below = exact > rescale.low, exact < rescale.high
    if right < 1 or not above.any() or not below.any():
        return None
    for nudges in product(_NUDGES, repeat=2):
        p, q = (round(slope * 2**right) + nudge for slope, nudge in zip(slopes, nudges, strict=True))
        sums = p * ints(EVERY_INT8)[:, None] + q * ints(EVERY_INT8)
        gaps = (exact << right) - sums
        offset = int(gaps[above].max())
        if offset < gaps[below].min() + (1 << right) and np.abs(sums + offset).max() <= INT32_MAX:
            return p, q, offset, right
    return None


@kernel(Add, Mul, needs=Feature.DSP)
def arithmetic(op: Add | Mul, node: Node, target: Target) -> Iterator[Candidate]:
    if any(tensor.type.dtype != INT8 for tensor in (node, *node.inputs)):
        return
    line = fit_line(op) if isinstance(op, Add) else None
    if not line and not -_LARGEST_RIGHT_SHIFT <= op.rescale.shifts[0] <= (0 if isinstance(op, Add) else 13):
        return
    nest = Nest.over(node.type.shape, [broadcast_strides(tensor.type) for tensor in (*node.inputs, node)])
    instructions = 8 if line else 12 if isinstance(op, Mul) else 18
    rows = pointwise_rows(node)
    for unroll in (False, True):
        yield Candidate(
            "add by a line" if line else f"{op.name.lower()} smmlar",
            "dsp/arithmetic",
            cycles=(instructions + (1.5 if unroll else 4)) * node.type.count,
            code_size=24 + 20 * len(nest.loops) + instructions * (19 if unroll else 3),
            context={"nest": nest, "rows": rows, "line": line, "unroll": unroll},
            overlaps=pointwise_overlaps(node),
            rows=rows,
        )
