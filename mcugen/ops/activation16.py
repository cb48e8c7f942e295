"""Sigmoid and tanh with int16 results. Both interpolate in one table of the sigmoid.

Their argument is a 32-bit integer in which `ARGUMENT_ONE` stands for 1.0. The result has 15 fraction bits.
The C twins are `mg_sigmoid16(table, argument)` and `mg_tanh16(table, argument)`, where `table` is SIGMOID_TABLE.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT16, Array
from mcugen.ops.elementwise import Elementwise

ARGUMENT_ONE = 3 << 12
_ENTRIES_PER_UNIT = 24


def _sigmoid_table() -> Array:
    """Each entry is raised by half of what interpolation loses midway to the next."""
    here, midway, following = (
        65536 / (1 + np.exp(-(np.arange(255) + offset) / _ENTRIES_PER_UNIT)) for offset in (0, 0.5, 1)
    )
    return np.append(np.round(here + (midway - (here + following) / 2) / 2), 65535).astype(np.uint16)


SIGMOID_TABLE = _sigmoid_table()


def _interpolate(magnitude: Ints, bits: int, beyond: int) -> Ints:
    table, entry = ints(SIGMOID_TABLE), np.minimum(magnitude >> bits, 254)
    between = (table[entry] << bits) + (magnitude & ((1 << bits) - 1)) * (table[entry + 1] - table[entry])
    return ints(np.where(magnitude >> bits >= 255, beyond, between))


def sigmoid16(arguments: ArrayLike) -> Ints:
    x = ints(arguments)
    upper = _interpolate(np.abs(x), 9, 0x7FFF << 10)
    return ints((np.where(x >= 0, upper, 2**25 - 1 - upper) + 2**9) >> 10)


def tanh16(arguments: ArrayLike) -> Ints:
    x = ints(arguments)
    upper = _interpolate(np.abs(x), 8, 0xFFFF << 8) - 2**23
    return ints((np.where(x >= 0, upper, -1 - upper) + 2**7) >> 8)


@dataclass(frozen=True, eq=False)
class Activation16(Elementwise):
    """The argument is input * multiplier / 2**right, with ties rounded up."""

    multiplier: int
    right: int

    @property
    def tables(self) -> dict[str, Array]:
        return {"table": SIGMOID_TABLE}

    def arguments(self, values: Array) -> Ints:
        return ints((ints(values) * self.multiplier + (1 << self.right >> 1)) >> self.right)


@dataclass(frozen=True, eq=False)
class Sigmoid16(Activation16):
    def evaluate(self, *inputs: Array) -> Array:
        return sigmoid16(self.arguments(inputs[0])).astype(INT16)


@dataclass(frozen=True, eq=False)
class Tanh16(Activation16):
    def evaluate(self, *inputs: Array) -> Array:
        return tanh16(self.arguments(inputs[0])).astype(INT16)
