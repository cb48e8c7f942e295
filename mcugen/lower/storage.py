"""Gives the ports and states of a graph their places, and orders the steps round them."""

from dataclasses import dataclass

from mcugen.ir import Array, Graph, Node, State, all_nodes
from mcugen.lower.program import Address, Space
from mcugen.lower.sharing import WORD, Home, Schedule, Sharing, Tensors
from mcugen.ops.movement import Concat, first_row, joins_on_words
from mcugen.ops.ring import RingAdvance, RingRead, RingWrite


@dataclass(frozen=True)
class Storage:
    schedule: Schedule  # with the copies that ports, states and regions need
    places: dict[Node, tuple[Home, int]]  # each tensor's home, and its offset there in bytes
    outputs: tuple[Node, ...]  # what each output port holds
    constants: tuple[Array, ...]
    states: tuple[Address, ...]
    state_size: int
    alignment: int
    results: dict[Node, tuple[Node, ...]]  # the tensors of each record, unread ones too

    def written(self, node: Node) -> tuple[Node, ...]:
        return self.results.get(node, (node,))


def assign_storage(graph: Graph, external_ports: bool) -> Storage:
    return _Assigner(graph, external_ports).run()


class _Assigner(Sharing):
    def __init__(self, graph: Graph, external_ports: bool) -> None:
        super().__init__(graph, Tensors())
        self.external_ports = external_ports
        self.shifts: list[Node] = []  # the steps that move a history down in its state, before any other
        parts = (part for node, _ in all_nodes(graph) for part in node.type.parts)
        self.alignment = max([WORD, *(part.dtype.itemsize for part in parts)])

    def run(self) -> Storage:
        graph = self.graph
        states, state_size = [], 0
        for state in graph.states:
            states.append(Address(Space.STATE, state_size))
            self.inside[state.current] = states[-1], 0
            state_size += -(-state.current.type.nbytes // self.alignment) * self.alignment
        if self.external_ports:
            self.inside |= {port.node: (Address(Space.INPUT, 0, i), 0) for i, port in enumerate(graph.inputs)}
        shifting = {state.next: (kept, state.current) for state in graph.states if (kept := self._kept_rows(state))}
        for node in graph.nodes:
            if node in shifting:
                self._join_in_state(node, *shifting[node])
            else:
                self.add(node)
        outputs = tuple(self._bind_output(index, port.node) for index, port in enumerate(graph.outputs))
        self._hasten_state_work(outputs)
        self._turn_rings()
        self._commit(list(zip(graph.states, states, strict=True)))
        self.order[:0] = self.shifts
        schedule, constants = self.schedule(), tuple(self.tensors.constants)
        tensors = (*graph.nodes, *self.inside, *(tensor for _, tensor in schedule.uses(self.results)))
        places = {node: self.place(node) for node in tensors}
        return Storage(schedule, places, outputs, constants, tuple(states), state_size, self.alignment, self.results)

    def _homes_written(self, node: Node) -> list[Home]:
        return [self.home(result) for result in self.results.get(node, (node,))]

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
            block = self.own_block(part) or self.copy(part)
            self.inside[block] = join, offset
            offset += part.type.nbytes
            if part is kept:
                self.order.remove(block)
                self.shifts.append(block)

    def _bind_output(self, index: int, node: Node) -> Node:
        if not self.external_ports:
            return node if isinstance(self.home(node), Node) else self.copy(node)
        block = self.own_block(node)
        if block is None:
            block = node = self.copy(node)
        self.inside[block] = Address(Space.OUTPUT, 0, index), 0
        return node

    def _hasten_state_work(self, outputs: tuple[Node, ...]) -> None:
        """The steps that serve only later runs come last in the graph. Run early, they let their inputs die."""
        needed = {*outputs, *self.graph.unused}
        for node in reversed((*self.graph.nodes, *outputs)):
            if node in needed:
                needed.update(node.inputs, self.copies_for.get(node, ()))
        times: dict[Node, int] = {}
        written: dict[Home, int] = {}
        for time, node in enumerate(self.order):
            if node not in needed:
                time = max((written.get(self.home(source), -1) for source in node.inputs), default=-1)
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
        sources = [self.copy(node) if self._in_state(node) else node for node, _ in changed]
        last_use: dict[Home, int] = {}
        for time, node in enumerate(self.order):
            homes = (self.home(source) for source in node.inputs if self._in_state(source))
            last_use |= dict.fromkeys((*self._homes_written(node), *homes), time)
        times = {node: float(time) for time, node in enumerate(self.order)}
        for source, (_, address) in zip(sources, changed, strict=True):
            commit = self.copy(source)
            self.inside[commit] = address, 0
            times[commit] = max(last_use.get(address, -1), last_use.get(self.home(source), -1)) + 0.5
        self.order.sort(key=times.__getitem__)

    def _is_in_place(self, state: State) -> bool:
        return self.place(state.next) == self.place(state.current)

    def _in_state(self, node: Node) -> bool:
        home, _ = self.place(node)
        return isinstance(home, Address) and home.space is Space.STATE
