"""Depthwise convolution as dot products: four channels at a time are spread into a plane where windows are runs.

For each output column and channel, the plane has a run with an entry for each input row. An entry holds the row's
inputs under the window, last first in each word, or else the one input of a window that is one column wide.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby

import numpy as np

from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa.helium import VECTOR_BYTES, WORD_LANES, Helium, Vectors
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import ints
from mcugen.ir import Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.depthwise import Plane, Slab, slab_by_slab, slab_height
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import round_up
from mcugen.kernels.micro.helium.dots import Dots, Moves, cover, dots_routine
from mcugen.kernels.micro.helium.gemm import parts_of, plan_for
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import word_bytes
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_PLANE_BYTES = (1280, 3200, 6400)
_UNROLL = 4


@dataclass(frozen=True)
class _Spread:
    target: Target
    g: Geometry
    padding: int
    entry: int  # bytes
    run: int
    gathers: bool


@kernel(Linear)
def depthwise(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if not op.is_depthwise or op.kernel_layout or not g.always_reads or not (plan := plan_for(filters, g.input.dtype)):
        return
    taps = filters.weights[..., 0]
    if g.window.size[0] == 1 < g.window.size[1]:
        g, taps = g.transposed(), taps.swapaxes(1, 2)
    width, window, itemsize, output = g.output.size.w, g.window, g.input.itemsize, g.output.byte_stride
    per_word, (ky, kx) = 4 // itemsize, np.indices(window.size).reshape(2, -1)
    entry = round_up(window.size[1] * itemsize, 4) if window.size[1] > 1 else itemsize
    word = kx - kx % per_word
    places = ky * window.dilation[0] * entry // itemsize + word + np.minimum(word + per_word, window.size[1]) - 1 - kx
    span = round_up(int(places.max()) + 1, VECTOR_BYTES)
    steps, weights = cover(places, taps.reshape(len(taps), -1), span, itemsize, 8 if itemsize > 1 and entry >= 4 else 4)
    sources = ints(np.arange(filters.count) // (filters.count // op.groups) * g.input.byte_stride.c)
    most_rows = (
        (size // (WORD_LANES * width * entry) - window.extent[0]) // window.stride[0] + 1 for size in _PLANE_BYTES
    )
    for rows in dict.fromkeys(slab_height(g, max(most, 1)) for most in most_rows):
        run = round_up(g.span(0, rows) * entry, 4)
        run += 4 * (run % VECTOR_BYTES == 0)  # or the lanes of a scatter would meet in one bank of memory
        down, across = Moves(window.stride[0] * entry, 0, output.h), Moves(WORD_LANES * run, 0, output.w)
        forms = steps, itemsize, min(entry, 4), plan.requantizer, False, g.output.itemsize, output.c
        plane = Plane(entry, itemsize, size=WORD_LANES * width * run + VECTOR_BYTES * itemsize)
        for overlaps in False, True:
            parts = []
            for part in parts_of(filters.count):
                channels, moves = min(len(part), WORD_LANES), (down, across) if rows > width else (across, down)
                dots = Dots(query.target, *forms, channels, *moves, run, 1, _UNROLL, overlaps and len(steps) <= _UNROLL)
                lanes = np.minimum(np.arange(part.start, round_up(part.stop, WORD_LANES)), part.stop - 1)
                offsets = sources[lanes].reshape(-1, WORD_LANES)
                gathers = not np.array_equal(offsets.ravel(), np.arange(part.start, lanes.size + part.start) * itemsize)
                spread = _Spread(query.target, g, filters.input_zero_point, entry, run, gathers)
                parts.append((part, spread, dots, word_bytes(offsets), dots.pack(weights, plan, part)))
            body = partial(_slab, parts, rows > width)
            yield slab_by_slab("helium depthwise", query, g, filters.input_zero_point, plane, rows, body)


def _slab(parts: list[tuple[range, _Spread, Dots, Array, Array]], goes_down: bool, c: Function, slab: Slab) -> None:
    for part, spread, dots, offsets, packed in parts:
        g, which = spread.g, "last_" * bool(part.start)
        places = c.constant("places", word_bytes(np.arange(WORD_LANES) * spread.run).ravel())
        tiles, lines = (slab.rows, g.output.size.w) if goes_down else (g.output.size.w, slab.rows)
        with c.loop("group", len(offsets)) as group:
            channel = part.start + WORD_LANES * group
            table = [c.constant(f"{which}offsets", offsets) + VECTOR_BYTES * group] if spread.gathers else []
            source = slab.input + (0 if table else channel)
            c.call(_spread_routine(spread), source, slab.inside, places, slab.input_rows, *table)
            weights, output = (
                c.constant(f"{which}weights", packed) + dots.size(1) * group,
                slab.output + channel * g.output.stride.c,
            )
            c.call(dots_routine(dots), slab.plane, weights, output, tiles - dots.overlaps, lines)


@lru_cache(maxsize=256)
def _spread_routine(spec: _Spread) -> Routine:
    g, itemsize = spec.g, spec.g.input.itemsize
    b = Helium(
        spec.target, "spread", "Copies rows of four channels into a plane, where each channel's windows are runs."
    )
    source, plane = b.argument("input", Kind.INPUT), b.argument("plane", Kind.BUFFER)
    table, rows = b.argument("table", Kind.CONSTANT), b.argument("rows")
    gathered = Vectors(b, b.argument("sources", Kind.CONSTANT)).load(b.vector("offsets")) if spec.gathers else None
    reading, writing = Vectors(b, source, gathered), Vectors(b, plane, Vectors(b, table).load(b.vector("places")))
    words, padding = [b.vector("word0"), b.vector("word1")], b.holding("padding", spec.padding) if g.clips(1) else 0
    stride, dilation, step = g.window.stride[1], g.window.dilation[1], g.input.byte_stride.w
    with b.count_down(b.holding("rows_left", rows, ["lr"]) if g.output.size.w < 4 else rows, rows):
        for first in range(0, g.window.size[1], 4 // itemsize):
            taps = range(first, min(first + 4 // itemsize, g.window.size[1]))
            # A word keeps the inputs that it shares with the window before.
            fresh = taps if stride % dilation else taps[-stride // dilation :]
            columns = [
                [start + dilation * tap for tap in (fresh if x else taps)]
                for x, start in enumerate(g.starts(1).tolist())
            ]
            kinds = groupby(range(len(columns)), lambda x: [0 <= column < g.input.size.w for column in columns[x]])  # noqa: B023
            for reals, run in ((reals, list(run)) for reals, run in kinds):
                for index in b.unrolled(
                    "pairs_left", len(run), 2, (reading, stride * step), (writing, WORD_LANES * spec.run)
                ):
                    for order, (column, is_real) in enumerate(zip(columns[run[index]], reals, strict=True)):
                        words.reverse()
                        if is_real:
                            reading.load(words[0], column * step, 4, itemsize)
                        else:
                            b.duplicate(words[0], padding)
                        if order or len(reals) < len(taps):
                            b.lanewise("vsli", words[0], words[1], 8 * itemsize)
                    writing.store(
                        words[0], run[index] * WORD_LANES * spec.run + first * itemsize, 4, min(spec.entry, 4)
                    )
        reading.step(g.input.byte_stride.h)
        writing.step(spec.entry)
    return b.finish()
