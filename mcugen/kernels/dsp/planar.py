"""Depthwise convolution one channel at a time: widen a band of it into a padded plane, then slide along the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from mcugen.asm.dsp import Dsp
from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb2 import Cursor
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT8, Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.dsp.conv import is_tunable
from mcugen.kernels.dsp.epilogue import Epilogue, Form, halfwords, plan_epilogue, words
from mcugen.kernels.dsp.sliding import Slide, Word, cycles, schedule, weight_words
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.memory import Overlap
from mcugen.ops.linear import Conv2D, Filters
from mcugen.targets import Feature, Target

_PLANE_BYTES = 768
_MOST_PRODUCTS = 200  # in a block, which keeps its code near 1 KB
_FEWEST_NARROW_WORDS = 7  # in a channel, for one byte a weight to be worth its widening
_FREE_REGISTERS = 10  # beside three pointers
_WIDENED_AT_ONCE = 8


@dataclass(frozen=True)
class _Plane:
    g: Geometry
    form: Form
    block: int  # outputs in registers at once
    is_narrow: bool  # the weights stay int8: a word holds two pairs, in its even and in its odd bytes

    @property
    def width(self) -> int:
        return (self.g.output.size.w - 1) * self.g.window.stride[1] + self.g.window.extent[1]

    @property
    def slide(self) -> Slide:
        window = self.g.window
        return Slide(window, 4 * math.ceil(self.width / 2), 2 if window.stride[1] % 2 and self.block > 1 else 1)

    @property
    def weights_size(self) -> int:
        return 4 * math.ceil(len(weight_words(self.slide)) / (2 if self.is_narrow else 1))

    @property
    def record_size(self) -> int:
        """A channel's weights, its starting sum and its scale."""
        return self.weights_size + 4 * (1 + self.form.scale_words)

    def rows_for(self, outputs: int) -> int:
        return (outputs - 1) * self.g.window.stride[0] + self.g.window.extent[0]

    @property
    def band(self) -> int:
        """The output rows of one plane."""
        height, window = self.g.output.size.h, self.g.window
        fitting = max((_PLANE_BYTES // self.slide.pitch - window.extent[0]) // window.stride[0] + 1, 2)
        return math.ceil(height / math.ceil(height / fitting))

    def row_cycles(self) -> float:
        def block(outputs: int) -> int:
            return cycles(schedule(self.slide, outputs, _FREE_REGISTERS - outputs)) + 12 if outputs else 0

        blocks, rest = divmod(self.g.output.size.w, self.block)
        return blocks * block(self.block) + 1.3 * block(rest)  # a second block also costs code


@kernel(Conv2D, needs=Feature.DSP)
def planar(op: Conv2D, node: Node, target: Target) -> Iterator[Candidate]:
    upright, filters, inputs = Geometry.of(node), op.filters, node.inputs[0].type.dtype
    if not op.is_depthwise or not is_tunable(op) or upright.input.itemsize != upright.output.itemsize:
        return
    g, taps = upright, ints(filters.weights[..., 0])
    if g.output.size.w == 1:
        g, taps = g.transposed(), taps.transpose(0, 2, 1)
    window, width = g.window, g.output.size.w
    # A block that repeats must leave the next one on a word.
    blocks = [n for n in range(1, min(width, 6) + 1) if n == width or n * window.stride[1] % 2 == 0]
    products = window.size[0] * min(window.size[1], window.extent[1] // 2 + 1)
    blocks = [n for n in blocks if n * products <= _MOST_PRODUCTS]
    if not blocks or not g.always_reads:
        return
    most_gain = 8 if filters.weights.dtype == INT8 else 7  # the weights carry it, and must fit int16
    if inputs == INT8:
        # The last of these leaves room for multipliers above 1.
        wide = plan_epilogue(filters, 1, most_gain) or plan_epilogue(filters, 1) or plan_epilogue(filters, most_gain)
    else:
        wide = plan_epilogue(filters, 0, inputs=inputs)
    narrow = plan_epilogue(filters, 0, inputs=inputs) if filters.weights.dtype == INT8 else None
    for epilogue, is_narrow in (wide, False), (narrow, True):
        if epilogue is None:
            continue
        plane = min((_Plane(g, epilogue.form, n, is_narrow) for n in blocks), key=_Plane.row_cycles)
        if not is_narrow or len(weight_words(plane.slide)) >= _FEWEST_NARROW_WORDS:
            yield _candidate(upright, plane, _records(plane, taps, filters, epilogue), filters.input_zero_point)


def _records(plane: _Plane, taps: Ints, filters: Filters, epilogue: Epilogue) -> Array:
    scaled = np.pad(taps.reshape(len(taps), -1), ((0, 0), (0, 1))) << epilogue.gains[:, None]
    pairs = scaled[:, weight_words(plane.slide)]
    if plane.is_narrow:
        pairs = np.pad(pairs, ((0, 0), (0, pairs.shape[1] % 2), (0, 0))).reshape(len(taps), -1, 2, 2)
        weights = pairs.transpose(0, 1, 3, 2).astype(np.uint8).reshape(len(taps), -1)
    else:
        weights = halfwords(pairs)
    return np.hstack([weights, words(epilogue.starts), words(epilogue.scales)]).ravel()


def _candidate(upright: Geometry, plane: _Plane, records: Array, padding: int) -> Candidate:
    g, window, routine = plane.g, plane.g.window, _routine(plane)
    bands = math.ceil(g.output.size.h / plane.band)
    scratch = plane.rows_for(plane.band) * plane.slide.pitch
    overlaps = {}
    if g.input.size.c == g.output.size.c and (g is upright or bands == 1) and (by_pixel := upright.overlaps(ahead=0)):
        lead = 0 if bands * g.output.size.n == 1 else by_pixel[0].lead
        overlaps = {0: Overlap(lead, period=g.input.size.c * g.input.itemsize)}
    halo = max(window.extent[0] - window.stride[0], 0) * (2.3 * g.input.size.w + 7)
    return Candidate(
        "depthwise plane",
        "dsp/planar",
        cycles=g.output.size.n * bands * (routine.call_cycles + 60 + scratch / 2),
        code_size=(60 if bands == 1 else 120) + 30 * (g.output.size.n > 1),
        context={"g": g, "band": plane.band, "pitch": plane.slide.pitch},
        constants={"weights": records},
        routines={"slide": routine},
        scratch=scratch,
        overlaps=overlaps,
        code_key=(routine, padding),
        rows=g.rows(band_cycles=150 + g.output.size.c * (halo + 30)) if g is upright else None,
    )


@cache
def _routine(plane: _Plane) -> Dsp:
    g, size = plane.g, plane.g.window.size
    r = Dsp(f"A band of {g.output.size.c} channels through their {size[0]}x{size[1]} windows, one channel at a time.")
    weights = r.argument("weights", Kind.SOURCE)
    kinds = {"input": Kind.SOURCE, "output": Kind.DESTINATION, "plane": Kind.SOURCE, "plane_end": Kind.SOURCE}
    kinds |= {"widened": Kind.DESTINATION, "input_rows": Kind.WORD}
    slots = {value.name: r.spill(value) for value in [r.argument(name, kind) for name, kind in kinds.items()]}
    multiplier = g.output.size.c // g.input.size.c

    with r.until(weights, r.spill_end(weights, g.output.size.c * plane.record_size), g.input.size.c):
        _widen(r, plane, slots)
        if multiplier == 1:
            _slide(r, plane, weights, slots)
        else:
            with r.until(weights, r.spill_end(weights, multiplier * plane.record_size, "channel_end"), multiplier):
                _slide(r, plane, weights, slots)
    return r


def _fetch(r: Dsp, slots: dict[str, Var], *names: str) -> list[Var]:
    values = [r.register(name, slots[name].kind) for name in names]
    for value in values:
        r.restore(value, slots[value.name])
    return values


def _leave_next(r: Dsp, pointer: Var, slot: Var, distance: int) -> None:
    """Save where the next channel starts."""
    with r.scope():
        following = r.register(f"next_{pointer.name}", pointer.kind)
        r.offset(following, pointer, distance)
        r.save(following, slot)


def _widen(r: Dsp, plane: _Plane, slots: dict[str, Var]) -> None:
    g, stride = plane.g, plane.g.input.byte_stride
    columns = min(g.input.size.w, plane.width - g.window.before[1])
    trips = columns // _WIDENED_AT_ONCE if columns > 3 * _WIDENED_AT_ONCE else 0
    looped = trips * _WIDENED_AT_ONCE
    with r.scope():
        source, widened, rows = _fetch(r, slots, "input", "widened", "input_rows")
        _leave_next(r, source, slots["input"], stride.c)
        values = r.registers("value", min(columns, _WIDENED_AT_ONCE))

        def copy(count: int, source_step: int, widened_step: int) -> None:
            reading, writing = Cursor(r, source), Cursor(r, widened)
            for start in range(0, count, len(values)):
                run = list(enumerate(values[: count - start], start))
                for column, value in run:
                    r.load(value, *reading.at(column * stride.w), op="ldrsb" if g.input.itemsize == 1 else "ldrsh")
                for column, value in run:
                    r.store(value, *writing.at(2 * column), op="strh_lane")
            reading.move_to(source_step)
            writing.move_to(widened_step)

        with r.count_down(rows, min(plane.rows_for(plane.band), g.input.size.h)):
            if trips:
                left = r.register("left")
                r.constant(left, trips)
                with r.count_down(left, trips):
                    copy(_WIDENED_AT_ONCE, _WIDENED_AT_ONCE * stride.w, 2 * _WIDENED_AT_ONCE)
            copy(columns - looped, stride.h - looped * stride.w, plane.slide.pitch - 2 * looped)


def _slide(r: Dsp, plane: _Plane, weights: Var, slots: dict[str, Var]) -> None:
    g, stride = plane.g, plane.g.output.byte_stride
    blocks, rest = divmod(g.output.size.w, plane.block)
    step = 2 * g.window.stride[1]
    looped = blocks * plane.block if blocks > 1 else 0
    with r.scope():
        inputs, output = _fetch(r, slots, "plane", "output")
        _leave_next(r, output, slots["output"], stride.c)

        def run(outputs: int, input_step: int, output_step: int) -> None:
            reading = Cursor(r, inputs)
            with r.scope():
                results = _block(r, plane, outputs, weights, reading) if outputs else []
                stores = [(value, x * stride.w) for x, value in enumerate(results)]
                r.store_all(stores, output, output_step, plane.form.store)
            reading.move_to(input_step)

        with r.until(inputs, slots["plane_end"], g.output.size.h / math.ceil(g.output.size.h / plane.band)):
            if looped:
                with r.until(inputs, r.spill_end(inputs, looped * step, "row_end"), blocks):
                    run(plane.block, plane.block * step, plane.block * stride.w)
            elif rest:
                looped = plane.block
                run(plane.block, looped * step, looped * stride.w)
            last = g.output.size.w - looped
            run(last, g.window.stride[0] * plane.slide.pitch - looped * step, stride.h - looped * stride.w)
    r.advance(weights, plane.record_size)


def _block(r: Dsp, plane: _Plane, outputs: int, weights: Var, inputs: Cursor) -> list[Var]:
    runs = schedule(plane.slide, outputs, _FREE_REGISTERS - outputs)
    start_offset = plane.weights_size
    free = r.registers("operand", _FREE_REGISTERS - outputs)[::-1]
    operands = list(free)
    sums = r.registers("sum", outputs)
    # The sum that is needed last holds the starting value for the others.
    waiting = list(dict.fromkeys(product.output for _, products in runs for product in products))
    start = sums[waiting[-1]]
    r.load(start, weights, start_offset)
    held: dict[Word, Var] = {}
    for needed, products in runs:
        free += [held.pop(word) for word in list(held) if word not in needed]
        fresh = [word for word in needed if word not in held]
        for word in fresh:
            held[word] = free.pop()
            if word.is_weight:
                r.load(held[word], weights, word.offset // 8 * 4 if plane.is_narrow else word.offset)
            else:
                r.load(held[word], *inputs.at(word.offset))
        for word in fresh:
            if word.is_weight and plane.is_narrow:
                r.sxtb16(held[word], held[word], odd=word.offset % 8 > 0)
        for product in products:
            total, a, b = sums[product.output], held[product.inputs], held[product.weights]
            addend = total
            if product.output in waiting:
                waiting.remove(product.output)
                addend = start
            if len(product.lanes) == 2:
                r.smlad(total, a, b, addend)
            else:
                r.smla(total, a, product.lanes[0][0], b, product.lanes[0][1], addend)
    r.free(*operands)
    scale = r.registers("scale", plane.form.scale_words)
    for index, value in enumerate(scale, 1):
        r.load(value, weights, start_offset + 4 * index)
    for total in sums:
        plane.form.emit(r, total, scale)
    return sums
