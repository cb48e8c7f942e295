"""Decides which nodes need a step, and which tensors share their bytes."""

from dataclasses import dataclass
from typing import TypeAlias

from mcugen.ir import Array, Graph, Input, Node, Result, State, row_major_strides
from mcugen.kernels.loops import Nest
from mcugen.lower.program import Address, Space
from mcugen.ops.movement import Concat, Reshape, Slice, Transpose, first_row, joins_on_words
from mcugen.ops.ring import RingAdvance, RingRead, RingWrite

WORD = 4

# A block of the arena, named by the node that fills it, or a place outside the arena.
Home: TypeAlias = Node | Address


@dataclass(frozen=True)
class Storage:
    order: tuple[Node, ...]  # the nodes that need a step, with the copies that ports and states need
    places: dict[Node, tuple[Home, int]]  # each tensor's home, and its offset there in bytes
    outputs: tuple[Node, ...]  # what each output port holds
    constants: tuple[Array, ...]
    states: tuple[Address, ...]
    state_size: int
    alignment: int
    results: dict[Node, tuple[Node, ...]]  # the tensors of each record, unread ones too

    def written(self, node: Node) -> tuple[Node, ...]:
        return self.results.get(node, (node,))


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


def assign_storage(graph: Graph, external_ports: bool) -> Storage:
    return _Assigner(graph, external_ports).run()


