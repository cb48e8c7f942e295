"""Keeps a float island from storing its tensors, which are four times as large as those of int8."""

from collections import Counter

from mcugen.ir import FLOAT32, Graph, Node, rewrite
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import Lookup
from mcugen.ops.expression import FloatExpression, Term
from mcugen.ops.formula import INEXACT_FUNCTIONS, Formula
from mcugen.ops.movement import Reshape, Slice, Take
from mcugen.ops.reduce import Accumulate
from mcugen.passes.pipeline import Pass, PassContext

_MOST_INLINED = 7  # terms in one loop, whose inputs are arguments of one C function
_CHEAP_FUNCTIONS = ("add", "sub", "mul")


class FuseFloatIslands(Pass):
    """Compute a chain of float operators, with its conversions and a final reduction, in one loop."""

    name = "fuse-float-islands"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        graph = _move_integers(graph)
        inlined = _inlined(graph)
        new: dict[Node, Node] = {}

        def fuse(node: Node, original: Node) -> Node:
            if original not in inlined and not inlined.isdisjoint(original.inputs):
                op, inputs, members = _expression(original, inlined)
                node = original.derive(op, *(new[source] for source in inputs), absorbing=members)
            new[original] = node
            return node

        return rewrite(graph, fuse)


def _widens(node: Node) -> bool:
    return isinstance(node.op, Dequantize | Lookup) and node.type.dtype == FLOAT32


def _move_integers(graph: Graph) -> Graph:
    """Reshapes and slices at the rim of an island go outside it, where they part no float operators."""

    def is_only_moved(node: Node) -> bool:
        users = graph.users[node]
        all_move = all(isinstance(user.op, Reshape | Slice | Take) and not graph.is_result(user) for user in users)
        return all_move and not graph.is_result(node) and sum(user.type.count for user in users) <= node.type.count

    def swap(node: Node, original: Node) -> Node | None:
        if len(node.inputs) != 1:
            return None
        (source,), (old_source,) = node.inputs, original.inputs
        leaves = isinstance(node.op, Quantize) and isinstance(source.op, Reshape) and graph.has_one_use(old_source)
        if leaves or (_widens(source) and is_only_moved(old_source)):
            return source.derive(source.op, node.derive(node.op, *source.inputs))
        return None

    return rewrite(graph, swap)


def _is_float_term(node: Node) -> bool:
    return _widens(node) or (isinstance(node.op, Formula) and node.type.dtype == FLOAT32)


def _is_cheap(node: Node) -> bool:
    """Whether several readers may each compute it from the integers, as with x - mean."""
    if isinstance(node.op, Formula) and node.op.function in _CHEAP_FUNCTIONS:
        large = [source for source in node.inputs if source.type.count == node.type.count]
        return len(large) == 1 and _widens(large[0])
    return _widens(node)


def _inlined(graph: Graph) -> set[Node]:
    """The nodes that are computed inside the loops of their readers."""
    hosts: dict[Node, set[Node]] = {}  # for each of them, the stored nodes in whose loops it lies
    loads: Counter[Node] = Counter()
    for node in reversed(graph.nodes):
        # A libm's last bit stays in a step of its own, where the check of a build can tell it from a fault.
        is_inexact = isinstance(node.op, Formula) and node.op.function in INEXACT_FUNCTIONS
        if not _is_float_term(node) or is_inexact or graph.is_result(node):
            continue
        if all(_reads_each_once(user, node) for user in graph.users[node]):
            its = {host for user in graph.users[node] for host in hosts.get(user, [user])}
            if (len(its) == 1 or _is_cheap(node)) and all(loads[host] < _MOST_INLINED for host in its):
                hosts[node] = its
                loads.update(its)
    return set(hosts)


def _reads_each_once(user: Node, node: Node) -> bool:
    is_elementwise = _is_float_term(user) or isinstance(user.op, Quantize)
    return isinstance(user.op, Accumulate) or (is_elementwise and user.type.shape == node.type.shape)


def _expression(host: Node, inlined: set[Node]) -> tuple[FloatExpression, list[Node], list[Node]]:
    """The operator, its inputs, and the nodes that have become its terms."""
    inputs: list[Node] = []
    members: list[Node] = []

    def visit(node: Node) -> None:
        if node in inputs or node in members:
            return
        if node in inlined or node is host:
            for source in node.inputs:
                visit(source)
            members.append(node)
        else:
            inputs.append(node)

    reduction = host.op if isinstance(host.op, Accumulate) else None
    visit(host.inputs[0] if reduction else host)
    terms = []
    for node in members:
        assert isinstance(node.op, Dequantize | Lookup | Formula | Quantize)
        terms.append(Term(node.op, tuple(map([*inputs, *members].index, node.inputs))))
    return FloatExpression(tuple(terms), reduction), inputs, members
