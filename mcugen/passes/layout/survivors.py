"""Says why a transpose still runs."""

from collections.abc import Collection, Iterator

from mcugen.ir import Graph, Input, Node
from mcugen.ops.linear import Linear
from mcugen.ops.movement import Reshape, Take, Transpose
from mcugen.passes.layout.agnostic import is_layout_agnostic
from mcugen.passes.layout.desired import DesiredLayouts

_LAYOUT_PASSES = ("propagate-layouts", "permute-weights", "absorb-transposes", "fuse-pixel-shuffles", "fuse-copies")


def only_reorders(node: Node) -> bool:
    op = node.op
    if isinstance(op, Take):
        return sorted(op.indices) == list(range(node.inputs[0].type.shape[op.axis]))
    return isinstance(op, Transpose)


def why_it_runs(node: Node, graph: Graph, layouts: DesiredLayouts, passes: Collection[str]) -> str:
    if missing := [name for name in _LAYOUT_PASSES if name not in passes]:
        return f"the list of passes lacks {', '.join(missing)}"
    source = node.inputs[0]
    while isinstance(source.op, Reshape):
        (source,) = source.inputs
    readers = dict.fromkeys(_describe(reader, layouts, "read") for reader in _readers(node, graph))
    return f"it lies between {_describe(source, layouts, 'write')} and {' and '.join(readers)}"


def _readers(node: Node, graph: Graph) -> Iterator[Node | None]:
    pending = [node]
    for each in pending:
        if graph.is_result(each):
            yield None
        for user in graph.users[each]:
            if isinstance(user.op, Reshape):
                pending.append(user)
            else:
                yield user


def _describe(node: Node | None, layouts: DesiredLayouts, verb: str) -> str:
    if node is None or isinstance(node.op, Input):
        return f"an {'input' if node else 'output'} or a state (its order is fixed)"
    name = str(node.origins[-1]) if node.origins else node.op.name
    if layout := layouts.of(node):
        return f"{name} ({layout.data} by request)"
    if isinstance(node.op, Linear) and node.op.groups > 1 and not node.op.is_depthwise:
        return f"{name} (its groups fix the order of channels)"
    if layouts.is_flexible(node):
        return f"{name} (it cannot {verb} this order as well)"
    if is_layout_agnostic(node):
        return f"{name} (its neighbours need its order)"
    return f"{name} (it can {verb} only one order)"
