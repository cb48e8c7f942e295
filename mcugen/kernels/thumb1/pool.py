"""Pools whose windows miss the padding, sums and means, with no division and no 64-bit product."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from typing import TypeAlias

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1 import Thumb1
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry
from mcugen.kernels.loops import Loop, Nest, broadcast_strides
from mcugen.kernels.registry import kernel
from mcugen.kernels.thumb1.core import builder_for, can_rescale
from mcugen.kernels.thumb1.finish import finishes
from mcugen.kernels.thumb1.runs import Runs
from mcugen.ops.pool import AveragePool2D, Pool2D
from mcugen.ops.reduce import Sum
from mcugen.ops.window import NHWC, reorder
from mcugen.targets import Feature, Target

_Step: TypeAlias = Callable[[Var, Var], None]

_UNROLL = 8
_RECIPROCAL_BITS = 24


class _Fold:
    """Folds the terms of each output of a run into one value."""

    def __init__(self, builder: type[Thumb1], summary: str, runs: Runs, terms: Nest) -> None:
        self.code = code = builder(summary)
        self.inner, self.loops = runs.inner, terms.loops
        self.source, self.output = code.argument("input", Kind.SOURCE), code.argument("output", Kind.DESTINATION)
        self.count = code.argument("count")

    @contextmanager
    def totals(self, start: int, step: _Step) -> Iterator[Var]:
        """Yields the total, for the body to turn into the output."""
        code = self.code
        end, first = code.high("end", Kind.DESTINATION), code.high("start")
        code.add_into(end, self.output, self.count)
        code.free(self.count)
        code.move(first, start)
        with code.until(self.output, end, self.inner.count), code.scope():
            total = code.low("total")
            code.move(total, first)
            with code.scope():
                index, term = code.low("index"), code.low("term")
                code.move(index, 0)
                for _ in self._walk(self.loops, index):
                    code.load_signed(term, self.source, index)
                    step(total, term)
            yield total
            code.store(total, self.output)
            code.advance(self.output, 1)
            code.advance(self.source, self.inner.strides[0])

    def _walk(self, loops: tuple[Loop, ...], index: Var) -> Iterator[None]:
        """Yields with the index at each term. A small window is written out whole."""
        code = self.code
        if math.prod(loop.count for loop in loops) <= _UNROLL:
            offsets = [sum(steps) for steps in product(*(range(0, _span(loop), loop.strides[0]) for loop in loops))]
            for before, offset in pairwise([0, *offsets]):
                code.advance(index, offset - before)
                yield
        elif len(loops) == 1:
            for _ in code.repeat(loops[0].count, _UNROLL, index, loops[0].strides[0]):
                yield
                code.advance(index, loops[0].strides[0])
        else:
            with code.times(loops[0].count, index, loops[0].strides[0], code.slot):
                yield from self._walk(loops[1:], index)
                code.advance(index, loops[0].strides[0] - _distance(loops[1:]))

    def add(self, total: Var, term: Var) -> None:
        self.code.add(total, term)

    def keep_larger(self, total: Var, term: Var) -> None:
        with self.code.when(term, ">", total, 0.3, signed=True):
            self.code.move(total, term)


def _span(loop: Loop) -> int:
    return loop.count * loop.strides[0]


def _distance(loops: tuple[Loop, ...]) -> int:
    """How far `_walk` moves the index."""
    if math.prod(loop.count for loop in loops) <= _UNROLL:
        return sum(_span(loop) - loop.strides[0] for loop in loops)
    return _span(loops[0])


def _reciprocal(count: int) -> int | None:
    """A factor that divides every number under 256 * count exactly, within 32 bits."""
    factor, largest = -(-(1 << _RECIPROCAL_BITS) // count), 256 * count - 1
    excess = factor * count - (1 << _RECIPROCAL_BITS)
    return factor if largest * excess < 1 << _RECIPROCAL_BITS else None


def _average(fold: _Fold, op: AveragePool2D, reciprocal: int) -> None:
    code, count = fold.code, op.window.taps
    factor = code.low("factor")
    code.move(factor, reciprocal)
    with fold.totals(count * op.rounding_offset, fold.add) as total:
        if count % 2 == 0:
            with code.when(total, "<", 0, 0.5, signed=True):  # ties go away from zero
                code.advance(total, -1)
        code.advance(total, count // 2 + count * (128 - op.rounding_offset))
        code.multiply(total, total, factor)
        code.shift("lsr", total, total, _RECIPROCAL_BITS)
        code.advance(total, -128)
        if (op.low, op.high) != (-128, 127):
            code.clamp(total, op.low, op.high)


@kernel(Pool2D, needs=Feature.THUMB1)
def pool(op: Pool2D, node: Node, target: Target) -> Iterator[Candidate]:
    g = Geometry.of(node)
    if node.type.dtype != INT8 or g.clips(0) or g.clips(1) or any(g.window.before):
        return
    window, stride = g.window, g.input.stride
    moves = stride._replace(h=stride.h * window.stride[0], w=stride.w * window.stride[1])
    runs = Runs.of(node, [reorder(moves, NHWC, op.output_layout)], g.overlaps(ahead=1), g.rows() if g.is_nhwc else None)
    terms = Nest.over(window.size, [(stride.h * window.dilation[0], stride.w * window.dilation[1])])
    fold = _Fold(builder_for(target), f"Pools {window.taps} values for each output of a run.", runs, terms)
    if not isinstance(op, AveragePool2D):
        with fold.totals(op.low, fold.keep_larger) as total:
            if op.high < 127:
                fold.code.clamp(total, op.low, op.high)
    elif reciprocal := _reciprocal(window.taps):
        _average(fold, op, reciprocal)
    else:
        return
    yield runs.candidate("pool", fold.code)


@kernel(Sum, needs=Feature.THUMB1)
def total(op: Sum, node: Node, target: Target) -> Iterator[Candidate]:
    source = node.inputs[0].type
    if source.dtype != INT8 or node.type.dtype != INT8 or not can_rescale(op.rescale):
        return
    strides, count = broadcast_strides(source), op.terms(source)
    runs = Runs.of(node, [strides], {}, None)
    terms = Nest.over(tuple(size if axis in op.axes else 1 for axis, size in enumerate(source.shape)), [strides])
    least, most = (ints([(limit - op.input_zero_point) * count]) for limit in (-128, 127))
    for finish in finishes(op.rescale, least, most):
        fold = _Fold(builder_for(target), f"Sums {count} values for each output of a run.", runs, terms)
        shared = finish.share(fold.code)
        with fold.totals(-op.input_zero_point * count - int(finish.origin[0]), fold.add) as value:
            finish.apply(fold.code, value, shared)
        yield runs.candidate("sum", fold.code)
