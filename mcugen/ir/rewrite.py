"""Builds a new graph from an old one, node by node."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from mcugen.ir.graph import Graph, Node

Rule: TypeAlias = Callable[[Node, Node], Node | None]


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Call `rule(node, original)` once for each node, inputs first. It returns a replacement, or None to keep it.

    `node` already reads the replacements of its inputs. `original` is its twin in `graph`, for asking about users.
    """
    new: dict[Node, Node] = {}
    for original in graph.nodes:
        inputs = tuple(new[source] for source in original.inputs)
        node = original if inputs == original.inputs else Node(original.op, inputs, original.origins)
        new[original] = rule(node, original) or node
    return replace(
        graph,
        inputs=tuple(replace(port, node=new[port.node]) for port in graph.inputs),
        outputs=tuple(replace(port, node=new[port.node]) for port in graph.outputs),
        states=tuple(replace(state, current=new[state.current], next=new[state.next]) for state in graph.states),
        unused=tuple(new[node] for node in graph.unused),
    )
