"""3x3 convolution by Winograd's F(2x2, 3x3): 16 products for four outputs, in place of 36.

With the weight transform doubled on each side, everything is an integer that fits int16, and the result is exactly
four times the sum. Three tiles are multiplied at once. Their panel has 16 positions, each with the tiles' words for
every pair of input channels and then room for six sums. After it come the tiles' offsets in the output.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from mcugen.asm.dsp import Dsp
from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb2 import Cursor
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.dsp.conv import is_tunable
from mcugen.kernels.dsp.epilogue import Form, halfwords, plan_epilogue, words
from mcugen.kernels.dsp.multiply import split_loop
from mcugen.kernels.geometry import MOST_TRACED_PIXELS, Axes, Geometry
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.linear import Conv2D
from mcugen.targets import Feature, Target

_WEIGHT_TRANSFORM = ints([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]])
_GAIN = 2
_TILES = 3
_CHANNELS = 2
_POSITIONS = 16
_PAIR_BYTES = 4 * _TILES
_MOST_GAIN = 6  # nine weights, times 2**(6 - _GAIN), still fit int16
_UNROLL = 16
_MOST_WEIGHTS = 9 * 96 * 96  # beyond this, 3.6 times the weights suit no microcontroller


def _position_bytes(depth: int) -> int:
    return depth // 2 * _PAIR_BYTES + 4 * _TILES * _CHANNELS


def _parameter_bytes(form: Form) -> int:
    """A channel's starting sum and scale."""
    return 4 * (1 + form.scale_words)


