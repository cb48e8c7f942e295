"""Operators that map each vector along one axis to another of the same length."""

from dataclasses import dataclass, field

from mcugen.ir import Array, DType, Op, Shape, TensorType, require
from mcugen.ops.movement import Transpose


@dataclass(frozen=True, eq=False)
class VectorOp(Op):
    """Transposes by `input_perm`, works along the last axis, and transposes by `output_perm`. Both are free."""

    input_perm: Shape | None = field(default=None, kw_only=True)
    output_perm: Shape | None = field(default=None, kw_only=True)

    def perms(self, rank: int) -> tuple[Shape, Shape]:
        return self.input_perm or tuple(range(rank)), self.output_perm or tuple(range(rank))

    def result_dtype(self, source: DType) -> DType:
        return source

    def infer(self, *inputs: TensorType) -> TensorType:
        (source,) = inputs
        require(source.rank > 0, "it needs an axis")
        reading, writing = map(Transpose, self.perms(source.rank))
        return writing.infer(TensorType(reading.infer(source).shape, self.result_dtype(source.dtype)))

    def evaluate_vectors(self, vectors: Array) -> Array:
        raise NotImplementedError

    def evaluate(self, *inputs: Array) -> Array:
        reading, writing = self.perms(inputs[0].ndim)
        return self.evaluate_vectors(inputs[0].transpose(reading)).transpose(writing)
