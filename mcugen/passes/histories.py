"""Cheaper ways to keep a history: a state that drops its oldest rows in each run, and takes new ones.

As models write it, a history is joined with the new rows in the arena, and the newest rows are copied back.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mcugen.ir import Graph, Input, Node, State, rewrite
from mcugen.ops.movement import Concat, first_row, joins_on_words
from mcugen.passes.pipeline import Pass, PassContext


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
            change = _join_in_state(graph, state, largest) or _Change((state,), {})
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
