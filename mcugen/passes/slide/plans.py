"""For a choice of the tensors that keep a history: which rows each node computes, and roughly what that costs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mcugen.ir import Array, Node
from mcugen.ops.movement import Concat, Pad, Reshape, Slice, Take, Transpose
from mcugen.ops.window import reads_image
from mcugen.passes.slide.rules import Piece, Rows
from mcugen.passes.slide.tracks import Track, Tracks

RowSet: TypeAlias = int  # one bit for each row, which is quick to join and to hash

# Work is counted in multiply-accumulates. These figures only shortlist the plans that are then lowered.
_RESULT_WORK, _COPIED_BYTE_WORK, _STEP_WORK = 8, 0.5, 100


@dataclass(frozen=True, eq=False)
class History:
    """A queue to which each run adds the rows `pushed`. Row `recalled[i]` lies at `places[i]`; 0 is the oldest."""

    length: int
    pushed: Rows
    recalled: Rows
    places: Array


@dataclass(frozen=True, eq=False)
class Task:
    """How a node supplies the rows that are asked of it."""

    rows: Rows
    pieces: tuple[Piece, ...]
    history: History | None
    asks: tuple[tuple[Node, RowSet], ...]
    work: float
    macs: int
    state_size: int
    size: int  # of the rows that it supplies


@dataclass(frozen=True, eq=False)
class Plan:
    tasks: Mapping[Node, Task]
    keepers: frozenset[Node]  # the nodes with a history, but for the input, which has no choice
    work: float
    macs: int
    state_size: int
    ram: int  # roughly


class Planner:
    def __init__(self, tracks: Tracks) -> None:
        self.tracks = tracks
        self._tasks: dict[tuple[Node, RowSet, bool], Task] = {}
        graph = tracks.graph
        rest = [node for node in graph.nodes if node not in tracks.of and node not in tracks.fixed]
        wholes = (*graph.results, *(source for node in rest for source in node.inputs))
        self._wholes = {node: (1 << len(tracks.of[node].repeats)) - 1 for node in wholes if node in tracks.of}
        self._work, self._macs = sum(map(_work, rest)), sum(node.macs for node in rest)
        self._size = max((node.type.nbytes for node in rest), default=0)

    def plan(self, keepers: frozenset[Node]) -> Plan:
        """Goes from the outputs back to the input, and asks each node only for the rows that are read."""
        asked = defaultdict(int, self._wholes)
        tasks = {}
        for node in reversed(self.tracks.of):
            if asked[node] or node is self.tracks.window:
                key = node, asked[node], node in keepers
                tasks[node] = task = self._tasks.get(key) or self._tasks.setdefault(key, self._task(*key))
                for source, rows in task.asks:
                    asked[source] |= rows
        state_size = sum(task.state_size for task in tasks.values())
        return Plan(
            tasks,
            frozenset(node for node, task in tasks.items() if task.history and node in keepers),
            self._work + sum(task.work for task in tasks.values()),
            self._macs + sum(task.macs for task in tasks.values()),
            state_size,
            state_size + max(self._size, *(task.size for task in tasks.values())),
        )

    def fullest(self) -> Plan:
        """The plan that computes nothing twice."""
        return self.plan(frozenset(node for node in self.tracks.of if node.inputs and not _is_view(node)))

    def frontier(self) -> list[Plan]:
        """The plans that no other beats in both work and RAM, from the fastest to the smallest."""
        found = [plan := self.fullest()]
        order = [node for node in self.tracks.of if node in plan.keepers]
        found += (self.plan(frozenset(order[:count])) for count in range(len(order)))
        while plan.keepers:
            found.append(plan := self._next_smaller(plan))
        frontier: list[Plan] = []
        for plan in sorted(found, key=lambda plan: (plan.work, plan.ram)):
            if not frontier or plan.ram < frontier[-1].ram:
                frontier.append(plan)
        return frontier

    def _next_smaller(self, plan: Plan) -> Plan:
        """Drops the history that saves the least work for its bytes, or moves it to a smaller tensor before it."""
        keepers = [node for node in plan.tasks if node in plan.keepers]
        dropped = [self.plan(plan.keepers - {node}) for node in keepers]
        moved = [self.plan(plan.keepers - {node} | set(self._sources(node))) for node in keepers]
        if smaller := [other for other in dropped + moved if other.state_size < plan.state_size]:
            return min(smaller, key=lambda other: (other.work - plan.work) / (plan.state_size - other.state_size))
        return min(dropped, key=lambda other: other.work)

    def _sources(self, node: Node) -> Iterator[Node]:
        for source in node.inputs:
            while _is_view(source):
                (source,) = source.inputs
            if source.inputs and source in self.tracks.of:
                yield source

    def _task(self, node: Node, asked: RowSet, keeps: bool) -> Task:
        track, rows = self.tracks.of[node], _rows(asked)
        length = len(track.repeats)
        if track.rule is None:
            origins = track.births[rows]
        elif keeps:  # of the rows that hold one value in turn, the first that is asked for computes it
            first = np.zeros(length, rows.dtype)
            np.maximum.at(first, track.births[rows], rows)
            origins = first[track.births[rows]]
        else:
            origins = rows
        history = _history(track, rows, origins)
        pieces = tuple(track.rule.pieces(np.unique(origins))) if track.rule else ()
        computed = [piece for piece in pieces if not piece.is_constant]
        reads = (read for piece in computed for read in piece.reads)
        asks = tuple((x, _row_set(its)) for x, its in reads if its is not None and x in self.tracks.of)
        count, row_size = sum(len(piece.rows) for piece in computed), node.type.nbytes // length
        work = _work(node) * count / length + _STEP_WORK * len(computed) * (not _is_view(node))
        if history:
            work += 3 * _STEP_WORK + _COPIED_BYTE_WORK * row_size * (len(rows) + len(history.pushed))
        state_size = history.length * row_size if history else 0
        return Task(rows, pieces, history, asks, work, node.macs * count // length, state_size, len(rows) * row_size)


def _history(track: Track, rows: Rows, origins: Array) -> History | None:
    """`origins` has the row at which each of the rows was computed."""
    old = origins > rows
    if not old.any():
        return None
    pushed, slots = np.unique(origins[old], return_inverse=True)
    ages = (origins - rows)[old] // track.shift * track.phases
    distances = ages * len(pushed) - slots
    length = int(distances.max())
    return History(length, pushed, rows[old], length - distances)


def _is_view(node: Node) -> bool:
    return isinstance(node.op, Reshape)


def _work(node: Node) -> float:
    if _is_view(node) or not node.inputs:
        return 0
    if isinstance(node.op, Concat | Pad | Slice | Take | Transpose):
        return _COPIED_BYTE_WORK * node.type.nbytes
    taps = node.type.count * node.op.window.taps if reads_image(node.op) else node.inputs[0].type.count
    return max(node.macs, taps) + _RESULT_WORK * node.type.count


def _row_set(rows: Rows) -> RowSet:
    return int.from_bytes(np.packbits(np.bincount(rows) > 0, bitorder="little").tobytes(), "little")


def _rows(row_set: RowSet) -> Rows:
    packed = np.frombuffer(row_set.to_bytes(row_set.bit_length() // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))
