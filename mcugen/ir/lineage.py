"""Follows each tensor of the imported graph through the passes, which replace nodes and rearrange their elements.

A graph's `holdings` stay true whatever a pass does, since nodes never change. A pass that does not hand them on only
leaves its new nodes without any.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace

from mcugen.ir.graph import Graph, Holding, Move, Node


def start_lineage(graph: Graph) -> Graph:
    """Each node that is neither a constant nor a record holds itself."""
    tensors = (node for node in graph.nodes if node.constant is None and not node.type.is_record)
    return replace(graph, holdings={node: (Holding(node),) for node in tensors})


def inherit(graph: Graph, heirs: Mapping[Node, Node], moves: Mapping[Node, Move]) -> Graph:
    """Hands what each old node held to its heir, whose elements are the old node's after its move, if it has one."""
    holdings: dict[Node, dict[Node, Holding]] = defaultdict(dict)
    for old, heir in heirs.items():
        if old in moves or heir.type == old.type:
            for each in graph.holdings.get(old, ()):
                holdings[heir].setdefault(each.original, each.then(moves[old]) if old in moves else each)
    return replace(graph, holdings={node: tuple(held.values()) for node, held in holdings.items()})


def pass_through(graph: Graph, moves_only: Callable[[Node], bool]) -> Graph:
    """Lets each of the nodes that only move their one input hold what that holds, if it holds nothing yet."""
    holdings = dict(graph.holdings)
    for node in filter(moves_only, graph.nodes):
        if not holdings.get(node):
            holdings[node] = tuple(each.then(node.op.evaluate) for each in holdings.get(node.inputs[0], ()))
    return replace(graph, holdings=holdings)