class _Assigner:
    def __init__(self, graph: Graph, external_ports: bool) -> None:
        self.graph, self.external_ports = graph, external_ports
        self.order: list[Node] = []
        self.inside: dict[Node, tuple[Home, int]] = {}  # the tensors that lie in another, or outside the arena
        self.shifts: list[Node] = []  # the steps that move a history down in its state, before any other
        self.computed: set[Node] = set()
        self.results: dict[Node, tuple[Node, ...]] = {}
        self.alignment = max([WORD, *(part.dtype.itemsize for node in graph.nodes for part in node.type.parts)])

    def run(self) -> Storage:
        graph = self.graph
        states, state_size = [], 0
        for state in graph.states:
            states.append(Address(Space.STATE, state_size))
            self.inside[state.current] = states[-1], 0
            state_size += -(-state.current.type.nbytes // self.alignment) * self.alignment
        if self.external_ports:
            self.inside |= {port.node: (Address(Space.INPUT, 0, i), 0) for i, port in enumerate(graph.inputs)}
        constants: list[Array] = []
        shifting = {state.next: (kept, state.current) for state in graph.states if (kept := self._kept_rows(state))}
        for node in graph.nodes:
            if node.constant is not None:
                self.inside[node] = Address(Space.CONSTANT, 0, len(constants)), 0
                constants.append(node.constant)
            elif (offset := view_offset(node)) is not None:
                home, start = self.place(node.inputs[0])
                self.inside[node] = home, start + offset
            elif node in shifting:
                self._join_in_state(node, *shifting[node])
            elif isinstance(node.op, Result):
                self.inside[node] = self.results[node.inputs[0]][node.op.index], 0
            elif not isinstance(node.op, Input) and not self._join_in_place(node):
                self._compute(node)
        outputs = tuple(self._bind_output(index, port.node) for index, port in enumerate(graph.outputs))
        self._hasten_state_work(outputs)
        self._turn_rings()
        self._commit(list(zip(graph.states, states, strict=True)))
        self.order[:0] = self.shifts
        places = {node: self.place(node) for node in (*graph.nodes, *self.order, *self.computed)}
        return Storage(
            tuple(self.order),
            places,
            outputs,
            tuple(constants),
            tuple(states),
            state_size,
            self.alignment,
            self.results,
        )

    def place(self, node: Node) -> tuple[Home, int]:
        home: Home = node
        offset = 0
        while isinstance(home, Node) and home in self.inside:
            home, start = self.inside[home]
            offset += start
        return home, offset

    def _compute(self, node: Node) -> Node:
        self.order.append(node)
        if node.type.is_record:
            self.results[node] = node.results
            self.inside[node] = self.results[node][0], 0
        self.computed.update(self.results.get(node, (node,)))
        return node

    def _homes_written(self, node: Node) -> list[Home]:
        return [self.place(result)[0] for result in self.results.get(node, (node,))]

    def _copy(self, node: Node) -> Node:
        return self._compute(node.derive(Slice.whole(node.type.shape), node))

    def _own_block(self, node: Node) -> Node | None:
        """The block that the node fills, if a step writes it and it can still move."""
        home, _ = self.place(node)
        return (
            home if isinstance(home, Node) and home in self.computed and home.type.nbytes == node.type.nbytes else None
        )

    def _join_in_place(self, node: Node) -> bool:
        """Let the producers of a concatenation write straight into it, if all of them can."""
        if not joins_on_words(node):
            return False
        blocks = [block for block in map(self._own_block, node.inputs) if block]
        if len(set(blocks)) < len(node.inputs):
            return False
        offset = 0
        for block in blocks:
            self.inside[block] = node, offset
            offset += block.type.nbytes
        self.computed.add(node)
        return True

    def _kept_rows(self, state: State) -> Node | None:
        """The rows of a state that only move down to become a part of its next value, if nothing else reads it."""
        graph, join = self.graph, state.next
        if not graph.has_one_use(state.current) or not isinstance(join.op, Concat) or not joins_on_words(join):
            return None
        (kept,), axis = graph.users[state.current], join.op.axis
        if not graph.has_one_use(kept) or kept not in join.inputs or (start := first_row(kept, axis)) is None:
            return None
        return kept if start >= sum(x.type.shape[axis] for x in join.inputs[: join.inputs.index(kept)]) else None

    def _join_in_state(self, join: Node, kept: Node, current: Node) -> None:
        """The kept rows move first. The other parts are then written round them, by their producers if possible."""
        self.inside[join] = self.inside[current]
        offset = 0
        for part in join.inputs:
            block = self._own_block(part) or self._copy(part)
            self.inside[block] = join, offset
            offset += part.type.nbytes
            if part is kept:
                self.order.remove(block)
                self.shifts.append(block)

    def _bind_output(self, index: int, node: Node) -> Node:
        if not self.external_ports:
            return node if isinstance(self.place(node)[0], Node) else self._copy(node)
        block = self._own_block(node)
        if block is None:
            block = node = self._copy(node)
        self.inside[block] = Address(Space.OUTPUT, 0, index), 0
        return node

    def _hasten_state_work(self, outputs: tuple[Node, ...]) -> None:
        """The steps that serve only later runs come last in the graph. Run early, they let their inputs die."""
        needed = {*outputs, *self.graph.unused}
        for node in reversed((*self.graph.nodes, *outputs)):
            if node in needed:
                needed.update(node.inputs)
        times: dict[Node, int] = {}
        written: dict[Home, int] = {}
        for time, node in enumerate(self.order):
            if node not in needed:
                time = max((written.get(self.place(source)[0], -1) for source in node.inputs), default=-1)
            times[node] = time
            written |= {home: max(time, written.get(home, -1)) for home in self._homes_written(node)}
        self.order.sort(key=times.__getitem__)

    def _turn_rings(self) -> None:
        """A ring is written in place after its last read, and its position advances after that."""
        graph = self.graph
        for kind in RingWrite, RingAdvance:
            for state in graph.states:
                old, update = state.current, state.next
                if not isinstance(update.op, kind) or update.inputs[0] is not old or graph.is_result(old):
                    continue
                if graph.users[update] or graph.results.count(update) > 1:
                    continue
                if all(isinstance(reader.op, RingRead | RingWrite | RingAdvance) for reader in graph.users[old]):
                    last = max(map(self.order.index, graph.users[old]))
                    self.order.remove(update)
                    self.order.insert(last, update)
                    self.inside[update] = self.inside[old]

    def _commit(self, states: list[tuple[State, Address]]) -> None:
        """Copy each state's next value into place, as soon as it exists and the old one has been read."""
        changed = [(state.next, address) for state, address in states if not self._is_in_place(state)]
        # A next value that is a view of some state's old one must leave the state first.
        sources = [self._copy(node) if self._in_state(node) else node for node, _ in changed]
        last_use: dict[Home, int] = {}
        for time, node in enumerate(self.order):
            homes = (self.place(source)[0] for source in node.inputs if self._in_state(source))
            last_use |= dict.fromkeys((*self._homes_written(node), *homes), time)
        times = {node: float(time) for time, node in enumerate(self.order)}
        for source, (_, address) in zip(sources, changed, strict=True):
            commit = self._copy(source)
            self.inside[commit] = address, 0
            times[commit] = max(last_use.get(address, -1), last_use.get(self.place(source)[0], -1)) + 0.5
        self.order.sort(key=times.__getitem__)

    def _is_in_place(self, state: State) -> bool:
        return self.place(state.next) == self.place(state.current)

    def _in_state(self, node: Node) -> bool:
        home, _ = self.place(node)
        return isinstance(home, Address) and home.space is Space.STATE
