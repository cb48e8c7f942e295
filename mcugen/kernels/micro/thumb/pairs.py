"""Matrix multiply of int8 inputs, where each multiply gives one weight's products with two pixels.

A word of the panel is first + 65536 * second. Two such products add up within 16 bits, so after each step of two terms
the word goes into `both`, where the halves may run into each other, and its upper half goes into `upper`. The first
pixel's sum is what `upper` leaves of `both`.
"""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate
from operator import mul

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Address, Kind, Register
from mcugen.codegen.isa import thumb, thumb1
from mcugen.codegen.isa.thumb2 import Cursor, Thumb2
from mcugen.codegen.routine import Routine
from mcugen.kernels.drivers.gemm import Call, Microkernel, Panel, Product
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.micro.thumb.inputs import Reader, axes_of, in_reading_order, load_weights, unrolling
from mcugen.kernels.micro.thumb.outputs import Outputs
from mcugen.kernels.requantize import word_bytes
from mcugen.targets import Feature, Target

SHORT_UNROLL = 2  # words of weights

_PAIR_BYTES = 8  # in each step
_LIFT = 0x7F00  # brings any sum of two products, -32512 to 32768, into an unsigned half
_MOST_STRAIGHT = 32  # inputs in runs of odd length that are packed with no loop, and so with no gaps
_PACK_UNROLL = 4


@dataclass(frozen=True)
class _Multiply:
    outputs: Outputs
    channels: int
    steps: int
    is_lifted: bool  # halves are made unsigned by a constant, in place of rounding by the carry
    step_bytes: int
    pixel_step: int
    channel_step: int
    pairs: int
    unroll: int


