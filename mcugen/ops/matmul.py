"""The product of two computed tensors."""

from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import FLOAT32, Array, DType, Op, Shape, TensorType, require
from mcugen.ops.elementwise import broadcast_shape
from mcugen.ops.movement import Transpose
from mcugen.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class MatrixProduct(Op):
    """(a.transpose(perms[0]) @ b.transpose(perms[1])).transpose(output_perm), where any permutation is free.

    Both inputs have the same rank, and their leading axes broadcast.
    """

    perms: tuple[Shape, Shape] = field(kw_only=True)
    output_perm: Shape = field(kw_only=True)

    @property
    @abstractmethod
    def dtype(self) -> DType:
        """That of the result."""

    @abstractmethod
    def multiply(self, a: Array, b: Array) -> Array: ...

    def operand_shapes(self, *inputs: TensorType) -> tuple[Shape, Shape]:
        """(..., rows, depth) and (..., depth, columns)."""
        a, b = (Transpose(perm).infer(source).shape for perm, source in zip(self.perms, inputs, strict=True))
        require(len(a) == len(b) >= 2 and a[-1] == b[-2], f"matrices of shapes {a} and {b} do not multiply")
        return a, b

    def product_shape(self, *inputs: TensorType) -> Shape:
        """Before `output_perm`."""
        a, b = self.operand_shapes(*inputs)
        return *broadcast_shape(a[:-2], b[:-2]), a[-2], b[-1]

    def infer(self, *inputs: TensorType) -> TensorType:
        return Transpose(self.output_perm).infer(TensorType(self.product_shape(*inputs), self.dtype))

    def evaluate(self, *inputs: Array) -> Array:
        a, b = (values.transpose(perm) for values, perm in zip(inputs, self.perms, strict=True))
        return self.multiply(a, b).transpose(self.output_perm)

    def macs(self, *inputs: TensorType) -> int:
        return self.infer(*inputs).count * self.operand_shapes(*inputs)[0][-1]


@dataclass(frozen=True, eq=False)
class MatMul(MatrixProduct):
    zero_points: tuple[int, int]
    rescale: Rescale

    @property
    def dtype(self) -> DType:
        return self.rescale.dtype

    def multiply(self, a: Array, b: Array) -> Array:
        sums = (a.astype(np.float64) - self.zero_points[0]) @ (b.astype(np.float64) - self.zero_points[1])
        return self.rescale.apply(ints(sums))


@dataclass(frozen=True, eq=False)
class FloatMatMul(MatrixProduct):
    """Each product and each sum is rounded, in the order of the terms."""

    @property
    def dtype(self) -> DType:
        return FLOAT32

    def multiply(self, a: Array, b: Array) -> Array:
        sums = np.zeros((), FLOAT32)
        with np.errstate(all="ignore"):
            for k in range(a.shape[-1]):
                sums = sums + a[..., k, None] * b[..., k, None, :]
        return sums
