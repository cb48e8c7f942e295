"""Decides which nodes of a graph or a region need a step, and which of its tensors share their bytes.

A loop carries each value in one slot. The first value gets there without a copy if nothing else reads it, and so does
the next one if the body has finished with the last. Each branch writes its results straight into those of its node.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from mcugen.ir import Array, Branch, Graph, Input, Loop, Node, Result, row_major_strides
from mcugen.kernels.loops import Nest
from mcugen.lower.program import Address, Flow, Space
from mcugen.ops.movement import Reshape, Slice, Transpose, joins_on_words
from mcugen.ops.rows import WriteRows

WORD = 4

# A block of the arena, named by the node that fills it, or a place outside the arena.
Home: TypeAlias = Node | Address


def view_offset(node: Node) -> int | None:
    """Where the node starts in its input, if it is an aligned run of that input's bytes."""
    op = node.op
    if isinstance(op, Reshape):
        return 0
    if not isinstance(op, Slice | Transpose):
        return None
    strides = row_major_strides(node.inputs[0].type.shape)
    if isinstance(op, Transpose):
        start, steps = 0, tuple(strides[axis] for axis in op.perm)
    else:
        start = sum(index * stride for index, stride in zip(op.start, strides, strict=True))
        steps = tuple(step * stride for step, stride in zip(op.step, strides, strict=True))
    offset = start * node.type.dtype.itemsize
    is_run = [loop.strides for loop in Nest.over(node.type.shape, [steps]).loops] in ([], [(1,)])
    return offset if is_run and offset % WORD == 0 else None


@dataclass
class Tensors:
    """What a graph and all its regions have in common."""

    inside: dict[Node, tuple[Home, int]] = field(default_factory=dict)  # those in another, or outside the arena
    results: dict[Node, tuple[Node, ...]] = field(default_factory=dict)  # of each record, unread ones too
    constants: list[Array] = field(default_factory=list)


@dataclass
class Schedule:
    """The nodes that need a step, in the order of the code: each region's once."""

    nodes: list[Node] = field(default_factory=list)
    flows: list[Flow[Node]] = field(default_factory=list)  # outer ones first

    def extend(self, other: "Schedule") -> range:
        start = len(self.nodes)
        self.nodes += other.nodes
        for flow in other.flows:
            self.flows.append(
                replace(flow, regions=tuple(range(r.start + start, r.stop + start) for r in flow.regions))
            )
        return range(start, len(self.nodes))

    def uses(self, results: dict[Node, tuple[Node, ...]]) -> Iterator[tuple[int, Node]]:
        """Each tensor that is read or written, with the time. A flag counts as read by the step that it leads to."""
        for time, node in enumerate(self.nodes):
            yield from ((time, tensor) for tensor in (*node.inputs, *results.get(node, (node,))))
        yield from ((flow.decided.start, flow.flag) for flow in self.flows if flow.flag)


