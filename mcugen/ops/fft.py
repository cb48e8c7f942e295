"""The FFT of a real signal, with the stages and the rounding of TFLite Micro's.

Neighbouring samples pair up as complex numbers. Those get a mixed-radix FFT by decimation in time, and a last pass
untangles its bins. Integers are divided by the radix in each stage. The butterflies are written once, over any
`Arithmetic`, so that numpy and the portable C share them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mcugen.ir import FLOAT32, INT16, INT32, Array, DType, Op, TensorType, limits, require

Real: TypeAlias = Any  # an array, or a C expression


class Complex(NamedTuple):
    re: Real
    im: Real


def radices(points: int) -> list[int] | None:
    """In the order in which the stages run. None where there is a prime factor above 5."""
    found: list[int] = []
    for radix in (4, 2, 3, 5):
        while points > 1 and points % radix == 0:
            found.insert(0, radix)
            points //= radix
    return found if points == 1 and found else None


def unit_circle(phases: Sequence[float], dtype: DType) -> Array:
    """A row of cosine and sine for each phase."""
    points = np.array([(math.cos(phase), math.sin(phase)) for phase in phases])
    return np.asarray(points if dtype == FLOAT32 else np.floor(0.5 + limits(dtype)[1] * points), dtype)


@dataclass(frozen=True)
class Stage:
    """It works in place on groups of `radix * span` points. The legs of a butterfly are `span` apart."""

    points: int
    radix: int
    span: int
    dtype: DType

    @property
    def groups(self) -> int:
        return self.points // (self.radix * self.span)

    def _roots(self, powers: Sequence[int]) -> Array:
        return unit_circle([-2 * math.pi * power / self.points for power in powers], self.dtype)

    @cached_property
    def twiddles(self) -> Array:
        """By butterfly, then by leg from the second on."""
        powers = [index * leg * self.groups for index in range(self.span) for leg in range(1, self.radix)]
        return self._roots(powers).reshape(self.span, self.radix - 1, 2)

    @property
    def turns(self) -> list[Complex]:
        """By one and two radix-ths of the circle."""
        return [Complex(*row) for row in self._roots([self.points // self.radix * n for n in (1, 2)]).tolist()]

    @property
    def needs_twiddles(self) -> bool:
        """Those of a first stage are just below 1, which changes no integer that has been halved."""
        return self.span > 1 or self.dtype == FLOAT32


class Arithmetic(ABC):
    """Integers are fractions that round to the nearest. A sum may stay wide until `stored` wraps it round."""

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.fraction_bits = dtype, 8 * dtype.itemsize - 1

    @abstractmethod
    def add(self, a: Real, b: Real) -> Real: ...

    @abstractmethod
    def subtract(self, a: Real, b: Real) -> Real: ...

    @abstractmethod
    def negate(self, a: Real) -> Real: ...

    @abstractmethod
    def product(self, a: Real, b: Real) -> Real:
        """Of two stored values, with twice their fraction bits."""

    @abstractmethod
    def rounded(self, products: Real) -> Real: ...

    @abstractmethod
    def half(self, a: Real) -> Real: ...

    @abstractmethod
    def stored(self, a: Real) -> Real: ...

    def named(self, name: str, z: Complex) -> Complex:
        """Marks a value that is used more than once."""
        return z

    def times(self, a: Real, b: Real) -> Real:
        return self.stored(self.rounded(self.product(a, b)))

    def plus(self, a: Complex, b: Complex) -> Complex:
        return Complex(*map(self.add, a, b))

    def minus(self, a: Complex, b: Complex) -> Complex:
        return Complex(*map(self.subtract, a, b))

    def wrapped(self, name: str, z: Complex) -> Complex:
        return self.named(name, Complex(*map(self.stored, z)))

    def shrunk(self, z: Complex, divisor: int) -> Complex:
        if self.dtype == FLOAT32:
            return z
        return self.named("leg", Complex(*(self.rounded(self.product(x, limits(self.dtype)[1] // divisor)) for x in z)))

    def turned(self, z: Complex, by: Complex) -> Complex:
        re = self.subtract(self.product(z.re, by.re), self.product(z.im, by.im))
        im = self.add(self.product(z.re, by.im), self.product(z.im, by.re))
        return self.named("turned", Complex(self.rounded(re), self.rounded(im)))

    def crossed(self, a: Complex, b: Complex) -> tuple[Complex, Complex]:
        """a - ib and a + ib."""
        return (
            Complex(self.add(a.re, b.im), self.subtract(a.im, b.re)),
            Complex(self.subtract(a.re, b.im), self.add(a.im, b.re)),
        )

    def butterfly(self, stage: Stage, legs: Sequence[Complex], twiddles: Sequence[Complex]) -> Sequence[Complex]:
        first, *rest = (self.shrunk(leg, stage.radix) for leg in legs)
        if stage.needs_twiddles:
            rest = list(map(self.turned, rest, twiddles))
        if stage.radix == 2:
            return self.plus(first, rest[0]), self.minus(first, rest[0])
        return {3: self._radix3, 4: self._radix4, 5: self._radix5}[stage.radix](stage, first, rest)

    def _radix3(self, stage: Stage, a: Complex, rest: list[Complex]) -> Sequence[Complex]:
        total, gap = self.wrapped("sum", self.plus(*rest)), self.wrapped("gap", self.minus(*rest))
        middle = self.named("middle", self.minus(a, Complex(*map(self.half, total))))
        side = self.named("side", Complex(*(self.times(x, stage.turns[0].im) for x in gap)))
        return self.plus(a, total), *reversed(self.crossed(middle, side))

    def _radix4(self, stage: Stage, a: Complex, rest: list[Complex]) -> Sequence[Complex]:
        b, c, d = rest
        even, odd = self.named("even", self.plus(a, c)), self.named("odd", self.plus(b, d))
        second, last = self.crossed(self.named("even_gap", self.minus(a, c)), self.named("odd_gap", self.minus(b, d)))
        return self.plus(even, odd), second, self.minus(even, odd), last

    def _radix5(self, stage: Stage, a: Complex, rest: list[Complex]) -> Sequence[Complex]:
        pairs, (one, two) = ((rest[0], rest[3]), (rest[1], rest[2])), stage.turns
        outer, inner = (self.wrapped("sum", self.plus(*pair)) for pair in pairs)
        gaps = [self.wrapped("gap", self.minus(*pair)) for pair in pairs]

        def scaled(z: Complex, factor: Real) -> Complex:
            return Complex(self.times(z.re, factor), self.times(z.im, factor))

        def middle(first: Complex, second: Complex) -> Complex:
            return self.named("middle", self.plus(self.plus(a, scaled(outer, first.re)), scaled(inner, second.re)))

        near = self.named("side", self.plus(scaled(gaps[0], one.im), scaled(gaps[1], two.im)))
        far = self.named("side", self.minus(scaled(gaps[0], two.im), scaled(gaps[1], one.im)))
        (fifth, second), (fourth, third) = self.crossed(middle(one, two), near), self.crossed(middle(two, one), far)
        return self.plus(a, self.plus(outer, inner)), second, third, fourth, fifth

    def untangled_ends(self, z: Complex) -> tuple[Real, Real]:
        """The first and the last bin, which are real, from point 0."""
        z = self.shrunk(z, 2)
        return self.add(*z), self.subtract(*z)

    def untangled(self, low: Complex, high: Complex, twiddle: Complex) -> tuple[Complex, Complex]:
        """Two bins that are equally far from the ends, from the points in the same places."""
        low, high = self.shrunk(low, 2), self.shrunk(Complex(high.re, self.stored(self.negate(high.im))), 2)
        even = self.named("even", self.plus(low, high))
        odd = self.wrapped("odd", self.turned(self.named("gap", self.minus(low, high)), twiddle))
        mirrored = self.subtract(even.re, odd.re), self.subtract(odd.im, even.im)
        return Complex(*map(self.half, self.plus(even, odd))), Complex(*map(self.half, mirrored))


class _Numpy(Arithmetic):
    def add(self, a: Real, b: Real) -> Real:
        return a + b

    def subtract(self, a: Real, b: Real) -> Real:
        return a - b

    def negate(self, a: Real) -> Real:
        return -a

    def product(self, a: Real, b: Real) -> Real:
        return a * (np.float32(b) if self.dtype == FLOAT32 else b)

    def rounded(self, products: Real) -> Real:
        return products if self.dtype == FLOAT32 else (products + (1 << self.fraction_bits - 1)) >> self.fraction_bits

    def half(self, a: Real) -> Real:
        if self.dtype == FLOAT32:
            return a * np.float32(0.5)
        return (self.stored(a) if self.dtype == INT32 else a) >> 1

    def stored(self, a: Real) -> Real:
        return a if self.dtype == FLOAT32 else a.astype(self.dtype).astype(np.int64)

    def load(self, pairs: Array) -> Complex:
        return Complex(self.stored(pairs[..., 0]), self.stored(pairs[..., 1]))

    def pairs(self, z: Complex) -> Array:
        return np.stack(z, axis=-1).astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Rfft(Op):
    """Pads the last axis with zeros to `length`, and gives the real and imaginary part of each bin up to the middle."""

    length: int
    dtype: DType

    @property
    def points(self) -> int:
        return self.length // 2

    @cached_property
    def stages(self) -> list[Stage]:
        found = radices(self.points) or []
        return [Stage(self.points, radix, math.prod(found[:index]), self.dtype) for index, radix in enumerate(found)]

    @cached_property
    def sources(self) -> Array:
        """For each place before the first stage, the pair of samples that goes there."""
        return np.arange(self.points).reshape([stage.radix for stage in self.stages]).T.ravel()

    @cached_property
    def untangling(self) -> Array:
        """The twiddles for the bins from 1 to the middle."""
        return unit_circle([-math.pi * (k / self.points + 0.5) for k in range(1, self.points // 2 + 1)], self.dtype)

    def infer(self, *inputs: TensorType) -> TensorType:
        (signal,) = inputs
        require(signal.dtype == self.dtype and self.dtype in (INT16, INT32, FLOAT32), f"it cannot take {signal}")
        require(bool(self.stages) and self.length % 2 == 0, f"an FFT cannot have the length {self.length}")
        fits = signal.rank > 0 and signal.shape[-1] % 2 == 0 and signal.shape[-1] <= self.length
        require(fits, f"{signal} does not suit an FFT of length {self.length}")
        return TensorType((*signal.shape[:-1], self.length + 2), self.dtype)

    def evaluate(self, *inputs: Array) -> Array:
        (signal,), points, m = inputs, self.points, _Numpy(self.dtype)
        rows = signal.reshape(-1, signal.shape[-1])
        data = np.pad(rows, [(0, 0), (0, self.length - rows.shape[1])]).reshape(-1, points, 2)[:, self.sources]
        bins, low = np.zeros((len(rows), points + 1, 2), self.dtype), np.arange(1, points // 2 + 1)
        with np.errstate(all="ignore"):
            for stage in self.stages:
                legs = data.reshape(-1, stage.radix, stage.span, 2).swapaxes(0, 1)
                results = m.butterfly(stage, list(map(m.load, legs)), list(map(m.load, stage.twiddles.swapaxes(0, 1))))
                data = np.stack(list(map(m.pairs, results)), axis=1).reshape(-1, points, 2)
            bins[:, 0, 0], bins[:, points, 0] = m.untangled_ends(m.load(data[:, 0]))
            pair = m.untangled(m.load(data[:, low]), m.load(data[:, points - low]), m.load(self.untangling))
            bins[:, low], bins[:, points - low] = map(m.pairs, pair)
        return bins.reshape(*signal.shape[:-1], -1)
