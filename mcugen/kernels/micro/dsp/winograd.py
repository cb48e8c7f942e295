"""3x3 convolution by Winograd's F(2x2, 3x3): 16 products for four outputs, in place of 36.

With the weight transform doubled on each side, everything is an integer that fits int16, and the result is exactly
four times the sum. Three tiles are multiplied at once. Their panel has 16 positions, each with the tiles' words for
every pair of input channels and then room for six sums. After it come the tiles' offsets in the output.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Address, Kind, Register
from mcugen.codegen.isa import dsp, thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import ints
from mcugen.ir import INT8
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.tiles import TileKernel, tile_by_tile
from mcugen.kernels.geometry import Axes, Geometry
from mcugen.kernels.micro.dsp.multiply import split_loop
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantizer, Sums, word_bytes
from mcugen.kernels.requantize.high_word import high_word
from mcugen.kernels.requantize.two_multiplies import shortest
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_WEIGHT_TRANSFORM = ints([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]])
_GAIN = 2
_TILES = 3
_CHANNELS = 2
_POSITIONS = 16
_PAIR_BYTES = 4 * _TILES
_MOST_GAIN = 6  # nine weights, times 2**(6 - _GAIN), still fit int16
_UNROLL = 8  # pairs; with the output transform they stay within an instruction cache of 1 KB
_MOST_WEIGHTS = 9 * 96 * 96  # beyond this, 3.6 times the weights suit no microcontroller


def _position_bytes(depth: int) -> int:
    return depth // 2 * _PAIR_BYTES + 4 * _TILES * _CHANNELS


@kernel(Linear)
def winograd(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    window, depth, size = g.window, g.input.size.c, g.output.size
    if (window.size, window.stride, window.dilation, op.groups) != ((3, 3), (1, 1), (1, 1), 1) or op.kernel_layout:
        return
    if not g.input.is_nhwc or {g.input.itemsize, g.output.itemsize} != {1} or min(size.h, size.w) < 2:
        return
    if filters.weights.dtype != INT8 or depth % 4 or size.c % _CHANNELS or filters.weights.size > _MOST_WEIGHTS:
        return
    sums = Sums.of(filters, INT8)
    if (plan := high_word(sums, _GAIN, _MOST_GAIN) or shortest(sums, _GAIN)) is None:
        return
    transformed = np.einsum(
        "ay,oyxi,bx->oabi", _WEIGHT_TRANSFORM, ints(filters.weights), _WEIGHT_TRANSFORM, optimize=True
    )
    transformed <<= (plan.gains - _GAIN).reshape(-1, 1, 1, 1)
    # Widening a word of four channels pairs the first with the third, and the second with the fourth.
    paired = transformed.reshape(-1, _CHANNELS, _POSITIONS, depth // 4, 2, 2).transpose(0, 2, 3, 5, 1, 4)
    parameters = word_bytes(np.column_stack([plan.starts, plan.table])).reshape(len(paired), -1)
    weights = np.hstack([word_bytes(paired, 2), parameters]).reshape(len(g.output.blocks), -1)
    offsets_at = _POSITIONS * _position_bytes(depth)

    def pack(c: Function, source: Pointer, row_bytes: Value, slot: Value, offset: Value) -> None:
        panel = c.scratch("panel", offsets_at + 4 * _TILES) + 4 * slot
        c.call(_transform_routine(query.target, depth), source, panel, row_bytes)
        c.do(e.call("mg_store32", (panel + offsets_at).address, e.word(offset)))

    def multiply(c: Function, packed: Pointer, output: Pointer, slots: Value) -> None:
        routine = _multiply_routine(query.target, depth, size.c, g.output.stride, plan.requantizer)
        c.call(routine, c.scratch("panel", offsets_at + 4 * _TILES), packed, output, slots)

    yield tile_by_tile("winograd", query, g, filters.input_zero_point, TileKernel(2, _TILES, weights, pack, multiply))


@lru_cache(maxsize=64)
def _transform_routine(target: Target, depth: int) -> Routine:
    b = Dsp(target, "transform", f"Winograd's input transform of one 4x4 tile of {depth} channels.")
    source, panel, stride = b.argument("input", Kind.INPUT), b.argument("panel", Kind.BUFFER), b.argument("row_bytes")

    def across(odd: bool, move: int) -> list[Register]:
        """Go `move` rows down, then load that row and transform it."""
        for _ in range(-move):
            b.subtract(source, source, stride)
        if move > 0:
            b.add(source, source, thumb.shifted(stride, "lsl", move - 1))
        d0, d1, d2, d3, total = (free.pop() for _ in range(5))
        for column, value in enumerate((d0, d1, d2, d3)):
            b.emit(thumb.LOAD_WORD, value, Address(source, column * depth))
        for value in (d0, d1, d2, d3):
            b.widen(value, value, odd=odd)
        b.emit(dsp.SSUB16, d0, d0, d2)
        b.emit(dsp.SSUB16, d3, d1, d3)
        b.emit(dsp.SADD16, total, d1, d2)
        b.emit(dsp.SSUB16, d2, d2, d1)
        free.append(d1)
        return [d0, total, d2, d3]

    def down(row: int, odd: bool, left: list[Register], right: list[Register], add: bool = False) -> None:
        for column, pair in enumerate(zip(left, right, strict=True)):
            b.emit(dsp.SADD16 if add else dsp.SSUB16, free[-1], *pair)
            place = (4 * row + column) * _position_bytes(depth) + odd * _PAIR_BYTES
            b.emit(thumb.STORE_WORD, free[-1], writing.at(place))

    with b.sweep(source, depth // 4, 4, "input_end"), b.scope():
        free, writing = b.registers("value", 9), Cursor(b, panel)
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
        b.subtract(source, source, thumb.shifted(stride, "lsl", 1))
        b.subtract(source, source, stride)
        b.advance(source, 4)
        writing.move_to(2 * _PAIR_BYTES)
    return b.finish()


@lru_cache(maxsize=64)
def _multiply_routine(
    target: Target, depth: int, channels: int, stride: Axes, requantizer: Requantizer[Dsp]
) -> Routine:
    summary = (
        f"Up to {_TILES} transformed tiles of {depth} channels to 2x2 outputs of {channels} channels. Every two "
        "channels have their transformed weights as halfwords, by position and pair of inputs, then each one's "
        f"starting sum, {', '.join(requantizer.operands)}."
    )
    b = Dsp(target, "multiply", summary)
    panel, weights = b.argument("panel", Kind.BUFFER), b.argument("weights", Kind.CONSTANT)
    output, tiles = b.argument("output", Kind.BUFFER), b.argument("tiles")
    saved_output, start = b.spill(output), b.slot("panel_start", Kind.BUFFER)
    parameter_bytes = 4 + 4 * len(requantizer.operands)
    b.move(start, panel)
    b.add(end := b.register("end", Kind.BUFFER), panel, thumb.shifted(tiles, "lsl", 2))
    tiles_end = b.spill(end, "tiles_end")
    b.free(tiles)
    with b.sweep(weights, channels // _CHANNELS, _CHANNELS * (2 * _POSITIONS * depth + parameter_bytes), "weights_end"):
        with b.sweep(panel, _POSITIONS, _position_bytes(depth), "panel_end"):
            _position(b, depth // 2, panel, weights)
        b.move(panel, start)
        with b.until(panel, tiles_end, tiles, rereads=True), b.scope():
            _finish_tile(b, depth, stride, requantizer, panel, weights)
        b.move(panel, start)
        b.advance(weights, _CHANNELS * parameter_bytes)
        with b.scope():
            b.save_offset(saved_output.name, b.holding("output", saved_output), _CHANNELS * stride.c)
    return b.finish()


def _position(b: Dsp, pairs: int, panel: Register, weights: Register) -> None:
    straight, trips = split_loop(pairs - 1, _UNROLL - 1)
    end, chains = b.save_offset("position_end", panel, pairs * _PAIR_BYTES) if trips else panel, not b.target.part.flash
    with b.scope():
        operands = [b.registers("input", _TILES), b.registers("weight", _CHANNELS)]
        sums = [b.registers(f"sum{channel}_", _TILES) for channel in range(_CHANNELS)]

        def step(first: bool = False) -> None:
            b.load_words(operands[1], weights, in_run=chains)
            b.load_words(operands[0], panel, in_run=chains)
            for row, factor in zip(sums, operands[1], strict=True):
                for total, value in zip(row, operands[0], strict=True):
                    b.dot(total, factor, value, None if first else total)

        step(first=True)
        with b.copies(straight):
            step()
        if trips:
            with b.until(panel, end, trips):
                with b.copies((pairs - 1) // trips):
                    step()
                b.free(*operands[0])
        b.store_words([total for row in sums for total in row], panel)


def _finish_tile(
    b: Dsp, depth: int, stride: Axes, requantizer: Requantizer[Dsp], panel: Register, weights: Register
) -> None:
    """The output transform and the requantization of one tile's two channels."""
    reading, output = Cursor(b, panel), b.holding("output", b.slot("saved_output", Kind.BUFFER))
    with b.scope():
        b.emit(thumb.LOAD_WORD, offset := b.register("offset"), reading.at(_POSITIONS * _position_bytes(depth)))
        b.add(output, output, offset)
    writing = Cursor(b, output)
    for channel in range(_CHANNELS):
        parameters = 4 * channel * (1 + len(requantizer.operands))
        with b.scope():
            m, results = b.registers("product", 4), b.registers("result", 4)
            top, bottom, start = results[:2], results[2:], b.register("start")
            b.emit(thumb.LOAD_WORD, start, Address(weights, parameters))
            for row in (0, 1, 2, 3):
                for column, value in enumerate(m):
                    position = (4 * row + column) * _position_bytes(depth) + depth // 2 * _PAIR_BYTES
                    b.emit(thumb.LOAD_WORD, value, reading.at(position + 4 * _TILES * channel))
                if row == 1:
                    b.add(m[1], m[1], start)  # this product counts once in each output
                left, right = {0: top, 1: bottom}.get(row, (m[0], m[3]))
                b.add(m[0], m[0], m[1])
                b.add(left, m[0], m[2])
                b.subtract(m[1], m[1], m[2])
                b.subtract(right, m[1], m[3])
                for upper, lower, value in zip(top, bottom, (left, right), strict=True):
                    if row in (1, 2):
                        b.add(upper, upper, value)
                    if row in (2, 3):
                        b.subtract(lower, lower, value)
            b.free(*m, start)
            scale = {name: b.register(name) for name in requantizer.operands}
            for index, word in enumerate(scale.values(), 1):
                b.emit(thumb.LOAD_WORD, word, Address(weights, parameters + 4 * index))
            for index, total in enumerate(results):
                requantizer.emit(b, total, scale.__getitem__)
                place = writing.at(index // 2 * stride.h + index % 2 * stride.w + channel * stride.c)
                b.emit(thumb.STORE_ELEMENT[1], total, place)
    reading.move_to(4)
