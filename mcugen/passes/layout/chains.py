"""Sees each chain of reshapes and transposes as one step, and writes it back in a normal form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from mcugen.ir import Const, Graph, Node, Op, Origin, Shape, inherit, pass_through, with_ends
from mcugen.ops.movement import Reshape, Transpose
from mcugen.passes.layout.views import View, inverse, permuted

_MOST_ORIGINS = 12  # enough for a report, and it keeps long chains linear


@dataclass(frozen=True)
class Chain:
    """A view of a node."""

    source: Node
    view: View
    origins: tuple[Origin, ...] = ()

    @staticmethod
    def of(node: Node) -> "Chain":
        return Chain(node, View.plain(node.type.shape))

    @staticmethod
    def undoing(node: Node, perm: Shape) -> "Chain":
        """The tensor that `node` holds transposed by `perm`."""
        return Chain(node, View.transposing(node.type.shape, inverse(perm)))

    def reshaped(self, shape: Shape) -> "Chain":
        return replace(self, view=self.view.reshaped(shape))

    def transposed(self, perm: Shape) -> "Chain | None":
        view = self.view.transposed(perm)
        return replace(self, view=view) if view else None

    def then(self, node: Node) -> "Chain | None":
        """With a Reshape or Transpose node at its end."""
        longer = self.transposed(node.op.perm) if isinstance(node.op, Transpose) else self.reshaped(node.type.shape)
        return longer and replace(longer, origins=(*self.origins, *node.origins)[-_MOST_ORIGINS:])


class Use(NamedTuple):
    """An operand or a result, with the chain that leads to it."""

    chain: Chain
    reader: Node | None  # None for a result


def is_reshape_or_transpose(node: Node) -> bool:
    return isinstance(node.op, Reshape | Transpose)


def find_chains(graph: Graph) -> dict[Node, Chain]:
    chains: dict[Node, Chain] = {}
    for node in graph.nodes:
        longer = is_reshape_or_transpose(node) and (
            chains[node.inputs[0]].then(node) or Chain.of(node.inputs[0]).then(node)
        )
        chains[node] = longer or Chain.of(node)
    return chains


def find_uses(graph: Graph) -> Iterator[Use]:
    """Constants are left out: they take any order at no cost."""
    chains = find_chains(graph)
    operands = ((source, node) for node in graph.nodes if not is_reshape_or_transpose(node) for source in node.inputs)
    for end, reader in (*operands, *((node, None) for node in graph.results)):
        if chains[end].source.constant is None:
            yield Use(chains[end], reader)


class ChainWriter:
    """Turns chains into nodes. Chains that put one source in one order share their copy."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[Node, View], Node] = {}
        self._copies: dict[tuple[Node, object], Node] = {}

    def node(self, chain: Chain) -> Node:
        key = chain.source, chain.view
        if key not in self._nodes:
            order = chain.source, chain.view.loops
            if order not in self._copies:
                self._copies[order] = _reordered(chain)
            self._nodes[key] = _reshaped(self._copies[order], chain.view.shape, chain)
        return self._nodes[key]

    def transposed(self, chain: Chain, perm: Shape) -> Chain:
        return chain.transposed(perm) or Chain(self.node(chain), View.transposing(chain.view.shape, perm))

    def apply(self, node: Node, op: Op, operands: Sequence[Chain]) -> Node:
        """What takes the place of `node`."""
        inputs = tuple(map(self.node, operands))
        return node.updated(op, inputs)


# Given an operator other than a reshape or transpose, and its new operands: its new result, or None to keep it.
ChainRule: TypeAlias = Callable[[Node, Sequence[Chain], ChainWriter], Chain | None]


def rewrite_chains(graph: Graph, step: ChainRule, result: Callable[[Chain, ChainWriter], Chain] | None = None) -> Graph:
    """Reshapes and transposes are put off until an operator or a result needs them."""
    writer = ChainWriter()
    held: dict[Node, Chain] = {}
    for node in graph.nodes:
        operands = [held[source] for source in node.inputs]
        if is_reshape_or_transpose(node):
            chain = operands[0].then(node) or Chain.of(writer.node(operands[0])).then(node)
        else:
            chain = step(node, operands, writer)
        held[node] = chain or Chain.of(writer.apply(node, node.op, operands))

    def written(node: Node) -> Node:
        return writer.node(result(held[node], writer) if result else held[node])

    heirs = {node: chain.source for node, chain in held.items()}
    moves = {
        node: partial(chain.view.stored, source=chain.source.type.shape)
        for node, chain in held.items()
        if not chain.view.is_plain or chain.source.type != node.type
    }
    return pass_through(
        inherit(with_ends(graph, lambda source: source, written), heirs, moves), is_reshape_or_transpose
    )


def _emit(op: Op, source: Node, chain: Chain) -> Node:
    if source.constant is not None:
        return Node(Const(np.array(op.evaluate(source.constant), order="C")))
    return Node(op, (source,), tuple(sorted(set(chain.origins))))


def _reshaped(node: Node, shape: Shape, chain: Chain) -> Node:
    return node if node.type.shape == shape else _emit(Reshape(shape), node, chain)


def _reordered(chain: Chain) -> Node:
    source, view = chain.source, chain.view
    if view.is_plain:
        return source
    shape, order = view.shape, view.memory_order(source.type.shape)
    if order is None:
        shape, order = tuple(loop.size for loop in view.loops), view.loop_order
    return _emit(Transpose(inverse(order)), _reshaped(source, permuted(shape, order), chain), chain)
