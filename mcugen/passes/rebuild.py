"""For passes that change the shapes of tensors, so that an old operator no longer fits its new inputs."""

from collections.abc import Callable
from dataclasses import replace

from mcugen.ir import Graph, Node


def rebuild(graph: Graph, make: Callable[[Node, tuple[Node, ...]], Node]) -> Graph:
    """`make(original, new_inputs)` gives each node's replacement, inputs first."""
    new: dict[Node, Node] = {}
    for node in graph.nodes:
        new[node] = make(node, tuple(new[source] for source in node.inputs))
    return with_results(graph, new.__getitem__)


def with_results(graph: Graph, replacement: Callable[[Node], Node]) -> Graph:
    """The graph that computes other results from the same inputs."""
    outputs = tuple(replace(port, node=replacement(port.node)) for port in graph.outputs)
    states = tuple(replace(state, next=replacement(state.next)) for state in graph.states)
    return replace(graph, outputs=outputs, states=states, unused=tuple(map(replacement, graph.unused)))
