"""The driver of depthwise kernels that take a few channels at a time through many rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.copying import fill_words
from mcugen.kernels.drivers.walk import Walk, bands, can_overlap, overlaps
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import even_block
from mcugen.kernels.query import Query


class Plane(NamedTuple):
    """Scratch for the rows under a slab, with the padding round them, in the microkernel's own element size."""

    pitch: int  # bytes in a row, a multiple of 4
    itemsize: int
    padding: int
    rows: int  # the most of the output in a slab
    # Of a plane that goes column by column, in which `pitch` leads to a column's next row. The microkernel then
    # writes the padding at the sides itself.
    size: int = 0


class Slab(NamedTuple):
    """Whole rows of the output, and the input rows that they read."""

    input: Pointer
    input_rows: Value  # 0 or less where all of them are padding
    output: Pointer
    rows: Value
    plane: Pointer  # the padding is already in it
    inside: Pointer  # where the first input pixel goes in the plane


def slab_by_slab(
    name: str, query: Query, g: Geometry, plane: Plane, body: Callable[[Function, Slab], None]
) -> Candidate:
    """The body must read all of a channel before it writes that channel."""
    size, window, height = g.output.size, g.window, even_block(g.output.size.h, plane.rows)

    def write(c: Function) -> None:
        walk, scratch = Walk(c, g), c.scratch("plane", plane.size or g.span(0, height) * plane.pitch)
        typical = e.typical(walk.rows) / math.ceil(e.typical(walk.rows) / height)
        with c.loop("n", size.n) as n, c.loop("y", walk.rows, step=height) as y:
            rows = c.let("rows", e.minimum(walk.rows - y, height), typical=typical)
            top, span = c.let("top", walk.start(0, y)), (rows - 1) * window.stride[0] + window.extent[0]
            first, input_rows = top, span
            if g.clips(0):
                first, share = c.let("first", e.maximum(top, 0)), typical / size.h
                real = e.typical(span) - share * max(g.span(0, size.h) - g.input.size.h, window.before[0])
                input_rows = c.let("input_rows", e.minimum(top + span, g.input.size.h) - first, typical=real)
            inside = scratch + (first - top) * plane.pitch
            if plane.size:
                with c.when(e.less(input_rows, span) if g.clips(0) else 0, min(2 * height / size.h, 1)):
                    fill_words(c, scratch, plane.padding, plane.itemsize, plane.size)
            elif g.is_padded:
                fill_words(c, scratch, plane.padding, plane.itemsize, span * plane.pitch)
                inside += window.before[1] * plane.itemsize
            body(c, Slab(walk.input(n, first, 0), input_rows, walk.output(n, y, 0), rows, scratch, inside))

    # A channel's outputs then replace only that channel's inputs.
    if not can_overlap(g) or (g.input.size.c, g.input.itemsize) != (size.c, g.output.itemsize):
        return Candidate(name, query, write, rows=bands(g))
    ends = np.minimum(np.arange(height, size.h + height, height), size.h) * size.w
    return Candidate(name, query, write, overlaps(g, ends, ends, size.c * g.output.itemsize), bands(g))
