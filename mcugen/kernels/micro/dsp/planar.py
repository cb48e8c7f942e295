"""Depthwise convolution one channel at a time: widen a slab of it into a padded plane, then slide along the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from mcugen.codegen.function import Function
from mcugen.codegen.instructions import Address, Kind, Register
from mcugen.codegen.isa import dsp, thumb
from mcugen.codegen.isa.dsp import Dsp
from mcugen.codegen.isa.thumb2 import Cursor
from mcugen.codegen.routine import Routine
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT8, Array
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.depthwise import Plane, Slab, slab_by_slab
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.micro.dsp.sliding import SlidingWindow, Word, cycles, order_of_loads, weight_words
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import Requantization, Requantizer, Sums, word_bytes
from mcugen.kernels.requantize.high_word import high_word
from mcugen.kernels.requantize.long_multiply import long_multiply
from mcugen.kernels.requantize.two_multiplies import shortest
from mcugen.ops.filters import Filters
from mcugen.ops.linear import Linear
from mcugen.targets import Target

_PLANE_BYTES = 768
_MOST_PRODUCTS = (200, 60)  # in a block; the second keeps the code of a channel within 1 KB
_FEWEST_NARROW_WORDS = 7  # in a channel, for one byte a weight to be worth its widening
_FREE_REGISTERS = 10  # beside three pointers
_WIDENED_AT_ONCE = 8


@dataclass(frozen=True)
class _Spec:
    target: Target
    g: Geometry
    requantizer: Requantizer[Dsp]
    block: int  # outputs in registers at once
    is_narrow: bool  # the weights stay int8: a word holds two pairs, in its even and in its odd bytes

    @property
    def width(self) -> int:
        return self.g.span(1, self.g.output.size.w)

    @property
    def sliding(self) -> SlidingWindow:
        window = self.g.window
        return SlidingWindow(window, 4 * math.ceil(self.width / 2), 2 if window.stride[1] % 2 and self.block > 1 else 1)

    @property
    def weights_size(self) -> int:
        return 4 * math.ceil(len(weight_words(self.sliding)) / (2 if self.is_narrow else 1))

    @property
    def record_size(self) -> int:
        return self.weights_size + 4 * (1 + len(self.requantizer.operands))

    def row_cycles(self) -> float:
        def block(outputs: int) -> int:
            return cycles(order_of_loads(self.sliding, outputs, _FREE_REGISTERS - outputs)) + 12 if outputs else 0

        blocks, rest = divmod(self.g.output.size.w, self.block)
        return blocks * block(self.block) + 1.3 * block(rest)  # a second block also costs code


@kernel(Linear)
def planar(op: Linear[Filters], query: Query) -> Iterator[Candidate]:
    g, filters = Geometry.of(query), op.filters
    if not op.is_depthwise or op.kernel_layout or not g.always_reads:
        return
    sums, taps = Sums.of(filters, g.input.dtype), ints(filters.weights[..., 0])
    if g.output.size.w == 1:
        g, taps = g.transposed(), taps.transpose(0, 2, 1)
    window, width = g.window, g.output.size.w
    products = window.size[0] * min(window.size[1], window.extent[1] // 2 + 1)
    most_gain = 8 if filters.weights.dtype == INT8 else 7  # the weights carry it, and must fit int16
    plain = shortest(sums) or long_multiply(sums)
    gained = plain
    if g.input.dtype == INT8:  # the most gain leaves room for multipliers above 1
        gained = high_word(sums, 1, most_gain) or shortest(sums, 1) or high_word(sums, most_gain) or plain
    # A block that repeats must leave the next one on a word.
    aligned, specs = [n for n in range(1, min(width, 6) + 1) if n == width or n * window.stride[1] % 2 == 0], {}
    for plan, is_narrow in (gained, False), (plain if filters.weights.dtype == INT8 else None, True):
        for most in _MOST_PRODUCTS if plan else ():
            blocks = [n for n in aligned if n * products <= most]
            if plan and blocks:
                choices = (_Spec(query.target, g, plan.requantizer, n, is_narrow) for n in blocks)
                specs[min(choices, key=_Spec.row_cycles)] = plan
    for spec, plan in specs.items():
        if not spec.is_narrow or len(weight_words(spec.sliding)) >= _FEWEST_NARROW_WORDS:
            rows = max((_PLANE_BYTES // spec.sliding.pitch - window.extent[0]) // window.stride[0] + 1, 2)
            plane = Plane(spec.sliding.pitch, 2, filters.input_zero_point, rows)
            yield slab_by_slab("depthwise by planes", query, g, plane, partial(_call, spec, _records(spec, taps, plan)))


def _records(spec: _Spec, taps: Ints, plan: Requantization[Dsp]) -> Array:
    scaled = np.pad(taps.reshape(len(taps), -1), ((0, 0), (0, 1))) << plan.gains[:, None]
    pairs = scaled[:, weight_words(spec.sliding)]
    if spec.is_narrow:
        pairs = np.pad(pairs, ((0, 0), (0, pairs.shape[1] % 2), (0, 0))).reshape(len(taps), -1, 2, 2).swapaxes(2, 3)
    weights = word_bytes(pairs, 1 if spec.is_narrow else 2)
    return np.hstack([weights, word_bytes(plan.starts), word_bytes(plan.table)]).ravel()


def _call(spec: _Spec, records: Array, c: Function, slab: Slab) -> None:
    rows = [slab.rows, slab.input_rows] * (spec.g.output.size.h * spec.g.input.size.h > 1)
    c.call(_routine(spec), c.constant("weights", records), slab.input, slab.output, slab.plane, slab.inside, *rows)


@lru_cache(maxsize=256)
def _routine(spec: _Spec) -> Routine:
    return _Writer(spec).b.finish()


class _Writer:
    def __init__(self, spec: _Spec) -> None:
        self.spec, self.g = spec, spec.g
        (height, width), channels = spec.g.window.size, spec.g.output.size.c
        summary = (
            f"A slab of {channels} channels through their {height}x{width} windows. Each channel has its weights "
            f"in pairs of {'bytes' if spec.is_narrow else 'halfwords'}, its starting sum, and its "
            f"{', '.join(spec.requantizer.operands)}."
        )
        self.b = b = Dsp(spec.target, "depthwise", summary)
        self.weights = b.argument("weights", Kind.CONSTANT)
        kinds = {"input": Kind.INPUT, "output": Kind.BUFFER, "plane": Kind.BUFFER, "inside": Kind.BUFFER}
        kinds |= dict.fromkeys(("rows", "input_rows") * (spec.g.output.size.h * spec.g.input.size.h > 1), Kind.WORD)
        self.arguments = {name: b.argument(name, kind) for name, kind in kinds.items()}
        if rows := self.arguments.get("rows"):
            b.save_end("plane_end", self.arguments["plane"], rows, spec.g.window.stride[0] * spec.sliding.pitch)
        self.slots = {name: b.spill(value) for name, value in self.arguments.items() if name != "rows"}
        multiplier = channels // spec.g.input.size.c
        with b.sweep(self.weights, spec.g.input.size.c, multiplier * spec.record_size, "weights_end"):
            self._widen()
            with b.sweep(self.weights, multiplier, spec.record_size, "channel_end"):
                self._slide()

    def _fetch(self, *names: str) -> list[Register]:
        return [self.b.holding(name, self.slots[name]) for name in names if name in self.slots]

    def _widen(self) -> None:
        b, g, stride = self.b, self.g, self.g.input.byte_stride
        columns = min(g.input.size.w, self.spec.width - g.window.before[1])
        trips = columns // _WIDENED_AT_ONCE if columns > 4 * _WIDENED_AT_ONCE else 0
        looped = trips * _WIDENED_AT_ONCE
        with b.scope():
            source, inside, *rows = self._fetch("input", "inside", "input_rows")
            b.save_offset("saved_input", source, stride.c)
            values = b.registers("value", min(columns, _WIDENED_AT_ONCE))

            def copy(count: int, source_step: int, plane_step: int) -> None:
                """Backwards, so that each pointer's last access can take its step."""
                reading, writing = Cursor(b, source), Cursor(b, inside)
                order = range(count)[:: -1 if count * stride.w in thumb.OFFSETS else 1]
                for start in range(0, count, len(values)):
                    run = list(zip(order[start:], values, strict=False))
                    for column, value in run:
                        b.emit(thumb.LOAD_ELEMENT[g.input.itemsize], value, reading.at(column * stride.w))
                    for column, value in run:
                        b.emit(thumb.STORE_HALF, value, writing.at(2 * column))
                reading.move_to(source_step)
                writing.move_to(plane_step)

            with b.count_down(rows[0], self.arguments["input_rows"]) if rows else b.repeat("rows", 1):
                if trips:
                    with b.repeat("rounds", trips):
                        copy(_WIDENED_AT_ONCE, _WIDENED_AT_ONCE * stride.w, 2 * _WIDENED_AT_ONCE)
                steps = stride.h - looped * stride.w, self.spec.sliding.pitch - 2 * looped
                copy(columns - looped, *(step * bool(rows) for step in steps))

    def _slide(self) -> None:
        b, spec, g, stride = self.b, self.spec, self.g, self.g.output.byte_stride
        blocks, rest = divmod(g.output.size.w, spec.block)
        step, rows = 2 * g.window.stride[1], self.arguments.get("rows")
        with b.scope():
            plane, output = self._fetch("plane", "output")
            b.save_offset("saved_output", output, stride.c)

            def run(outputs: int, plane_step: int, output_step: int) -> None:
                reading = Cursor(b, plane)
                with b.scope():
                    values = self._block(outputs, reading) if outputs else []
                    places = [(value, x * stride.w) for x, value in enumerate(values)]
                    reading.move_to(plane_step)
                    b.access_all(thumb.STORE_ELEMENT[g.output.itemsize], places, output, output_step)

            with b.until(plane, b.slot("plane_end", Kind.BUFFER), rows, rereads=True) if rows else b.repeat("rows", 1):
                looped = blocks * spec.block if blocks > 1 or rest else 0
                if looped:
                    with b.sweep(plane, blocks, spec.block * step, "row_end", rereads=True):
                        run(spec.block, spec.block * step, spec.block * stride.w)
                steps = g.window.stride[0] * spec.sliding.pitch - looped * step, stride.h - looped * stride.w
                run(g.output.size.w - looped, *(step * bool(rows) for step in steps))
        b.advance(self.weights, spec.record_size)

    def _block(self, outputs: int, inputs: Cursor) -> list[Register]:
        b, spec = self.b, self.spec
        runs = order_of_loads(spec.sliding, outputs, _FREE_REGISTERS - outputs)
        free = b.registers("operand", _FREE_REGISTERS - outputs)[::-1]
        operands, sums = list(free), b.registers("sum", outputs)
        # The sum that is needed last holds the starting value for the others.
        waiting = list(dict.fromkeys(product.output for _, products in runs for product in products))
        start = sums[waiting[-1]]
        b.emit(thumb.LOAD_WORD, start, Address(self.weights, spec.weights_size))
        held: dict[Word, Register] = {}
        for needed, products in runs:
            free += [held.pop(word) for word in list(held) if word not in needed]
            fresh = sorted((word for word in needed if word not in held), key=lambda word: not word.is_weight)
            for word in fresh:
                held[word] = free.pop()
                place = word.offset // 8 * 4 if spec.is_narrow else word.offset
                address = Address(self.weights, place) if word.is_weight else inputs.at(word.offset)
                b.emit(thumb.LOAD_WORD, held[word], address)
            for word in fresh:
                if word.is_weight and spec.is_narrow:
                    b.widen(held[word], held[word], odd=word.offset % 8 > 0)
            for product in products:
                addend = sums[product.output]
                if product.output in waiting:
                    waiting.remove(product.output)
                    addend = start
                opcode = dsp.SMLAD if len(product.lanes) == 2 else dsp.SMLA[product.lanes[0]]
                b.emit(opcode, sums[product.output], held[product.inputs], held[product.weights], addend)
        b.free(*operands)
        scale = {name: b.register(name) for name in spec.requantizer.operands}
        for index, value in enumerate(scale.values(), 1):
            b.emit(thumb.LOAD_WORD, value, Address(self.weights, spec.weights_size + 4 * index))
        for total in sums:
            spec.requantizer.emit(b, total, scale.__getitem__)
        return sums
