"""Convolution and dense layers: chooses the microkernels to offer."""

from collections.abc import Iterator

from mcugen.ir import INT8
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.gemm import Microkernel, Product, gemm, is_thin
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.micro.thumb.int16 import in_pieces
from mcugen.kernels.micro.thumb.lanes import lanes
from mcugen.kernels.micro.thumb.outputs import ways_out
from mcugen.kernels.micro.thumb.pairs import SHORT_UNROLL, pairs
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear

_PAIRS_UNROLLS = (8, 3)  # words of weights; the second is as far as a conditional branch reaches
_LANES_UNROLLS = (6, 2)  # pairs of inputs; with more, a loop could outgrow any branch


@kernel(Linear)
def matrix_multiply(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if op.kernel_layout or (is_thin(op) and g.always_reads):
        return
    ways, can_pair = ways_out(query, Sums.of(filters, g.input.dtype)), g.input.dtype == filters.weights.dtype == INT8

    def blocks(pixels: int) -> list[int]:
        return [block for block in (4, 2) if ways and can_pair and block <= pixels] or [1]

    def microkernels(product: Product) -> Iterator[Microkernel]:
        if not ways:
            yield from in_pieces(query.target, product, _LANES_UNROLLS[0])
        elif product.block == 1:
            yield from (lanes(product, outputs, unroll) for outputs in ways for unroll in _LANES_UNROLLS)
        elif product.block == 2:
            yield pairs(product, ways[-1], SHORT_UNROLL, 2)
        else:
            for tile in (4, 2) if g.output.size.w % 4 else (4,):
                yield pairs(product, ways[0], _PAIRS_UNROLLS[0], tile)
                yield from (pairs(product, outputs, _PAIRS_UNROLLS[1], tile) for outputs in ways)

    if ways or filters.rescale.wide:
        yield from gemm(query, g, filters, op.groups, blocks, microkernels)
