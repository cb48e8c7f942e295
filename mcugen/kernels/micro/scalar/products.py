"""Sums of products, in an order that keeps few values alive."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Expr, Pointer, Value
from mcugen.codegen.function import Function
from mcugen.ir import UINT32, Array, row_major_strides
from mcugen.kernels.drivers.gemm import Product
from mcugen.kernels.drivers.staging import Patches
from mcugen.kernels.loops import Nest, largest_divisor

WORKING_REGISTERS = 6  # beside sums and inputs: two pointers and a bound, a weight, and two products
_MOST_UNROLLED = 4


class Term(NamedTuple):
    total: Expr
    a: Value
    b: Value


def patch_nest(patches: Patches) -> Nest:
    """Its operands are an input's place in the patch, and its number."""
    strides = tuple(stride // patches.dtype.itemsize for stride in patches.strides)
    return Nest.over(patches.size, [strides, row_major_strides(patches.size)])


def unroll_of(length: int) -> int:
    """Leaves nothing over."""
    return largest_divisor(length, _MOST_UNROLLED)


def in_blocks(product: Product, matrix: Array, channels: int) -> Array:
    """Weights by group, and then by block of so many channels, term and channel. The last block is filled with 0."""
    grouped = matrix.reshape(product.groups, product.channels, -1)
    padded = np.pad(grouped, ((0, 0), (0, -product.channels % channels), (0, 0)))
    blocks = padded.reshape(product.groups, -1, channels, grouped.shape[2]).swapaxes(2, 3)
    return np.ascontiguousarray(blocks).reshape(product.groups, -1)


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
