"""Convolution and dense layers: gather a few patches into a panel, then multiply it by all channels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcugen.fixedpoint import wrap32
from mcugen.ir import INT8, INT16, Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.dsp.epilogue import Epilogue, plan_epilogue, words
from mcugen.kernels.dsp.multiply import (
    ACCUMULATORS,
    PAIRED_GAIN,
    Multiply,
    Operands,
    can_pair,
    multiply_routine,
    pack,
)
from mcugen.kernels.dsp.one_shift import fit_one_shift
from mcugen.kernels.dsp.patches import Patch, patch_plans
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.portable.linear import rescale_constants
from mcugen.kernels.registry import kernel
from mcugen.kernels.sums import sums_fit_a_word
from mcugen.ops.linear import Conv2D, Dense, Filters
from mcugen.targets import Feature, Target

_UNROLLS = (16, 9, 4, 1)  # 16 quads are 1.2 KB of code for several pixels, and too much for one
_SHALLOWEST_IN_PLACE = 64  # a smaller panel is not worth saving
_FEWEST_FILTERS_OF_A_DEPTHWISE = 4  # with fewer, gathering a patch costs more than it saves


def is_tunable(op: Conv2D | Dense) -> bool:
    """Tuned kernels pack the weights in their own order."""
    return isinstance(op, Dense) or op.kernel_layout is None


@dataclass(frozen=True)
class _Layer:
    filters: Filters
    g: Geometry
    groups: int

    @property
    def pixels(self) -> int:
        return self.g.output.size.h * self.g.output.size.w

    @property
    def channels(self) -> int:
        return self.g.output.size.c // self.groups


@kernel(Conv2D, Dense, needs=Feature.DSP, writes_blocks=True)
def panel(op: Conv2D | Dense, node: Node, target: Target) -> Iterator[Candidate]:
    filters, g = op.filters, Geometry.of(node)
    layer = _Layer(filters, g, op.groups if isinstance(op, Conv2D) else 1)
    depth = g.input.size.c // layer.groups
    if not is_tunable(op) or g.output.pixel_stride is None:
        return
    if depth == 1 and layer.groups > 1 and layer.channels < _FEWEST_FILTERS_OF_A_DEPTHWISE:
        return
    if g.input.itemsize == 1:
        paired, plain = fit_one_shift(filters, plan_epilogue(filters, PAIRED_GAIN)), plan_epilogue(filters, 0)
    else:
        paired, plain = None, plan_epilogue(filters, 0, inputs=INT16)
    patches = list(patch_plans(g, depth))
    fastest = min(patches, key=lambda patch: patch.cycles + 4.2 * len(patch.order) * layer.channels)
    smallest = min(patches, key=lambda patch: patch.code_size + 4 * len(patch.order) * filters.count)
    for patch in dict.fromkeys((fastest, smallest)):
        quads = patch.arrange(filters.matrix)
        tile = _best_tile(layer)
        if quads.dtype != INT8:
            yield from _candidates(layer, patch, quads, Operands.WIDE, plain, tile)
        elif paired and can_pair(quads):
            yield from _candidates(layer, patch, quads, Operands.PAIRED, paired, tile)
        else:
            yield from _candidates(layer, patch, quads, Operands.PLAIN, plain, tile)
    is_run = g.window.taps == 1 and g.input.itemsize == 1 and patches[0].aligned and g.always_reads
    if is_run and filters.weights.dtype == INT8 and depth >= _SHALLOWEST_IN_PLACE:
        yield from _candidates(layer, patches[0], patches[0].arrange(filters.matrix), Operands.IN_PLACE, plain, 1)


def _best_tile(layer: _Layer) -> int:
    """How many pixels to multiply at once: the count that wastes least on the last tile and the last block."""

    def cycles(pixels: int) -> float:
        def block(width: int) -> float:
            return (2 * pixels + 2 * width + 2 * pixels * width + 2) if width else 0

        blocks, rest = divmod(layer.channels, ACCUMULATORS // pixels)
        return math.ceil(layer.pixels / pixels) * (blocks * block(ACCUMULATORS // pixels) + 1.2 * block(rest))

    # Three pixels load the fewest scales, so a narrow loss to another tile is none.
    tiles = [
        pixels
        for pixels in (3, 2, 1)
        if pixels <= (layer.g.output.size.w if layer.g.output.has_blocks else layer.pixels)
    ]
    return min(tiles, key=lambda pixels: cycles(pixels) * (1.015 if pixels < 3 else 1))


def _candidates(
    layer: _Layer, patch: Patch, quads: Array, operands: Operands, epilogue: Epilogue | None, tile: int
) -> Iterator[Candidate]:
    g = layer.g
    assert g.output.pixel_stride is not None
    strides = (g.output.pixel_stride * g.output.itemsize, g.output.stride.c * g.output.itemsize)
    shared = epilogue is not None and epilogue.is_uniform
    form = epilogue.form if epilogue else None
    chunks = _chunks(quads) if layer.filters.rescale.wide and not form else quads[:, None]
    count, length = chunks.shape[1:3]
    spec = Multiply(
        operands, tile, layer.channels, length, form, shared, *(strides if form else (4 * layer.channels, 4))
    )
    constants = _constants(layer, spec, chunks, epilogue)
    if (places := patch.staging_places) is not None and (g.clips(0) or g.clips(1)):
        constants["places"] = places

    in_place = operands is Operands.IN_PLACE
    panel_size = 0 if in_place else 8 * tile * count * length
    stages = not patch.tap_starts and (not patch.listed or g.clips(0) or g.clips(1))
    staging_size = 4 * len(patch.order) * g.input.itemsize if stages else 0
    context = {"g": g, "groups": layer.groups, "patch": patch, "spec": spec, "chunks": count}
    context |= {"staging_at": panel_size, "sums_at": panel_size + staging_size}
    # The first tile may be short. It then writes the pixels after it too, before they have been read.
    ahead = 1 if in_place else tile - 1 if layer.pixels % tile else 0
    overlaps = g.overlaps(ahead) if layer.groups == 1 else {}
    padding = layer.filters.input_zero_point if g.clips(0) or g.clips(1) else None
    images, calls = g.output.size.n * layer.groups, count * len(g.output.blocks)
    gather = (8 if in_place else patch.cycles + 10) + (0 if form else (20 + 4 * count) * layer.channels)

    unrolls = dict.fromkeys(min(unroll, spec.quads) for unroll in _UNROLLS[tile == 1 :])
    for unroll in unrolls:
        routine = multiply_routine(replace(spec, unroll=unroll))
        waste = count * routine.call_cycles * (tile - 1) / tile if g.output.size.w % tile else 0
        yield Candidate(
            f"smlad {tile}x{spec.block}",
            "dsp/conv",
            cycles=images * (math.ceil(layer.pixels / tile) * calls * routine.call_cycles + layer.pixels * gather + 40),
            code_size=(16 if in_place else patch.code_size)
            + (24 if layer.pixels == 1 else 90)
            + (0 if form else 160)
            + 60 * g.output.has_blocks,
            context=context,
            constants=constants,
            routines={"multiply": routine},
            scratch=panel_size + staging_size + (0 if form else 4 * count * tile * layer.channels),
            overlaps=overlaps,
            code_key=(routine, g, layer.groups, patch.code_size, padding) if form else None,
            rows=g.rows(math.ceil(tile / g.output.size.w), 70 + waste * layer.groups),
        )


def _chunks(quads: Array) -> Array:
    """Weights by channel, chunk, quad and place, in a few equal chunks whose sums each fit 32 bits."""
    count = 1
    while True:
        length = math.ceil(quads.shape[1] / count)
        chunks = np.pad(quads, ((0, 0), (0, -quads.shape[1] % length), (0, 0))).reshape(len(quads), -1, length, 4)
        if sums_fit_a_word(chunks.reshape(-1, 4 * length)):
            return chunks
        count += 1 + count // 4


def _constants(layer: _Layer, spec: Multiply, chunks: Array, epilogue: Epilogue | None) -> dict[str, Array]:
    filters, count = layer.filters, layer.filters.count
    if layer.g.input.itemsize == 2:
        chunks = chunks[..., [0, 2, 1, 3]]  # the panel holds int16 inputs in their own order
    wide = filters.rescale.wide
    bias = np.zeros(count, np.int64) if wide else wrap32(filters.folded_bias)
    starts, scales = (epilogue.starts, epilogue.scales) if epilogue else (bias, bias[:, None] * 0)
    groups = (slice(start, start + layer.channels) for start in range(0, count, layer.channels))
    packed = [pack(spec, quads, starts[g], scales[g]) for g in groups for quads in chunks[g].swapaxes(0, 1)]
    constants = {"weights": np.concatenate(packed)}
    if spec.shared_scale:
        constants["scale"] = words(scales[:1]).ravel()
    if epilogue is None:
        constants |= rescale_constants(filters.rescale) | ({"bias": filters.folded_bias} if wide else {})
    return constants
