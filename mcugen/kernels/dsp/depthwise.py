"""Depthwise convolution in place, four channels at a time. It suits few outputs, small images and small flash."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from mcugen.asm.dsp import Dsp
from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb2 import Cursor
from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.dsp.conv import is_tunable
from mcugen.kernels.dsp.epilogue import Form, plan_epilogue, words
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.ops.linear import Conv2D
from mcugen.targets import Feature, Target

_MOST_UNROLLED_TAPS = 25


@dataclass(frozen=True)
class _Spec:
    g: Geometry
    form: Form
    unrolled: bool  # else the numbers of rows and columns are arguments

    @property
    def record_size(self) -> int:
        """Four channels' weights, starting sums and scales."""
        return 4 * (self.g.window.taps + 4 + 4 * self.form.scale_words)


@kernel(Conv2D, needs=Feature.DSP)
def across_channels(op: Conv2D, node: Node, target: Target) -> Iterator[Candidate]:
    g, filters = Geometry.of(node), op.filters
    window, channels = g.window, g.input.size.c
    if not op.is_depthwise or not is_tunable(op) or {g.input.itemsize, g.output.itemsize} != {1}:
        return
    if filters.count != channels or channels % 4 or g.input.stride.c != 1 or not g.always_reads:
        return
    if filters.weights.dtype != INT8 or (epilogue := plan_epilogue(filters, 0)) is None:
        return
    taps = filters.matrix.reshape(-1, 4, window.taps).transpose(0, 2, 1)
    fields = np.ascontiguousarray(taps).view(np.uint8), words(filters.bias), words(epilogue.scales)
    records = np.hstack([field.reshape(channels // 4, -1) for field in fields]).ravel()
    can_unroll = not g.clips(0) and not g.clips(1) and window.taps <= _MOST_UNROLLED_TAPS
    for unrolled in (False, True) if can_unroll else (False,):
        routine = _routine(_Spec(g, epilogue.form, unrolled))
        yield Candidate(
            "depthwise words",
            "dsp/depthwise",
            cycles=g.output.pixels * (routine.call_cycles + (10 if unrolled else 35)),
            code_size=30 if g.output.pixels == 1 else 90 if unrolled else 180,
            context={"g": g, "unrolled": unrolled},
            constants={"weights": records},
            routines={"convolve": routine},
            overlaps=g.overlaps(ahead=1),
            rows=g.rows(),
        )


@cache
def _routine(spec: _Spec) -> Dsp:
    g, window = spec.g, spec.g.window
    r = Dsp(f"One pixel of {g.input.size.c} channels through their {window.size[0]}x{window.size[1]} windows.")
    weights, source = r.argument("weights", Kind.SOURCE), r.argument("input", Kind.SOURCE)
    output, offset = r.argument("output", Kind.DESTINATION), r.argument("input_offset")
    bounds = [] if spec.unrolled else [r.argument(name) for name in ("first_tap", "rows", "columns")]
    bounds = [r.spill(value) for value in bounds]
    saved_output = r.spill(output)
    end = r.spill_end(weights, g.input.size.c // 4 * spec.record_size)
    with r.until(weights, end, g.input.size.c // 4), r.scope():
        sums = r.registers("sum", 4)
        for lane, total in enumerate(sums):
            r.load(total, weights, 4 * (window.taps + lane))
        if spec.unrolled:
            _all_taps(r, g, sums, offset, source, weights)
            r.advance(weights, 4 * (window.taps + 4))
        else:
            _some_taps(r, spec, sums, offset, source, weights, bounds)
        scale, output = r.registers("scale", spec.form.scale_words), r.register("output", Kind.DESTINATION)
        r.restore(output, saved_output)
        writing = Cursor(r, output)
        for lane, total in enumerate(sums):
            for word in scale:
                r.load(word, weights, step=4)
            spec.form.emit(r, total, scale)
            r.store(total, *writing.at(lane * g.output.stride.c), op="strb")
        writing.move_to(4 * g.output.stride.c)
        r.save(output, saved_output)
    return r


def _tap(r: Dsp, sums: list[Var], offset: Var, inputs: tuple[Var, int], weights: tuple[Var, int]) -> None:
    with r.scope():
        x, w, x_lanes, w_lanes = (r.register(name) for name in ("x", "w", "x_lanes", "w_lanes"))
        r.load(x, *inputs)
        r.load(w, *weights)
        for odd in (False, True):
            r.sxtab16(x_lanes, offset, x, odd=odd)
            r.sxtb16(w_lanes, w, odd=odd)
            for lane in (0, 1):
                r.smla(sums[2 * lane + odd], x_lanes, lane, w_lanes, lane, sums[2 * lane + odd])


def _steps(g: Geometry) -> tuple[int, int]:
    return g.window.dilation[0] * g.input.stride.h, g.window.dilation[1] * g.input.stride.w


def _all_taps(r: Dsp, g: Geometry, sums: list[Var], offset: Var, source: Var, weights: Var) -> None:
    reading, (row_step, column_step) = Cursor(r, source), _steps(g)
    for tap in r.unrolled(g.window.taps):
        ky, kx = divmod(tap, g.window.size[1])
        _tap(r, sums, offset, reading.at(ky * row_step + kx * column_step), (weights, 4 * tap))
    reading.move_to(4)


def _some_taps(r: Dsp, spec: _Spec, sums: list[Var], offset: Var, source: Var, weights: Var, bounds: list[Var]) -> None:
    window, (row_step, column_step) = spec.g.window, _steps(spec.g)
    first_tap, saved_rows, saved_columns = bounds
    saved = {pointer: r.slot(f"first_{pointer.name}", Kind.SOURCE) for pointer in (source, weights)}
    for pointer, slot in saved.items():
        r.save(pointer, slot)
    with r.scope():
        rows, columns = r.register("rows"), r.register("columns")
        r.restore(columns, first_tap)
        r.restore(rows, saved_rows)
        r.alu("add", weights, weights, columns, "lsl", 2)
        with r.count_down(rows, spec.g.real_taps(0).mean()):
            r.restore(columns, saved_columns)
            with r.count_down(columns, spec.g.real_taps(1).mean()):
                _tap(r, sums, offset, (source, 0), (weights, 0))
                r.advance(source, column_step)
                r.advance(weights, 4)
            # Back to the first column, one row down.
            r.restore(columns, saved_columns)
            r.alu("sub", weights, weights, columns, "lsl", 2)
            r.advance(weights, 4 * window.size[1])
            with r.scope():
                distance = r.register("distance")
                r.constant(distance, column_step)
                r.mul(distance, distance, columns)
                r.alu("sub", source, source, distance)
            r.advance(source, row_step)
    for pointer, slot in saved.items():
        r.restore(pointer, slot)
    r.advance(source, 4)
    r.advance(weights, 4 * (window.taps + 4))
