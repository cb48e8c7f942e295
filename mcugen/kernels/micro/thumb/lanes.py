"""Matrix multiply of one pixel, read in place. No weight is used twice, so it must cost little to unpack.

A word holds the weights of four channels, each plus 128. Sum j collects input * (word >> 8 * j) with no masking: that
is channel j's sum plus 256 times sum j + 1, which is taken off at the end. Weights of 16 bits go two to a word.
"""

import math
from functools import lru_cache, partial

import numpy as np

from mcugen.codegen.instructions import Kind
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.kernels.drivers.gemm import Microkernel, Product
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.micro.thumb.inputs import Reader, in_reading_order
from mcugen.kernels.micro.thumb.outputs import Outputs
from mcugen.kernels.requantize import word_bytes


def lanes(product: Product, outputs: Outputs, unroll: int) -> Microkernel:
    channels, bits = product.channels, 8 * product.filters.weights.itemsize
    unsigned = in_reading_order(product.patches, product.filters.matrix).astype(np.int64) + (1 << bits - 1)
    tails, records = np.hstack([word_bytes(outputs.plan.starts), outputs.tails]), []
    for group in range(0, len(unsigned), channels):
        for first in range(group, group + channels, 32 // bits):
            chosen = slice(first, min(first + 32 // bits, group + channels))
            words = sum(row << bits * lane for lane, row in enumerate(unsigned[chosen]))
            records += [word_bytes(words).ravel(), tails[chosen].ravel()]
    packed = outputs.with_head(np.concatenate(records), product.groups)
    routine = partial(_routine, outputs, product.patches, channels, bits, product.channel_step, unroll)
    return Microkernel("channels by words", packed, lambda c, call: c.call(routine(), *call[:3]))


@lru_cache(maxsize=1024)
def _routine(outputs: Outputs, patches: Patches, channels: int, bits: int, channel_step: int, unroll: int) -> Routine:
    """`bits` are those of a weight."""
    width, depth = 32 // bits, math.prod(patches.size)
    layout = f"Every {width} filters have a word of weights + {1 << bits - 1} for each input, and each its start"
    b = outputs.builder("multiply", f"Multiplies {depth} inputs by {channels} filters. {layout}")
    source, weights = b.argument("input", Kind.INPUT), b.argument("weights", Kind.CONSTANT)
    output = b.spill(b.argument("output", Kind.BUFFER))
    outputs.skip_head(b, weights)
    with b.scope():
        total = b.holding("excess", 0)
        for terms in Reader(b, [source], patches.dtype.itemsize).pairs(patches, min(unroll, 4)):
            for (x,) in terms:
                b.add(total, total, x)
        b.shift("lsl", total, total, bits - 1)
        excess = b.spill(total)

    def block(count: int, unroll: int) -> None:
        sums = [b.high(f"sum{lane}") for lane in range(count)]
        for total in sums:
            b.move(total, 0 if total is sums[0] else sums[0])
        with b.scope():
            for terms in Reader(b, [source], patches.dtype.itemsize).pairs(patches, unroll):
                words, shifted = b.registers("word", len(terms)), b.register("shifted")
                b.load_words(words, weights, in_run=True)
                for word, (x,) in zip(words, terms, strict=True):
                    for lane, total in enumerate(sums[1:], 1):
                        b.shift("lsr", shifted, word, bits * lane)
                        b.multiply_add(total, shifted, x, total)
                    b.multiply_add(sums[0], word, x, sums[0])
        value, cursor = b.register("value"), Cursor(b, place := b.holding("place", output))
        for lane, total in enumerate(sums):
            b.subtract_shifted(value, total, sums[lane + 1], bits) if sums[lane + 1 :] else b.move(value, total)
            b.free(total)
            with b.scope():
                b.load_words([start := b.register("start")], weights)
                b.add(value, value, start)
                b.subtract(value, value, b.holding("excess", excess))
            with outputs.requantizing(b, weights) as requantize:
                requantize(value)
            outputs.store(b, value, cursor, lane * channel_step)
        if count == width < channels:
            cursor.move_to(width * channel_step)
            b.move(output, place)

    if blocks := channels // width:
        with b.sweep(weights, blocks, 4 * depth + width * (4 + outputs.channel_bytes), "weights_end"), b.scope():
            block(width, unroll)
    if rest := channels % width:
        block(rest, 1 if blocks else unroll)
    return b.finish()