def pairs(product: Product, outputs: Outputs, unroll: int, tile: int) -> Microkernel:
    """For blocks of two or four pixels. Where the tile is smaller, a second routine takes what is left of a row."""
    target, count, lengths = outputs.target, product.filters.count, [axis.length for axis in axes_of(product.patches)]
    straight = _MOST_STRAIGHT * (lengths[-1] % 2)
    run = max((run for run in accumulate(lengths[::-1], mul) if run <= straight), default=lengths[-1])
    matrix = in_reading_order(product.patches, product.filters.matrix).reshape(count, -1, run)
    steps = np.pad(matrix, ((0, 0), (0, 0), (0, run % 2))).reshape(count, -1, 2)
    # Two weights of -128 can give 32768, which a signed half cannot hold. Thumb-2 adds the lift at no cost.
    is_lifted, length = target.has(Feature.THUMB2) or bool((steps == -128).all(axis=2).any()), steps.shape[1]
    words = np.insert(steps, [length - 1] * (length % 2), 0, axis=1).reshape(count, -1, 4)[..., [2, 0, 1, 3]]
    starts, step_bytes = outputs.plan.starts - is_lifted * length * _LIFT, product.block // 2 * _PAIR_BYTES
    records = np.hstack([word_bytes(starts), word_bytes(words, 1), outputs.tails])
    distances = step_bytes, product.pixel_step, product.channel_step
    spec = _Multiply(outputs, product.channels, length, is_lifted, *distances, product.block // 2, unroll)

    def multiply(c: Function, call: Call) -> None:
        with c.when(tile == product.block or e.less(2, call.pixels), e.typical(call.pixels) / 2 - 1) as otherwise:
            c.call(_multiply_routine(spec), *call[:3])
            otherwise()
            if tile < product.block:
                c.call(_multiply_routine(replace(spec, pairs=1, unroll=SHORT_UNROLL)), *call[:3])

    routine = partial(_pack_routine, target, product.patches, step_bytes, min(unroll, _PACK_UNROLL), straight)

    def pack(c: Function, patches: Pointer, panel: Pointer, first: Value, pixels: Value) -> None:
        step, odd = product.patches.step, c.let("odd", first % 2 if product.line % 2 else 0)
        if odd != 0:
            with c.when(odd):
                c.call(routine(joins=True), panel + (first - 1) * 4, patches)
        with c.loop("i", pixels, start=odd, step=2) as i:
            second = e.minimum(i + 1, pixels - 1) if product.line % 2 else i + 1
            c.call(routine(joins=False), panel + (first + i) * 4, patches + i * step, patches + second * step)

    packed, panel = outputs.with_head(records, product.groups), Panel(length * step_bytes, pack)
    return Microkernel("two pixels a multiply", packed, multiply, panel, tile)


@lru_cache(maxsize=1024)
def _pack_routine(
    target: Target, patches: Patches, step_bytes: int, unroll: int, straight: int, joins: bool
) -> Routine:
    what = "a patch y beside the x that is there" if joins else "two patches x and y"
    b = thumb1.builder_for(target)(target, "pack", f"Packs {what}. Each step has two words of x + 65536 * y.")
    panel = b.argument("panel", Kind.BUFFER)
    reader = Reader(b, [b.argument(name, Kind.INPUT) for name in ("first", "second")[joins:]], 1)
    for terms in reader.pairs(patches, 1 if joins else unroll, straight):
        words = b.registers("word", len(terms)) if joins else [values[0] for values in terms]
        for index, (word, values) in enumerate(zip(words, terms, strict=True)):
            if joins:
                b.emit(thumb.LOAD_WORD, word, Address(panel, 4 * index))
                b.emit(thumb.SIGN_EXTEND[16], word, word)
            b.add_shifted(word, values[-1], "lsl", 16)
        b.store_words(words, panel, in_run=True)
        b.advance(panel, step_bytes - 4 * len(terms))
    return b.finish()


@lru_cache(maxsize=1024)
def _multiply_routine(spec: _Multiply) -> Routine:
    outputs, size = spec.outputs, (spec.steps + 1) // 2 * 4
    layout = f"Each has its start, {size} weights with every four in the order 2, 0, 1, 3"
    b = outputs.builder("multiply", f"Multiplies {2 * spec.pairs} packed pixels by {spec.channels} filters. {layout}")
    panel, weights = b.argument("panel", Kind.INPUT), b.argument("weights", Kind.CONSTANT)
    first = b.argument("output", Kind.BUFFER)
    b.move(output := b.high("next_output", Kind.BUFFER), first)
    b.free(first)
    trips, copies = unrolling(spec.steps // 2, spec.unroll)
    if end := b.high("panel_end", Kind.INPUT) if trips else None:
        b.add(end, panel, 2 * trips * copies * spec.step_bytes)
    if lift := b.high("lift") if spec.is_lifted else None:
        b.move(lift, _LIFT * 0x10001)
    panel = b.spill(panel)
    outputs.skip_head(b, weights)
    with b.sweep(weights, spec.channels, 4 + size + outputs.channel_bytes, "weights_end"), b.scope():
        sums = _sums(b, spec, panel, end, weights, lift)
        with outputs.requantizing(b, weights) as requantize:
            for value in sums:
                requantize(value)
        cursor = Cursor(b, b.holding("pixel", output))
        b.add(output, output, spec.channel_step)
        for index, value in enumerate(sums):
            outputs.store(b, value, cursor, index * spec.pixel_step)
    return b.finish()


def _sums(
    b: Thumb2, spec: _Multiply, panel: Register, end: Register | None, weights: Register, lift: Register | None
) -> list[Register]:
    """One channel's sum for each pixel."""
    uppers, boths = b.registers("upper", spec.pairs), [b.high(f"both{pair}") for pair in range(spec.pairs)]

    def step(half: int) -> None:
        with b.scope():
            w, x = b.registers("w", 2), b.registers("x", 2)
            load_weights(b, dict(zip((0, 24) if half else (8, 16), w, strict=True)), 8, weights, stay=not half)
            for both, upper in zip(boths, uppers, strict=True):
                b.load_words(x, terms, in_run=True)
                b.multiply_add(x[0], x[0], w[0], lift) if lift else b.multiply(x[0], x[0], w[0])
                b.multiply_add(x[0], x[1], w[1], x[0])
                b.add(both, both, x[0])
                b.add_shifted(upper, x[0], "lsr", 16) if lift else b.emit(thumb1.ADD_UPPER_HALF, upper, x[0])
            b.advance(terms, spec.step_bytes - spec.pairs * _PAIR_BYTES)

    def words(count: int) -> None:
        with b.copies(count):
            step(0)
            step(1)

    with b.scope():
        b.load_words(uppers[:1], weights)
        b.shift("lsl", starts := b.register("starts"), uppers[0], 16)
        b.add(starts, starts, uppers[0])
        for both, upper in zip(boths, uppers, strict=True):
            b.move(both, starts)
            b.move(upper, uppers[0])
    terms, (trips, copies) = b.holding("terms", panel), unrolling(spec.steps // 2, spec.unroll)
    if end:
        with b.until(terms, end, trips):
            words(copies)
    words(spec.steps // 2 - trips * copies)
    if spec.steps % 2:
        step(1)
    b.free(terms)
    lowers = b.registers("lower", spec.pairs)
    for lower, both, upper in zip(lowers, boths, uppers, strict=True):
        b.subtract_shifted(lower, both, upper, 16)
    b.free(*boths)
    return [value for pair in zip(lowers, uppers, strict=True) for value in pair]
