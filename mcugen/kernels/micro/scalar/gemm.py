"""Convolution and dense layers: a tile of a few pixels and channels, whose sums stay in registers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import INT8, UINT32, Array, Shape, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.copying import copy_run
from mcugen.kernels.drivers.gemm import Call, Microkernel, Panel, Product, gemm, is_thin
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import Nest, even_block, round_up
from mcugen.kernels.micro.scalar.narrow import narrow_microkernels, narrow_pixels
from mcugen.kernels.micro.scalar.packing import SINGLE, TRIPLE, Chain
from mcugen.kernels.micro.scalar.products import (
    WORKING_REGISTERS,
    Term,
    accumulate,
    cursor,
    in_blocks,
    load,
    patch_nest,
    unroll_of,
)
from mcugen.kernels.micro.scalar.row import row_microkernels
from mcugen.kernels.micro.scalar.scaling import Bounds, Scaling
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Sums
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear

_LARGEST_PANEL = 32768
_LARGEST_STAGE = 640
_LONGEST_RUN = 24
_COPY_COST = 0.7  # of an input, in products
_MOST_WASTE = 4  # a tile that adds more than one pixel in so many may lose to single pixels
_MOST_CHANNELS = 8
_UNROLL = 4
_SHALLOW = 48  # with no more terms than this, clearing the sums costs more than a shorter loop does


@kernel(Linear)
def matrix_multiply(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if op.kernel_layout or is_thin(op):
        return
    scaling, terms = Scaling(Sums.of(filters, g.input.dtype)), filters.matrix.shape[1]
    chain = TRIPLE if g.input.dtype == INT8 else SINGLE
    words = [count for count in (4, 2) if 5 * count + WORKING_REGISTERS <= max(query.target.registers, 16)]
    tiles = [count // chain.words * chain.values for count in words if 4 * count * terms <= _LARGEST_PANEL]

    longest_run = _LARGEST_STAGE * g.window.size[1] // (terms * g.window.stride[1] * g.input.itemsize)

    def tile_blocks(tile: int, pixels: int) -> list[int]:
        """Padding is staged for a long run of tiles at once, unless tiles go on from row to row."""
        width = g.output.size.w
        if tile > pixels:
            return []
        if not g.is_padded or _joins_rows(tile, width, pixels, filters.count // op.groups):
            return [tile]
        return [even_block(width, longest_run, tile)]

    def tile_kernels(tile: int, product: Product) -> Iterator[Microkernel]:
        return _Tile(product, scaling, chain, tile, query.target.registers).microkernels()

    def row_blocks(pixels: int) -> list[int]:
        """Where even the smallest tile would be wasteful."""
        return [1] if not tiles or -pixels % tiles[-1] * _MOST_WASTE > pixels or pixels < tiles[-1] else []

    def narrow_blocks(pixels: int) -> list[int]:
        line, most = (g.output.size.w, min(longest_run, _LONGEST_RUN)) if g.is_padded else (pixels, _LONGEST_RUN)
        return [even_block(line, most, narrow)] if line >= narrow else []

    narrow = narrow_pixels(g.output.size.c // op.groups, query.target.registers)
    if narrow > 1 and chain is TRIPLE and chain.holds(filters.matrix, INT8):
        yield from gemm(query, g, filters, op.groups, narrow_blocks, partial(narrow_microkernels, scaling, narrow))
    for tile in tiles:
        yield from gemm(query, g, filters, op.groups, partial(tile_blocks, tile), partial(tile_kernels, tile))
    yield from gemm(
        query, g, filters, op.groups, row_blocks, partial(row_microkernels, scaling, query.target.registers)
    )


def _best_unroll(terms: int) -> int:
    """The code holds four terms. A short sum does some of them before its loop, which saves clearing it."""
    if terms % (_UNROLL - 1) == 1 and terms <= 2 * _SHALLOW:
        return _UNROLL - 1
    return _UNROLL // 2 if terms <= _SHALLOW else _UNROLL


def _joins_rows(tile: int, line: int, pixels: int, channels: int) -> bool:
    """A tile that goes on in the next row needs a copy of its patches, which pays where rows end in a short tile."""
    apart, joined = round_up(line, tile) / line, round_up(pixels, tile) / pixels
    return line < tile or apart > joined * (1 + _COPY_COST / channels)


@dataclass(frozen=True, eq=False)
class _Tile:
    """The panel has, for each term, the words of all the tile's pixels. Weights are by block, term and channel."""

    product: Product
    scaling: Scaling
    chain: Chain
    pixels: int
    registers: int

    @cached_property
    def words(self) -> int:
        return self.pixels // self.chain.values * self.chain.words

    @cached_property
    def channels(self) -> int:
        """In a block: the count that takes the fewest instructions, the padding of the last block included."""
        most = min(max((self.registers - WORKING_REGISTERS) // self.words - 1, 4), _MOST_CHANNELS)

        def instructions(count: int) -> int:
            return math.ceil(self.product.channels / count) * (self.words + 1 + count * (1 + 2 * self.words))

        return min(range(most, 0, -1), key=instructions)

    @cached_property
    def chunks(self) -> Array:
        """Weights by channel, chunk and term. A chunk is short enough for its sums to be recovered."""
        matrix, count = self.product.filters.matrix, 1
        while True:
            length = math.ceil(matrix.shape[1] / count)
            length = round_up(length, 2) if count > 1 and length > 2 else length
            chunks = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % length))).reshape(len(matrix), -1, length)
            may_wrap = self.chain is SINGLE and self.scaling.dtype == UINT32
            if may_wrap or self.chain.holds(chunks, self.product.patches.dtype):
                return chunks
            count += 1 + count // 8

    def microkernels(self) -> Iterator[Microkernel]:
        product, length, name = self.product, self.chunks.shape[2], f"tile {self.pixels}x{self.channels}"
        weights = in_blocks(product, self.chunks, self.channels)
        panel: Panel | None = None
        multiply = self._multiply_run
        if product.block == self.pixels:
            panel, multiply = Panel(self._panel_size, self._pack, joins_rows=False), self._multiply
            if _joins_rows(self.pixels, product.line, product.pixels, product.channels):
                size = self.pixels * self._copy_stride * product.patches.dtype.itemsize
                panel, multiply = Panel(size, self._gather), self._multiply_copies
        for unroll in (_best_unroll(length), 1):
            yield Microkernel(name, weights, partial(multiply, unroll), panel, self.pixels)

    # Packing

    @property
    def _panel_size(self) -> int:
        return 4 * self.words * math.prod(self.chunks.shape[1:])

    @property
    def _copy_stride(self) -> int:
        return round_up(math.prod(self.product.patches.size), 4)

    @property
    def _strides(self) -> Shape:
        """Of a patch, in elements."""
        return tuple(stride // self.product.patches.dtype.itemsize for stride in self.product.patches.strides)

    def _gather(self, c: Function, patches: Pointer, copies: Pointer, first: Value, count: Value) -> None:
        layout, itemsize = self.product.patches, patches.dtype.itemsize
        nest = patch_nest(layout)
        outer, run = (nest.outer(), nest.inner.length) if nest.inner.strides[0] == 1 else (nest, 1)
        steps = (itemsize * stride for axis in outer.loops for stride in axis.strides)
        copies = c.pointer("copies", copies, patches.dtype, writable=True)
        with c.loop("patch", count) as patch, outer.walk(c) as (source, place):
            to = copies + ((first + patch) * self._copy_stride + place)
            source += patch * (layout.step // itemsize)
            copy_run(c, to, patches + source, run, aligned=math.gcd(layout.alignment, *steps) == 4)

    def _pack(self, c: Function, patches: Pointer, panel: Pointer, first: Value, count: Value) -> None:
        self._link(c, patches, self._strides, self.product.patches.step // patches.dtype.itemsize, panel, count)

    def _link(self, c: Function, patches: Pointer, strides: Shape, step: int, panel: Pointer, count: Value) -> None:
        """A short tile repeats its last pixel."""
        chain, size = self.chain, self.product.patches.size
        nest = Nest.over(size, [strides, tuple(self.words * stride for stride in row_major_strides(size))])
        words, unroll = c.pointer("words", panel, UINT32, writable=True), unroll_of(nest.inner.length)
        with c.loop("part", self.pixels // chain.values) as part:
            pixels = (e.minimum(part * chain.values + lane, count - 1) for lane in range(chain.values))
            sources = [c.pointer("patch", patches + pixel * step) for pixel in pixels]
            for steps in nest.batches(c, unroll):
                for source, place in steps:
                    values = [load(c, "x", each[source]) for each in sources]
                    for index, word in enumerate(chain.link(values)):
                        c.assign(words[place + part * chain.words + index], word)

    # Multiplying

    def _multiply_copies(self, unroll: int, c: Function, call: Call) -> None:
        panel, patches = c.scratch("words", self._panel_size), self.product.patches
        copies = c.pointer("copies", call.inputs, patches.dtype)
        self._link(c, copies, row_major_strides(patches.size), self._copy_stride, panel, self.pixels)
        self._multiply(unroll, c, call._replace(inputs=panel))

    def _multiply_run(self, unroll: int, c: Function, call: Call) -> None:
        panel, product = c.scratch("words", self._panel_size), self.product
        with c.loop("first", call.pixels, step=self.pixels) as first:
            patches = call.inputs + first * (product.patches.step // call.inputs.dtype.itemsize)
            is_whole = e.divides(self.pixels, call.pixels)
            self._pack(c, patches, panel, 0, self.pixels if is_whole else c.let("left", call.pixels - first))
            output = call.output + first * (product.pixel_step // call.output.dtype.itemsize)
            self._multiply(unroll, c, call._replace(inputs=panel, output=output))

    def _multiply(self, unroll: int, c: Function, call: Call) -> None:
        product, (_, chunks, length), size = self.product, self.chunks.shape, self.channels * self.words
        panel = c.pointer("panel", call.inputs, UINT32)
        sums = c.pointer("sums", c.scratch("sums", 4 * chunks * size), UINT32, writable=True)
        with c.loop("channel", product.channels, step=self.channels) as first:
            with c.loop("chunk", chunks) as chunk:
                inputs = cursor(c, "inputs", panel + chunk * length * self.words)
                weights = cursor(c, "filters", call.weights + (first * chunks + chunk * self.channels) * length)
                for index, total in enumerate(self._sum(c, inputs, weights, unroll)):
                    c.assign(sums[chunk * size + index], total)
            is_even = product.channels % self.channels == 0
            lanes = self.channels if is_even else c.let("lanes", e.minimum(product.channels - first, self.channels))
            bounds = self.scaling.bounds(c)
            with c.loop("lane", lanes) as lane:
                self._finish(c, call, c.pointer("own", sums + lane * self.words), first + lane, bounds)

    def _sum(self, c: Function, inputs: Pointer, weights: Pointer, unroll: int) -> list[Expr]:
        length = self.chunks.shape[2]
        totals = [[c.variable(f"sum{i}_{j}", 0, UINT32) for j in range(self.words)] for i in range(self.channels)]

        def terms(count: int) -> None:
            for k in range(count):
                xs = [load(c, "x", inputs[k * self.words + j]) for j in range(self.words)]
                for lane, row in enumerate(totals):
                    w = load(c, "w", weights[k * self.channels + lane])
                    accumulate(c, [Term(total, x, w) for total, x in zip(row, xs, strict=True)])
            if length > unroll:
                c.assign(inputs.base, count * self.words, "+")
                c.assign(weights.base, count * self.channels, "+")

        # Terms that fill no turn of the loop come first, where the compiler needs no add for the first of them.
        head = length % unroll or unroll * (1 < unroll < _UNROLL)
        terms(head)
        if length > head:
            with c.loop("k", length, start=head, step=unroll):
                terms(unroll)
        return [total for row in totals for total in row]

    def _finish(self, c: Function, call: Call, sums: Pointer, channel: Value, bounds: Bounds) -> None:
        product, chain, dtype = self.product, self.chain, self.scaling.dtype
        number, itemsize = call.group * product.channels + channel, call.output.dtype.itemsize
        start, chunks = self.scaling.start(c, number), self.chunks.shape[1]
        output = c.pointer("out", call.output + channel * (product.channel_step // itemsize), writable=True)

        def parts(chunk: Value, part: int) -> list[Value]:
            place = sums + (chunk * self.channels * self.words + part * chain.words)
            words = [c.let("word", place[index], UINT32) for index in range(chain.words)]
            return [e.cast(dtype, value) for value in chain.separate(c, words)]

        totals = [c.variable("total", start, dtype) for _ in range(self.pixels)]
        with c.loop("chunk", chunks) as chunk:
            for part in range(self.pixels // chain.values):
                for total, value in zip(totals[part * chain.values :], parts(chunk, part), strict=False):
                    c.assign(total, value, "+")
        finish = self.scaling.finisher(c, bounds, number)
        for pixel, total in enumerate(totals):
            c.assign(output[pixel * (product.pixel_step // itemsize)], finish(total))
