"""Convolution and dense layers: chooses the form of the weights, the tile, and how the weights are reused."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.isa.dsp import Dsp
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, INT32, INT64, UINT64, Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.gemm import Call, Microkernel, Panel, Product, gemm, is_thin
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import even_block
from mcugen.kernels.micro.dsp.multiply import ACCUMULATORS, PAIRED_GAIN, Form, Multiply, Reuse, multiply_routine
from mcugen.kernels.micro.dsp.panel import Pack, Reading, pack_routine
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantization, Sums, sums_fit_a_word
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.kernels.requantize.one_shift import with_one_shift
from mcugen.kernels.requantize.plain import requantize
from mcugen.kernels.requantize.two_multiplies import shortest
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear

_BLOCKS = (6, 9, 18, 36)  # the pixels that may share a block of weights, beside one tile
_PANEL_BYTES = (7168, 2048)  # at most, and for the largest block, which gains little
_LOOP_BYTES = 792  # of products; with the rest of a tile they stay within an instruction cache of 1 KB
_SHORT_UNROLL = 4
_STRAIGHT_QUADS = 8


@kernel(Linear)
def matrix_multiply(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if op.kernel_layout or is_thin(op):
        return
    family = _Family(query, Sums.of(filters, g.input.dtype), g.output.size.c // op.groups)

    def blocks(pixels: int) -> list[int]:
        larger = (even_block(pixels, most, family.tile(pixels, True)) for most in _BLOCKS if family.plain)
        panels = ((block, 2 * block * filters.matrix.shape[1]) for block in larger)
        return [family.tile(pixels, False), *(n for n, size in panels if size <= _PANEL_BYTES[n > _BLOCKS[-2]])]

    if family.plain or filters.rescale.wide:
        yield from gemm(query, g, filters, op.groups, blocks, family.microkernels)


class _Family:
    """What all candidates for a layer share."""

    def __init__(self, query: Query, sums: Sums, channels: int) -> None:
        self.query, self.sums, self.channels = query, sums, channels
        self.plain = shortest(sums) or long_multiply(sums)
        self._packed: dict[tuple[Reading, Form, int], Array] = {}

    @cached_property
    def paired(self) -> Requantization[Dsp] | None:
        found = shortest(self.sums, PAIRED_GAIN) if self.query.inputs[0].dtype == INT8 else None
        return with_one_shift(self.sums, found) if found and not found.is_uniform else found

    def tile(self, pixels: int, reuses: bool) -> int:
        """The count of pixels that wastes least on the last tile and the last channels."""
        flash = self.query.target.part.flash

        def cycles(tile: int) -> float:
            def block(width: int) -> float:
                waits = flash.wait_states * 4 / flash.line / (3 if reuses else 1) if flash else 0
                return 2 * (tile + 1) * (width + 1) + width * waits if width else 0

            blocks, rest = divmod(self.channels, ACCUMULATORS // tile)
            return math.ceil(pixels / tile) * (blocks * block(ACCUMULATORS // tile) + 1.2 * block(rest))

        return min((tile for tile in (3, 2, 1) if tile <= pixels), key=cycles)

    def microkernels(self, product: Product) -> Iterator[Microkernel]:
        reading = Reading(product.patches, _STRAIGHT_QUADS)
        tile = self.tile(product.pixels, reuses=product.block != self.tile(product.pixels, False))
        quads = reading.arrange(product.filters.matrix)
        can_pair = not np.any((quads[..., 0::2] == -128) & (quads[..., 1::2] < 0))  # 256 * w0 + w1 fits a halfword
        form = Form.WIDE if quads.dtype != INT8 else Form.PAIRED if self.paired and can_pair else Form.PLAIN
        yield from self._unrolled(product, reading, quads, form, tile, False)
        (*window, depth), patches = product.patches.size, product.patches
        is_run = window == [1, 1] and patches.strides[2] == patches.dtype.itemsize == 1 and patches.alignment == 4
        if is_run and product.block == 1 and form is not Form.WIDE and depth % 4 == 0 and self.plain:
            yield from self._unrolled(product, reading, quads, form, 1, True)

    def _unrolled(
        self, product: Product, reading: Reading, quads: Array, form: Form, tile: int, in_place: bool
    ) -> Iterator[Microkernel]:
        target, plan = self.query.target, self.paired if form is Form.PAIRED else self.plain
        chunks = quads[:, None] if plan else _chunks(quads)
        steps = (product.pixel_step, product.channel_step) if plan else (4 * product.channels, 4)
        output = plan.requantizer if plan else None, self.query.output.dtype.itemsize, bool(plan and plan.is_uniform)
        spec = Multiply(target, form, tile, product.channels, chunks.shape[2], *output, *steps, in_place=in_place)
        if product.block > tile:
            flash = target.part.flash
            is_cached = not flash or spec.block * spec.channel_bytes <= flash.data_cache - flash.tag
            spec = replace(spec, reuse=Reuse.CACHE if is_cached else Reuse.COPY)
        if (reading, form, tile) not in self._packed:
            self._packed[reading, form, tile] = _weights(product, spec, chunks, plan)
        length = chunks.shape[1] * spec.quads
        packing = Pack(target, reading, form is Form.PAIRED, tile, length, True, product.block == tile)
        panel = None if in_place else Panel(8 * product.block * length, partial(_pack_patches, packing))
        unrolls = _LOOP_BYTES // spec.quad_bytes, _SHORT_UNROLL, *[1] * (spec.reuse is Reuse.NONE)
        call = _multiply if plan else partial(_multiply_in_chunks, product, chunks.shape[1])
        for unroll in dict.fromkeys(min(unroll, spec.quads) for unroll in unrolls):
            multiply = partial(call, replace(spec, unroll=unroll))
            yield Microkernel(f"smlad {tile}x{spec.block}", self._packed[reading, form, tile], multiply, panel, tile)


def _weights(product: Product, spec: Multiply, chunks: Array, plan: Requantization[Dsp] | None) -> Array:
    if product.patches.dtype.itemsize == 2:
        chunks = chunks[..., [0, 2, 1, 3]]  # the panel holds int16 inputs in their own order
    starts, table = (plan.starts, plan.table) if plan else (np.zeros(len(chunks), INT64), ints([[]] * len(chunks)))
    groups = (slice(start, start + spec.channels) for start in range(0, len(chunks), spec.channels))
    rows = ([spec.pack(quads, starts[g], table[g]) for quads in chunks[g].swapaxes(0, 1)] for g in groups)
    return np.stack([np.concatenate(row) for row in rows])


def _pack_patches(spec: Pack, c: Function, patches: Pointer, panel: Pointer, first: Value, count: Value) -> None:
    tile, tile_bytes = spec.tile, 8 * spec.tile * spec.quads
    if first == 0:
        c.call(pack_routine(spec), patches, panel, *[e.ceiling(count, tile)] * (not spec.is_single))
    elif tile == 1:
        c.call(pack_routine(replace(spec, is_single=False)), patches, panel + first * tile_bytes, count)
    else:
        lane = c.let("lane", first % tile)
        place = panel + (first // tile * tile_bytes + 4 * lane)
        c.call(pack_routine(replace(spec, by_tiles=False, is_single=False)), patches, place, count, tile - lane)


def _multiply(spec: Multiply, c: Function, call: Call) -> None:
    tiles = [] if spec.reuse is Reuse.NONE else [e.ceiling(call.pixels, spec.pixels)]
    buffer = [c.scratch("block", spec.block * spec.channel_bytes)] if spec.reuse is Reuse.COPY else []
    c.call(multiply_routine(spec), call.inputs, call.weights, call.output, *tiles, *buffer)


def _chunks(quads: Array) -> Array:
    """Weights by channel, chunk, quad and place, in a few equal chunks whose sums each fit 32 bits."""
    count = 1
    while True:
        length = math.ceil(quads.shape[1] / count)
        chunks = np.pad(quads, ((0, 0), (0, -quads.shape[1] % length), (0, 0))).reshape(len(quads), -1, length, 4)
        if sums_fit_a_word(chunks.reshape(-1, 4 * length)):
            return chunks
        count += 1 + count // 4


def _multiply_in_chunks(product: Product, chunks: int, spec: Multiply, c: Function, call: Call) -> None:
    """For sums of 64 bits, which C adds up and rescales."""
    size, channels, itemsize = 4 * spec.pixels * spec.channels, spec.channels, call.output.dtype.itemsize
    sums, bias = c.scratch("sums", chunks * size), c.constant("bias", product.filters.folded_bias)
    with c.loop("chunk", chunks) as chunk:
        places = call.inputs + chunk * spec.tile_bytes, call.weights + chunk * channels * spec.channel_bytes
        c.call(multiply_routine(spec), *places, sums + chunk * size)
    with c.loop("i", call.pixels) as pixel, c.loop("channel", channels) as channel:
        total = c.variable("sum", e.cast(UINT64, bias[call.group * channels + channel]), UINT64)
        with c.loop("chunk", chunks) as chunk:
            word = e.call("mg_load32", (sums + (chunk * size + 4 * (pixel * channels + channel))).address, operations=3)
            c.assign(total, e.cast(UINT64, e.cast(INT32, word)), "+")
        place = call.output[pixel * (product.pixel_step // itemsize) + channel * (product.channel_step // itemsize)]
        c.assign(place, requantize(c, product.filters.rescale, e.cast(INT64, total), call.group * channels + channel))
