"""Convolution, depthwise and dense layers in float: chooses the tile, for the FPU and for Helium."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.codegen.isa.fpu import Fpu
from mcugen.codegen.isa.helium_float import HeliumFloat
from mcugen.ir import Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.gemm import Call, Microkernel, Product, gemm
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import Axis, Nest, even_block, largest_divisor
from mcugen.kernels.micro.fpu.tile import MOST_POINTERS, PRODUCTS, Tile, pack, tile_routine
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.filters import FloatFilters
from mcugen.ops.linear import Linear
from mcugen.targets import Feature

_MOST_PIXELS = {Fpu: (1, 4, 6, 8), HeliumFloat: (1, 2, 4)}  # of a tile
_MOST_SUMS_OF_A_PIXEL = {Fpu: 16, HeliumFloat: 4}  # registers
_UNROLLED_PRODUCTS = (24, 80)  # the longer loop may push the rest of its routine out of an instruction cache
_LARGEST_MULTIPLIER = 3  # with more filters for each input channel, a depthwise layer is multiplied group by group


@kernel(Linear, filters=FloatFilters)
def multiply(op: Linear[FloatFilters], query: Query) -> Iterator[Candidate]:
    g, filters, multiplier = Geometry.of(query), op.filters, op.filters.count // op.groups
    if op.kernel_layout or not np.isfinite(filters.weights).all():  # padding takes part, and must add nothing
        return
    builders: list[type[Fpu]] = [HeliumFloat, Fpu] if query.target.has(Feature.HELIUM) else [Fpu]
    is_depthwise = op.is_depthwise and multiplier <= _LARGEST_MULTIPLIER
    if is_depthwise:
        # To the driver, this is a layer whose few filters read all channels. Only their sums stay apart.
        weights = filters.weights.reshape(op.groups, multiplier, *g.window.size).transpose(1, 2, 3, 0)
        filters = replace(filters, weights=weights, bias=filters.bias[:multiplier])
    for builder in builders:
        layer = _Layer(query, g, op.filters, builder, multiplier * is_depthwise)
        yield from gemm(query, g, filters, 1 if is_depthwise else op.groups, layer.blocks, layer.microkernels)


@dataclass(frozen=True, eq=False)
class _Layer:
    query: Query
    g: Geometry
    filters: FloatFilters
    builder: type[Fpu]
    multiplier: int  # as in Tile

    def _tiles(self, pixels: int) -> list[int]:
        return [even_block(pixels, most) for most in _MOST_PIXELS[self.builder]]

    def blocks(self, pixels: int) -> list[int]:
        """The driver may cut them from all pixels, or from a row or a column."""
        return [tile for line in (pixels, *self.g.output.size[1:3]) for tile in self._tiles(line)]

    def microkernels(self, product: Product[FloatFilters]) -> Iterator[Microkernel]:
        filters, patches, lanes = self.filters, product.patches, self.builder.LANES
        channels = filters.count // product.groups
        if product.block not in self._tiles(product.line):
            return
        if self.multiplier and lanes > 1 and (self.multiplier > 1 or patches.strides[2] != 4 or channels % lanes):
            return
        # The terms keep the model's order, also where the driver has exchanged rows and columns.
        size, strides = (*self.g.window.size, filters.weights.shape[3]), patches.strides
        strides = (strides[1], strides[0], strides[2]) if product.is_transposed else strides
        terms = Nest.over(size, [strides]).loops or (Axis(1, (0,)),)
        steps, start = None, int(filters.channel_order[0]) * strides[2]
        if filters.order is not None:
            terms = (*Nest.over(size[:2], [strides[:2]]).loops, Axis(size[2], (0,)))
            steps = ((np.roll(filters.order, -1) - filters.order) * strides[2]).astype("<i4").view(np.uint8)
        tile = Tile(
            self.query.target,
            self.builder,
            product.block,
            self._width(product.block, channels),
            channels,
            terms,
            steps is not None,
            filters.has_sparse_input and product.pixels == 1 and not self.multiplier,
            patches.step,
            self.multiplier,
            strides[2],
            product.pixel_step,
            product.channel_step,
            filters.low,
            filters.high,
        )
        tiles = dict.fromkeys(map(tile.unrolled, _UNROLLED_PRODUCTS if tile.width else ()))
        fitting = [each for each in tiles if len(each.bases) <= MOST_POINTERS - (lanes > 1 and tile.is_listed)]
        if not fitting:
            return
        matrix = filters.weights[..., filters.channel_order].reshape(product.groups, channels, -1)
        weights = np.stack(
            [pack(tile, *group) for group in zip(matrix, filters.bias.reshape(-1, channels), strict=True)]
        )
        name = f"{'helium float' if lanes > 1 else 'fpu'}{' depthwise' * bool(self.multiplier)}"
        for each in fitting:
            call = partial(self._call, each, product.line, steps, start // 4)
            yield Microkernel(f"{name} {tile.pixels}x{min(tile.width, channels)}", weights, call)

    def _width(self, pixels: int, channels: int) -> int:
        """The channels of a block, or 0 if none fits. Blocks of one size need less code."""
        lanes, room = self.builder.LANES, len(self.builder.INSTRUCTION_SET.vectors) - PRODUCTS
        inputs = min(pixels, 2) if lanes == 1 else bool(self.multiplier)
        most = _MOST_SUMS_OF_A_PIXEL[self.builder] if pixels == 1 else (room - inputs) // (pixels + 1)
        granule = max(self.multiplier, 1)
        count, most = math.ceil(channels / lanes) // granule, most // granule
        if not most:
            return 0
        divisor = largest_divisor(count, most)
        return (divisor if 3 * divisor >= 2 * min(most, count) else even_block(count, most)) * granule * lanes

    def _call(self, tile: Tile, line: int, steps: Array | None, start: int, c: Function, call: Call) -> None:
        def run(pixels: int, first: Value) -> None:
            table = [] if steps is None else [c.constant("steps", steps)]
            source = call.inputs + (start + first * (tile.patch_step // 4))
            routine = tile_routine(replace(tile, pixels=pixels))
            c.call(routine, source, call.weights, call.output + first * (tile.pixel_step // 4), *table)

        # A band of rows that are taken as one line may end after any of them.
        is_cut = c.band and line > self.g.output.size.w
        _, height, width, _ = self.g.output.size  # in another layout, the driver may take columns for rows
        rest = math.gcd(tile.pixels, width, 0 if self.g.output.is_nhwc else height) if is_cut else line % tile.pixels
        if call.pixels == tile.pixels or rest in (0, tile.pixels):
            run(tile.pixels, 0)
            return
        with c.when(e.code("{} == {}", call.pixels, tile.pixels), 1 - 1 / math.ceil(line / tile.pixels)) as otherwise:
            run(tile.pixels, 0)
            otherwise()
            with c.loop("first", call.pixels if is_cut else rest, step=rest) as first:
                run(rest, first)
