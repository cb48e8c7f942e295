"""The routine for a few pixels against all channels. Its sums stay in registers, and each takes its terms in turn."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from mcugen.codegen.instructions import Address, Kind, Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.fpu import Fpu
from mcugen.codegen.routine import Routine
from mcugen.ir import Array
from mcugen.kernels.loops import Axis, largest_divisor
from mcugen.targets import Target

PRODUCTS = 2  # registers; a product is added one instruction late, when it is ready
MOST_POINTERS = 4  # into the input


@dataclass(frozen=True)
class Tile:
    """Distances are in bytes."""

    target: Target
    builder: type[Fpu]
    pixels: int
    width: int  # the channels of a block
    channels: int
    terms: tuple[Axis, ...]  # the loops of a sum through the input
    is_listed: bool  # the innermost of them takes its steps from a table
    skips_zeros: bool  # for one pixel, where an input of 0 spares its weights the trip from flash
    patch_step: int
    multiplier: int  # if depthwise, the channels that read each input channel; otherwise 0
    input_channel_step: int
    pixel_step: int  # in the output
    channel_step: int
    low: float
    high: float
    unroll: int = 1  # terms in one trip of the innermost loop

    def unrolled(self, products: int) -> "Tile":
        """With about so many multiplies in its innermost loop."""
        sums, (length, (stride,)) = self.pixels * self.registers(self.width), self.terms[-1]
        most = min(products // (sums + 2 * self.builder.LANES), self.builder.REACH // 4 // max(stride, 1))
        return replace(self, unroll=1 if self.is_listed or self.skips_zeros else largest_divisor(length, max(most, 1)))

    def registers(self, channels: int) -> int:
        return math.ceil(channels / self.builder.LANES)

    def offset(self, pixel: int, register: int) -> int:
        """Of the input that a register of sums takes first."""
        channel = register * self.builder.LANES // self.multiplier if self.multiplier else 0
        return pixel * self.patch_step + channel * self.input_channel_step

    @cached_property
    def bases(self) -> list[int]:
        """Where pointers must lie, so that each input is within reach of one."""
        reach, bases = self.builder.REACH - (self.unroll - 1) * self.terms[-1].strides[0], [0]
        for offset in sorted(self.offset(*place) for place in np.ndindex(self.pixels, self.registers(self.width))):
            bases += [offset] * (offset > bases[-1] + reach)
        return bases


def pack(tile: Tile, matrix: Array, bias: Array) -> Array:
    """`matrix` has a row for each channel, with the terms in the order of the sum."""
    rows = np.column_stack([matrix, bias])
    rows = np.pad(rows, ((0, -len(rows) % tile.builder.LANES), (0, 0)))
    return np.concatenate([rows[start : start + tile.width].T.ravel() for start in range(0, len(rows), tile.width)])


@lru_cache(maxsize=512)
def tile_routine(tile: Tile) -> Routine:
    count = math.prod(axis.length for axis in tile.terms)
    summary = (
        f"{tile.pixels} pixel{'s' * (tile.pixels > 1)} against {tile.channels} "
        f"{'depthwise ' * bool(tile.multiplier)}filters of {count} terms. Each block of {tile.width} filters has its "
        "weights for one term after another, then its biases."
        + " The table of steps leads from each input channel to the one that is summed next."
        * tile.is_listed
    )
    b = tile.builder(tile.target, "depthwise" if tile.multiplier else "multiply", summary)
    source = b.argument("input", Kind.INPUT)
    weights, output = b.argument("weights", Kind.CONSTANT), b.argument("output", Kind.BUFFER)
    steps = b.argument("steps", Kind.CONSTANT) if tile.is_listed else None
    sources = {0: source}
    for number, base in enumerate(tile.bases[1:], 1):
        sources[base] = b.register(f"input{number}", Kind.INPUT)
        b.add(sources[base], source, base)
    writer = _Writer(b, tile, sources, weights, output, steps)
    blocks, rest = divmod(tile.channels, tile.width)
    if blocks:
        with b.repeat("blocks", blocks):
            writer.block(tile.width, is_last=blocks == 1 and not rest)
    if rest:
        writer.block(rest, is_last=True)
    return b.finish()


@dataclass(frozen=True)
class _Writer:
    b: Fpu
    tile: Tile
    sources: dict[int, Register]  # by their distance from the first
    weights: Register
    output: Register
    steps: Register | None

    def block(self, width: int, is_last: bool) -> None:
        b, tile = self.b, self.tile
        with b.scope():
            sums = [b.floats(f"sum{pixel}_", tile.registers(width)) for pixel in range(tile.pixels)]
            every = [total for row in sums for total in row]
            b.fill(every, 0)
            onward = 0 if is_last else tile.offset(0, tile.registers(width))
            self._loops(
                0,
                lambda: (self._term_unless_zero if tile.skips_zeros else self._terms)(sums),
                None if is_last else onward,
            )
            with b.scope():
                biases = b.floats("bias", min(len(sums[0]), b.spare_floats))
                for start in range(0, len(sums[0]), len(biases)):
                    b.load_next(biases[: len(sums[0]) - start], self.weights)
                    for row in sums:
                        for total, bias in zip(row[start:], biases, strict=False):
                            b.accumulate(total, bias)
            b.bound(every, tile.low, tile.high)
            self._store(sums, width, is_last)

    def _advance(self, distance: int) -> None:
        for pointer in self.sources.values():
            self.b.advance(pointer, distance)

    def _loops(self, depth: int, body: Callable[[], None], onward: int | None) -> None:
        """Runs the loops from this depth in. They leave the input `onward` of where it was, or anywhere for None."""
        b, tile = self.b, self.tile
        length, (stride,) = tile.terms[depth]
        if depth < len(tile.terms) - 1:
            with b.repeat(("rows", "columns")[depth], length):
                self._loops(depth + 1, body, stride)
        elif self.steps:
            with b.repeat("terms", length), b.scope():
                body()
                b.load_words([step := b.register("step")], self.steps)
                for pointer in self.sources.values():
                    b.add(pointer, pointer, step)
            b.advance(self.steps, -4 * length)
            stride = 0
        else:
            with b.repeat("terms", length // tile.unroll):
                body()
                stride *= length > tile.unroll
                self._advance(tile.unroll * stride)
        if onward is not None:
            self._advance(onward - length * stride)

    def _term_unless_zero(self, sums: Sequence[Sequence[Register]]) -> None:
        """That changes no sum, since none is ever -0."""
        b = self.b
        with b.scope():
            b.emit(thumb.LOAD_WORD, bits := b.register("bits"), Address(self.sources[0]))
            with b.when(bits, "!=", 0, share=0.5) as otherwise:
                self._terms(sums)
                otherwise()
                b.add(self.weights, self.weights, 4 * b.LANES * len(sums[0]))

    def _terms(self, sums: Sequence[Sequence[Register]]) -> None:
        b, tile, count = self.b, self.tile, len(sums[0])
        with b.scope():
            products, pending = b.floats("product", PRODUCTS), list[tuple[Register, Register]]()
            shares_inputs = not tile.multiplier
            needed = (b.LANES == 1 or not shares_inputs) * min(tile.pixels, 2 // b.LANES or 1)
            chunks = math.ceil(count / (b.spare_floats - needed))
            weights = b.floats("weight", math.ceil(count / chunks))
            values = (
                b.factors("x", tile.pixels)
                if shares_inputs
                else b.floats("x", min(tile.pixels * len(weights), b.spare_floats))
            )
            loaded: list[int] = []
            for term, start in np.ndindex(tile.unroll, chunks):
                chunk = range(start * len(weights), min((start + 1) * len(weights), count))
                b.load_next(weights[: len(chunk)], self.weights)
                readers = defaultdict(list)
                for pixel, row in enumerate(sums):
                    for index, weight in zip(chunk, weights, strict=False):
                        readers[tile.offset(pixel, index)].append((row[index], weight))
                shift = term * tile.terms[-1].strides[0]
                for first in range(0, len(readers), len(values)):
                    offsets = list(readers)[first : first + len(values)]
                    if loaded != (loaded := [offset + shift for offset in offsets]):
                        for value, offset in zip(values, offsets, strict=False):
                            base = max(base for base in self.sources if base <= offset)
                            b.load(value, Address(self.sources[base], offset + shift - base))
                    for value, offset in zip(values, offsets, strict=False):
                        for total, weight in readers[offset]:
                            products.reverse()
                            b.product(products[0], weight, value)
                            if pending:
                                b.accumulate(*pending.pop())
                            pending.append((total, products[0]))
            b.accumulate(*pending.pop())

    def _store(self, sums: Sequence[Sequence[Register]], width: int, is_last: bool) -> None:
        b, tile, position = self.b, self.tile, 0
        stores: list[tuple[int, Register, int | None]] = []
        for pixel, row in enumerate(sums):
            for first, total in zip(range(0, width, b.LANES), row, strict=True):
                place, lanes = pixel * tile.pixel_step + first * tile.channel_step, min(width - first, b.LANES)
                is_whole = lanes == b.LANES and tile.channel_step == 4
                stores += [
                    (place + lane * tile.channel_step, total, None if is_whole else lane)
                    for lane in range(1 if is_whole else lanes)
                ]
        for place, total, lane in sorted(stores, key=lambda store: store[0]):
            if place - position > b.REACH:
                b.add(self.output, self.output, place - position)
                position = place
            b.store(total, Address(self.output, place - position), lane)
        if not is_last:
            b.add(self.output, self.output, width * tile.channel_step - position)
