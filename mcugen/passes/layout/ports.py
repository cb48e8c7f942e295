"""The axis order of ports: finds it out, and changes it on request."""

from collections import defaultdict
from dataclasses import replace

from mcugen.errors import UsageError
from mcugen.ir import Graph, Input, Node, Port, Shape, TensorType, rewrite
from mcugen.ops.movement import Transpose
from mcugen.ops.window import NCHW, NHWC, permutation, reads_image, reorder
from mcugen.passes.layout.agnostic import is_layout_agnostic
from mcugen.passes.layout.chains import find_chains, find_uses, is_reshape_or_transpose
from mcugen.passes.partition import Partition
from mcugen.passes.pipeline import Pass, PassContext

_KNOWN_ORDERS = (NHWC, NCHW, "NWHC", "NCWH", "NWC", "NCW", "NHC", "NCH", "NHW", "NWH", "HWC", "CHW")


def label_ports(graph: Graph) -> Graph:
    """Fill in each port's layout, where its axes can be followed to those of a convolution or a pool."""
    axes: Partition[tuple[object, int]] = Partition()
    named = [(node, node.op.output_layout) for node in graph.nodes if reads_image(node.op)]
    if not named:
        return graph
    facts: list[tuple[object, str]] = list(named)
    for chain, reader in find_uses(graph):
        end: object = reader
        if reader is None or reads_image(reader.op):
            end = chain.source, chain.view
            if reader and reads_image(reader.op):
                facts.append((end, reader.op.input_layout))
        elif not _keeps_axes(reader):
            continue
        pairs = {(piece.source_axis, piece.axis) for piece in chain.view.pieces(chain.source.type.shape) or ()}
        for source_axis, axis in pairs:
            if sum(source_axis == a or axis == b for a, b in pairs) == 1:
                axes.join((chain.source, source_axis), (end, axis))
    letters = defaultdict(set)
    for tensor, layout in facts:
        for axis, letter in enumerate(layout):
            letters[axes.leader((tensor, axis))].add(letter)
    chains = find_chains(graph)

    def label(port: Port) -> Port:
        chain = chains[port.node]
        tensor = (chain.source, chain.view) if is_reshape_or_transpose(port.node) else port.node
        found = [letters[axes.leader((tensor, axis))] for axis in range(port.node.type.rank)]
        return replace(port, layout=_order(port.node.type.shape, found))

    return replace(graph, inputs=tuple(map(label, graph.inputs)), outputs=tuple(map(label, graph.outputs)))


def _keeps_axes(node: Node) -> bool:
    return is_layout_agnostic(node) or [source.type.rank for source in node.inputs] == [node.type.rank]


def _order(shape: Shape, found: list[set[str]]) -> str | None:
    """Axes of size 1 fit any letter, and so does one other axis of which nothing is known."""
    wide = {axis: letters for axis, letters in enumerate(found) if shape[axis] > 1}
    unknown = sum(not letters for letters in wide.values())
    if unknown > (len(wide) == 3) or not any(found):
        return None
    fitting = (order for order in _KNOWN_ORDERS if len(order) == len(shape))
    return next((order for order in fitting if all(its <= {order[axis]} for axis, its in wide.items())), None)


class ConvertPorts(Pass):
    """Give ports the axis order that --input-layout and --output-layout ask for."""

    name = "convert-ports"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        if context.output_layout:
            changes = _changes(graph.outputs, context.output_layout, "output")
            outputs = list(graph.outputs)
            for index, (old, new) in changes.items():
                node = Node(Transpose(permutation(old, new)), (outputs[index].node,))
                outputs[index] = replace(outputs[index], node=node, layout=new)
            graph = replace(graph, outputs=tuple(outputs))
        if context.input_layout:
            inputs, replacements = list(graph.inputs), {}
            for index, (old, new) in _changes(graph.inputs, context.input_layout, "input").items():
                port = inputs[index]
                node = Node(Input(TensorType(reorder(port.node.type.shape, old, new), port.node.type.dtype)))
                replacements[port.node] = Node(Transpose(permutation(new, old)), (node,))
                inputs[index] = replace(port, node=node, layout=new)
            graph = replace(rewrite(graph, lambda _, original: replacements.get(original)), inputs=tuple(inputs))
        return graph


def _changes(ports: tuple[Port, ...], wanted: str, side: str) -> dict[int, tuple[str, str]]:
    """The old and the new layout, by port. One of three axes takes the letters that it has."""
    unknown = [port for port in ports if port.layout is None and port.node.type.rank == 4]
    if unknown or not any(port.layout for port in ports):
        which = f"the {side} {unknown[0].name!r}" if unknown else f"any {side}"
        raise UsageError(
            f"--{side}-layout cannot apply: no convolution or pool shows the axis order of {which}. "
            "Leave the option out, and the model's own order stays."
        )
    layouts = {index: port.layout for index, port in enumerate(ports) if port.layout}
    pairs = {index: (old, "".join(letter for letter in wanted if letter in old)) for index, old in layouts.items()}
    return {index: (old, new) for index, (old, new) in pairs.items() if old != new}
