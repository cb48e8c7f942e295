"""The way back from a layer's result to the model's own tensors: their names, shapes and order of channels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mcugen.frontend import Imported
from mcugen.ir import Array, Graph, Holding, Node, pass_through
from mcugen.ops.movement import Reshape, Slice, Take, Transpose


@dataclass(frozen=True, eq=False)
class HeldTensor:
    """A tensor of the imported graph, as it lies in the result of a node of the compiled one."""

    original: Node
    names: tuple[str, ...]  # none for a value inside one operator, such as an LSTM's gate
    positions: Array  # for each element of the result: its row-major index in the tensor, or -1 for a filler

    def restore(self, result: Array, missing: Array | int = 0) -> Array:
        """The tensor in the model's shape and order. `missing` supplies what the result lacks: removed channels."""
        tensor = np.full(self.original.type.shape, missing, result.dtype)
        meant = self.positions >= 0
        tensor.reshape(-1)[self.positions[meant]] = result[meant]
        return tensor

    @property
    def present(self) -> Array:
        """In the model's shape, whether the result has each element."""
        return self.restore(np.ones(self.positions.shape, bool))


def held_tensors(graph: Graph, imported: Imported) -> Mapping[Node, Sequence[HeldTensor]]:
    """What each node of the compiled graph holds. It is nothing where a pass made a value that the model lacks."""
    names = defaultdict(list)
    for tensor, node in imported.nodes.items():
        names[node].append(tensor.name)
    holdings = pass_through(graph, lambda node: isinstance(node.op, Reshape | Slice | Take | Transpose)).holdings
    positions = {node: {each.original: _positions(each) for each in holdings.get(node, ())} for node in graph.nodes}
    for node in reversed(graph.nodes):
        if isinstance(node.op, Reshape):  # it takes no step, so what it holds lies in the result before it
            (source,) = node.inputs
            for original, places in positions[node].items():
                positions[source].setdefault(original, places.reshape(source.type.shape))
    return {
        node: [HeldTensor(original, tuple(names[original]), places) for original, places in held.items()]
        for node, held in positions.items()
    }


def _positions(holding: Holding) -> Array:
    kind = holding.original.type
    positions: Array = np.arange(kind.count, dtype=np.int32).reshape(kind.shape)
    for move in holding.moves:
        positions = move(positions)
    return positions
