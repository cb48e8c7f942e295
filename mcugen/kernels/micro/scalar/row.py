"""One pixel against many channels. No weight is used twice, so the inputs are read in place."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import INT8, UINT32, Array
from mcugen.kernels.drivers.gemm import Call, Microkernel, Product
from mcugen.kernels.loops import Nest
from mcugen.kernels.micro.scalar.packing import QUAD, SINGLE, Chain
from mcugen.kernels.micro.scalar.products import WORKING_REGISTERS, Term, accumulate, in_blocks, load, patch_nest
from mcugen.kernels.micro.scalar.scaling import Scaling

_MOST_SUMS = 15
_SPARE_REGISTERS = 2  # for an input, and for a weight's other forms
_BYTE_OFFSET = 128
_UNROLLS = (4, 1)


def row_microkernels(scaling: Scaling, registers: int, product: Product) -> Iterator[Microkernel]:
    if scaling.dtype != UINT32:
        return
    matrix = product.filters.matrix
    takes_words = matrix.dtype == INT8 and product.channels > 8 and QUAD.holds(matrix, product.patches.dtype)
    row = _Row(product, scaling, QUAD if takes_words else SINGLE, registers)
    for unroll in _UNROLLS:
        yield Microkernel(f"row 1x{row.channels}", row.weights, partial(row.multiply, unroll))


@dataclass(frozen=True, eq=False)
class _Row:
    """Weights are by block, term and channel. A word of four holds each plus 128, the first in its lowest bits."""

    product: Product
    scaling: Scaling
    chain: Chain
    registers: int

    @cached_property
    def loads(self) -> int:
        """Of weights, for each input."""
        most = min(self.registers - WORKING_REGISTERS - _SPARE_REGISTERS, _MOST_SUMS) // self.chain.words
        needed = math.ceil(self.product.channels / self.chain.values)
        return min(range(most, 0, -1), key=lambda count: math.ceil(needed / count) * (3 * self.chain.words * count + 2))

    @property
    def channels(self) -> int:
        return self.loads * self.chain.values

    @cached_property
    def weights(self) -> Array:
        rows = in_blocks(self.product, self.product.filters.matrix, self.channels)
        return rows if self.chain is SINGLE else (rows.view(np.uint8) ^ _BYTE_OFFSET).view("<u4").astype(UINT32)

    @cached_property
    def _nest(self) -> Nest:
        return patch_nest(self.product.patches)

    def multiply(self, unroll: int, c: Function, call: Call) -> None:
        product, chain = self.product, self.chain
        step, start = product.channel_step // call.output.dtype.itemsize, self._start(c, call.inputs, unroll)
        sums = c.pointer("sums", c.scratch("sums", 4 * self.channels), UINT32, writable=True)
        with c.loop("block", math.ceil(product.channels / self.channels)) as block:
            weights, first = call.weights + block * self.loads * math.prod(product.patches.size), block * self.channels
            totals = [[c.variable(f"sum{i}_{j}", start, UINT32) for j in range(chain.words)] for i in range(self.loads)]
            for steps in self._nest.batches(c, unroll, "k"):
                source, k = steps[0]
                inputs, own = c.pointer("inputs", call.inputs + source), c.pointer("own", weights + k * self.loads)
                for position, term in steps:
                    x = load(c, "x", inputs[position - source])
                    for index, row in enumerate(totals):
                        forms = self._forms(c, own[(term - k) * self.loads + index])
                        accumulate(c, [Term(total, x, form) for total, form in zip(row, forms, strict=True)])
            for index, value in enumerate(value for row in totals for value in self._sums(c, row, start)):
                c.assign(sums[index], value)
            is_even = product.channels % self.channels == 0
            lanes = self.channels if is_even else c.let("lanes", e.minimum(product.channels - first, self.channels))
            bounds = self.scaling.bounds(c)
            with c.loop("lane", lanes) as lane:
                number = call.group * product.channels + first + lane
                total = self.scaling.start(c, number) + sums[lane]
                c.assign(call.output[(first + lane) * step], self.scaling.finisher(c, bounds, number)(total))

    def _start(self, c: Function, inputs: Pointer, unroll: int) -> Value:
        """What takes the weights' offset out of each word of sums."""
        if self.chain is SINGLE:
            return 0
        total = c.variable("total", 0, UINT32)
        for steps in self._nest.batches(c, 2 * unroll if unroll > 1 else 1, "k"):
            for source, _ in steps:
                c.assign(total, e.cast(UINT32, inputs[source]), "+")
        factor = e.literal(-_BYTE_OFFSET * (1 + (1 << QUAD.shift)), UINT32)
        return c.let("offset", e.code("{} * {}", total, factor), UINT32)

    def _forms(self, c: Function, element: Value) -> list[Value]:
        weight = load(c, "w", element)
        if self.chain is SINGLE:
            return [weight]
        # The first word gets all four bytes, which saves a mask. `_sums` takes the last two out again.
        return [weight, e.code("{} << 8 >> 16", weight, operations=2), e.code("{} >> 16", weight)]

    def _sums(self, c: Function, totals: list[Expr], offset: Value) -> list[Value]:
        if self.chain is SINGLE:
            return [totals[0]]
        whole, middle, upper = totals
        lower = c.let("lower", e.code("{} - ({} << 16)", whole, upper - offset, operations=3), UINT32)
        return [e.cast(UINT32, value) for value in QUAD.separate(c, [lower, middle, upper])]
