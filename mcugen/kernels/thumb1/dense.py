"""Layers with one row of inputs, where no weight is used twice and so must cost little to unpack.

A word holds the weights of four channels, each plus 128. Sum j collects input * (word >> 8 * j) with no masking: that
is channel j's sum plus 256 times sum j + 1, which is taken off at the end.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1 import SIGNED_BYTE_ORDER, Thumb1
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.registry import kernel
from mcugen.kernels.thumb1.core import builder_for, can_filter
from mcugen.kernels.thumb1.finish import Finish, Parameters, filter_finishes, word_bytes
from mcugen.ops.linear import Conv2D, Dense, Filters
from mcugen.targets import Feature, Target

_LANES = 4


def is_one_row(op: Conv2D | Dense, node: Node) -> bool:
    """Whether each filter has one weight for each element of the input, in the same order."""
    g = Geometry.of(node)
    whole = g.window.size == g.input.size[1:3] == g.window.extent and g.window.before == (0, 0)
    return whole and g.output.pixels == 1 and g.input.is_nhwc and op.filters.weights.shape[-1] == g.input.size.c


def _pack(filters: Filters, finish: Finish) -> Array:
    """For each four channels: their biases, their weights, and their finish's words. The last may have fewer."""
    records = []
    biases, table = filters.folded_bias - finish.origin, finish.table(filters.count)
    unsigned = filters.matrix.T[_input_order(filters.matrix.shape[1])].view(np.uint8) ^ 0x80
    for first in range(0, filters.count, _LANES):
        chosen = slice(first, first + _LANES)
        bias = biases[chosen]
        starts = ints([sum(int(b) << 8 * k for k, b in enumerate(bias[j:])) % 2**32 for j in range(len(bias))])
        weights = np.zeros((filters.matrix.shape[1], _LANES), np.uint8)
        weights[:, : len(bias)] = unsigned[:, chosen]
        records += [word_bytes(starts), weights.ravel(), table[chosen].ravel()]
    return np.concatenate(records)


def _input_order(count: int) -> Ints:
    whole = np.arange(count // 4 * 4).reshape(-1, 4)
    return ints([*whole[:, SIGNED_BYTE_ORDER].ravel(), *range(whole.size, count)])


def _each_input(code: Thumb1, start: Var, count: int, unroll: int) -> Iterator[list[Var]]:
    """Yields the inputs in `_input_order`: two at a time as far as whole words go, and then singly."""
    with code.scope():
        source = code.low("source", Kind.SOURCE)
        code.move(source, start)
        for _ in code.repeat(count // 4, unroll, source, 4):
            for half in (0, 1):
                with code.scope():
                    pair = [code.low("x0"), code.low("x1")]
                    code.load_signed_pair(pair[0], pair[1], source, half)
                    yield pair
        for index in range(count % 4):
            with code.scope():
                last = code.low("x0")
                code.load_signed_bytes({index: last}, source, aligned=False)
                yield [last]


class _Layer:
    def __init__(self, builder: type[Thumb1], filters: Filters, finish: Finish, unroll: int) -> None:
        self.code = code = builder(f"Multiplies one row of inputs by {filters.count} filters, four at a time.")
        self.finish, self.depth = finish, filters.matrix.shape[1]
        inputs, self.weights = code.argument("input", Kind.SOURCE), code.argument("weights", Kind.SOURCE)
        self.output = code.park(code.argument("output", Kind.DESTINATION), code.slot)
        self.inputs = code.park(inputs, code.slot)
        self.shared: Parameters = finish.share(code)
        total = code.low("excess")
        code.move(total, 0)
        for x in chain.from_iterable(_each_input(code, self.inputs, self.depth, min(unroll, 2))):
            code.add(total, x)
        code.shift("lsl", total, total, 7)
        self.excess = code.park(total, code.slot)
        if blocks := filters.count // _LANES:
            record_bytes = _LANES * (4 + self.depth + finish.channel_bytes)
            with code.times(blocks, self.weights, record_bytes, code.slot):
                self._block(_LANES, unroll)
        if rest := filters.count % _LANES:
            self._block(rest, 1 if blocks else unroll)

    def _block(self, lanes: int, unroll: int) -> None:
        code = self.code
        with code.scope():
            sums = [code.high(f"sum{lane}") for lane in range(lanes)]
            code.load_words_anywhere(sums, self.weights)
            for inputs in _each_input(code, self.inputs, self.depth, unroll):
                self._accumulate(sums, inputs)
            target, value = code.low("target", Kind.DESTINATION), code.low("value")
            code.move(target, self.output)
            for lane in range(lanes):
                code.move(value, sums[lane])
                if lane + 1 < lanes:
                    code.subtract_shifted(value, sums[lane + 1], 8)
                code.subtract(value, self.excess)
                self.finish.apply(
                    code, value, self.finish.at(self.weights, lane * self.finish.channel_bytes, self.shared)
                )
                code.store(value, target, lane * self.finish.width, width=self.finish.width)
            if lanes == _LANES:
                code.advance(self.weights, lanes * self.finish.channel_bytes)
                code.offset(self.output, target, lanes * self.finish.width)

    def _accumulate(self, sums: list[Var], inputs: list[Var]) -> None:
        code = self.code
        with code.scope():
            words = [code.low(f"word{index}") for index in range(len(inputs))]
            shifted = code.low("shifted")
            code.load_words(words, self.weights)
            for word, x in zip(words, inputs, strict=True):
                for lane, total in enumerate(sums[1:], 1):
                    code.shift("lsr", shifted, word, 8 * lane)
                    code.multiply_add(total, shifted, x, spend_a=True)
                code.multiply_add(sums[0], word, x, spend_a=True)


@kernel(Conv2D, Dense, needs=Feature.THUMB1)
def one_row(op: Conv2D | Dense, node: Node, target: Target) -> Iterator[Candidate]:
    if not (can_filter(op, node) and is_one_row(op, node)):
        return
    builder = builder_for(target)
    for finish in filter_finishes(op.filters):
        packed = _pack(op.filters, finish)
        for unroll in (6, 1) if op.filters.matrix.shape[1] >= 8 else (1,):
            code = _Layer(builder, op.filters, finish, unroll).code
            yield Candidate(
                f"{builder.NAME} dense",
                "thumb1/dense",
                cycles=code.call_cycles + 10,
                code_size=24,
                constants={"filters": packed},
                routines={"multiply": code},
            )
