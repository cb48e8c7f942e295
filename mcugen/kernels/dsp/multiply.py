"""The matrix multiply behind convolution and dense layers: a few pixels against all channels.

The pixels come as a panel. For each quad of inputs it holds one word for each pixel, then another for each pixel.
The weights come in blocks of channels: the starting sums, one word for each quad and channel, then the scales.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cache

import numpy as np

from mcugen.asm.dsp import Dsp
from mcugen.asm.routine import Kind, Var
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array
from mcugen.kernels.dsp.epilogue import Form, halfwords, words

ACCUMULATORS = 6  # with two pointers and five operands, they fill the 13 registers
PAIRED_GAIN = 8
PAIRED_INPUT_OFFSET = 127


class Operands(Enum):
    PAIRED = "paired"  # one widening for each word of weights; see mg_put_paired
    PLAIN = "plain"  # two widenings
    WIDE = "wide"  # int16 weights, two words to a quad
    IN_PLACE = "in place"  # plain, and the panel is one pixel's own int8 bytes


@dataclass(frozen=True)
class Multiply:
    operands: Operands
    pixels: int
    channels: int
    quads: int
    form: Form | None  # None stores the 32-bit sums
    shared_scale: bool  # one scale for all channels, behind an argument of its own
    pixel_bytes: int  # the output's strides
    channel_bytes: int
    unroll: int = 1  # the most quads in the code of one block

    @property
    def block(self) -> int:
        return ACCUMULATORS // self.pixels

    @property
    def scale_words(self) -> int:
        return 0 if self.shared_scale or self.form is None else self.form.scale_words

    @property
    def packed_size(self) -> int:
        return 4 * self.channels * (1 + self.quads * (2 if self.operands is Operands.WIDE else 1) + self.scale_words)


def can_pair(quads: Array) -> bool:
    """Whether 256 * w0 + w1 always fits a halfword."""
    return not np.any((quads[..., 0::2] == -128) & (quads[..., 1::2] < 0))


def pack(spec: Multiply, quads: Array, starts: Ints, scales: Ints) -> Array:
    """`quads` holds the weights by channel, quad and place in the quad."""
    if spec.operands is Operands.PAIRED:
        first, second = ints(quads[..., 0::2]), ints(quads[..., 1::2])
        starts = starts + (PAIRED_INPUT_OFFSET * first.sum(axis=(1, 2)) << PAIRED_GAIN)
        quads = halfwords(256 * first + second).reshape(quads.shape)
    elif spec.operands is Operands.WIDE:
        quads = halfwords(quads[..., [0, 2, 1, 3]])
    stream = np.ascontiguousarray(quads).view(np.uint8)
    parts = []
    whole = len(quads) - len(quads) % spec.block
    for chosen, width in ((slice(whole), spec.block), (slice(whole, None), len(quads) - whole)):
        if blocks := len(quads[chosen]) // max(width, 1):
            weights = stream[chosen].reshape(blocks, width, -1, 4).transpose(0, 2, 1, 3)
            fields = words(starts[chosen]), weights, words(scales[chosen])[:, : 4 * spec.scale_words]
            parts.append(np.hstack([field.reshape(blocks, -1) for field in fields]).ravel())
    return np.concatenate(parts)


@cache
def multiply_routine(spec: Multiply) -> Dsp:
    return _Builder(spec).r


class _Builder:
    def __init__(self, spec: Multiply) -> None:
        self.spec = spec
        self.r = r = Dsp(
            f"{spec.pixels} x {4 * spec.quads} inputs to {spec.channels} channels, {spec.block} at a time."
        )
        self.panel, self.weights = r.argument("panel", Kind.SOURCE), r.argument("weights", Kind.SOURCE)
        output = r.argument("output", Kind.DESTINATION)
        self.scale = self._copy_scale(r.argument("scale", Kind.SOURCE)) if spec.shared_scale else []
        self.output = r.spill(output)
        self.quad_bytes = 4 if spec.operands is Operands.IN_PLACE else 8 * spec.pixels
        blocks, rest = divmod(spec.channels, spec.block)
        tail_unroll = min(spec.unroll, 2 if blocks >= 8 else 4) if blocks else spec.unroll
        loops = spec.quads > (tail_unroll if rest else spec.unroll)
        self.panel_end = r.spill_end(self.panel, self.quad_bytes * spec.quads) if loops else self.panel
        if blocks:
            end = r.spill_end(self.weights, spec.packed_size // spec.channels * blocks * spec.block)
            with r.until(self.weights, end, blocks):
                self._block(spec.block, spec.unroll)
        if rest:
            r.comment("The channels that are left")
            self._block(rest, tail_unroll)

    def _copy_scale(self, scale: Var) -> list[Var]:
        slots = []
        for index in range(self.spec.form.scale_words if self.spec.form else 0):
            word = self.r.register(f"scale{index}")
            self.r.load(word, scale, 4 * index)
            slots.append(self.r.spill(word))
        self.r.free(scale)
        return slots

    def _block(self, width: int, unroll: int) -> None:
        r, spec = self.r, self.spec
        with r.scope():
            held = r.registers("operand", 5)  # first, so that they are low registers
            sums = [r.registers(f"sum{channel}_", spec.pixels) for channel in range(width)]
            for row in sums:
                r.load(row[-1], self.weights, step=4)
            straight, trips = split_loop(spec.quads, unroll)
            if straight:
                self._quad(sums, held, first=True)
                for _ in r.unrolled(straight - 1):
                    self._quad(sums, held)
            else:
                for row in sums:
                    for total in row[:-1]:
                        r.move(total, row[-1])
            if trips:
                with r.until(self.panel, self.panel_end, trips):
                    for _ in r.unrolled((spec.quads - straight) // trips):
                        self._quad(sums, held)
                    r.free(*held)
            else:
                r.free(*held)
            self._finish(sums)
            r.advance(self.panel, -self.quad_bytes * spec.quads)

    def _quad(self, sums: list[list[Var]], held: list[Var], first: bool = False) -> None:
        if self.spec.operands is Operands.WIDE:
            self._wide_quad(sums, held, first)
            return
        if self.spec.pixels == 1:
            self._quad_of_one_pixel([row[0] for row in sums], held)
            return
        r, paired = self.r, self.spec.operands is Operands.PAIRED
        inputs, weights = held[: self.spec.pixels], held[self.spec.pixels :][: len(sums)]
        for half in (0, 1):
            if not paired:
                for channel, weight in enumerate(weights):
                    r.load(weight, self.weights, 0 if half else 4 * channel, step=4 * half)
            elif half == 0:
                r.load(weights[0], self.weights, step=4)
            if paired and half:
                r.load_multiple(inputs, self.panel)
            else:
                for value in inputs:
                    r.load(value, self.panel, step=4)
            for weight in weights[1:] if paired and half == 0 else ():
                r.load(weight, self.weights, step=4)
            for row, weight in zip(sums, weights, strict=True):
                if half or not paired:
                    r.sxtb16(weight, weight, odd=bool(half) and not paired)
                for total, value in zip(row, inputs, strict=True):
                    r.smlad(total, weight, value, row[-1] if first and half == 0 else total)

    def _wide_quad(self, sums: list[list[Var]], held: list[Var], first: bool) -> None:
        r, inputs, weights = self.r, held[: self.spec.pixels], held[self.spec.pixels :]
        for half in (0, 1):
            for value in inputs:
                r.load(value, self.panel, step=4)
            for start in range(0, len(sums), len(weights)):
                run = list(zip(sums[start:], weights, strict=False))
                for _, weight in run:
                    r.load(weight, self.weights, step=4)
                for row, weight in run:
                    for total, value in zip(row, inputs, strict=True):
                        r.smlad(total, weight, value, row[-1] if first and half == 0 else total)

    def _quad_of_one_pixel(self, sums: list[Var], held: list[Var]) -> None:
        r, operands = self.r, self.spec.operands
        a, b, *weights = held
        widened = None if operands is Operands.PAIRED else weights.pop()
        for value in (b,) if operands is Operands.IN_PLACE else (a, b):
            r.load(value, self.panel, step=4)
        for start in range(0, len(sums), len(weights)):
            run = list(zip(sums[start:], weights, strict=False))
            if start:
                r.load_multiple([weight for _, weight in run], self.weights)
            else:
                for _, weight in run:
                    r.load(weight, self.weights, step=4)
                if operands is Operands.IN_PLACE:
                    r.sxtb16(a, b)
                    r.sxtb16(b, b, odd=True)
            for total, weight in run:
                if widened:
                    r.sxtb16(widened, weight)
                r.smlad(total, widened or weight, a, total)
                r.sxtb16(weight, weight, odd=widened is not None)
                r.smlad(total, weight, b, total)

    def _finish(self, sums: list[list[Var]]) -> None:
        r, spec, form = self.r, self.spec, self.spec.form
        # Where two channels' scales fit the registers, they share one run of loads.
        together = 2 if spec.scale_words == 2 and form and not form.needs_spare and len(sums) > 1 else 1
        size = form.scale_words if form else 0
        scales = r.registers("scale", together * size)
        output = r.register("output", Kind.DESTINATION)
        for word, slot in zip(scales, self.scale, strict=False):
            r.restore(word, slot)
        r.restore(output, self.output)
        stores = []
        for channel, row in enumerate(sums):
            if spec.scale_words and channel % together == 0:
                wanted = scales[: size * (len(sums) - channel)]
                if channel:
                    r.load_multiple(wanted, self.weights)
                else:
                    for word in wanted:
                        r.load(word, self.weights, step=4)
            for pixel, total in enumerate(row):
                if form:
                    form.emit(r, total, scales[channel % together * size :][:size])
                stores.append((total, channel * spec.channel_bytes + pixel * spec.pixel_bytes))
        r.store_all(stores, output, len(sums) * spec.channel_bytes, form.store if form else "str")
        r.save(output, self.output)


def split_loop(count: int, unroll: int) -> tuple[int, int]:
    """With code for `unroll` passes at most: how many run straight, and the trips of a loop for the rest."""
    if count <= unroll:
        return count, 0
    trips = next(trips for trips in range(2, count + 1) if count // trips + count % trips <= unroll)
    return count % trips, trips
