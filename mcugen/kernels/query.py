"""All that a kernel can see of a layer. Layers with equal queries can therefore share their candidates."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from mcugen.ir import INT8, INT16, Const, Node, Op, TensorType
from mcugen.targets import Target


@dataclass(frozen=True, eq=False)
class Query:
    op: Op
    inputs: tuple[TensorType, ...]
    constants: tuple[Const | None, ...]  # for each input
    target: Target

    @staticmethod
    def of(node: Node, target: Target) -> "Query":
        constants = tuple(source.op if isinstance(source.op, Const) else None for source in node.inputs)
        return Query(node.op, tuple(source.type for source in node.inputs), constants, target)

    @cached_property
    def output(self) -> TensorType:
        return self.op.infer(*self.inputs)

    @property
    def has_small_integers(self) -> bool:
        return all(tensor.dtype in (INT8, INT16) for tensor in (*self.output.parts, *self.inputs))

    @cached_property
    def _key(self) -> Hashable:
        return self.op.key, self.inputs, tuple(constant and constant.key for constant in self.constants), self.target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Query) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)