class Sharing:
    def __init__(self, graph: Graph, tensors: Tensors) -> None:
        self.graph, self.tensors = graph, tensors
        self.inside, self.results = tensors.inside, tensors.results
        self.order: list[Node] = []  # a loop or a branch is one entry
        self.computed: set[Node] = set()
        self.copies_for: dict[Node, list[Node]] = {}  # those that a node then overwrites
        self._owners: set[Node] = set()  # the tensors that lie in no other tensor that is alive
        self._schedules: dict[Node, Schedule] = {}

    def add(self, node: Node) -> None:
        op = node.op
        if node.constant is not None:
            self.inside[node] = Address(Space.CONSTANT, 0, len(self.tensors.constants)), 0
            self.tensors.constants.append(node.constant)
        elif (offset := view_offset(node)) is not None:
            self.inside[node] = node.inputs[0], offset
        elif isinstance(op, Result):
            self.inside[node] = self.results[node.inputs[0]][op.index], 0
            if sum(reader.op.key == op.key for reader in self.graph.users[node.inputs[0]]) == 1:
                self._owners.add(node)
        elif isinstance(op, Loop):
            self._add_loop(node, op)
        elif isinstance(op, Branch):
            self._add_branch(node, op)
        elif isinstance(op, WriteRows):
            (slot,) = self._slots(node, 1)
            self.inside[self.compute(node)] = slot, 0
        elif not isinstance(op, Input) and not self._join_in_place(node):
            self.compute(node)

    def schedule(self) -> Schedule:
        whole = Schedule()
        for node in self.order:
            whole.extend(self._schedules.get(node) or Schedule([node]))
        return whole

    def place(self, node: Node) -> tuple[Home, int]:
        home: Home = node
        offset = 0
        while isinstance(home, Node) and home in self.inside:
            home, start = self.inside[home]
            offset += start
        return home, offset

    def home(self, node: Node) -> Home:
        return self.place(node)[0]

    def compute(self, node: Node) -> Node:
        self.order.append(node)
        self._owners.add(node)
        if node.type.is_record:
            self.results[node] = node.results
            self.inside[node] = self.results[node][0], 0
        self.computed.update(self.results.get(node, (node,)))
        return node

    def copy(self, node: Node) -> Node:
        return self.compute(node.derive(Slice.whole(node.type.shape), node))

    def own_block(self, node: Node) -> Node | None:
        """The block that the node fills, if a step of this region writes it and it can still move."""
        home = self.home(node)
        return (
            home if isinstance(home, Node) and home in self.computed and home.type.nbytes == node.type.nbytes else None
        )

    def _join_in_place(self, node: Node) -> bool:
        """Let the producers of a concatenation write straight into it, if all of them can."""
        if not joins_on_words(node):
            return False
        blocks = [block for block in map(self.own_block, node.inputs) if block]
        if len(set(blocks)) < len(node.inputs):
            return False
        offset = 0
        for block in blocks:
            self.inside[block] = node, offset
            offset += block.type.nbytes
        self.computed.add(node)
        return True

    def _slots(self, node: Node, count: int) -> list[Node]:
        """Tensors with the values of the node's first operands, which it may overwrite."""
        slots = [operand if self._is_unshared(operand) else self.copy(operand) for operand in node.inputs[:count]]
        self.copies_for[node] = [slot for slot in slots if slot not in node.inputs]
        return slots

    def _is_unshared(self, node: Node) -> bool:
        """Whether only one operand ever reads the tensor's bytes."""
        while self.graph.has_one_use(node) and view_offset(node) is not None:
            node = node.inputs[0]
        return self.graph.has_one_use(node) and node in self._owners

    def _region(self, graph: Graph, operands: Sequence[Node], slots: int = 0) -> "Sharing":
        """The region may overwrite its first `slots` operands."""
        inner = Sharing(graph, self.tensors)
        for port, operand in zip(graph.inputs, operands, strict=True):
            assert port.node not in self.inside, "a region belongs to one node"
            self.inside[port.node] = operand, 0
        inner._owners.update(port.node for port in graph.inputs[:slots])
        for node in graph.nodes:
            inner.add(node)
        return inner

    def _add_branch(self, node: Node, op: Branch) -> None:
        self.compute(node)
        sides = [self._region(graph, node.inputs[1:]) for graph in op.regions]
        for side in sides:
            for port, result in zip(side.graph.outputs, self.results[node], strict=True):
                self.inside[side.own_block(port.node) or side.copy(port.node)] = result, 0
        self._nest(node, sides, node.inputs[0])

    def _add_loop(self, node: Node, op: Loop) -> None:
        slots = self._slots(node, len(op.body.outputs))
        self.compute(node)
        self.inside |= {result: (slot, 0) for result, slot in zip(self.results[node], slots, strict=True)}
        operands = [*slots, *node.inputs[len(slots) :]]
        conditions = [self._region(graph, operands) for graph in op.regions[:-1]]
        body = self._region(op.body, operands, len(slots))
        body._carry(slots)
        if not body.order:  # lifetimes need a time inside the loop
            body.copy(op.body.inputs[0].node)
        self._nest(node, [*conditions, body], op.regions[0].outputs[0].node if conditions else None)

    def _carry(self, slots: Sequence[Node]) -> None:
        """Puts this body's results in their slots, as if all at once."""
        pairs = zip((port.node for port in self.graph.outputs), slots, strict=True)
        moves = [(value, slot) for value, slot in pairs if self.place(value) != self.place(slot)]
        first: dict[Home, int] = {}
        last: dict[Home, int] = {}
        schedule = self.schedule()
        for time, tensor in (*schedule.uses(self.results), *((len(schedule.nodes), value) for value, _ in moves)):
            home = self.home(tensor)
            first[home], last[home] = min(time, first.get(home, time)), max(time, last.get(home, time))
        copies = []
        for value, slot in moves:
            if (block := self.own_block(value)) and first[block] > last.get(self.home(slot), -1):
                self.inside[block] = slot, 0
            else:
                copies.append((value, slot))
        overwritten = {self.home(slot) for _, slot in copies}
        saved = [self.copy(value) if self.home(value) in overwritten else value for value, _ in copies]
        for value, (_, slot) in zip(saved, copies, strict=True):
            self.inside[self.copy(value)] = slot, 0

    def _nest(self, node: Node, regions: Sequence["Sharing"], flag: Node | None) -> None:
        schedule = self._schedules[node] = Schedule()
        layers = tuple(schedule.extend(inner.schedule()) for inner in regions)
        schedule.flows.insert(0, Flow(node, layers, flag))
