"""Chooses the axis order of layout-agnostic operators, for a whole region of them at once.

Pushing transposes along node by node gets stuck at forks. Here, axes that are the same axis of the data get one label,
across any transposes between them. Everything round the region then prefers some order of labels, and the preferences
that would move the most bytes win.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

from mcugen.ir import Graph, Node, Shape
from mcugen.ops.elementwise import Elementwise
from mcugen.ops.linear import is_dense
from mcugen.ops.movement import Reshape
from mcugen.passes.layout.agnostic import following, is_layout_agnostic, nearest_exact
from mcugen.passes.layout.chains import Chain, ChainWriter, Use, find_uses, rewrite_chains
from mcugen.passes.layout.desired import DesiredLayouts
from mcugen.passes.layout.views import Piece
from mcugen.passes.partition import Partition
from mcugen.passes.pipeline import Pass, PassContext

Axis: TypeAlias = tuple[Node, int]


class Cost(NamedTuple):
    """In bytes. Any amount of strided access is better than a copy."""

    copied: int = 0
    strided: int = 0


class _Link(NamedTuple):
    """A use with a layout-agnostic operator on one side at least."""

    chain: Chain
    source: Node | None  # None where that side is not layout-agnostic
    reader: Node | None
    pieces: list[Piece]
    cost: Cost  # where the two sides differ in order


class EliminateTransposes(Pass):
    """Reduce each chain of reshapes and transposes to at most one transpose, and to none where no element moves."""

    name = "eliminate-transposes"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        return rewrite_chains(graph, lambda *_: None)


class PropagateLayouts(Pass):
    """Give elementwise operators, pads, joins, slices and reductions the axis order that moves the fewest bytes."""

    name = "propagate-layouts"
    needs = ("fold-constants",)

    def run(self, graph: Graph, context: PassContext) -> Graph:
        uses = list(find_uses(graph))
        if all(use.chain.view.is_plain for use in uses):
            return graph
        perms = _choose(graph, list(_links(graph, uses, context.layouts)))

        def step(node: Node, operands: Sequence[Chain], writer: ChainWriter) -> Chain | None:
            if (perm := perms.get(node)) is None:
                return None
            transposed = [writer.transposed(operand, perm) for operand in operands]
            return Chain.undoing(writer.apply(node, following(node.op, perm), transposed), perm)

        return rewrite_chains(graph, step)


def _links(graph: Graph, uses: Iterable[Use], layouts: DesiredLayouts) -> Iterator[_Link]:
    indifferent = _indifferent(graph)
    for chain, reader in uses:
        ends = chain.source, reader
        source, agnostic_reader = (node if node and is_layout_agnostic(node) else None for node in ends)
        if not (source or agnostic_reader) or reader in indifferent or _is_one_row(chain.source):
            continue
        size = chain.source.type.nbytes
        cost = Cost(strided=size) if any(node and layouts.is_flexible(node) for node in ends) else Cost(copied=size)
        pieces = chain.view.pieces(chain.source.type.shape)
        yield _Link(chain, source, agnostic_reader, pieces or [], cost)


def _is_one_row(node: Node) -> bool:
    """A dense layer on one row takes and gives its values in any order, by reordering its weights."""
    return is_dense(node.op) and node.type.count == node.type.shape[-1]


def _indifferent(graph: Graph) -> set[Node]:
    """The operators to which the order of their operand is all the same."""
    found: set[Node] = set()
    for node in reversed(graph.nodes):
        is_row = node.type.shape[-1:] == (node.type.count,) and not graph.is_result(node)
        hands_on = isinstance(node.op, Elementwise | Reshape) and sum(n.constant is None for n in node.inputs) == 1
        if _is_one_row(node) or (is_row and hands_on and found.issuperset(graph.users[node])):
            found.add(node)
    return found


def _choose(graph: Graph, links: Sequence[_Link]) -> dict[Node, Shape]:
    """The transpose of each layout-agnostic operator that changes."""
    labels: Partition[Axis] = Partition()
    preferences = [(axes, link.cost) for link in links for axes in _preferences(link, labels)]
    costs: dict[tuple[Axis, ...], list[Cost]] = defaultdict(list)
    for axes, cost in preferences:
        costs[tuple(map(labels.leader, axes))].append(cost)
    order = _Precedence()
    for preference in sorted(costs, key=lambda preference: _total(costs[preference]), reverse=True):
        order.grant(preference)

    perms = {node: nearest_exact(node, order.arrange(node, labels)) for node in filter(is_layout_agnostic, graph.nodes)}
    perms = {node: perm for node, perm in perms.items() if perm != tuple(sorted(perm))}

    # Preferences only approximate the cost, so each region must show that it gains.
    regions: Partition[Node | None] = Partition(
        (link.source, link.reader) for link in links if link.source and link.reader
    )
    by_region = defaultdict(list)
    for link in links:
        by_region[regions.leader(link.source or link.reader)].append(link)
    gains = {leader for leader, its in by_region.items() if _cost(its, perms) < _cost(its, {})}
    return {node: perm for node, perm in perms.items() if regions.leader(node) in gains}


def _preferences(link: _Link, labels: Partition[Axis]) -> Iterator[list[Axis]]:
    """The orders of axes that make the link free. Between two agnostic operators it also joins their labels."""
    blocks = [link.pieces]
    if link.source and link.reader:
        # A reshape may merge or split axes. They then move as a block, under the label of the outermost.
        sharing = Partition(((True, piece.source_axis), (False, piece.axis)) for piece in link.pieces)
        by_leader = defaultdict(list)
        for piece in link.pieces:
            by_leader[sharing.leader((False, piece.axis))].append(piece)
        blocks = list(by_leader.values())
    for block in blocks:
        as_stored = sorted(block, reverse=True)
        source = [(link.source, piece.source_axis) for piece in block] if link.source else []
        reader = [(link.reader, piece.axis) for piece in as_stored] if link.reader else []
        if source and reader:
            labels.join(source[0], reader[0])
        yield from (list(dict.fromkeys(axes)) for axes in (source, reader) if len(axes) > 1)


class _Precedence:
    """Which labels lie outside which."""

    def __init__(self) -> None:
        self._pairs: set[tuple[Axis, Axis]] = set()

    def grant(self, preference: Sequence[Axis]) -> None:
        pairs = [(outer, inner) for outer, inner in combinations(preference, 2) if outer != inner]
        if not any((inner, outer) in self._pairs for outer, inner in pairs):
            self._pairs.update(pairs)

    def arrange(self, node: Node, labels: Partition[Axis]) -> Shape:
        """Axes of size 1 stay in place. What was still open is settled, so that later operators agree."""
        shapes = [tensor.type.shape for tensor in (node, *node.inputs)]
        label = {a: labels.leader((node, a)) for a in range(node.type.rank) if any(shape[a] > 1 for shape in shapes)}
        waiting, arranged = list(label), []
        while waiting:
            ready = (a for a in waiting if not any((label[b], label[a]) in self._pairs for b in waiting))
            arranged.append(next(ready, waiting[0]))
            waiting.remove(arranged[-1])
        self.grant([label[axis] for axis in arranged])
        return tuple(arranged.pop(0) if axis in label else axis for axis in range(node.type.rank))


def _total(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(sum, zip(*costs, strict=True)))


def _cost(links: Iterable[_Link], perms: Mapping[Node, Shape]) -> Cost:
    """Readers that want one source in one order share a copy."""

    def place(node: Node | None, axis: int) -> int:
        return perms[node].index(axis) if node and node in perms else axis

    moves = {}
    for link in links:
        stored = sorted(link.pieces, key=lambda piece: (place(link.source, piece.source_axis), -piece.stride))
        read = sorted(link.pieces, key=lambda piece: place(link.reader, piece.axis))
        # Without pieces, only the orders that the two sides have now are known to fit.
        transposed = link.source in perms or link.reader in perms
        if stored != read or (not link.pieces and transposed):
            moves[link.chain.source, tuple(piece.stride for piece in read), link.cost] = link.cost
    return _total(moves.values())
