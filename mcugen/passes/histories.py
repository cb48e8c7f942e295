"""Cheaper ways to keep a history: a state that drops its oldest rows in each run, and takes new ones.

As models write it, a history is joined with the new rows in the arena, and the newest rows are copied back.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mcugen.ir import Array, Graph, Input, Node, State, rewrite
from mcugen.ops.movement import Concat, Slice, Take, first_row, joins_on_words, takes_whole_rows
from mcugen.ops.ring import POSITION, RingAdvance, RingRead, RingWrite
from mcugen.passes.pipeline import Pass, PassContext

# In bytes that could be copied instead: what a ring costs in steps and code, and each run of rows that it moves.
_RING_COST, _RUN_COST = 600, 60


@dataclass(frozen=True)
class _Change:
    states: tuple[State, ...]  # in place of one
    readings: Mapping[Node, Node]  # what takes the place of its old value, or of a part of that


class PlaceHistories(Pass):
    """Keep the histories of streaming models and of --slide where a run copies the least."""

    name = "place-histories"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        states: list[State] = []
        readings: dict[Node, Node] = {}
        largest = max((node.type.nbytes for node in graph.nodes if node.inputs), default=0)
        for state in graph.states:
            change = _join_in_state(graph, state, largest) or _ring(graph, state) or _Change((state,), {})
            states += change.states
            readings |= change.readings
        if not readings:
            return graph
        return rewrite(replace(graph, states=tuple(states)), lambda _, original: readings.get(original))


def _join_in_state(graph: Graph, state: State, largest: int) -> _Change | None:
    """The state becomes the whole join. Lowering then shifts it in place, and the new rows are written into it."""
    old, newest = state.current, state.next
    if not graph.has_one_use(old) or graph.users[old] != newest.inputs:
        return None
    (join,) = newest.inputs
    if not isinstance(join.op, Concat) or not joins_on_words(join):
        return None
    axis, start = join.op.axis, first_row(newest, join.op.axis)
    if start is None or start <= sum(part.type.shape[axis] for part in join.inputs[: join.inputs.index(old)]):
        return None
    # The state grows for good, and the arena shrinks only where the join is its peak.
    if 2 * join.type.nbytes > 3 * old.type.nbytes and join.type.nbytes < largest:
        return None
    whole = Node(Input(join.type))
    initial = state.initial.take(np.arange(join.type.shape[axis]) - start, axis, mode="clip")
    return _Change((State(state.name, whole, join, initial),), {old: newest.derive(newest.op, whole)})


def _ring(graph: Graph, state: State) -> _Change | None:
    """Where a run reads only a few of the rows, it copies those, and the others stay where they are."""
    old, join = state.current, state.next
    if not isinstance(join.op, Concat) or len(join.inputs) != 2 or graph.users[join] or graph.is_result(old):
        return None
    (kept, new), axis = join.inputs, join.op.axis
    step, length = new.type.shape[axis], old.type.shape[axis]
    if kept.inputs != (old,) or first_row(kept, axis) != step or not graph.has_one_use(kept):
        return None
    position = Node(Input(POSITION))
    readings, cost, blocks = {}, _RING_COST, math.prod(old.type.shape[:axis])
    for reader in graph.users[old]:
        if reader is not kept:
            if (rows := _rows_read(reader, axis)) is None:
                return None
            runs = tuple((int(run[0]), len(run)) for run in np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1))
            readings[reader] = reader.derive(RingRead(axis, runs), old, position)
            cost += reader.type.nbytes + _RUN_COST * len(runs) * blocks
    if not readings or cost >= 2 * kept.type.nbytes:
        return None
    ring = replace(state, next=join.derive(RingWrite(axis), old, position, new))
    advanced = join.derive(RingAdvance(step, length), position)
    start = np.zeros(POSITION.shape, POSITION.dtype)
    return _Change((ring, State(f"position in the {state.name}", position, advanced, start)), readings)


def _rows_read(node: Node, axis: int) -> Array | None:
    """The rows of its input that the node is, if it is nothing else."""
    op, shape = node.op, node.inputs[0].type.shape
    if isinstance(op, Take) and op.axis == axis:
        return np.array(op.indices)
    if isinstance(op, Slice) and takes_whole_rows(op, shape, axis):
        return op.start[axis] + op.step[axis] * np.arange(op.shape[axis])
    return None
