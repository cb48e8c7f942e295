"""The driver of kernels that compute square tiles of pixels, as Winograd's does."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.staging import Stage
from mcugen.kernels.drivers.walk import Walk, bands, can_overlap, output_blocks, overlaps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.query import Query


class TileKernel(NamedTuple):
    side: int  # of a tile of outputs
    batch: int  # tiles that are multiplied at once
    weights: Array  # packed: a row of bytes for each block of the output
    pack: Callable[[Function, Pointer, Value, Value, Value], None]  # input, its bytes in a row, slot, output offset
    multiply: Callable[[Function, Pointer, Pointer, Value], None]  # weights, output, slots


def tile_by_tile(name: str, query: Query, g: Geometry, padding: int, micro: TileKernel) -> Candidate:
    """For an NHWC input and a window without stride or dilation. The last tile of an odd size steps back."""
    size, side = g.output.size, micro.side
    # To the stage, a tile is one pixel with a larger window.
    wide = replace(g, window=replace(g.window, size=(g.span(0, side), g.span(1, side))))
    stage = Stage(wide, g.input.size.c, 1, True)

    def multiply(walk: Walk, n: Value, slots: Value) -> None:
        for block, output in output_blocks(walk.c, g, walk.output(n, 0, 0)):
            weights = walk.c.constant("weights", micro.weights) + block * micro.weights.shape[1]
            micro.multiply(walk.c, weights, output, slots)

    def write(c: Function) -> None:
        walk, rows, columns = Walk(c, wide), g.inside(0), g.inside(1)
        tiles = math.ceil(e.typical(walk.rows) / side) * math.ceil(size.w / side)
        border = 1 - (len(rows) // side) * (len(columns) // side) / math.ceil(size.h / side) / math.ceil(size.w / side)
        with c.loop("n", size.n) as n:
            slot = c.variable("slot", 0, low=0, high=micro.batch, typical=tiles % micro.batch or 1)
            with c.loop("row", walk.rows, step=side) as row, c.loop("column", size.w, step=side) as column:
                y, x = c.let("y", e.minimum(row, walk.rows - side)), c.let("x", e.minimum(column, size.w - side))
                offset, top = y * g.output.stride.h + x * g.output.stride.w, walk.first_row + y
                above = [e.less(top, rows.start), e.less(rows.stop - side, top)] * g.clips(0)
                beside = [e.less(x, columns.start), e.less(columns.stop - side, x)] * g.clips(1)
                with c.when(e.either(*above, *beside), border) as otherwise:
                    if g.is_padded:
                        micro.pack(c, stage.copy(walk, n, y, x, 1, 0, padding), stage.patches.strides[0], slot, offset)
                    otherwise()
                    in_place = walk.input(n, walk.start(0, y), walk.start(1, x))
                    micro.pack(c, in_place, g.input.byte_stride.h, slot, offset)
                c.assign(slot, 1, "+")
                with c.when(e.code("{} == {}", slot, micro.batch), tiles // micro.batch / tiles):
                    multiply(walk, n, micro.batch)
                    c.assign(slot, 0)
            with c.when(e.less(0, slot) if c.band or tiles % micro.batch else 0, bool(tiles % micro.batch)):
                multiply(walk, n, slot)

    if not can_overlap(g):
        return Candidate(name, query, write, rows=bands(g, side))
    y, x = (np.minimum(np.arange(0, count, side), count - side) for count in (size.h, size.w))
    corners = (y[:, None] * size.w + x).ravel()
    unread = np.minimum.accumulate(np.append(corners[1:], size.h * size.w)[::-1])[::-1]
    return Candidate(name, query, write, overlaps(g, corners + (side - 1) * size.w + side, unread), bands(g, side))
