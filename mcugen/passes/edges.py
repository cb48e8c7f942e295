"""Edge folding."""

from dataclasses import replace

from mcugen.ir import INT8, UINT8, Graph, Input, Node, Port, Quant, TensorType, rewrite
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import FlipSign
from mcugen.passes.pipeline import Pass, PassContext


class FoldEdges(Pass):
    """Turn float and uint8 ports into the integer tensors next to them."""

    name = "fold-edges"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        if not context.fold_edges:
            return graph
        graph = replace(graph, outputs=tuple(map(_fold_output, graph.outputs)))
        inputs, replacements = [], {}
        for port in graph.inputs:
            folded = _fold_input(port, graph)
            inputs.append(folded or port)
            if folded:
                replacements.update(dict.fromkeys(graph.users[port.node], folded.node))
        return replace(rewrite(graph, lambda _, original: replacements.get(original)), inputs=tuple(inputs))


def _as_int8(port: Port, node: Node) -> Port:
    quant = port.quant and Quant(port.quant.scale, port.quant.zero_point - 128)
    return replace(port, node=node, quant=quant, folded_from="uint8")


def _fold_output(port: Port) -> Port:
    op = port.node.op
    if isinstance(op, Dequantize):
        return replace(port, node=port.node.inputs[0], quant=op.quant, folded_from="float32")
    if isinstance(op, FlipSign):
        return _as_int8(port, port.node.inputs[0])
    return port


def _fold_input(port: Port, graph: Graph) -> Port | None:
    """The folded port, whose node takes the place of every reader of the old one."""
    if port.node.type.dtype == UINT8:
        return _as_int8(port, Node(Input(TensorType(port.node.type.shape, INT8))))
    readers = graph.users[port.node]
    if graph.is_result(port.node) or len({reader.op.key for reader in readers}) != 1:
        return None
    if not isinstance(quantize := readers[0].op, Quantize):
        return None
    return replace(port, node=Node(Input(readers[0].type)), quant=quantize.quant, folded_from="float32")
