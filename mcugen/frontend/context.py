"""What the operators of one model share while they are imported: its variables, and the limits on its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mcugen.frontend import limits
from mcugen.frontend.call import Call
from mcugen.frontend.model import Subgraph
from mcugen.frontend.tensors import Blocked
from mcugen.frontend.variables import Variables
from mcugen.ir import Node, Op, require


@dataclass
class ImportContext:
    variables: Variables
    run_initializer: Callable[[Call, int], None]  # imports the subgraph with this index
    run_region: Callable[[Call, int, Sequence[Node]], list[Node]]  # likewise, on these inputs, and gives its outputs
    subgraphs: Sequence[Subgraph]
    allows_chunks: bool  # of several time steps, in recurrent layers
    has_chunks: bool = False
    node_count: int = 0
    constant_growth: int = 0

    def subgraph(self, index: int) -> Subgraph:
        require(0 < index < len(self.subgraphs), f"it cannot call subgraph {index}")
        return self.subgraphs[index]

    def admit(self, op: Op, inputs: tuple[Node, ...]) -> None:
        """Refuse a node that is empty or too large, before anything is evaluated for it."""
        result = op.infer(*(source.type for source in inputs))
        if result.nbytes > limits.TENSOR_BYTES:
            raise Blocked(limits.too_large(f"its result {result}", limits.TENSOR_BYTES, "bytes"))
        if result.rank > limits.RANK:
            raise Blocked(limits.too_large("its result", limits.RANK, "axes"))
        is_empty = not result.count or not all(source.type.count for source in inputs)
        if is_empty and any(source.constant is None for source in inputs):
            raise Blocked("it computes with a tensor that has no elements. Remove that tensor before the export.")
        self.node_count += 1
        if self.node_count > limits.NODES:
            raise Blocked(limits.too_large("the imported model", limits.NODES, "steps"))

    def grow_constants(self, size: int) -> None:
        if self.constant_growth + size > limits.COMPUTED_CONSTANT_BYTES:
            raise Blocked(limits.too_large("the constant that it computes", limits.COMPUTED_CONSTANT_BYTES, "bytes"))
        self.constant_growth += size


@dataclass(frozen=True)
class ContextCall(Call):
    context: ImportContext = field(kw_only=True)

    def emit(self, op: Op, *inputs: Node) -> Node:
        self.context.admit(op, inputs)
        node = super().emit(op, *inputs)
        if node.constant is not None:
            self.context.grow_constants(max(node.type.nbytes - sum(source.type.nbytes for source in set(inputs)), 0))
        return node


def context_of(call: Call) -> ImportContext:
    assert isinstance(call, ContextCall)
    return call.context
