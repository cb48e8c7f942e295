"""Pools and means of int8 tensors, four channels at a time."""

import math
from collections.abc import Iterator

from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.ops.pool import AveragePool2D, Pool2D
from mcugen.ops.reduce import Sum
from mcugen.targets import Feature, Target

_LANE_TERMS = 256  # int8 values that a 16-bit lane can sum


@kernel(Pool2D, needs=Feature.DSP)
def pool(op: Pool2D, node: Node, target: Target) -> Iterator[Candidate]:
    g, average = Geometry.of(node), isinstance(op, AveragePool2D)
    if node.type.dtype != INT8 or not g.is_nhwc or g.input.size.c < 4 or g.window.size[1] > _LANE_TERMS:
        return
    yield Candidate(
        "pool words",
        "dsp/pool",
        cycles=g.output.pixels * (20 + math.ceil(g.input.size.c / 4) * (8 * g.window.taps + (70 if average else 12))),
        code_size=(200 if average else 130) + 50 * (g.clips(0) or g.clips(1)),
        context={"g": g, "average": average, "by_rows": g.window.taps > _LANE_TERMS},
        overlaps=g.overlaps(ahead=1),
        rows=g.rows(),
    )


@kernel(Sum, needs=Feature.DSP)
def mean(op: Sum, node: Node, target: Target) -> Iterator[Candidate]:
    source = node.inputs[0].type
    reduced = [axis for axis in op.axes if source.shape[axis] > 1]
    if source.dtype != INT8 or not reduced or op.rescale.wide:
        return
    terms, depth = op.terms(source), math.prod(source.shape[reduced[-1] + 1 :])
    if math.prod(source.shape[reduced[0] :]) != terms * depth or depth < 4 or terms >= 2**22:
        return
    yield Candidate(
        "sum words",
        "dsp/sum",
        cycles=2 * source.count + 30 * node.type.count,
        code_size=200,
        context={"outer": node.type.count // depth, "terms": terms, "depth": depth, "most": _LANE_TERMS},
    )
