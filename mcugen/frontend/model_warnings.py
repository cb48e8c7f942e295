"""What a user should know about a model that does compile."""

from collections import defaultdict
from collections.abc import Iterator

from mcugen.frontend.blockers import listed, places, printable
from mcugen.frontend.model import DROPPED, Model
from mcugen.ir import FLOAT32, INT8, INT16, Graph, Node
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.movement import Concat, Pad, Reshape, Slice, Take, Transpose

_NO_FLOAT_ARITHMETIC = Quantize | Dequantize | Concat | Pad | Reshape | Slice | Take | Transpose


def model_warnings(graph: Graph, model: Model, idle_subgraphs: int) -> Iterator[str]:
    is_quantized = any(node.constant is None and node.type.dtype in (INT8, INT16) for node in graph.nodes)
    for island in _float_islands(graph) if is_quantized else ():
        where = places(sorted({origin for node in island for origin in node.origins}))
        yield f"float island at {where}: it runs as float C, which is slow without an FPU. Quantize it if you can."
    for index, (port, tensor) in enumerate(zip(graph.inputs, model.subgraphs[0].inputs, strict=True)):
        what = f"input {index} ('{printable(port.name)}')"
        if not graph.users[port.node] and not graph.is_result(port.node):
            yield f"{what} is unused: its port stays, and no output depends on it."
        if set(tensor.dynamic_axes) - {0}:
            yield f"{what} has no fixed size, so it is compiled as {port.node.type}. Export it with the size you need."
    is_cut = any(operator is DROPPED for operator in model.subgraphs[0].operators)
    others = listed(f"'{printable(each.name)}'" for each in model.signatures if each.subgraph)
    if idle_subgraphs and not model.chosen and (others or not is_cut):
        advice = f" To compile another, give --signature with one of: {others}." if others else ""
        yield f"only the first subgraph is compiled. The model has {idle_subgraphs} more that it never calls.{advice}"


def _float_islands(graph: Graph) -> list[list[Node]]:
    """The nodes that compute in float, grouped by the float tensors that join them."""
    leader: dict[Node, Node] = {}

    def find(node: Node) -> Node:
        while (above := leader.get(node, node)) is not node:
            leader[node] = leader.get(above, above)
            node = leader[node]
        return node

    computing = []
    for node in graph.nodes:
        sources = [source for source in node.inputs if source.type.dtype == FLOAT32 and source.constant is None]
        for source in sources:
            leader[find(source)] = node
        if sources and not isinstance(node.op, _NO_FLOAT_ARITHMETIC):
            computing.append(node)
    islands = defaultdict(list)
    for node in computing:
        islands[find(node)].append(node)
    return list(islands.values())
