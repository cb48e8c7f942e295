"""Sums of products, in an order that keeps few values alive."""

from collections.abc import Sequence
from typing import NamedTuple

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.kernels.requantize.plain import UINT32

WORKING_REGISTERS = 6  # beside sums and inputs: two pointers and a bound, a weight, and two products


class Term(NamedTuple):
    total: Expr
    a: Value
    b: Value


def load(c: Function, name: str, element: Value) -> Value:
    """Sums wrap, so all factors are unsigned."""
    return c.let(name, e.cast(UINT32, element), UINT32)


def cursor(c: Function, name: str, place: Pointer) -> Pointer:
    """A pointer variable, to step with `c.assign`."""
    pointer = c.pointer_variable(name, place.dtype)
    c.assign(pointer.base, place.address)
    return pointer


def accumulate(c: Function, terms: Sequence[Term]) -> None:
    """Two or three at a time, so that a multiplier with a latency stays busy."""
    size = 3 if len(terms) % 3 == 0 else 2
    for group in (terms[start : start + size] for start in range(0, len(terms), size)):
        for total, a, b in group:
            c.assign(total, e.code("{} * {}", a, b), "+")
        c.do(e.code("; ".join(["MG_SETTLE({})"] * len(group)), *(term.total for term in group), operations=0))
