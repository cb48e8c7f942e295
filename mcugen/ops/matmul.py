"""The product of two computed tensors."""

from dataclasses import dataclass

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.ir import Array, Op, Shape, TensorType, require
from mcugen.ops.elementwise import broadcast_shape
from mcugen.ops.movement import Transpose
from mcugen.ops.rescale import Rescale


@dataclass(frozen=True, eq=False)
class MatMul(Op):
    """(a.transpose(perms[0]) @ b.transpose(perms[1])).transpose(output_perm), where any permutation is free.

    Both inputs have the same rank, and their leading axes broadcast.
    """

    zero_points: tuple[int, int]
    rescale: Rescale
    perms: tuple[Shape, Shape]
    output_perm: Shape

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
        return Transpose(self.output_perm).infer(TensorType(self.product_shape(*inputs), self.rescale.dtype))

    def evaluate(self, *inputs: Array) -> Array:
        operands = zip(inputs, self.perms, self.zero_points, strict=True)
        a, b = (values.transpose(perm).astype(np.float64) - zero_point for values, perm, zero_point in operands)
        return self.rescale.apply(ints(a @ b)).transpose(self.output_perm)

    def macs(self, *inputs: TensorType) -> int:
        return self.infer(*inputs).count * self.operand_shapes(*inputs)[0][-1]
