"""Groups nodes that must all change in the same way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mcugen.ir import Node


def connected(nodes: Sequence[Node], links: Iterable[tuple[Node, Node]]) -> list[list[Node]]:
    """The connected sets of `nodes`. Sets and their members keep the order given."""
    leader = {node: node for node in nodes}

    def find(node: Node) -> Node:
        while leader[node] is not node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    for one, other in links:
        leader[find(one)] = find(other)
    sets = defaultdict(list)
    for node in nodes:
        sets[find(node)].append(node)
    return list(sets.values())