@kernel(Conv2D, needs=Feature.DSP, writes_blocks=True)
def winograd(op: Conv2D, node: Node, target: Target) -> Iterator[Candidate]:
    g, filters = Geometry.of(node), op.filters
    window, depth, size = g.window, g.input.size.c, g.output.size
    if (window.size, window.stride, window.dilation, op.groups) != ((3, 3), (1, 1), (1, 1), 1) or not is_tunable(op):
        return
    if not g.input.is_nhwc or {g.input.itemsize, g.output.itemsize} != {1} or min(size.h, size.w) < 2:
        return
    if filters.weights.dtype != INT8 or depth % 4 or size.c % _CHANNELS or filters.weights.size > _MOST_WEIGHTS:
        return
    if (epilogue := plan_epilogue(filters, _GAIN, _MOST_GAIN) or plan_epilogue(filters, _GAIN)) is None:
        return
    transformed = np.einsum(
        "ay,oyxi,bx->oabi", _WEIGHT_TRANSFORM, ints(filters.weights), _WEIGHT_TRANSFORM, optimize=True
    )
    transformed <<= (epilogue.gains - _GAIN).reshape(-1, 1, 1, 1)
    # Widening a word of four channels pairs the first with the third, and the second with the fourth.
    paired = transformed.reshape(-1, _CHANNELS, _POSITIONS, depth // 4, 2, 2).transpose(0, 2, 3, 5, 1, 4)
    parameters = np.column_stack([epilogue.starts, epilogue.scales])
    weights = np.hstack([halfwords(paired), words(parameters).reshape(len(paired), -1)]).ravel()

    transform, multiply = _transform_routine(depth), _multiply_routine(depth, size.c, g.output.stride, epilogue.form)
    across, clips = math.ceil(size.w / 2), g.clips(0) or g.clips(1)
    tiles = math.ceil(size.h / 2) * across
    border_tiles = tiles - (len(g.inside(0)) // 2) * (len(g.inside(1)) // 2) if clips else 0
    per_image = math.ceil(tiles / _TILES) * len(g.output.blocks) * multiply.call_cycles + tiles * (
        transform.call_cycles + 30
    )
    offsets_at = _POSITIONS * _position_bytes(depth)
    yield Candidate(
        "winograd",
        "dsp/winograd",
        cycles=size.n * (per_image + border_tiles * (300 + 22 * depth)),
        code_size=(420 if clips else 200) + 80 * g.output.has_blocks,
        context={"g": g, "tiles": _TILES, "offsets_at": offsets_at, "block_size": weights.size // len(g.output.blocks)},
        constants={"weights": weights},
        routines={"transform": transform, "multiply": multiply},
        scratch=offsets_at + 4 * _TILES + (_POSITIONS * depth if clips else 0),
        overlaps=_overlaps(g),
        rows=g.rows(2, 100 + 0.8 * multiply.call_cycles * (-across % _TILES) / _TILES),
    )


def _overlaps(g: Geometry) -> dict[int, Overlap]:
    """A tile is written, at the earliest, before the next one is read."""
    if not g.is_nhwc or g.output.pixels > MOST_TRACED_PIXELS:
        return {}
    size = g.output.size
    y, x = (np.minimum(np.arange(0, count, 2), count - 2) for count in (size.h, size.w))
    corners = ((np.arange(size.n)[:, None, None] * size.h + y[:, None]) * size.w + x).ravel()
    unread = np.minimum.accumulate(g.first_needed[corners][::-1])[::-1]
    written = (corners + size.w + 2) * size.c
    return {0: Overlap(int((written[:-1] - unread[1:]).max(initial=0)))}


@cache
def _transform_routine(depth: int) -> Dsp:
    r = Dsp(f"The input transform of one 4x4 tile of {depth} channels.")
    source, panel = r.argument("input", Kind.SOURCE), r.argument("panel", Kind.DESTINATION)
    stride = r.argument("row_stride")
    end = r.spill_end(source, depth)

    def across(odd: bool, move: int) -> list[Var]:
        """Go `move` rows down, then load that row and transform it."""
        for _ in range(-move):
            r.alu("sub", source, source, stride)
        if move > 0:
            r.alu("add", source, source, stride, "lsl", move - 1)
        d0, d1, d2, d3, total = (free.pop() for _ in range(5))
        for column, value in enumerate((d0, d1, d2, d3)):
            r.load(value, source, column * depth)
        for value in (d0, d1, d2, d3):
            r.sxtb16(value, value, odd=odd)
        r.ssub16(d0, d0, d2)
        r.ssub16(d3, d1, d3)
        r.sadd16(total, d1, d2)
        r.ssub16(d2, d2, d1)
        free.append(d1)
        return [d0, total, d2, d3]

    def down(row: int, odd: bool, left: list[Var], right: list[Var], add: bool = False) -> None:
        for column, (a, b) in enumerate(zip(left, right, strict=True)):
            (r.sadd16 if add else r.ssub16)(free[-1], a, b)
            r.store(free[-1], *writing.at((4 * row + column) * _position_bytes(depth) + odd * _PAIR_BYTES))

    with r.until(source, end, depth // 4), r.scope():
        free, writing = r.registers("value", 9), Cursor(r, panel)
        for odd in (False, True):
            row0, row2 = across(odd, -3 * odd), across(odd, 2)
            down(0, odd, row0, row2)
            free += row0
            row1 = across(odd, -1)
            down(1, odd, row1, row2, add=True)
            down(2, odd, row2, row1)
            free += row2
            row3 = across(odd, 2)
            down(3, odd, row1, row3)
            free += row1 + row3
        r.alu("sub", source, source, stride, "lsl", 1)
        r.alu("sub", source, source, stride)
        r.advance(source, 4)
        writing.move_to(2 * _PAIR_BYTES)
    return r


@cache
def _multiply_routine(depth: int, channels: int, stride: Axes, form: Form) -> Dsp:
    r = Dsp(f"{_TILES} transformed tiles of {depth} channels to 2x2 outputs of {channels} channels.")
    panel, weights = r.argument("panel", Kind.DESTINATION), r.argument("weights", Kind.SOURCE)
    output, tiles_end = (r.argument(name, Kind.DESTINATION) for name in ("output", "tiles_end"))
    output, tiles_end = r.spill(output), r.spill(tiles_end)
    start = r.slot("panel_start", Kind.DESTINATION)
    r.save(panel, start)
    panel_size = _POSITIONS * _position_bytes(depth)
    panel_end = r.spill_end(panel, panel_size)
    with r.until(
        weights,
        r.spill_end(weights, channels * (2 * _POSITIONS * depth + _parameter_bytes(form))),
        channels // _CHANNELS,
    ):
        with r.until(panel, panel_end, _POSITIONS):
            _position(r, depth // 2, panel, weights)
        r.restore(panel, start)
        with r.until(panel, tiles_end, _TILES), r.scope():
            _finish_tile(r, depth, stride, form, panel, weights, output)
        r.restore(panel, start)
        r.advance(weights, _CHANNELS * _parameter_bytes(form))
        with r.scope():
            following = r.register("next_output", Kind.DESTINATION)
            r.restore(following, output)
            r.advance(following, _CHANNELS * stride.c)
            r.save(following, output)
    return r


def _position(r: Dsp, pairs: int, panel: Var, weights: Var) -> None:
    straight, trips = split_loop(pairs - 1, _UNROLL - 1)
    end = r.spill_end(panel, pairs * _PAIR_BYTES, "position_end") if trips else panel
    with r.scope():
        sums = [r.registers(f"sum{channel}_", _TILES) for channel in range(_CHANNELS)]

        def step(first: bool = False) -> None:
            with r.scope():
                inputs, factors = r.registers("input", _TILES), r.registers("weight", _CHANNELS)
                for value in (factors[0], *inputs, *factors[1:]):
                    r.load(value, weights if value in factors else panel, step=4)
                for row, factor in zip(sums, factors, strict=True):
                    for total, value in zip(row, inputs, strict=True):
                        r.smlad(total, factor, value, None if first else total)

        step(first=True)
        for _ in r.unrolled(straight):
            step()
        if trips:
            with r.until(panel, end, trips):
                for _ in r.unrolled((pairs - 1) // trips):
                    step()
        for row in sums:
            for total in row:
                r.store(total, panel, step=4)


def _finish_tile(r: Dsp, depth: int, stride: Axes, form: Form, panel: Var, weights: Var, saved_output: Var) -> None:
    """The output transform and the requantization of one tile's two channels."""
    reading, output = Cursor(r, panel), r.register("output", Kind.DESTINATION)
    with r.scope():
        offset = r.register("offset")
        r.load(offset, *reading.at(_POSITIONS * _position_bytes(depth)))
        r.restore(output, saved_output)
        r.alu("add", output, output, offset)
    writing = Cursor(r, output)
    for channel in range(_CHANNELS):
        with r.scope():
            results = r.registers("result", 4)
            top, bottom = results[:2], results[2:]
            with r.scope():
                m, start = r.registers("product", 4), r.register("start")
                r.load(start, weights, channel * _parameter_bytes(form))
                for row in (0, 1, 2, 3):
                    for column, value in enumerate(m):
                        position = (4 * row + column) * _position_bytes(depth)
                        r.load(value, *reading.at(position + depth // 2 * _PAIR_BYTES + 4 * _TILES * channel))
                    if row == 1:
                        r.alu("add", m[1], m[1], start)  # this product counts once in each output
                    left, right = {0: top, 1: bottom}.get(row, (m[0], m[3]))
                    r.alu("add", m[0], m[0], m[1])
                    r.alu("add", left, m[0], m[2])
                    r.alu("sub", m[1], m[1], m[2])
                    r.alu("sub", right, m[1], m[3])
                    for upper, lower, value in zip(top, bottom, (left, right), strict=True):
                        if row in (1, 2):
                            r.alu("add", upper, upper, value)
                        if row in (2, 3):
                            r.alu("sub", lower, lower, value)
            scale = r.registers("scale", form.scale_words)
            for index, word in enumerate(scale, 1):
                r.load(word, weights, channel * _parameter_bytes(form) + 4 * index)
            for index, total in enumerate(results):
                form.emit(r, total, scale)
                r.store(
                    total, *writing.at(index // 2 * stride.h + index % 2 * stride.w + channel * stride.c), op="strb"
                )
    reading.move_to(4)
