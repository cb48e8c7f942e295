"""Convolution and dense layers: where their patches are read, and which tiles are offered."""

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
from mcugen.ir import INT8, Array, DType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.gemm import Call, Microkernel, Panel, Product, even_block, gemm
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import round_up
from mcugen.kernels.micro.helium.dots import Dots, Moves, cover, dots_routine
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
_MOST_WRITTEN_STEPS = 48
_FEWEST_FILTERS_OF_A_DEPTHWISE = 4


def plan_for(filters: Filters, inputs: DType) -> Requantization[Helium] | None:
    suits = filters.weights.dtype == INT8 and (inputs == INT8 or not filters.input_zero_point)
    return in_lanes(Sums.of(filters, inputs)) if suits else None


def parts_of(channels: int) -> list[range]:
    """The whole groups, and the channels that are left."""
    whole = channels - channels % WORD_LANES
    return [part for part in (range(whole), range(whole, channels)) if part]


@kernel(Linear)
def linear(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    if not op.kernel_layout and not (op.is_depthwise and op.filters.count < op.groups * _FEWEST_FILTERS_OF_A_DEPTHWISE):
        yield from products(query, Geometry.of(query), op.filters, op.groups)


def products(query: Query, g: Geometry, filters: Filters, groups: int) -> Iterator[Candidate]:
    def blocks(pixels: int) -> list[int]:
        return [even_block(pixels, most, min(pixels, 2)) for most in _BLOCKS]

    if plan := plan_for(filters, g.input.dtype):
        yield from gemm(query, g, filters, groups, blocks, partial(_microkernels, query, plan, {}))


def _microkernels(
    query: Query, plan: Requantization[Helium], known: dict[object, Array], product: Product
) -> Iterator[Microkernel]:
    patches, itemsize = product.patches, product.patches.dtype.itemsize
    sources = ints(np.indices(patches.size).reshape(3, -1).T @ patches.strides)
    fewest, span = -(-len(sources) * itemsize // VECTOR_BYTES), int(sources.max()) // itemsize + 1

    def tiles(places: Ints, span: int, step: int, alignment: int, panel: Panel | None) -> Iterator[Microkernel]:
        steps, weights = cover(places, product.filters.matrix, span, itemsize)
        size, is_single = query.output.dtype.itemsize, product.pixels == 1
        group = Moves(0, 1, WORD_LANES * product.channel_step)
        moves = (group, None) if is_single else (Moves(step, 0, product.pixel_step), group)
        forms = steps, itemsize, alignment, plan.requantizer, plan.is_uniform, size, product.channel_step
        small = Dots(query.target, *forms, WORD_LANES, *moves)
        if len(steps) > 3 * fewest or sum(len(body) for body, _, _ in small.loops) > _MOST_WRITTEN_STEPS:
            return
        specs = [replace(small, channels=min(product.channels, WORD_LANES))]
        fast = replace(
            specs[0], unroll=_UNROLL, pixels=1 if is_single or len(steps) == 1 or product.channels < WORD_LANES else 2
        )
        specs += [fast] * (len(steps) > 1) + [replace(fast, overlaps=True)] * (
            fast.is_straight and product.channels >= WORD_LANES
        )
        parts = parts_of(product.channels)
        rest = [replace(small, channels=len(part)) for part in parts[1:]]
        if (key := (small.steps, places.tobytes(), small.channel_step, weights.tobytes())) not in known:
            firsts = range(0, len(weights), product.channels)
            known[key] = np.stack(
                [
                    np.concatenate(
                        [
                            spec.pack(weights, plan, range(first + part.start, first + part.stop))
                            for spec, part in zip([fast, *rest], parts, strict=True)
                        ]
                    )
                    for first in firsts
                ]
            )
        for spec in specs:
            name = f"helium {'gathered' if panel else 'direct'}"
            yield Microkernel(name, known[key], partial(_multiply, [spec, *rest], parts), panel, spec.pixels)

    is_tight = False
    for micro in tiles(sources // itemsize, span, patches.step, patches.alignment, None) if span >= WORD_LANES else ():
        is_tight = span == len(sources) or patches.size[2] * itemsize >= VECTOR_BYTES
        yield micro
    if not is_tight:
        for places, unit, panel in _panels(query.target, product, sources):
            yield from tiles(
                places,
                round_up(int(places.max()) + 1, VECTOR_BYTES),
                unit * itemsize,
                np.gcd(unit * itemsize, 4).item(),
                panel,
            )


def _multiply(specs: list[Dots], parts: list[range], c: Function, call: Call) -> None:
    weights = call.weights
    for spec, part in zip(specs, parts, strict=True):
        groups, output = len(part) // spec.channels, call.output + part.start * spec.channel_step // spec.output_size
        tiles, *lines = (e.ceiling(call.pixels, spec.pixels), groups) if spec.line else (groups,)
        c.call(dots_routine(spec), call.inputs, weights, output, tiles - spec.overlaps, *lines)
        weights += spec.size(groups)


def _panels(target: Target, product: Product, sources: Ints) -> Iterator[tuple[Ints, int, Panel]]:
    """Patches that are gathered column by column: where a patch's elements lie, and the elements that a pixel adds.

    Neighbours may share their columns, but then a block ends with its row.
    """
    patches, itemsize = product.patches, product.patches.dtype.itemsize
    (rows, width, depth), (ky, kx, channel) = patches.size, np.indices(patches.size).reshape(3, -1)
    column, lanes = rows * depth, VECTOR_BYTES // itemsize
    for fresh in (n for n in range(1, width + 1) if n == width or n * patches.strides[1] == patches.step):
        late = -width % fresh
        for unit in round_up(fresh * column, 4), fresh * column:
            places = (kx + late) // fresh * unit + ((kx + late) % fresh - late) * column + ky * depth + channel
            if places.max() < round_up(len(places), lanes):
                break
        table = np.zeros(places.max() + 1, np.int64)
        table[places] = sources
        size = (product.block * unit + len(table) + 2 * lanes) * itemsize
        if size <= _LARGEST_PANEL or product.block <= _BLOCKS[0]:
            pack = partial(_pack, target, product, np.split(table, [len(table) - fresh * column]), unit * itemsize)
            yield places, unit, Panel(size, pack, fresh == width)


def _pack(
    target: Target,
    product: Product,
    tables: list[Ints],
    unit: int,
    c: Function,
    patches: Pointer,
    panel: Pointer,
    first: Value,
    count: Value,
) -> None:
    """The columns that only the first patch starts with, and then those that each patch adds."""
    itemsize, to = product.patches.dtype.itemsize, panel + first * unit
    lane = 2 if max(table.max(initial=0) for table in tables) < 1 << 16 else 4
    routine, lanes = _gather_routine(target, lane, itemsize, product.patches.step, unit), VECTOR_BYTES // lane
    for name, table, pixels in zip(("first_offsets", "offsets"), tables, (1, count), strict=True):
        if len(table):
            vectors = np.pad(table, (0, -len(table) % lanes)).reshape(-1, lanes)[::-1]
            offsets = c.constant(name, word_bytes(vectors, lane).ravel())
            c.call(routine, patches, to + (len(vectors) - 1) * lanes * itemsize, offsets, len(vectors), pixels)
        to += len(table) * itemsize


@cache
def _gather_routine(target: Target, lane: int, itemsize: int, step: int, unit: int) -> Routine:
    summary = "Gathers patches into a panel. Their last vector of offsets comes first, as its spare lanes spill over."
    b = Helium(target, "gather", summary)
    source, panel, table = (
        b.argument("input", Kind.INPUT),
        b.argument("panel", Kind.BUFFER),
        b.argument("table", Kind.CONSTANT),
    )
    vectors, pixels, offsets = b.argument("vectors"), b.argument("pixels"), b.vector("offsets")
    with b.count_down(vectors, vectors):
        Vectors(b, table).load(offsets)
        b.advance(table, VECTOR_BYTES)
        reading, writing = Vectors(b, b.holding("patch", source), offsets), Vectors(b, b.holding("place", panel))
        b.advance(panel, -VECTOR_BYTES // lane * itemsize)
        with b.count_down(b.holding("pixels_left", pixels, ["lr"]), pixels):
            writing.store(reading.load(b.vector("values"), 0, lane, itemsize), 0, lane, itemsize)
            reading.step(step)
            writing.step(unit)
    return b.finish()
