"""C expressions that know their cost and their range. What is known at compile time folds away as they are built.

Python's operators build them. `/` is written `//`, and is for values that are not negative.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

from mcugen.codegen.spelling import c_number, c_type
from mcugen.ir import UINT8, UINT32, DType, limits

_ATOM, _UNARY, _PRODUCT, _SUM, _OTHER = range(5)  # how loosely a text binds
_LINE_BYTES = 8
_LOAD_OPERATIONS = 1.5
_STEP_OPERATIONS = 0.4  # of a constant factor or term, which compilers mostly fold into addresses


class Work(NamedTuple):
    operations: float = 0  # each takes code and time
    cycles: float = 0  # spent in code that is shared
    long_multiplies: float = 0
    float_operations: float = 0
    fetched: float = 0  # bytes of constants

    def plus(self, others: Iterable[Work]) -> Work:
        return Work(*map(sum, zip(self, *others, strict=True)))


@dataclass(frozen=True, eq=False, slots=True)
class Expr:
    text: str
    binding: int = _ATOM
    uses: frozenset[str] = frozenset()  # names of variables
    work: Work = Work()  # noqa: RUF009
    low: float = -math.inf
    high: float = math.inf
    typical: float = 1
    terms: tuple[tuple[Expr, int], ...] = ()  # where it is a sum: each with its factor
    constant: int = 0

    def __add__(self, other: Value) -> Value:
        return _linear((self, 1), (other, 1))

    __radd__ = __add__

    def __sub__(self, other: Value) -> Value:
        return _linear((self, 1), (other, -1))

    def __rsub__(self, other: int) -> Value:
        return _linear((self, -1), (other, 1))

    def __neg__(self) -> Value:
        return _linear((self, -1))

    def __mul__(self, other: Value) -> Value:
        if not isinstance(other, Expr):
            return _linear((self, int(other)))
        corners = [a * b if a and b else 0 for a in (self.low, self.high) for b in (other.low, other.high)]
        return within(_binary(self, "*", other, _PRODUCT), min(corners), max(corners), self.typical * other.typical)

    __rmul__ = __mul__

    def __floordiv__(self, other: int) -> Value:
        if other == 1:
            return self
        if divides(other, self):
            return _linear(*((term, factor // other) for term, factor in _terms(self)), (self.constant // other, 1))
        quotient = _binary(self, "/", other, _PRODUCT, 3)
        high = self.high // other if math.isfinite(self.high) else self.high
        return within(quotient, max(self.low, 0) // other, high, self.typical / other)

    def __mod__(self, other: int) -> Value:
        return 0 if divides(other, self) else within(_binary(self, "%", other, _PRODUCT, 4), 0, other - 1)

    def __rrshift__(self, other: int) -> Value:
        return _binary(other, ">>", self)

    def __rshift__(self, other: Value) -> Value:
        if isinstance(other, Expr) or not math.isfinite(self.high - self.low):
            return self if other == 0 else _binary(self, ">>", other)
        return within(_binary(self, ">>", other), int(self.low) >> other, int(self.high) >> other) if other else self


Value: TypeAlias = Expr | int


def variable(name: str, low: float = -math.inf, high: float = math.inf, typical: float = 1) -> Expr:
    return Expr(name, _ATOM, frozenset([name]), Work(), low, high, typical)


def within(value: Expr, low: float, high: float, typical: float | None = None) -> Value:
    """The value, with what the caller knows of it."""
    if low == high:
        return int(low)
    return replace(value, low=low, high=high, typical=value.typical if typical is None else typical)


def bounds(value: Value) -> tuple[float, float]:
    return (value.low, value.high) if isinstance(value, Expr) else (value, value)


def typical(value: Value) -> float:
    return value.typical if isinstance(value, Expr) else value


def divides(divisor: int, value: Value) -> bool:
    """Whether that is certain."""
    if not isinstance(value, Expr):
        return value % divisor == 0
    return value.constant % divisor == 0 and all(factor % divisor == 0 for _, factor in _terms(value))


def ceiling(value: Value, divisor: int) -> Value:
    """The quotient, rounded up."""
    quotient = value // divisor if divides(divisor, value) else (value + divisor - 1) // divisor
    return replace(quotient, typical=typical(value) / divisor) if isinstance(quotient, Expr) else quotient


def text(value: Value, binding: int = _OTHER) -> str:
    """In parentheses if it binds more loosely than that."""
    if not isinstance(value, Expr):
        return str(value)
    return f"({value.text})" if value.binding > binding else value.text


def _joined(spelled: str, binding: int, parts: Iterable[Value], work: Work) -> Expr:
    inner = [part for part in parts if isinstance(part, Expr)]
    uses = frozenset[str]().union(*(part.uses for part in inner))
    return Expr(spelled, binding, uses, work.plus(part.work for part in inner))


def _terms(value: Expr) -> tuple[tuple[Expr, int], ...]:
    return value.terms or ((value, 1),)


def _linear(*parts: tuple[Value, int]) -> Value:
    factors: dict[str, tuple[Expr, int]] = {}
    constant = 0
    for part, scale in parts:
        constant += scale * (part.constant if isinstance(part, Expr) else int(part))
        for term, factor in _terms(part) if isinstance(part, Expr) else ():
            factors[term.text] = term, factor * scale + factors.get(term.text, (term, 0))[1]
    terms = tuple(sorted((pair for pair in factors.values() if pair[1]), key=lambda pair: pair[1] < 0))
    if not terms or (len(terms) == 1 and terms[0][1] == 1 and not constant):
        return terms[0][0] if terms else constant
    pieces = [(f < 0, text(t, _PRODUCT) + (f" * {abs(f)}" if abs(f) > 1 else "")) for t, f in terms]
    if constant:
        pieces.insert(0 if pieces[0][0] and constant > 0 else len(pieces), (constant < 0, str(abs(constant))))
    spelled = "-" * pieces[0][0] + pieces[0][1] + "".join(f" {'+-'[minus]} {piece}" for minus, piece in pieces[1:])
    operations = len(terms) - 1 + _STEP_OPERATIONS * (bool(constant) + sum(factor != 1 for _, factor in terms))
    binding = _PRODUCT if len(pieces) == 1 and not pieces[0][0] else _SUM
    total = _joined(spelled, binding, (term for term, _ in terms), Work(operations))
    low, high = (constant + sum(f * (t.low if (f > 0) == is_low else t.high) for t, f in terms) for is_low in (1, 0))
    middle = constant + sum(factor * term.typical for term, factor in terms)
    return Expr(spelled, binding, total.uses, total.work, low, high, middle, terms, constant)


def _binary(a: Value, symbol: str, b: Value, binding: int = _OTHER, operations: float = 1) -> Expr:
    left = text(a, _PRODUCT if binding == _PRODUCT else _UNARY)
    return _joined(f"{left} {symbol} {text(b, _UNARY)}", binding, (a, b), Work(operations))


def code(form: str, *operands: Value, operations: float = 1, **work: float) -> Expr:
    """Any other C. Each {} takes an operand, in parentheses if it has an operator of its own."""
    spelled = form.format(*(text(operand, _UNARY) for operand in operands))
    return _joined(spelled, _OTHER, operands, Work(operations, **work))


def call(function: str, *arguments: Value, operations: float = 1, **work: float) -> Expr:
    return _joined(f"{function}({', '.join(map(text, arguments))})", _ATOM, arguments, Work(operations, **work))


def literal(value: float, dtype: DType) -> Value:
    if dtype.kind == "u" and dtype.itemsize > 2:
        return Expr(f"{int(value)}u" if 0 <= value < 256 else f"{int(value) % 256**dtype.itemsize:#x}u")
    return Expr(c_number(value, dtype), _UNARY) if dtype.kind == "f" or dtype.itemsize > 4 else int(value)


def word(value: Value) -> Value:
    """As an unsigned argument."""
    return cast(UINT32, value) if isinstance(value, Expr) or not 0 <= value < 1 << 16 else value


def cast(dtype: DType, value: Value) -> Value:
    if not isinstance(value, Expr):
        return literal(value, dtype)
    result = _joined(f"({c_type(dtype)}){text(value, _UNARY)}", _UNARY, [value], Work())
    low, high = range_of(dtype)
    fits = low <= value.low and value.high <= high
    return replace(result, low=value.low if fits else low, high=value.high if fits else high, typical=value.typical)


def range_of(dtype: DType) -> tuple[float, float]:
    return limits(dtype) if dtype.kind in "iu" else (-math.inf, math.inf)


def _extreme(pick: Callable[[float, float], float], a: Value, b: Value) -> Value:
    gap = bounds(a - b)
    if gap[1] <= 0 or gap[0] >= 0:
        return a if (gap[1] <= 0) == (pick is min) else b
    low, high = map(pick, bounds(a), bounds(b))
    return within(call(f"mg_{pick.__name__}", a, b, operations=2.5), low, high, pick(typical(a), typical(b)))


minimum, maximum = partial(_extreme, min), partial(_extreme, max)


def less(a: Value, b: Value) -> Value:
    """1 or 0 where it is certain."""
    low, high = bounds(a - b)
    if high < 0 or low >= 0:
        return int(high < 0)
    return _joined(f"{text(a, _SUM)} < {text(b, _SUM)}", _OTHER, (a, b), Work(1))


def either(*conditions: Value) -> Value:
    open_ = [condition for condition in conditions if isinstance(condition, Expr)]
    if len(open_) < 2 or 1 in conditions:
        return 1 if 1 in conditions else open_[0] if open_ else 0
    return _joined(" || ".join(condition.text for condition in open_), _OTHER, open_, Work(len(open_) - 1))


def choose(condition: Value, a: Value, b: Value) -> Value:
    if not isinstance(condition, Expr):
        return a if condition else b
    chosen = _joined(f"{condition.text} ? {text(a, _SUM)} : {text(b, _SUM)}", _OTHER, (condition, a, b), Work(2))
    return replace(chosen, low=min(bounds(a)[0], bounds(b)[0]), high=max(bounds(a)[1], bounds(b)[1]))


@dataclass(frozen=True, eq=False)
class Pointer:
    """`offset` elements past a variable."""

    base: Expr
    dtype: DType
    offset: Value = 0
    fetches: float = 0  # the bytes of flash that reading an element takes

    def __add__(self, distance: Value) -> Pointer:
        return Pointer(self.base, self.dtype, self.offset + distance, self.fetches)

    def scattered(self) -> Pointer:
        """For a table in flash, of which each read takes a line of its own."""
        return replace(self, fetches=_LINE_BYTES)

    def __getitem__(self, index: Value) -> Expr:
        index = self.offset + index
        work = Work(_LOAD_OPERATIONS, fetched=self.fetches)
        element = _joined(f"{self.base.text}[{text(index)}]", _ATOM, (self.base, index), work)
        low, high = range_of(self.dtype)
        return replace(element, low=low, high=high)

    @property
    def address(self) -> Expr:
        if not isinstance(self.offset, Expr) and not self.offset:
            return self.base
        return _joined(f"&{self.base.text}[{text(self.offset)}]", _UNARY, (self.base, self.offset), Work(1))

    def bytes(self, *, writable: bool = False) -> Expr:
        """Its address, as helpers and routines take it."""
        if self.dtype == UINT8:
            return self.address
        return _joined(f"({'' if writable else 'const '}uint8_t *){self.address.text}", _UNARY, [self.address], Work())
