"""Builds a new graph from an old one, node by node."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

from mcugen.ir.graph import Graph, Move, Node
from mcugen.ir.lineage import inherit

Rule: TypeAlias = Callable[[Node, Node], Node | None]


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Call `rule(node, original)` once for each node, inputs first. It returns a replacement, or None to keep it.

    `node` already reads the replacements of its inputs. `original` is its twin in `graph`, for asking about users.
    """

    def make(original: Node, inputs: tuple[Node, ...]) -> Node:
        node = original.updated(original.op, inputs)
        return rule(node, original) or node

    return rebuild(graph, make)


def rebuild(
    graph: Graph, make: Callable[[Node, tuple[Node, ...]], Node], moves: Mapping[Node, Move] | None = None
) -> Graph:
    """`make(original, new_inputs)` gives each node's replacement, so an operator need not fit its new inputs.

    `moves` names every node whose replacement holds its elements in other places.
    """
    new: dict[Node, Node] = {}
    for node in graph.nodes:
        new[node] = make(node, tuple(new[source] for source in node.inputs))
    return inherit(with_ends(graph, new.__getitem__, new.__getitem__), new, moves or {})


def with_ends(graph: Graph, source: Callable[[Node], Node], result: Callable[[Node], Node]) -> Graph:
    """The graph with a replacement for each node that it starts from, and for each that it computes."""
    return replace(
        graph,
        inputs=tuple(replace(port, node=source(port.node)) for port in graph.inputs),
        outputs=tuple(replace(port, node=result(port.node)) for port in graph.outputs),
        states=tuple(replace(state, current=source(state.current), next=result(state.next)) for state in graph.states),
        unused=tuple(map(result, graph.unused)),
    )
