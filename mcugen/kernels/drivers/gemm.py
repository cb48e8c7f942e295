"""The driver of matrix multiplies: convolutions and dense layers, a block of pixels against all channels of a group."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.staging import Patches, Stage
from mcugen.kernels.drivers.walk import Walk, bands, can_overlap, output_blocks, overlaps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import round_up
from mcugen.kernels.query import Query
from mcugen.memory import Overlap
from mcugen.ops.filters import FilterBank, Filters
from mcugen.ops.linear import Linear

if TYPE_CHECKING:
    import typing_extensions

    F = typing_extensions.TypeVar("F", bound=FilterBank, default=Filters)
else:
    F = TypeVar("F", bound=FilterBank)

_FEWEST_FILTERS = 4


@dataclass(frozen=True, eq=False)
class Product(Generic[F]):
    """What a microkernel is asked to multiply. Distances are in bytes."""

    filters: F  # of all groups; the weights are by channel, then as `patches.size`
    groups: int  # sets of filters, which are multiplied one at a time
    patches: Patches
    pixel_step: int  # in the output
    channel_step: int
    block: int  # the most pixels in one call
    line: int  # the pixels that a block is cut from, if the panel does not join rows
    pixels: int  # and if it does
    is_transposed: bool = False  # rows and columns are exchanged, in the weights too

    @property
    def channels(self) -> int:
        return self.filters.count // self.groups


Pack = Callable[[Function, Pointer, Pointer, Value, Value], None]  # patches, panel, first pixel there, pixels


class Panel(NamedTuple):
    """Scratch that holds a block's patches in the microkernel's own form."""

    size: int
    pack: Pack
    joins_rows: bool = True  # neighbouring patches share nothing in it, so a block may go on in the next row


class Call(NamedTuple):
    inputs: Pointer  # the panel, or else the patches
    weights: Pointer
    output: Pointer
    pixels: Value
    group: Value


class Microkernel(NamedTuple):
    name: str
    weights: Array  # packed: a row of bytes for each group
    multiply: Callable[[Function, Call], None]
    panel: Panel | None = None
    tile: int = 1  # it rounds a count of pixels up to a multiple of this, and writes them all. Blocks are multiples too


Microkernels = Callable[[Product[F]], Iterable[Microkernel]]


def is_thin(op: Linear[Filters]) -> bool:
    """Whether it is a depthwise layer with so few filters for a channel that packing a patch would not pay."""
    return op.is_depthwise and op.filters.count < op.groups * _FEWEST_FILTERS


def gemm(
    query: Query,
    g: Geometry,
    filters: F,
    groups: int,
    blocks: Callable[[int], Iterable[int]],
    microkernels: Microkernels[F],
) -> Iterator[Candidate]:
    """`blocks` gives the sizes to try for a run of so many pixels."""
    weights = filters.weights.reshape(filters.count, *g.window.size, -1)
    if g.is_padded and filters.padding and g.input.itemsize > 1:
        return  # it would be staged in the wrong byte order on some processors
    views, line, size = [(g, weights)], _Line.of(g), g.output.size
    if size.w < size.h and not line.is_flat and (size.w == 1 or line.step is None):
        views.append((g.transposed(), weights.swapaxes(1, 2)))
    for view, turned in views:
        line, output, bank = _Line.of(view), view.output, replace(filters, weights=turned)
        pixels = output.size.w * (1 if line.step is None else output.size.h)
        steps = (line.step or output.stride.w) * output.itemsize, output.byte_stride.c
        for block in dict.fromkeys(blocks(pixels)):
            for patches, stage, skips in _sources(view, turned.shape[3], line.patch_step, block):
                run = pixels if line.is_flat and not stage else output.size.w
                product = Product(bank, groups * len(output.blocks), patches, *steps, block, run, pixels, view is not g)
                if loops := [_Loops(query, view, product, micro, stage, skips) for micro in microkernels(product)]:
                    yield from (each.candidate() for each in loops if each.length >= each.micro.tile)
                    break


class _Line(NamedTuple):
    """Whether an image's pixels follow each other evenly from row to row. Steps are in elements."""

    step: int | None  # in the output
    patch_step: int
    is_flat: bool  # in the input too, with no padding

    @staticmethod
    def of(g: Geometry) -> "_Line":
        _, height, width, _ = g.output.size
        across = g.window.stride[1] * g.input.stride.w, g.output.stride.w
        down = g.window.stride[0] * g.input.stride.h, g.output.stride.h
        source, output = (
            b if width == 1 else a if height == 1 or b == a * width else None for a, b in zip(across, down, strict=True)
        )
        is_flat = source is not None and output is not None and not g.is_padded
        return _Line(output, source if source is not None and is_flat else across[0], is_flat)


