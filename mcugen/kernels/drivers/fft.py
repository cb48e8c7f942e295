"""The driver of the real FFT. It works in place in the output, with plain C for the passes that a family lacks."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import FLOAT32, INT16, INT32, INT64, DType
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.query import Query
from mcugen.ops.fft import Arithmetic, Complex, Real, Rfft, Stage


class _Statements(Arithmetic):
    """Integers are worked on at twice their width, where nothing overflows."""

    def __init__(self, c: Function, dtype: DType) -> None:
        super().__init__(dtype)
        self.c, self.is_float, self.wide = c, dtype == FLOAT32, {INT16: INT32, INT32: INT64}.get(dtype, dtype)

    def _code(self, form: str, *operands: Real) -> Expr:
        values = (x if isinstance(x, Expr) else e.literal(x, self.dtype) for x in operands)
        return e.code(form, *values, operations=self.wide.itemsize // 4, float_operations=self.is_float)

    def add(self, a: Real, b: Real) -> Real:
        return self._code("{} + {}", a, b)

    def subtract(self, a: Real, b: Real) -> Real:
        return self._code("{} - {}", a, b)

    def negate(self, a: Real) -> Real:
        return self._code("-{}", a)

    def product(self, a: Real, b: Real) -> Real:
        if self.dtype == INT32:
            return e.code("{} * {}", a, b, long_multiplies=1)
        return e.call("mg_rounded", self._code("{} * {}", a, b), operations=2) if self.is_float else a * b

    def rounded(self, products: Real) -> Real:
        if self.is_float:
            return products
        return self._code("{} >> {}", self.add(products, 1 << self.fraction_bits - 1), self.fraction_bits)

    def half(self, a: Real) -> Real:
        return (
            self.product(a, 0.5)
            if self.is_float
            else self._code("{} >> 1", self.stored(a) if self.dtype == INT32 else a)
        )

    def stored(self, a: Real) -> Real:
        return a if self.is_float else e.cast(self.wide, e.cast(self.dtype, a))

    def named(self, name: str, z: Complex) -> Complex:
        return Complex(self.c.let(f"{name}_re", z.re, self.wide), self.c.let(f"{name}_im", z.im, self.wide))

    def load(self, name: str, place: Pointer) -> Complex:
        return self.named(name, Complex(place[0], place[1]))

    def zero(self) -> Complex:
        return self.named("padding", Complex(*[Expr("0")] * 2))

    def store(self, place: Pointer, z: Sequence[Real]) -> None:
        for part, value in enumerate(z):
            self.c.assign(place[part], value if self.is_float else e.cast(self.dtype, value))


class Passes:
    """Pointers count real numbers."""

    def __init__(self, c: Function, op: Rfft) -> None:
        self.c, self.op, self.arithmetic = c, op, _Statements(c, op.dtype)

    def gather(self, source: Pointer, places: Pointer, data: Pointer, count: int, legs: int) -> None:
        """`count` butterflies of the first stage. Each reads `legs` legs, and writes to its place in `data`."""
        c, m, stage = self.c, self.arithmetic, self.op.stages[0]
        with c.loop("i", count) as i:
            read = [m.load("x", source + 2 * (i + leg * stage.groups)) for leg in range(legs)]
            target = c.pointer("to", data + c.let("place", places[i]) * (2 * stage.radix), writable=True)
            self._butterfly(stage, read + [m.zero()] * (stage.radix - legs), 0, target)

    def combine(self, stage: Stage, data: Pointer) -> None:
        c, m = self.c, self.arithmetic
        with c.loop("group", stage.groups) as group, c.loop("i", stage.span) as i:
            at = c.pointer("at", data + 2 * (group * (stage.radix * stage.span) + i), writable=True)
            self._butterfly(stage, [m.load("x", at + 2 * leg * stage.span) for leg in range(stage.radix)], i, at)

    def untangle(self, twiddles: Pointer, data: Pointer) -> None:
        """All bins but the two ends."""
        c, m = self.c, self.arithmetic
        with c.loop("i", self.op.points // 2) as i:
            places = data + 2 * (i + 1), data + 2 * (self.op.points - 1 - i)
            bins = m.untangled(m.load("low", places[0]), m.load("high", places[1]), m.load("w", twiddles + 2 * i))
            for place, value in zip(places, bins, strict=True):
                m.store(place, value)

    def twiddles(self, stage: Stage) -> Pointer:
        return self.c.constant(f"twiddles{stage.span}", stage.twiddles)

    def _butterfly(self, stage: Stage, legs: list[Complex], index: Value, target: Pointer) -> None:
        m, turned = self.arithmetic, range(stage.radix - 1 if stage.needs_twiddles else 0)
        twiddles = [m.load("w", self.twiddles(stage) + 2 * (index * len(turned) + leg)) for leg in turned]
        for leg, value in enumerate(m.butterfly(stage, legs, twiddles)):
            m.store(target + 2 * leg * stage.span, value)


def _runs(stage: Stage, pairs: int) -> Iterator[tuple[int, int, int]]:
    """The first butterfly of a run, their count, and how many legs of each lie before the padding."""
    for start, end in pairwise(sorted({0, pairs % stage.groups, stage.groups})):
        yield start, end - start, -(-(pairs - start) // stage.groups)


def transform(name: str, op: Rfft, query: Query, passes_of: type[Passes]) -> Candidate:
    samples, (first, *later) = query.inputs[0].shape[-1], op.stages
    order = np.argsort(op.sources[:: first.radix]).astype(np.uint16)

    def write(c: Function) -> None:
        passes = passes_of(c, op)
        with c.loop("frame", query.inputs[0].count // samples) as frame:
            data = c.pointer("data", c.output + frame * (op.length + 2), writable=True)
            c.comment(f"Pairs of samples are complex points. The first stage, of radix {first.radix}, also sorts them.")
            for start, count, legs in _runs(first, samples // 2):
                source = c.inputs[0] + (frame * samples + 2 * start)
                passes.gather(source, c.constant("places", order) + start, data, count, legs)
            for stage in later:
                c.comment(f"Radix {stage.radix}, with legs {stage.span} points apart.")
                passes.combine(stage, data)
            c.comment("Untangle the bins of the real signal.")
            m = passes.arithmetic
            for place, value in zip((0, op.length), m.untangled_ends(m.load("first", data)), strict=True):
                m.store(data + place, (value, 0))
            passes.untangle(c.constant("untangling", op.untangling), data)

    return Candidate(name, query, write)
