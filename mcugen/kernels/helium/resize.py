"""Bilinear resizing of int8 tensors, with a pixel's channels in the lanes."""

from collections.abc import Iterator
from dataclasses import replace

from mcugen.asm.helium import WORD_LANES, Helium
from mcugen.asm.routine import Kind
from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.portable import resize
from mcugen.kernels.registry import kernel
from mcugen.ops.resize import WEIGHT_BITS, ResizeBilinear
from mcugen.targets import Feature, Target

_CORNERS = 4
_PIXEL_INSTRUCTIONS = 20  # to find the corners and their weights


@kernel(ResizeBilinear, needs=Feature.HELIUM)
def bilinear(op: ResizeBilinear, node: Node, target: Target) -> Iterator[Candidate]:
    depth = node.type.shape[-1]
    if node.type.dtype != INT8 or op.in_float or node.type.rank - 1 in op.axes or depth < 3:
        return
    b = Helium(f"Blends four pixels of {depth} channels.")
    corners = [b.argument(f"corner{index}", Kind.SOURCE) for index in range(_CORNERS)]
    output, weights = (
        b.argument("output", Kind.DESTINATION),
        [b.argument(f"weight{index}") for index in range(_CORNERS)],
    )
    total, values, one = b.vector("total"), b.vector("values"), b.scalar("one", 1)
    with b.over_lanes(depth, 4, depth):
        for corner, weight in zip(corners, weights, strict=True):
            b.vload(values, corner, 4)
            b.advance(corner, WORD_LANES)
            if corner == corners[0]:
                b.lanewise("vmul", total, values, weight)
            else:
                b.fused("vmla", total, values, weight)
        b.divide(total, 2 * WEIGHT_BITS, one)
        b.vstore(total, output, 4)
        b.advance(output, WORD_LANES)
    (plain,) = resize.bilinear(op, node, target)
    yield replace(
        plain,
        kernel="helium bilinear",
        cycles=node.type.count // depth * (b.call_cycles + _PIXEL_INSTRUCTIONS),
        context={**plain.context, "depth": depth},
        routines={"blend": b},
    )
