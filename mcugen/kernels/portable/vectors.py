"""Softmax and the other operators that map each vector along one axis to another."""

from collections.abc import Callable, Iterator
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.fixedpoint import INT32_MAX
from mcugen.ir import INT8, INT16, INT32, UINT32, limits, row_major_strides
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.loops import Nest
from mcugen.kernels.portable.arithmetic import inverse_sqrt
from mcugen.kernels.query import Query
from mcugen.kernels.registry import kernel
from mcugen.kernels.requantize.plain import clamp, multiply, multiply_by
from mcugen.memory import Overlap
from mcugen.ops.normalize import L2Normalize, LogSoftmax, Softmax16
from mcugen.ops.softmax import SUM_INTEGER_BITS, Softmax
from mcugen.ops.vectors import VectorOp


class _Vector(NamedTuple):
    c: Function
    source: Pointer
    result: Pointer
    length: int
    steps: tuple[int, int]

    def elements(self) -> Iterator[tuple[Expr, Expr]]:
        """Loops over it, and yields an element of the input with that of the output."""
        with self.c.loop("i", self.length) as i:
            yield self.source[i * self.steps[0]], self.result[i * self.steps[1]]

    def largest(self) -> Expr:
        largest = self.c.variable("largest", limits(self.source.dtype)[0])
        for x, _ in self.elements():
            self.c.assign(largest, e.maximum(largest, x))
        return largest

    def total(self, term: Callable[[Expr], Value], most: int, limit: int) -> Expr:
        """Of terms up to `most`. It saturates at `limit`."""
        total = self.c.variable("total", 0, UINT32)
        for x, _ in self.elements():
            if self.length * most <= limit:
                self.c.assign(total, term(x), "+")
            else:
                operands = total, self.c.let("term", term(x), UINT32), e.word(limit)
                self.c.assign(total, e.code("{0} > {2} - {1} ? {2} : {0} + {1}", *operands, operations=5))
        return total


@singledispatch
def _map(op: VectorOp, c: Function, vector: _Vector) -> None:
    """It must write an element only after its last read of that element."""
    raise NotImplementedError(op.name)


@kernel(Softmax, Softmax16, LogSoftmax, L2Normalize)
def each_vector(op: VectorOp, query: Query) -> Iterator[Candidate]:
    source, (reading, writing) = query.inputs[0], op.perms(query.output.rank)
    shape = tuple(source.shape[axis] for axis in reading)
    read = tuple(row_major_strides(source.shape)[axis] for axis in reading)
    written = tuple(row_major_strides(query.output.shape)[writing.index(axis)] for axis in range(len(shape)))

    def write(c: Function) -> None:
        with Nest.over(shape[:-1], [read[:-1], written[:-1]]).walk(c) as (start, place):
            pointers = c.pointer("in", c.inputs[0] + start), c.pointer("out", c.output + place, writable=True)
            _map(op, c, _Vector(c, *pointers, shape[-1], (read[-1], written[-1])))

    overlaps = {0: Overlap(query.output.nbytes - source.nbytes)} if read == written == row_major_strides(shape) else {}
    yield Candidate(op.name.lower(), query, write, overlaps)


def _leading_zeros(c: Function, unsigned: Value) -> Value:
    return c.let("zeros", e.call("mg_leading_zeros", unsigned, operations=2))


@_map.register
def _softmax(op: Softmax, c: Function, vector: _Vector) -> None:
    # From here on an exponential adds nothing to the sum and gives the lowest output, as 0 does.
    length = min(int(np.flatnonzero(op.exponentials >> (SUM_INTEGER_BITS - 1))[-1]) + 2, 256)
    low, high = limits(op.dtype)
    table, largest = c.constant("exponentials", op.exponentials[:length].astype(np.int32)), vector.largest()

    def exponential(x: Expr) -> Expr:
        return table[largest - x if length == 256 else e.minimum(largest - x, length - 1)]

    half, most = 1 << SUM_INTEGER_BITS - 1, 2**31 >> SUM_INTEGER_BITS
    total = vector.total(lambda x: (e.cast(UINT32, exponential(x)) + half) >> SUM_INTEGER_BITS, most, 2**32 - 1)
    zeros = _leading_zeros(c, total)
    fraction = e.code("({} << {}) - 0x80000000u", total, zeros, operations=2)
    reciprocal = c.let("reciprocal", e.call("mg_reciprocal", fraction, operations=16, cycles=50, long_multiplies=3))
    right = c.let("right", e.minimum(SUM_INTEGER_BITS + 30 - 8 * op.dtype.itemsize - zeros, 31))
    for x, y in vector.elements():
        share = e.call("mg_high_mul", reciprocal, exponential(x), operations=4, long_multiplies=1)
        c.assign(y, e.cast(op.dtype, e.minimum((((share >> right) + 1) >> 1) + low, high)))


@_map.register
def _softmax16(op: Softmax16, c: Function, vector: _Vector) -> None:
    def interpolate(name: str, value: Value) -> Expr:
        return e.call("mg_interpolate", c.constant(name, op.tables[name]).address, value, operations=13, fetched=4)

    largest, total = vector.largest(), c.variable("total", 0)
    for x, y in vector.elements():
        below = multiply(c, x - largest, op.multiplier, op.shift)
        c.assign(y, interpolate("exponentials", clamp(c, below, -65535, 0) + 32767))
        c.assign(total, y, "+")
    zeros = _leading_zeros(c, e.word(total))
    fraction = e.code("(int32_t)((((uint32_t){} << {}) + 0x2000) >> 14) - 0x18000", total, zeros - 1, operations=4)
    reciprocal = c.let("reciprocal", interpolate("reciprocals", e.minimum(fraction, 32767)))
    for _, y in vector.elements():
        c.assign(y, e.cast(INT16, e.minimum((((y * reciprocal) >> 30 - zeros) + 1) >> 1, 32767)))


@_map.register
def _log_softmax(op: LogSoftmax, c: Function, vector: _Vector) -> None:
    terms, exponents = (c.constant(name, op.tables[name]) for name in ("terms", "exponents"))
    largest = vector.largest()
    total = vector.total(lambda x: e.cast(UINT32, terms[largest - x]), int(op.tables["terms"].max()), INT32_MAX)
    logarithm = c.let("logarithm", e.call("mg_logarithm", e.cast(INT32, total), operations=110, long_multiplies=15))
    for x, y in vector.elements():
        c.comment("All below -16 gives the lowest output, and stopping there keeps the difference within 32 bits.")
        difference = e.maximum(exponents[largest - x], -(1 << 30)) - logarithm
        scaled = e.call("mg_rounding_shift", difference, 22, operations=7) + 127
        c.assign(y, e.cast(INT8, clamp(c, scaled, *limits(INT8))))


@_map.register
def _l2_normalize(op: L2Normalize, c: Function, vector: _Vector) -> None:
    def square(x: Expr) -> Value:
        value = c.let("value", x - op.zero_point)
        return e.cast(UINT32, value * value)

    multiplier, shift = inverse_sqrt(c, vector.total(square, 255**2, INT32_MAX))
    for x, y in vector.elements():
        scaled = multiply_by((x - op.zero_point) * 2**op.headroom, multiplier, shift + 7 - op.headroom)
        c.assign(y, e.cast(INT8, clamp(c, scaled, *limits(INT8))))
