"""Convolution and dense layers in any layout, read in place."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.fixedpoint import wrap32
from mcugen.ir import FLOAT32, INT32, INT64, UINT32, UINT64, TensorType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.drivers.walk import output_blocks
from mcugen.kernels.drivers.windows import Windows, pixel_by_pixel
from mcugen.kernels.geometry import Geometry, Image
from mcugen.kernels.loops import largest_divisor
from mcugen.kernels.portable.formulas import float_clamp, float_product, formula
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize import sums_fit_a_word
from mcugen.kernels.requantize.plain import requantize
from mcugen.ops.filters import FilterBank, Filters, FloatFilters
from mcugen.ops.linear import Linear
from mcugen.ops.window import permutation

_MOST_LANES = 4


class _Integers:
    """Sums are unsigned, so that they wrap as the reference's do."""

    def __init__(self, filters: Filters) -> None:
        self.filters, self.wide = filters, filters.rescale.wide
        self.dtype = UINT64 if self.wide and not sums_fit_a_word(filters.matrix) else UINT32
        self.bias = filters.bias if self.wide else wrap32(filters.bias).astype(np.int32)

    def product(self, value: Value, weight: Value) -> Value:
        return e.cast(self.dtype, (e.cast(INT32, value) - self.filters.input_zero_point) * weight)

    def finish(self, c: Function, total: Value, bias: Value, channel: Value) -> Value:
        if not self.wide:
            return requantize(c, self.filters.rescale, e.cast(INT32, total + e.cast(UINT32, bias)), channel)
        total = total if self.dtype == UINT64 else e.cast(UINT64, e.cast(INT32, total))
        return requantize(c, self.filters.rescale, e.cast(INT64, total + e.cast(UINT64, bias)), channel)


class _Floats:
    product = staticmethod(float_product)

    def __init__(self, filters: FloatFilters) -> None:
        self.filters, self.dtype, self.bias = filters, FLOAT32, filters.bias

    def finish(self, c: Function, total: Value, bias: Value, channel: Value) -> Value:
        return float_clamp(c, formula("add", FLOAT32, total, bias), self.filters.low, self.filters.high)


@kernel(Linear, filters=FilterBank)
def direct(op: Linear[Filters] | Linear[FloatFilters], query: Query) -> Iterator[Candidate]:
    g, groups, layout = Geometry.of(query), op.groups, op.kernel_layout or "OHWI"
    numbers = _Floats(op.filters) if isinstance(op.filters, FloatFilters) else _Integers(op.filters)
    weights = op.filters.weights.transpose(permutation("OHWI", layout))
    order = op.filters.order if isinstance(op.filters, FloatFilters) else None
    order = None if order is None else order.astype(np.uint16 if order.size <= 2**16 else INT32)
    packed = Image.of(TensorType(weights.shape, weights.dtype), layout.replace("O", "N").replace("I", "C"))
    per_group, depth, steps = g.output.size.c // groups, packed.size.c, packed.stride

    def body(lanes: int, c: Function, windows: Windows) -> None:
        for block, output in output_blocks(c, g, windows.output):
            channels(lanes, c, windows, block * g.output.size.c, output)

    def channels(lanes: int, c: Function, windows: Windows, start: Value, output: Pointer) -> None:
        table, bias = c.constant("weights", weights), c.constant("bias", numbers.bias)
        with c.loop("channel", g.output.size.c, step=lanes) as channel:
            first = start + channel
            totals = [c.variable(f"sum{lane}", e.literal(0, numbers.dtype), numbers.dtype) for lane in range(lanes)]
            for ky, kx, tap in windows.taps(c, g):
                source = c.pointer("tap", tap + (first // per_group if groups > 1 else 0) * (depth * g.input.stride.c))
                row = c.pointer("filter", table + (first * steps.n + ky * steps.h + kx * steps.w))
                with c.loop("i", depth) as term:
                    i = term if order is None else c.let("place", c.constant("order", order)[term])
                    starts = [lane * depth * (per_group == 1 < groups) for lane in range(lanes)]
                    places = {at: source[(at + i) * g.input.stride.c] for at in starts}
                    values = {at: c.let("value", place, source.dtype) for at, place in places.items()}
                    for lane, total in enumerate(totals):
                        c.assign(total, numbers.product(values[starts[lane]], row[i * steps.c + lane * steps.n]), "+")
            for lane, total in enumerate(totals):
                result = numbers.finish(c, total, bias[first + lane], first + lane)
                c.assign(output[(channel + lane) * g.output.stride.c], result)

    # Neighbouring channels are summed together, if they read the same inputs or each has a group of its own.
    for lanes in dict.fromkeys((1, largest_divisor(per_group if per_group > 1 else groups, _MOST_LANES))):
        yield pixel_by_pixel("direct", query, g, partial(body, lanes))
