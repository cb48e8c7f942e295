"""Convolution and dense layers: where their patches are read, and which tiles are offered."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT8, DType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.gemm import Call, Microkernel, Pack, Panel, Product, gemm, is_thin
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import even_block, round_up
from mcugen.kernels.micro.helium.dots import Dots, cover, dots_routine
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantization, Sums, word_bytes
from mcugen.kernels.requantize.vector import in_lanes
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_BLOCKS = (8, 48)  # the most pixels that share a group's constants
_LARGEST_PANEL = 4096
_UNROLL = 12
_GATHERED = 8  # elements at a time
_MOST_SHARED = 3
_MOST_WRITTEN_STEPS = 48


def plan_for(filters: Filters, inputs: DType) -> Requantization[Helium] | None:
    suits = filters.weights.dtype == INT8 and (inputs == INT8 or not filters.input_zero_point)
    return in_lanes(Sums.of(filters, inputs)) if suits else None


@kernel(Linear)
def linear(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    if not op.kernel_layout and not is_thin(op):
        yield from products(query, Geometry.of(query), op.filters, op.groups)


def products(query: Query, g: Geometry, filters: Filters, groups: int) -> Iterator[Candidate]:
    def blocks(pixels: int) -> list[int]:
        return [even_block(pixels, most, min(pixels, 2)) for most in _BLOCKS]

    if plan := plan_for(filters, g.input.dtype):
        yield from gemm(query, g, filters, groups, blocks, partial(_microkernels, query, plan))


def _microkernels(query: Query, plan: Requantization[Helium], product: Product) -> Iterator[Microkernel]:
    """Patches are read where they lie. If that wastes many lanes, they may be gathered into a panel instead."""
    patches, size = product.patches, product.patches.dtype.itemsize
    sources = ints(np.indices(patches.size).reshape(3, -1).T @ patches.strides)
    span, sizes, is_tight = int(sources.max()) // size + 1, (size, query.output.dtype.itemsize), False

    def tiles(name: str, places: Ints, span: int, step: int, alignment: int) -> Iterator[Microkernel]:
        steps, weights = cover(places, product.filters.matrix, span, size)
        channel, group = (0, product.channel_step), (0, WORD_LANES * product.channel_step)
        pixel, line = (group, None) if product.pixels == 1 else ((step, product.pixel_step), group)
        shared = tuple((name, int(row[0])) for name, row in plan.operands.items())[: _MOST_SHARED * plan.is_uniform]
        small = Dots(query.target, steps, sizes, alignment, plan.requantizer, channel, pixel, line, shared)
        written = sum(len(body) for body, _, _ in small.loops)
        if len(steps) > 3 * math.ceil(len(places) * size / VECTOR_BYTES) or written > _MOST_WRITTEN_STEPS:
            return
        fast = replace(small, unroll=_UNROLL, pixels=min(product.pixels, len(steps), 2))
        specs = [small, *[fast] * (len(steps) > 1), *[replace(fast, overlaps=True)] * (len(steps) <= _UNROLL)]
        firsts, parts = range(0, len(weights), product.channels), small.parts(product.channels)
        packed = np.stack([np.hstack([spec.pack(weights, plan, first + n) for spec, n in parts]) for first in firsts])
        for spec in specs if product.channels >= WORD_LANES else [small]:
            yield Microkernel(name, packed, partial(_multiply, spec.parts(product.channels)), None, spec.pixels)

    for micro in tiles("helium direct", sources // size, span, patches.step, patches.alignment) if span >= 4 else ():
        is_tight = span == len(sources) or patches.size[2] * size >= VECTOR_BYTES
        yield micro
    # A panel holds its patches column by column, so that neighbours can share the columns that they both cover.
    (rows, width, depth), order = patches.size, np.arange(len(sources)).reshape(patches.size).swapaxes(0, 1).ravel()
    for fresh in (n for n in range(1, width + 1) if n == width or n * patches.strides[1] == patches.step):
        unit = round_up(fresh * rows * depth * size, 4 if fresh == width else 1)
        room = product.block * unit + len(sources) * size + 2 * VECTOR_BYTES
        if not is_tight and sources.max() < 1 << 16 and (room <= _LARGEST_PANEL or product.block <= _BLOCKS[0]):
            tables = np.split(sources[order], [(width - fresh) * rows * depth])
            panel = Panel(room, _packer(query.target, size, patches.step, unit, tables), fresh == width)
            form = np.argsort(order), round_up(len(order), VECTOR_BYTES), unit, math.gcd(unit, 4)
            yield from (micro._replace(panel=panel) for micro in tiles("helium gathered", *form))


def _multiply(parts: list[tuple[Dots, Ints]], c: Function, call: Call) -> None:
    weights = call.weights
    for spec, groups in parts:
        output = call.output + int(groups[0, 0]) * spec.channel[1] // spec.sizes[1]
        tiles, *lines = (e.ceiling(call.pixels, spec.pixels), len(groups)) if spec.line else (len(groups),)
        c.call(dots_routine(spec), call.inputs, weights, output, tiles - spec.overlaps, *lines)
        weights += len(groups) * spec.group_size


def _packer(target: Target, size: int, step: int, unit: int, tables: list[Ints]) -> Pack:
    """The tables have the offsets of the columns that only the first patch starts with, and of those that each adds."""

    def pack(c: Function, patches: Pointer, panel: Pointer, first: Value, count: Value) -> None:
        for name, table, pixels in zip(("first_offsets", "offsets"), tables, (1, count), strict=True):
            if len(vectors := np.pad(table, (0, -len(table) % _GATHERED)).reshape(-1, _GATHERED)[::-1]):
                last = panel + (first * unit + (vectors.size - _GATHERED) * size)
                offsets = c.constant(name, word_bytes(vectors, 2).ravel())
                c.call(_gather_routine(target, size, step, unit), patches, last, offsets, len(vectors), pixels)
            panel += len(table) * size

    return pack


@cache
def _gather_routine(target: Target, size: int, step: int, unit: int) -> Routine:
    summary = "Gathers patches into a panel. Their last vector of offsets comes first, as its spare lanes spill over."
    b = Helium(target, "gather", summary)
    source, panel = b.argument("input", Kind.INPUT), b.argument("panel", Kind.BUFFER)
    table, vectors, pixels = b.pointer("table", Kind.CONSTANT), b.argument("vectors"), b.argument("pixels")
    with b.count_down(vectors, vectors):
        reading, writing = Vectors(b, b.holding("patch", source)), Vectors(b, b.holding("place", panel))
        reading.offsets = table.next(b.vector("offsets"))
        b.advance(panel, -_GATHERED * size)
        with b.count_down(b.holding("pixels_left", pixels, ["lr"]), pixels):
            writing.store(reading.load(b.vector("values"), 0, 2, size), 0, 2, size)
            reading.step(step)
            writing.step(unit)
    return b.finish()
