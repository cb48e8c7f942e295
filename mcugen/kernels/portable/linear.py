"""Convolution and dense layers in any layout, read in place."""

from collections.abc import Iterator

import numpy as np

from mcugen.fixedpoint import wrap32
from mcugen.ir import Array, Node, TensorType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry, Image
from mcugen.kernels.loops import largest_divisor
from mcugen.kernels.registry import kernel
from mcugen.kernels.sums import sums_fit_a_word
from mcugen.ops.linear import Conv2D, Dense
from mcugen.ops.rescale import Rescale
from mcugen.ops.window import permutation
from mcugen.targets import Target

_MOST_LANES = 4


def rescale_constants(rescale: Rescale) -> dict[str, Array]:
    """The tables that the templates' `rescale` macro reads for a channel."""
    if rescale.is_uniform:
        return {}
    return {"multipliers": rescale.multipliers.astype(np.int32), "shifts": rescale.shifts.astype(np.int8)}


@kernel(Conv2D, Dense, writes_blocks=True)
def direct(op: Conv2D | Dense, node: Node, target: Target) -> Iterator[Candidate]:
    filters, geometry = op.filters, Geometry.of(node)
    groups, layout = (op.groups, op.kernel_layout or "OHWI") if isinstance(op, Conv2D) else (1, "OHWI")
    weights = filters.weights.reshape(filters.count, *geometry.window.size, -1).transpose(permutation("OHWI", layout))
    packed = Image.of(TensorType(weights.shape, weights.dtype), layout.replace("O", "N").replace("I", "C"))
    bias = filters.bias if filters.rescale.wide else wrap32(filters.bias).astype(np.int32)
    # Neighbouring channels are summed together, if they read the same inputs or each has a group of its own.
    per_group, depth = geometry.output.size.c // groups, packed.size.c
    for lanes in dict.fromkeys((1, largest_divisor(per_group if per_group > 1 else groups, _MOST_LANES))):
        yield Candidate(
            "direct",
            "portable/linear",
            cycles=(4 + 5 / lanes) * node.macs + (45 + 12 * geometry.window.taps / lanes) * node.type.count,
            code_size=240 + (120 if target.has_long_multiply else 300) * lanes,
            context={
                "g": geometry,
                "weights": packed,
                "groups": groups,
                "lanes": lanes,
                "lane_step": depth * geometry.input.stride.c if per_group == 1 < groups else 0,
                "sum_bits": 64 if filters.rescale.wide and not sums_fit_a_word(filters.matrix) else 32,
            },
            constants={"weights": weights, "bias": bias, **rescale_constants(filters.rescale)},
            overlaps=geometry.overlaps(ahead=1),
            rows=geometry.rows(),
        )
