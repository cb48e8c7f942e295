"""Operators whose every result depends on one element of each input, with numpy's broadcasting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mcugen import fixedpoint
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import INT8, UINT8, Array, DType, Op, Shape, TensorType, require
from mcugen.ops.rescale import Rescale


def broadcast_shape(*shapes: Shape) -> Shape:
    require(len(set(map(len, shapes))) == 1, f"the ranks of {shapes} differ")
    sizes = [set(axis) - {1} for axis in zip(*shapes, strict=True)]
    require(all(len(axis) <= 1 for axis in sizes), f"the shapes {shapes} do not broadcast")
    return tuple(max(axis, default=1) for axis in sizes)


@dataclass(frozen=True, eq=False)
class Elementwise(Op):
    """All inputs have the same rank."""

    def result_dtype(self, *inputs: DType) -> DType:
        return inputs[0]

    @property
    def tables(self) -> dict[str, Array]:
        """The constants that the computation reads, by name."""
        return {}

    def infer(self, *inputs: TensorType) -> TensorType:
        shape = broadcast_shape(*(source.shape for source in inputs))
        return TensorType(shape, self.result_dtype(*(source.dtype for source in inputs)))


@dataclass(frozen=True, eq=False)
class Lookup(Elementwise):
    """Any function of one int8 value. Entry 0 of the table is the result for -128."""

    table: Array

    def result_dtype(self, *inputs: DType) -> DType:
        require(inputs == (INT8,), "a table takes int8")
        return self.table.dtype

    @property
    def tables(self) -> dict[str, Array]:
        return {"table": self.table}

    @property
    def is_identity(self) -> bool:
        return self.table.dtype == INT8 and np.array_equal(self.table, EVERY_INT8)

    def evaluate(self, *inputs: Array) -> Array:
        return np.asarray(self.table[ints(inputs[0]) + 128])


EVERY_INT8: Array = np.arange(-128, 128, dtype=np.int8)


@dataclass(frozen=True, eq=False)
class FlipSign(Elementwise):
    """uint8 to int8 or back, with the same scale and a zero point that moves by 128. Only ports are uint8."""

    def result_dtype(self, *inputs: DType) -> DType:
        return UINT8 if inputs[0] == INT8 else INT8

    def evaluate(self, *inputs: Array) -> Array:
        return np.asarray(inputs[0].view(np.uint8) ^ 0x80).view(self.result_dtype(inputs[0].dtype))


@dataclass(frozen=True)
class Addend:
    """Brings one operand to the scale of the sum."""

    zero_point: int
    multiplier: int
    shift: int
    sign: int = 1

    def apply(self, values: ArrayLike, headroom: int) -> Ints:
        widened = (ints(values) - self.zero_point) << headroom
        return self.sign * fixedpoint.multiply(widened, self.multiplier, self.shift)


@dataclass(frozen=True, eq=False)
class Add(Elementwise):
    """Addition, or subtraction where an addend's sign is -1."""

    addends: tuple[Addend, Addend]
    headroom: int  # bits by which the operands grow before they are scaled
    rescale: Rescale

    def result_dtype(self, *inputs: DType) -> DType:
        return self.rescale.dtype

    def evaluate(self, *inputs: Array) -> Array:
        a, b = (addend.apply(values, self.headroom) for addend, values in zip(self.addends, inputs, strict=True))
        return self.rescale.apply(a + b)


@dataclass(frozen=True, eq=False)
class Mul(Elementwise):
    zero_points: tuple[int, int]
    rescale: Rescale

    def result_dtype(self, *inputs: DType) -> DType:
        return self.rescale.dtype

    def evaluate(self, *inputs: Array) -> Array:
        return self.rescale.apply((ints(inputs[0]) - self.zero_points[0]) * (ints(inputs[1]) - self.zero_points[1]))
