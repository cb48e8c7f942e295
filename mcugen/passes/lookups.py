"""Whatever is a function of one int8 value becomes one table, or no step at all."""

from collections.abc import Mapping

import numpy as np

from mcugen.ir import INT8, Array, Graph, Node, rewrite
from mcugen.ops.elementwise import EVERY_INT8, Elementwise, Lookup
from mcugen.ops.movement import Reshape
from mcugen.passes.pipeline import Pass, PassContext


class FuseLookups(Pass):
    """Merge elementwise operators on one int8 tensor and on scalars into one table."""

    name = "fuse-lookups"
    needs = ("fold-constants",)

    def run(self, graph: Graph, context: PassContext) -> Graph:
        # A tensor that is needed for its own sake starts a new table, or the one before it would have to stay alive.
        roots = _roots(graph, set())
        escaping = {node for node in roots if any(roots.get(user) is not roots[node] for user in graph.users[node])}
        roots = _roots(graph, escaping | set(graph.results))
        tables = _tables(roots)
        needed, fused = set(graph.results), set()
        for node in reversed(graph.nodes):
            if node in needed and node in roots and node.type.dtype == INT8:
                fused.add(node)
                needed.add(roots[node])
            elif node in needed:
                needed.update(node.inputs)
        new: dict[Node, Node] = {}

        def fuse(node: Node, original: Node) -> Node:
            if original in fused:
                node = _as_lookup(new[roots[original]], tables[original], _between(original, roots))
            new[original] = node
            return node

        return rewrite(graph, fuse)


def _scalar(node: Node) -> Array | None:
    value = node.constant
    is_uniform = value is not None and value.size > 0 and value.tobytes() == value.flat[0].tobytes() * value.size
    return value.ravel()[:1] if value is not None and is_uniform else None


def _roots(graph: Graph, needed: set[Node]) -> dict[Node, Node]:
    """For each node that is, element by element, a function of one int8 tensor: that tensor."""
    roots: dict[Node, Node] = {}
    for node in graph.nodes:
        if not isinstance(node.op, Elementwise | Reshape):
            continue
        varying = [source for source in node.inputs if _scalar(source) is None]
        found = {n if n in needed and n.type.dtype == INT8 else roots.get(n, n) for n in varying}
        if len(found) == 1 and all(source.type.count == node.type.count for source in varying):
            (root,) = found
            if root.type.dtype == INT8:
                roots[node] = root
    return roots


def _tables(roots: Mapping[Node, Node]) -> dict[Node, Array]:
    tables: dict[Node, Array] = {}
    for node, root in roots.items():
        operands = [EVERY_INT8 if n is root else tables[n] if n in tables else _scalar(n) for n in node.inputs]
        values = [np.broadcast_to(operand, EVERY_INT8.shape) for operand in operands if operand is not None]
        with np.errstate(all="ignore"):
            tables[node] = values[0] if isinstance(node.op, Reshape) else np.asarray(node.op.evaluate(*values))
    return tables


def _between(node: Node, roots: Mapping[Node, Node]) -> list[Node]:
    """The nodes that lead from the root to this one, itself included."""
    found, seen = [node], {node}
    for member in found:
        fresh = {source for source in member.inputs if roots.get(source) is roots[node]} - seen
        found += fresh
        seen |= fresh
    return found


def _as_lookup(root: Node, table: Array, members: list[Node]) -> Node:
    node, lookup = members[0], Lookup(table)
    result = root if lookup.is_identity else node.derive(lookup, root, absorbing=members)
    return result if result.type == node.type else node.derive(Reshape(node.type.shape), result)
