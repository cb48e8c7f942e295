"""Pools and reductions, with neighbouring channels in the lanes."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from mcugen.asm.helium import LOW, VECTOR_BYTES, Helium
from mcugen.asm.routine import Kind, Var
from mcugen.fixedpoint import ints
from mcugen.ir import INT8, INT16, DType, Node, TensorType, limits
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.geometry import Geometry, Image
from mcugen.kernels.helium.convolution import linear_candidates
from mcugen.kernels.helium.lines import orientations
from mcugen.kernels.helium.requantize import Requantizer, hold_clamp
from mcugen.kernels.registry import kernel
from mcugen.ops.linear import Filters
from mcugen.ops.pool import AveragePool2D, MaxPool2D
from mcugen.ops.reduce import Accumulate, Reduce, Sum
from mcugen.ops.window import Window
from mcugen.targets import Feature, Target

_UNROLL = 8
_MOST_AVERAGED = {INT8: 2048, INT16: 128}  # up to here, a rounding multiply by 2**31 // count + 1 divides exactly
_LONGEST_DOT = 4096  # each term costs a byte of flash


@dataclass(frozen=True)
class _Fold:
    """Combines the values under each window, starting from `start`."""

    geometry: Geometry
    mnemonic: str
    lane: int
    start: int

    @property
    def clips(self) -> bool:
        return self.geometry.clips(0) or self.geometry.clips(1)

    def routine(self, prepare: Callable[[Helium], Callable[[Var, Var], None]]) -> Helium:
        """(input, output, pixels[, rows, columns]), for pixels of one row whose windows have the same size.

        `prepare` may add arguments, and gives the code that finishes a total with the help of a spare vector.
        """
        source, result, window = self.geometry.input, self.geometry.output, self.geometry.window
        b = Helium(f"Combines windows of {window.size[0]}x{window.size[1]} pixels with {source.size.c} channels.")
        corner, output = b.argument("input", Kind.SOURCE), b.argument("output", Kind.DESTINATION)
        pixels = b.argument("pixels")
        size = (b.argument("rows"), b.argument("columns")) if self.clips else None
        finish = prepare(b)
        total, values = b.vector("total"), b.vector("values")
        lanes = VECTOR_BYTES // self.lane
        whole, rest = divmod(source.size.c, lanes)
        if rest:
            b.set_predicate(rest * self.lane)

        def channels(count: int) -> None:
            def take(tap: Var, columns: int) -> None:
                for _ in b.unrolled(columns):
                    with b.predicated(1) if count < lanes else nullcontext():
                        b.vload(values, tap, self.lane, source.itemsize)
                    b.advance(tap, window.dilation[1] * source.byte_stride.w)
                    b.lanewise(self.mnemonic, total, total, values, self.lane)

            b.vconstant(total, self.start, self.lane)
            with b.scope():
                if size:
                    self._clipped(b, corner, take, size)
                else:
                    self._whole(b, corner, take)
            finish(total, values)
            with b.predicated(1) if count < lanes else nullcontext():
                b.vstore(total, output, self.lane, result.itemsize)
            b.advance(output, count * result.itemsize)
            b.advance(corner, count * source.itemsize)

        with b.count_down(pixels, result.size.w):
            if whole:
                with b.repeat("blocks", whole, innermost=False):
                    channels(lanes)
            if rest:
                channels(rest)
            b.advance(corner, window.stride[1] * source.byte_stride.w - source.size.c * source.itemsize)
            b.advance(output, (result.stride.w - result.size.c) * result.itemsize)
        return b

    def _whole(self, b: Helium, corner: Var, take: Callable[[Var, int], None]) -> None:
        source, window = self.geometry.input, self.geometry.window
        tap = b.register("tap", Kind.SOURCE, LOW)
        b.move(tap, corner)
        with b.repeat("rows", window.size[0], innermost=window.size[1] < 2 * _UNROLL):
            b.unroll("columns", window.size[1], _UNROLL, lambda columns: take(tap, columns))
            b.advance(
                tap,
                window.dilation[0] * source.byte_stride.h - window.size[1] * window.dilation[1] * source.byte_stride.w,
            )

    def _clipped(self, b: Helium, corner: Var, take: Callable[[Var, int], None], size: tuple[Var, Var]) -> None:
        source, window = self.geometry.input, self.geometry.window
        tap, row = b.register("tap", Kind.SOURCE, LOW), b.register("row", Kind.SOURCE)
        columns, rows = b.register("columns_left", among=("lr",)), b.register("rows_left")
        b.move(row, corner)
        b.move(rows, size[0])
        with b.count_down(rows, window.size[0]):
            b.move(tap, row)
            b.move(columns, size[1])
            with b.low_overhead(columns, window.size[1]):
                take(tap, 1)
            b.advance(row, window.dilation[0] * source.byte_stride.h)

    def candidate(self, name: str, routine: Helium, *, divides: bool = False) -> Candidate:
        size = self.geometry.output.size
        borders = size.w - len(self.geometry.inside(1))
        return Candidate(
            name,
            "helium/pool",
            cycles=size.n * size.h * (routine.call_cycles + 10 + (60 * (borders + 1) if self.clips else 0)),
            code_size=150 if self.clips else 50,
            context={"g": self.geometry, "clips": self.clips, "divides": divides},
            routines={"combine": routine},
        )


@kernel(MaxPool2D, AveragePool2D, needs=Feature.HELIUM)
def pool(op: MaxPool2D | AveragePool2D, node: Node, target: Target) -> Iterator[Candidate]:
    original, dtype = Geometry.of(node), node.type.dtype
    if not original.always_reads or {original.input.stride.c, original.output.stride.c} != {1}:
        return
    if isinstance(op, AveragePool2D) and (op.rounding_offset or op.window.taps > _MOST_AVERAGED[dtype]):
        return
    for geometry in orientations(original):
        yield from _pool(op, dtype, original, geometry)


def _pool(op: AveragePool2D | MaxPool2D, dtype: DType, original: Geometry, geometry: Geometry) -> Iterator[Candidate]:
    average = isinstance(op, AveragePool2D)
    fold = _Fold(geometry, "vadd", 4, 0) if average else _Fold(geometry, "vmax", dtype.itemsize, op.low)

    def prepare(b: Helium) -> Callable[[Var, Var], None]:
        reciprocal = b.argument("reciprocal") if average else None
        clamp = hold_clamp(b, op.low if average else limits(dtype)[0], op.high, dtype, fold.lane)

        def finish(total: Var, spare: Var) -> None:
            if reciprocal:
                b.lanewise("vqrdmulh", total, total, reciprocal)
            clamp(total)

        return finish

    candidate = fold.candidate("helium pool", fold.routine(prepare), divides=average)
    yield replace(
        candidate, overlaps=original.overlaps(ahead=1), rows=original.rows() if geometry == original else None
    )


def _as_line(op: Reduce, node: Node) -> Geometry | None:
    """A reduction over neighbouring axes, as a pool along one row."""
    source = node.inputs[0].type
    axes, terms = [axis for axis in op.axes if source.shape[axis] > 1], op.terms(source)
    if source.dtype not in (INT8, INT16) or not axes or math.prod(source.shape[axes[0] : axes[-1] + 1]) != terms:
        return None
    inner = math.prod(source.shape[axes[-1] + 1 :])
    images = (Image.of(TensorType((1, 1, t.count // inner, inner), t.dtype)) for t in (source, node.type))
    return Geometry(next(images), next(images), Window((1, terms), (1, terms)))


@kernel(Sum, needs=Feature.HELIUM)
def total(op: Sum, node: Node, target: Target) -> Iterator[Candidate]:
    """Along the last axis, a sum is a dense layer whose weights are all 1."""
    if (line := _as_line(op, node)) is None:
        return
    terms, dtype = line.window.taps, node.inputs[0].type.dtype
    if line.input.size.c == 1 and terms <= _LONGEST_DOT:
        rows = Image.of(TensorType((1, 1, node.type.count, terms), dtype))
        ones = Filters(np.ones((1, terms), np.int8), ints([0]), op.input_zero_point, op.rescale)
        yield from linear_candidates(Geometry(rows, line.output, Window((1, 1))), ones, dtype)
    elif requantizer := Requantizer.of(op.rescale, -op.input_zero_point * terms, *ints(limits(dtype)) * terms):
        fold = _Fold(line, "vadd", 4, 0)
        yield fold.candidate("helium sum", fold.routine(requantizer.hold))


@kernel(Accumulate, needs=Feature.HELIUM)
def extreme(op: Accumulate, node: Node, target: Target) -> Iterator[Candidate]:
    if op.function in ("maximum", "minimum") and (line := _as_line(op, node)):
        fold = _Fold(line, f"v{op.function[:3]}", line.input.itemsize, int(op.neutral(node.type.dtype)))
        yield fold.candidate(f"helium {op.function}", fold.routine(lambda b: lambda total, spare: None))
