"""What a converter sees of one TFLite operator, and the table of converters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mcugen.frontend import tensors
from mcugen.frontend.model import Operator, Tensor
from mcugen.frontend.tensors import Blocked
from mcugen.ir import INT8, Array, Const, DType, Node, Op, Origin, Quant, Shape, require
from mcugen.ops.elementwise import EVERY_INT8, Lookup
from mcugen.ops.movement import Reshape, keeps_everything


@dataclass(frozen=True)
class Call:
    operator: Operator
    origin: Origin
    node_of: Callable[[Tensor], Node]

    def has(self, index: int) -> bool:
        return index < len(self.operator.inputs) and self.operator.inputs[index] is not None

    def tensor(self, index: int) -> Tensor:
        tensor = self.operator.inputs[index] if self.has(index) else None
        if tensor is None:
            raise Blocked(f"it is corrupt: input {index} is missing. Export the model again.")
        return tensor

    def input(self, index: int = 0) -> Node:
        return self.node_of(self.tensor(index))

    def quant(self, index: int = 0) -> Quant:
        return tensors.graph_quant(self.tensor(index))

    def constant(self, index: int, role: str) -> Array:
        value = self.input(index).constant
        if value is None:
            raise Blocked(f"its {role} must be constant, and is computed at run time. Fix it before the export.")
        return value

    def integers(self, index: int, role: str) -> Shape:
        value = self.constant(index, role)
        require(value.dtype.kind == "i", f"its {role} is {value.dtype}, not integers")
        return tuple(value.ravel().tolist())

    def integer(self, index: int, role: str) -> int:
        values = self.integers(index, role)
        require(len(values) == 1, f"its {role} is not one number")
        return values[0]

    @property
    def output(self) -> Tensor:
        require(bool(self.operator.outputs), "it has no output")
        return self.operator.outputs[0]

    @property
    def output_quant(self) -> Quant:
        return tensors.graph_quant(self.output)

    @property
    def output_dtype(self) -> DType:
        return tensors.graph_dtype(self.output)

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def axis(self, axis: int, rank: int) -> int:
        require(-rank <= axis < rank, f"axis {axis} is out of range for {rank} axes")
        return axis % rank

    def same_type(self, *indices: int) -> None:
        """Refuse unless these inputs have the output's type."""
        for tensor in map(self.tensor, indices):
            if tensor.type != self.output.type:
                raise Blocked(f"it mixes {tensor.type} and {self.output.type}. Export it with one activation type.")

    def emit(self, op: Op, *inputs: Node) -> Node:
        """A new node. One that reads only constants is evaluated here, which resolves shapes and weights."""
        node = Node(op, inputs, (self.origin,))
        values = [source.constant for source in inputs]
        if inputs and all(value is not None for value in values):
            return node.derive(Const(np.asarray(op.evaluate(*(value for value in values if value is not None)))))
        return node

    def reshape(self, node: Node, shape: Shape) -> Node:
        return node if node.type.shape == shape else self.emit(Reshape(shape), node)

    def broadcast(self, *nodes: Node) -> tuple[Node, ...]:
        """The nodes with leading axes added, so that their ranks agree."""
        rank = max(node.type.rank for node in nodes)
        return tuple(self.reshape(node, (1,) * (rank - node.type.rank) + node.type.shape) for node in nodes)

    def unary(self, op: Op, node: Node) -> Node:
        """An elementwise operator of one input: a table where that is int8, and nothing where no value changes."""
        if node.type.dtype != INT8:
            return self.emit(op, node)
        return self.lookup(op.evaluate(EVERY_INT8), node)

    def lookup(self, table: Array, node: Node) -> Node:
        lookup = Lookup(table)
        return node if lookup.is_identity else self.emit(lookup, node)

    def rearrange(self, op: Op, node: Node) -> Node:
        """A Slice or a Take, and nothing where it picks every element in order."""
        return node if keeps_everything(op, node.type.shape) else self.emit(op, node)


Convert: TypeAlias = Callable[[Call], Node | Sequence[Node]]


@dataclass(frozen=True)
class Converter:
    convert: Convert
    types: tuple[str, ...]  # of the input at `typed_input`
    typed_input: int
    options: str  # for the table of operators in the docs


CONVERTERS: dict[str, Converter] = {}

QUANTIZED = ("int8", "uint8", "int16")
ANY_TYPE = (*QUANTIZED, "int32", "int64", "float32", "bool")


def converts(
    *names: str, types: tuple[str, ...] = ("int8",), typed_input: int = 0, options: str = ""
) -> Callable[[Convert], Convert]:
    def register(convert: Convert) -> Convert:
        CONVERTERS.update(dict.fromkeys(names, Converter(convert, types, typed_input, options)))
        return convert

    return register
