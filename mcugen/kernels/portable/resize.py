"""Bilinear resizing along any two axes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32, INT8, INT32, INT64, Array, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.portable.formulas import rounded
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.ops.resize import WEIGHT_BITS, ResizeBilinear


class Corner(NamedTuple):
    place: Pointer
    shares: tuple[Value, Value]  # by row and by column


def _narrowest(indices: Array) -> Array:
    return indices.astype(np.min_scalar_type(indices.max()))


def blending(
    name: str, op: ResizeBilinear, query: Query, axes: int, blend: Callable[[Function, list[Corner], Pointer], None]
) -> Candidate:
    """Loops over the result's first `axes` axes. `blend` makes the rest from four corners."""
    strides, places = row_major_strides(query.inputs[0].shape), row_major_strides(query.output.shape)

    def sides(c: Function, axis: int, i: Value) -> list[tuple[Value, Value]]:
        """The two places along an axis, each with its share."""
        name, samples = "yx"[op.axes.index(axis)], op.samples[op.axes.index(axis)]
        ends = (("lower", samples.lower), ("upper", samples.upper))
        lower, upper = (
            c.let(f"{name}_{end}", e.cast(INT32, c.constant(f"{name}_{end}s", _narrowest(at))[i]) * strides[axis])
            for end, at in ends
        )
        weights = c.constant(f"{name}_shares", samples.weights if op.in_float else _narrowest(samples.weights))
        share = c.let(f"{name}_share", weights[i], FLOAT32 if op.in_float else INT32)
        rest = e.code("1.0f - {}", share, float_operations=1) if op.in_float else 2**WEIGHT_BITS - share
        return [(lower, c.let(f"{name}_rest", rest, FLOAT32 if op.in_float else INT32)), (upper, share)]

    def write(c: Function) -> None:
        image, output, found = c.inputs[0], c.output, {}
        with ExitStack() as stack:
            for axis, size in enumerate(query.output.shape[:axes]):
                i = stack.enter_context(c.loop(f"i{axis}", size))
                output += i * places[axis]
                if axis in op.axes:
                    found[axis] = sides(c, axis, i)
                else:
                    image += i * strides[axis]
            image, (rows, columns) = c.pointer("image", image), (found[axis] for axis in op.axes)
            blend(c, [Corner(image + (y + x), (down, across)) for x, across in columns for y, down in rows], output)

    return Candidate(name, query, write)


@kernel(ResizeBilinear)
def bilinear(op: ResizeBilinear, query: Query) -> Iterator[Candidate]:
    dtype = query.output.dtype

    def in_float(c: Function, corners: list[Corner], output: Pointer) -> None:
        total = c.variable("sum", e.literal(0, FLOAT32), FLOAT32)
        for place, shares in corners:
            value = place[0] if dtype == FLOAT32 else e.cast(FLOAT32, place[0] + 128)
            c.assign(total, rounded(e.code("{} * {} * {}", value, *shares, float_operations=4)), "+")
        narrowed = e.cast(INT8, e.code("(int32_t)({} + 0.5f) - 128", total, float_operations=2))
        c.assign(output[0], total if dtype == FLOAT32 else narrowed)

    def in_integers(c: Function, corners: list[Corner], output: Pointer) -> None:
        number = INT64 if dtype.itemsize > 1 else INT32
        total = c.variable("sum", 0, number)
        for place, (down, across) in corners:
            term = e.code("{} * {}", e.cast(number, place[0]), down * across, long_multiplies=number == INT64)
            c.assign(total, term, "+")
        c.assign(output[0], e.cast(dtype, (total + 2 ** (2 * WEIGHT_BITS - 1) - e.less(total, 0)) >> 2 * WEIGHT_BITS))

    yield blending("bilinear", op, query, query.output.rank, in_float if op.in_float else in_integers)
