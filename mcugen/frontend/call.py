"""What a converter sees of one TFLite operator, and the table of converters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcugen.frontend import tensors
from mcugen.frontend.model import Operator, Tensor
from mcugen.frontend.simplify import as_table, without_repeats
from mcugen.frontend.tensors import Blocked
from mcugen.ir import Array, Const, DType, Node, Op, Origin, Quant, Shape, require
from mcugen.ops.elementwise import Elementwise, Lookup
from mcugen.ops.formula import Formula
from mcugen.ops.movement import Reshape, keeps_everything

_LARGEST_GROWN_CONSTANT = 1 << 16  # elements; more repeats of a few values are cheaper made at run time than stored
_SIZES = ("shape", "output shape", "size", "sizes", "multiples", "padding", "end", "limit")  # roles of inputs
FIX_THE_SIZE = (
    "mcugen plans all memory at compile time. Either export with fixed sizes, or keep the largest size and mask the "
    "unused part with tf.where(condition, x, y), or end the model earlier with --cut."
)


@dataclass(frozen=True)
class Call:
    operator: Operator
    origin: Origin
    node_of: Callable[[Tensor], Node]
    warnings: list[str] = field(default_factory=list, kw_only=True)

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
        if value is None and role in _SIZES:
            raise Blocked(f"its {role} must be constant, or the size of its result depends on the data. {FIX_THE_SIZE}")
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

    @property
    def is_quantized(self) -> bool:
        return self.output.type in QUANTIZED

    def operands(self) -> tuple[Node, ...]:
        """All inputs, which must have the output's type."""
        indices = range(max(len(self.operator.inputs), 1))
        self.same_type(*indices)
        return tuple(map(self.input, indices))

    def warn(self, problem: str) -> None:
        self.warnings.append(f"{self.origin}: {problem}")

    def emit(self, op: Op, *inputs: Node) -> Node:
        """A new node. One that reads only constants is evaluated here, which resolves shapes and weights."""
        node = Node(op, inputs, (self.origin,))
        values = [value for source in inputs if (value := source.constant) is not None]
        if not op.folds or not inputs or len(values) < len(inputs):
            return node
        if node.type.count > max(sum(value.size for value in values), _LARGEST_GROWN_CONSTANT):
            return node
        return node.derive(Const(np.asarray(op.evaluate(*values))))

    def literal(self, value: ArrayLike, dtype: DType) -> Node:
        return Node(Const(np.asarray(value, dtype)), (), (self.origin,))

    def reshape(self, node: Node, shape: Shape) -> Node:
        return node if node.type.shape == shape else self.emit(Reshape(shape), node)

    def broadcast(self, *nodes: Node) -> tuple[Node, ...]:
        """The nodes with leading axes added, so that their ranks agree."""
        rank = max(node.type.rank for node in nodes)
        return tuple(self.reshape(node, (1,) * (rank - node.type.rank) + node.type.shape) for node in nodes)

    def elementwise(self, op: Elementwise, *nodes: Node) -> Node:
        """A table where one int8 tensor decides the result, and nothing where no value changes."""
        node = self.emit(op, *self.broadcast(*nodes))
        if node.constant is not None:
            return node
        node = without_repeats(node)
        return as_table(node) or node

    def formula(self, function: str, *operands: Node | float) -> Node:
        """A number stands for a constant of the first operand's type."""
        dtype = next(operand.type.dtype for operand in operands if isinstance(operand, Node))
        nodes = (operand if isinstance(operand, Node) else self.literal(operand, dtype) for operand in operands)
        return self.elementwise(Formula(function), *nodes)

    def lookup(self, table: Array, node: Node) -> Node:
        return self.elementwise(Lookup(table), node)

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
    is_custom: bool = False


CONVERTERS: dict[str, Converter] = {}

QUANTIZED = ("int8", "uint8", "int16")
PLAIN = ("int32", "int64", "float32")
ANY_TYPE = (*QUANTIZED, *PLAIN, "uint32", "uint64", "bool")


def converts(
    *names: str, types: tuple[str, ...] = ("int8",), typed_input: int = 0, options: str = "", custom: bool = False
) -> Callable[[Convert], Convert]:
    def register(convert: Convert) -> Convert:
        CONVERTERS.update(dict.fromkeys(names, Converter(convert, types, typed_input, options, custom)))
        return convert

    return register