def _sources(g: Geometry, depth: int, step: int, block: int) -> Iterator[tuple[Patches, Stage | None, bool]]:
    """The input is read in place if it can be, and has its axes reordered only if no microkernel takes it so."""
    in_place = Patches.in_place(g, depth, step)
    stages = [Stage(g, depth, min(block, g.output.size.w), channels_last) for channels_last in (False, True)]
    for stage in stages if g.is_padded else (None, stages[1]):
        patches = stage.patches if stage else in_place
        # Where the copy looks like the input, only the windows that touch the padding need it.
        skips = bool(stage and g.is_padded and replace(patches, alignment=in_place.alignment) == in_place)
        yield replace(patches, alignment=min(patches.alignment, in_place.alignment)) if skips else patches, stage, skips


@dataclass
class _Loops:
    query: Query
    g: Geometry
    product: Product[Any]
    micro: Microkernel
    stage: Stage | None
    skips: bool  # the stage, for windows that touch no padding

    def __post_init__(self) -> None:
        product, micro = self.product, self.micro
        self.groups = product.groups // len(self.g.output.blocks)
        width, joins = self.g.output.size.w, micro.panel and micro.panel.joins_rows
        self.length = product.pixels if joins and width % product.block else product.line
        self.in_pieces = self.length > product.line  # a block's patches come from several rows
        self.block = min(product.block, round_up(self.length, micro.tile))

    def candidate(self) -> Candidate:
        granule = math.ceil(self.micro.tile / self.g.output.size.w)
        return Candidate(self.micro.name, self.query, self._write, self._overlaps(), bands(self.g, granule))

    def _first_block(self, length: Value) -> Value:
        """A short tile comes first, so that what it writes too far is written again."""
        tile, block = self.micro.tile, self.block
        if e.divides(tile, length):
            return e.minimum(length, block)
        rest = length % tile
        return e.choose(e.less(block, length), (length - 1) % block + 1, e.choose(rest, rest, length))

    def _overlaps(self) -> dict[int, Overlap]:
        if not can_overlap(self.g) or self.groups > 1:
            return {}
        first, size = self._first_block(self.length), self.g.output.size
        assert isinstance(first, int)
        starts = np.append(0, np.arange(first, self.length, self.block))
        counts = np.diff(starts, append=self.length)
        starts = starts + np.arange(0, size.h * size.w, self.length)[:, None]
        is_copied = self.micro.panel or (self.stage and not self.skips)
        written = starts + -(-counts // self.micro.tile) * self.micro.tile
        return overlaps(self.g, written.ravel(), (starts + counts if is_copied else starts).ravel())

    def _write(self, c: Function) -> None:
        walk, size, product = Walk(c, self.g), self.g.output.size, self.product
        joins, step = self.length > size.w, product.pixel_step // self.g.output.itemsize
        with (
            c.loop("n", size.n) as n,
            c.loop("group", self.groups) as group,
            c.loop("y", 1 if joins else walk.rows) as y,
        ):
            ends = {"y": size.h, "x": size.w} if self.in_pieces else {}
            position = [c.variable(name, 0, low=0, high=end - 1) for name, end in ends.items()]
            for pixel, count in self._blocks(c, walk.rows * size.w if joins else size.w):
                if position:
                    inputs = self._pack_pieces(walk, n, group, position, count)
                else:
                    inputs = self._pack(c, self._patches(walk, n, group, y, pixel, count), 0, count)
                output = walk.output(n, y, 0, group * product.channels) + pixel * step
                for block, place in output_blocks(c, self.g, output):
                    weights = c.constant("weights", self.micro.weights) + (group + block) * self.micro.weights.shape[1]
                    self.micro.multiply(c, Call(inputs, weights, place, count, group + block))

    def _blocks(self, c: Function, length: Value) -> Iterator[tuple[Value, Value]]:
        tile, block, usual = self.micro.tile, self.block, round(e.typical(length))
        trips = math.ceil(usual / block) + bool(usual <= block and usual % tile)
        typical = round_up(usual, tile) / trips
        if e.divides(tile, length):
            with c.loop("pixel", length, step=block) as pixel:
                left = block if e.divides(block, length) else e.minimum(length - pixel, block)
                yield pixel, c.let("count", left, typical=typical)
            return
        length = c.let("pixels", length)
        pixel = c.variable("pixel", 0, low=0, high=e.bounds(length)[1] - 1)
        count = c.variable("count", self._first_block(length), low=1, high=block, typical=typical)
        with c.loop_while(e.code("{} < {}", pixel, length), trips):
            yield pixel, count
            c.assign(pixel, count, "+")
            c.assign(count, e.minimum(length - pixel, block) if e.bounds(length)[0] <= block else block)

    def _patches(self, walk: Walk, n: Value, group: Value, y: Value, x: Value, count: Value) -> Pointer:
        c, g, channel = walk.c, self.g, group * self.product.patches.size[2]
        step = self.product.patches.step // g.input.itemsize
        in_place = walk.input(n, walk.start(0, y), -g.window.before[1], channel) + x * step
        if not self.stage:
            return in_place
        if not self.skips:
            return self.stage.copy(walk, n, y, x, count, channel, self.product.filters.padding)
        rows, columns, row = g.inside(0), g.inside(1), walk.first_row + y
        above = [e.less(row, rows.start), e.less(rows.stop - 1, row)] * g.clips(0)
        end = x + e.ceiling(count, self.micro.tile) * self.micro.tile  # a short tile reads all its patches
        beside = [e.less(x, columns.start), e.less(columns.stop, end)] * g.clips(1)
        patches = c.pointer_variable("patches", g.input.dtype)
        with c.when(e.either(*above, *beside), self.stage.padded_share) as otherwise:
            staged = self.stage.copy(walk, n, y, x, count, channel, self.product.filters.padding)
            c.assign(patches.base, staged.address)
            otherwise()
            c.assign(patches.base, in_place.address)
        return patches

    def _pack(self, c: Function, patches: Pointer, first: Value, count: Value) -> Pointer:
        if self.micro.panel is None:
            return patches
        panel = c.scratch("panel", self.micro.panel.size)
        self.micro.panel.pack(c, patches, panel, first, count)
        return panel

    def _pack_pieces(self, walk: Walk, n: Value, group: Value, position: list[e.Expr], count: Value) -> Pointer:
        c, width, (y, x) = walk.c, self.g.output.size.w, position
        pieces = 1 + (e.typical(count) - math.gcd(width, self.block)) / width if self.block > 1 else 1
        pieces = max(pieces, 1)
        done = c.variable("done", 0, low=0, high=self.block - 1)
        with c.loop_while(e.code("{} < {}", done, count), pieces):
            piece = c.let("piece", e.minimum(width - x, count - done), typical=e.typical(count) / pieces)
            panel = self._pack(c, self._patches(walk, n, group, y, x, piece), done, piece)
            c.assign(done, piece, "+")
            c.assign(x, piece, "+")
            with c.when(e.code("{} == {}", x, width)):
                c.assign(x, 0)
                c.assign(y, 1, "+")
        return panel
