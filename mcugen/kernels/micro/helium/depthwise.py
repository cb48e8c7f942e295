"""Depthwise convolution as dot products: four channels at a time are spread into a plane where windows are runs.

For each output column and channel, the plane has a run with an entry for each input row. An entry holds the row's
inputs under the window, last first in each word, or else the one input of a window that is one column wide.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import ints
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.depthwise import Plane, Slab, slab_by_slab
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import even_block, round_up
from mcugen.kernels.micro.helium.dots import Dots, cover, dots_routine
from mcugen.kernels.micro.helium.gemm import plan_for
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import word_bytes
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_PLANE_BYTES = (1280, 3200, 6400)
_UNROLL = 4


@kernel(Linear)
def depthwise(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if not op.is_depthwise or op.kernel_layout or not (plan := plan_for(filters, g.input.dtype)):
        return
    g = g.transposed() if g.window.size[0] == 1 < g.window.size[1] else g
    width, window, size, output = g.output.size.w, g.window, g.input.itemsize, g.output.byte_stride
    per_word, (ky, kx) = 4 // size, np.indices(window.size).reshape(2, -1)
    entry, word = round_up(window.size[1] * size, 4) if window.size[1] > 1 else size, kx - kx % per_word
    places = ky * window.dilation[0] * entry // size + word + np.minimum(word + per_word, window.size[1]) - 1 - kx
    span, least_lanes = round_up(int(places.max()) + 1, VECTOR_BYTES), 8 if size > 1 and entry >= 4 else 4
    steps, weights = cover(places, filters.matrix, span, size, least_lanes)
    sources = ints(np.arange(filters.count) // (filters.count // op.groups) * g.input.byte_stride.c)

    def write(dots: Dots, goes_down: bool, c: Function, slab: Slab) -> None:
        tiles, lines = (slab.rows, width) if goes_down else (width, slab.rows)
        runs = c.constant("places", word_bytes(np.arange(WORD_LANES)[::-1] * dots.channel[0]).ravel())
        for (spec, groups), which in zip(dots.parts(filters.count), ("", "last_"), strict=False):
            offsets = np.pad(sources[groups], ((0, 0), (0, WORD_LANES - spec.channels)))
            gathers = spec.channels < WORD_LANES or not np.array_equal(offsets, groups * size)
            spread = _spread_routine(query.target, g, filters.input_zero_point, entry, dots.channel[0], gathers)
            with c.loop("group", len(groups)) as group:
                channel = int(groups[0, 0]) + WORD_LANES * group
                table = [c.constant(f"{which}offsets", word_bytes(offsets)) + VECTOR_BYTES * group] if gathers else []
                with c.when(1 if g.always_reads else e.less(0, slab.input_rows), 1):
                    c.call(spread, slab.input + (0 if gathers else channel), slab.inside, runs, slab.input_rows, *table)
                packed = c.constant(f"{which}weights", spec.pack(weights, plan, groups)) + spec.group_size * group
                results = slab.output + channel * g.output.stride.c
                c.call(dots_routine(spec), slab.plane, packed, results, tiles - spec.overlaps, lines)

    spans = (most // (WORD_LANES * width * entry) for most in _PLANE_BYTES)
    heights = (max(span - window.extent[0], 0) // window.stride[0] + 1 for span in spans)
    for rows in dict.fromkeys(even_block(g.output.size.h, most) for most in heights):
        run = round_up(g.span(0, rows) * entry, 4)
        run += 4 * (run % VECTOR_BYTES == 0)  # or the lanes of a scatter would meet in one bank of memory
        down, across = (window.stride[0] * entry, output.h), (WORD_LANES * run, output.w)
        form = steps, (size, g.output.itemsize), min(entry, 4), plan.requantizer, (run, output.c)
        dots = Dots(query.target, *form, *((down, across) if rows > width else (across, down)), unroll=_UNROLL)
        plane = Plane(entry, size, filters.input_zero_point, rows, WORD_LANES * width * run + VECTOR_BYTES * size)
        for spec in dots, *[replace(dots, overlaps=True)] * (len(steps) <= _UNROLL):
            yield slab_by_slab("helium depthwise", query, g, plane, partial(write, spec, rows > width))


@lru_cache(maxsize=256)
def _spread_routine(target: Target, g: Geometry, padding: int, entry: int, run: int, gathers: bool) -> Routine:
    b = Helium(target, "spread", "Copies rows of four channels into a plane, where each channel's windows are runs.")
    source, plane, size = b.pointer("input"), b.pointer("plane", Kind.BUFFER), g.input.itemsize
    plane.offsets, rows = b.pointer("runs", Kind.CONSTANT).load(b.vector("places")), b.argument("rows")
    source.offsets = b.pointer("channels", Kind.CONSTANT).load(b.vector("offsets")) if gathers else None
    stride, dilation, step = g.window.stride[1], g.window.dilation[1], g.input.byte_stride.w
    words, moves = [b.vector("word0"), b.vector("word1")], ((source, stride * step), (plane, WORD_LANES * run))
    with b.count_down(b.holding("rows_left", rows, ["lr"]) if g.output.size.w < 4 else rows, rows):
        for first in range(0, g.window.size[1], 4 // size):
            taps = dilation * np.arange(first, min(first + 4 // size, g.window.size[1]))
            # A word keeps the inputs that it shares with the window before.
            fresh = taps if stride % dilation else taps[-stride // dilation :]
            columns = [(start + (fresh if x else taps)).tolist() for x, start in enumerate(g.starts(1))]
            reals = [[0 <= column < g.input.size.w for column in each] for each in columns]
            for alike in (list(xs) for _, xs in groupby(range(len(reals)), reals.__getitem__)):
                for x in (alike[index] for index in b.unrolled("pairs_left", len(alike), 2, *moves)):
                    for index, column in enumerate(columns[x]):
                        words.reverse()
                        if reals[x][index]:
                            source.load(words[0], column * step, 4, size)
                        else:
                            b.duplicate(words[0], b.constant("padding", padding))
                        if index or len(columns[x]) < len(taps):
                            b.lanewise("vsli", words[0], words[1], 8 * size)
                    plane.store(words[0], x * WORD_LANES * run + first * size, 4, min(entry, 4))
        source.step(g.input.byte_stride.h)
        plane.step(entry)
    return b.finish()
