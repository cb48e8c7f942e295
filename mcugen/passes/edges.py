"""Folds the conversions at the model's edges into its ports."""

from dataclasses import replace

from mcugen.ir import INT8, UINT8, Graph, Input, Node, Port, Quant, TensorType, rebuild
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import FlipSign
from mcugen.ops.movement import Reshape, Transpose
from mcugen.passes.pipeline import Pass, PassContext


class FoldEdges(Pass):
    """Turn float and uint8 ports into the integer tensors next to them."""

    name = "fold-edges"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        if not context.fold_edges:
            return graph
        reaches = context.fold_through_transposes
        graph = replace(graph, outputs=tuple(_fold_output(port, reaches) for port in graph.outputs))
        inputs, replacements, conversions = [], {}, set()
        for port in graph.inputs:
            folded, removed = _fold_input(port, graph, reaches)
            inputs.append(folded)
            replacements[port.node] = folded.node
            conversions.update(removed)

        def fold(node: Node, operands: tuple[Node, ...]) -> Node:
            if node in conversions:
                return operands[0]
            return replacements.get(node) or node.updated(node.op, operands)

        return replace(rebuild(graph, fold), inputs=tuple(inputs))


def _as_int8(port: Port, node: Node) -> Port:
    quant = port.quant and Quant(port.quant.scale, port.quant.zero_point - 128)
    return replace(port, node=node, quant=quant, folded_from="uint8")


def _fold_output(port: Port, reaches: bool) -> Port:
    if isinstance(port.node.op, FlipSign):
        return _as_int8(port, port.node.inputs[0])
    moves, source = [], port.node
    while isinstance(source.op, Reshape | Transpose):
        moves.append(source)
        (source,) = source.inputs
    if not isinstance(source.op, Dequantize):
        return port
    if moves and not reaches:
        return replace(port, could_fold=True)
    (node,) = source.inputs
    for move in reversed(moves):
        node = move.derive(move.op, node)
    return replace(port, node=node, quant=source.op.quant, folded_from="float32")


def _fold_input(port: Port, graph: Graph, reaches: bool) -> tuple[Port, list[Node]]:
    """The port, and the conversions that it makes needless."""
    if port.node.type.dtype == UINT8:
        return _as_int8(port, Node(Input(TensorType(port.node.type.shape, INT8)))), list(graph.users[port.node])
    moved = [port.node]
    readers: list[Node] = []
    for node in moved:
        for user in graph.users[node]:
            (moved if isinstance(user.op, Reshape | Transpose) else readers).append(user)
    if any(map(graph.is_result, moved)) or len({reader.op.key for reader in readers}) != 1:
        return port, []
    if not isinstance(quantize := readers[0].op, Quantize):
        return port, []
    if len(moved) > 1 and not reaches:
        return replace(port, could_fold=True), []
    node = Node(Input(TensorType(port.node.type.shape, quantize.dtype)))
    return replace(port, node=node, quant=quantize.quant, folded_from="float32"), readers
