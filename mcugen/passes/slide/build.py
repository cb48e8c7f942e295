"""Writes the graph that carries a plan out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mcugen.ir import Array, Const, Graph, Holding, Input, Node, State, TensorType, put, with_ends
from mcugen.ops.movement import MOST_PARTS, Concat, Pad, Reshape, Slice, Take, keeps_everything
from mcugen.ops.rows import with_rows
from mcugen.passes.slide.plans import History, Plan, Task
from mcugen.passes.slide.rules import Piece, Rows
from mcugen.passes.slide.tracks import Tracks


def build_graph(tracks: Tracks, plan: Plan, at_rest: Mapping[Node, Array]) -> Graph:
    """`at_rest` has each node's value on the window that a reset leaves."""
    return _Builder(tracks, at_rest).run(plan)


class _Supply:
    """The rows of one node, as they lie in its pieces and its history."""

    def __init__(self, node: Node, axis: int) -> None:
        self.node, self.axis = node, axis
        self._holders: list[Node] = []
        self._holder_of, self._place_of = np.full((2, node.type.shape[axis]), -1)
        self._gathered: dict[bytes, Node] = {}

    def add(self, holder: Node, rows: Rows, places: Array | None = None) -> None:
        """A row that it has already stays where it is."""
        new = self._holder_of[rows] < 0
        self._holder_of[rows[new]] = len(self._holders)
        self._place_of[rows[new]] = np.flatnonzero(new) if places is None else places[new]
        self._holders.append(holder)

    def merge(self, rows: Rows) -> Node:
        """Gathers these rows into the tensor from which they are taken from now on."""
        merged = self.gather(rows)
        self._holder_of[rows] = -1
        self.add(merged, rows)
        return merged

    def gather(self, rows: Rows) -> Node:
        """One tensor of these rows."""
        if rows.tobytes() not in self._gathered:
            self._gathered[rows.tobytes()] = self._gather(self._holder_of[rows], self._place_of[rows])
        return self._gathered[rows.tobytes()]

    def _gather(self, holders: Array, places: Array) -> Node:
        assert holders.min() >= 0
        runs = np.split(np.arange(len(holders)), np.flatnonzero(np.diff(holders)) + 1)
        if len(runs) <= MOST_PARTS:
            return self.join([self.pick(self._holders[holders[run[0]]], places[run]) for run in runs])
        parts = [self.pick(self._holders[each], places[holders == each]) for each in np.unique(holders)]
        return self.pick(self.join(parts), np.argsort(np.argsort(holders, kind="stable")))

    def pick(self, holder: Node, places: Array) -> Node:
        shape, axis = holder.type.shape, self.axis
        step, *others = np.unique(np.diff(places)).tolist() or [1]
        op: Slice | Take = Take(axis, tuple(places.tolist()))
        if not others:
            whole = Slice.whole(put(shape, axis, len(places)))
            op = Slice(put(whole.start, axis, int(places[0])), put(whole.step, axis, step), whole.shape)
        return holder if keeps_everything(op, shape) else self.node.derive(op, holder)

    def join(self, parts: Sequence[Node]) -> Node:
        if len(parts) > MOST_PARTS:
            return self.join([self.join(parts[:MOST_PARTS]), *parts[MOST_PARTS:]])
        return parts[0] if len(parts) == 1 else self.node.derive(Concat(self.axis), *parts)


class _Builder:
    def __init__(self, tracks: Tracks, at_rest: Mapping[Node, Array]) -> None:
        self.tracks, self.at_rest, self.graph = tracks, at_rest, tracks.graph
        self.supplies: dict[Node, _Supply] = {}
        self.untracked: dict[Node, Node] = {}
        self.states: list[State] = []
        self.holdings: dict[Node, tuple[Holding, ...]] = {}
        window, track = tracks.window, tracks.of[tracks.window]
        self.port = Node(Input(with_rows(window.type, track.axis, track.shift)))

    def run(self, plan: Plan) -> Graph:
        graph, window = self.graph, self.tracks.window
        for node in graph.nodes:
            if node in plan.tasks:
                self._supply(node, plan.tasks[node])
            elif node not in self.tracks.of:
                new = node.derive(node.op, *map(self._whole, node.inputs)) if node.inputs else node
                self.untracked[node] = new
                self.holdings[new] = graph.holdings.get(node, ())
        graph = with_ends(graph, lambda node: self.port if node is window else node, self._whole)
        return replace(graph, states=tuple(self.states), holdings=self.holdings)

    def _whole(self, node: Node) -> Node:
        if node in self.untracked:
            return self.untracked[node]
        return self.supplies[node].gather(np.arange(len(self.tracks.of[node].repeats)))

    def _supply(self, node: Node, task: Task) -> None:
        track = self.tracks.of[node]
        supply = self.supplies[node] = _Supply(node, track.axis)
        if track.rule:
            made = [(self._compute(node, piece, track.rule.source_axis), piece.rows) for piece in task.pieces]
        else:
            made = [(self.port, np.flatnonzero(~track.repeats))]
        for holder, rows in made:
            supply.add(holder, rows)
            held = (each.then(partial(np.take, indices=rows, axis=track.axis)) for each in self._held(node))
            self.holdings[holder] = (*self.holdings.get(holder, ()), *held)
        if task.history:
            self._keep(supply, task.history, task.rows)

    def _held(self, node: Node) -> tuple[Holding, ...]:
        return self.graph.holdings.get(node, ())

    def _compute(self, node: Node, piece: Piece, source_axis: int) -> Node:
        def operand(source: Node, rows: Rows | None) -> Node:
            if rows is None:
                return self._whole(source)
            if source in self.supplies:
                return self.supplies[source].gather(rows)
            return source.derive(Const(self.at_rest[source].take(rows, source_axis)))

        if piece.is_constant:
            return node.derive(Const(self.at_rest[node].take(piece.rows, self.tracks.of[node].axis)))
        operands = [operand(*read) for read in piece.reads]
        result = node.derive(piece.op, *operands)
        is_idle = isinstance(piece.op, Reshape | Pad) and result.type == operands[0].type
        return operands[0] if is_idle or keeps_everything(piece.op, operands[0].type.shape) else result

    def _keep(self, supply: _Supply, history: History, asked: Rows) -> None:
        node, count = supply.node, len(history.pushed)
        initial = self.at_rest[node].take(history.pushed[np.arange(-history.length, 0) % count], supply.axis)
        current = Node(Input(TensorType(initial.shape, initial.dtype)))
        supply.add(current, history.recalled, history.places)
        staying = np.concatenate([history.recalled, history.pushed])[count:]
        newest = np.searchsorted(asked, staying)
        is_all_read = np.array_equal(history.places, np.arange(history.length)) and np.isin(staying, asked).all()
        if history.length == count:
            following = supply.gather(history.pushed)
        elif is_all_read and np.all(np.diff(newest) == 1):
            # One join serves this run and the next, as in a streaming model.
            following = supply.pick(supply.merge(asked), newest)
        else:
            kept = supply.pick(current, np.arange(count, history.length))
            following = supply.join([kept, supply.gather(history.pushed)])
        name = f"history of {', '.join(map(str, node.origins)) or 'the input'}"
        self.states.append(State(name, current, following, initial))
