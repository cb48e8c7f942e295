"""The audio front end in plain C."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import INT16, INT32, INT64, UINT32, UINT64, Array, DType, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.elementwise import element_by_element
from mcugen.kernels.drivers.fft import Passes, transform
from mcugen.kernels.portable.arithmetic import element, table_of
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import clamp
from mcugen.memory import Overlap
from mcugen.ops import audio
from mcugen.ops.fft import Rfft
from mcugen.targets import Feature


def _product(c: Function, value: Value, factor: Value) -> Expr:
    """Of two unsigned words, in 64 bits."""
    if not c.target.has_long_multiply and e.bounds(factor)[1] < 2**16:
        return e.call("mg_short_product", value, e.word(factor), operations=10)
    return e.code("{} * {}", e.cast(UINT64, value), e.word(factor), operations=0, long_multiplies=1)


def _high_part(products: Value, right: int) -> Value:
    return e.cast(UINT32, e.code("{} >> {}", products, right, operations=2))


def _smaller(a: Value, b: Value) -> Expr:
    return e.code("{0} < {1} ? {0} : {1}", a, b, operations=3)


@element.register
def _taper(op: audio.Taper, c: Function, values: list[Value], types: list[DType]) -> Value:
    return e.cast(INT16, clamp(c, (e.cast(INT32, values[0]) * values[1]) >> op.right, *limits(INT16)))


@element.register
def _amplify(op: audio.Amplify, c: Function, values: list[Value], types: list[DType]) -> Value:
    return e.cast(INT16, e.code("{} << ({} & 15)", e.word(values[0]), values[1]))


@element.register
def _square_root(op: audio.SquareRoot, c: Function, values: list[Value], types: list[DType]) -> Value:
    root = e.call("mg_nearest_root", values[0], operations=50, cycles=25, long_multiplies=2)
    return e.code("{} >> ({} & 31)", root, values[1])


@element.register
def _subtract_noise(op: audio.SubtractNoise, c: Function, values: list[Value], types: list[DType]) -> Value:
    signal, noise = values
    scaled = c.let("scaled", e.code("{} << {}", signal, op.left), UINT32)
    rest = c.let("rest", e.code("({} - {}) >> {}", scaled, _smaller(noise, scaled), op.left, operations=2), UINT32)
    least = c.let("least", _high_part(_product(c, signal, op.least), op.right), UINT32)
    return e.code("{0} > {1} ? {0} : {1}", rest, least, operations=3)


@element.register
def _gain_control(op: audio.GainControl, c: Function, values: list[Value], types: list[DType]) -> Value:
    gain = c.let("gain", e.call("mg_noise_gain", table_of(op, c).address, values[1], operations=22, fetched=8))
    ratio = c.let("ratio", _high_part(_product(c, values[0], gain), op.right), UINT32)
    return e.code("{0} < 8192 ? {0} * {0} >> 20 : ({0} >> 6) - 64", ratio, operations=6)


@element.register
def _logarithm(op: audio.Logarithm, c: Function, values: list[Value], types: list[DType]) -> Value:
    operands = table_of(op, c).address, e.code("{} << {}", values[0], op.left), e.word(op.scale)
    return e.call("mg_scaled_logarithm", *operands, operations=30, fetched=8)


@kernel(audio.ChannelStep, tuned_for=Feature.NONE)
def channel_step(op: audio.ChannelStep, query: Query) -> Iterator[Candidate]:
    name, types = re.sub("(?<=.)(?=[A-Z])", " ", op.name).lower(), [x.dtype for x in query.inputs]
    return element_by_element(name, query, lambda c, values: element(op, c, values, types), (1,))


def store_headroom(c: Function, count: int, magnitudes: Expr, start: int = 0) -> None:
    """`magnitudes` is a variable with the OR of those before `start`."""
    for indices in c.batches("i", count - start, 4):
        for index in indices:
            sample = c.let("sample", c.inputs[0][start + index])
            c.assign(magnitudes, e.word(e.code("{0} < 0 ? -{0} : {0}", sample, operations=2)), "|")
    c.assign(c.output[0], e.call("mg_headroom", c.inputs[0].address, count, magnitudes, operations=24))


@kernel(audio.Headroom)
def headroom(op: audio.Headroom, query: Query) -> Iterator[Candidate]:
    def write(c: Function) -> None:
        store_headroom(c, query.inputs[0].count, c.variable("magnitudes", 0, UINT32))

    yield Candidate("headroom", query, write)


def energies(
    name: str, op: audio.Energy, query: Query, squares: Callable[[Function, Pointer, Pointer, int], None]
) -> Candidate:
    """`squares` gets the first bin of the input and of the output, and their count."""

    def write(c: Function) -> None:
        if op.end > op.start:
            squares(c, c.inputs[0] + 2 * op.start, c.output + op.start, op.end - op.start)
        for start, end in (0, op.start), (op.end, op.bins):
            if end > start:
                zeros = (c.output + start).bytes(writable=True), 0, end - start
                c.do(e.call("mg_fill_words", *zeros, operations=4, cycles=3 * (end - start)))

    return Candidate(name, query, write)


@kernel(audio.Energy)
def energy(op: audio.Energy, query: Query) -> Iterator[Candidate]:
    def squares(c: Function, spectrum: Pointer, output: Pointer, count: int) -> None:
        with c.loop("i", count) as i:
            x, y = c.let("re", spectrum[2 * i]), c.let("im", spectrum[2 * i + 1])
            c.assign(output[i], e.word(x * x) + e.word(y * y))

    yield energies("energy", op, query, squares)


def _narrowest(values: Array) -> Array:
    return values.astype(np.int32 if values.min(initial=0) < 0 else np.min_scalar_type(values.max(initial=0)))


@kernel(audio.FilterBank, tuned_for=Feature.NONE)
def filter_bank(op: audio.FilterBank, query: Query) -> Iterator[Candidate]:
    def write(c: Function) -> None:
        starts, widths = c.constant("starts", _narrowest(op.starts)), c.constant("widths", _narrowest(op.widths))
        weights = c.constant("weights", _narrowest(op.weights if op.weights.size else np.zeros(1, INT32)))
        used = c.variable("used", 0)
        with c.loop("channel", op.starts.size) as channel:
            bins, run = c.pointer("bins", c.inputs[0] + starts[channel]), c.pointer("run", weights + used)
            width, total = (
                c.let("width", widths[channel], typical=float(op.widths.mean())),
                c.variable("total", 0, UINT64),
            )
            with c.loop("i", width) as i:
                signed = e.cast(UINT64, e.code("{} * {}", e.cast(INT64, run[i]), bins[i], long_multiplies=1))
                c.assign(total, signed if weights.dtype.kind == "i" else _product(c, bins[i], run[i]), "+")
            c.assign(c.output[channel], total)
            c.assign(used, width, "+")

    yield Candidate("filter bank", query, write)


@kernel(audio.TrackNoise, tuned_for=Feature.NONE)
def track_noise(op: audio.TrackNoise, query: Query) -> Iterator[Candidate]:
    def write(c: Function) -> None:
        for indices in c.batches("i", query.output.count, 2):
            for i, (new, old) in zip(indices, (op.even, op.odd), strict=False):
                signal = c.let("signal", e.code("{} << {}", c.inputs[0][i], op.left), UINT32)
                mixed = e.code("{} + {}", _product(c, signal, new), _product(c, c.inputs[1][i], old))
                noise = c.let("noise", _high_part(mixed, op.right), UINT32)
                c.assign(c.output[i], _smaller(noise, signal) if op.clamps else noise)

    yield Candidate("track noise", query, write, {0: Overlap(0), 1: Overlap(0)})


@kernel(Rfft)
def rfft(op: Rfft, query: Query) -> Iterator[Candidate]:
    yield transform("fft", op, query, Passes)
