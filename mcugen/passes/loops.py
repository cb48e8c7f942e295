"""Removes what loops and branches compute in vain."""

from dataclasses import replace

import numpy as np

from mcugen.ir import Branch, Const, Control, Graph, Input, Loop, Node, Result, put, rebuild, region
from mcugen.ops.counting import as_counter, counters
from mcugen.ops.movement import Slice
from mcugen.ops.rows import WriteRows, with_rows
from mcugen.passes.pipeline import Pass, PassContext


class TrimRegions(Pass):
    """Drop the results of loops and branches that nothing reads, such as all but the last step of an LSTM."""

    name = "trim-regions"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        if not any(isinstance(node.op, Control) for node in graph.nodes):
            return graph
        for result in (node for node in graph.nodes if isinstance(node.op, Result)):
            if narrowed := _keep_last_rows(graph, result):
                return self.run(narrowed, context)
        return _drop_unread(graph)


def _keep_last_rows(graph: Graph, result: Node) -> Graph | None:
    """Where a loop collects rows and only some of its last turn are read, it carries just those."""
    (loop,), readers = result.inputs, graph.users[result]
    assert isinstance(result.op, Result)
    op, position = loop.op, result.op.index
    if not isinstance(op, Loop) or not op.turns or graph.is_result(result):
        return None
    collected, update = op.body.inputs[position].node, op.body.outputs[position].node
    if not isinstance(update.op, WriteRows) or update.inputs[0] is not collected:
        return None
    is_read_elsewhere = op.body.users[update] or op.body.results.count(update) > 1 or not op.body.has_one_use(collected)
    slices = [reader.op for reader in readers if isinstance(reader.op, Slice)]
    twins = [reader for reader in graph.users[loop] if reader.op.key == result.op.key]
    (_, index, rows), axis = update.inputs, update.op.axis
    counter = as_counter(index, op.body, counters(op.body, loop.inputs))
    if is_read_elsewhere or len(slices) < len(readers) or len(twins) > 1 or not counter:
        return None
    last, count = counter.start + (op.turns - 1) * counter.step, rows.type.shape[axis]
    ends = [each.start[axis] + each.step[axis] * n for each in slices for n in (0, each.shape[axis] - 1)]
    stays_inside = all(0 <= first <= result.type.shape[axis] - count for first in (counter.start, last))
    if not (stays_inside and last <= min(ends) and max(ends) < last + count):
        return None

    def moved(each: Slice, distance: int) -> Slice:
        return replace(each, start=put(each.start, axis, each.start[axis] + distance))

    kind = with_rows(rows.type, axis, max(ends) - min(ends) + 1)
    kept = update.derive(moved(Slice.whole(kind.shape), min(ends) - last), rows)

    def make(node: Node, operands: tuple[Node, ...]) -> Node:
        if node is loop:
            unread = node.derive(Const(np.zeros(kind.shape, kind.dtype)))
            operands = (*operands[:position], unread, *operands[position + 1 :])
            return node.derive(op.with_ends(position, Node(Input(kind)), kept), *operands)
        if node in readers and isinstance(node.op, Slice):
            return node.derive(moved(node.op, -min(ends)), *operands)
        return node.updated(node.op, operands)

    return rebuild(graph, make)


def _drop_unread(graph: Graph) -> Graph:
    kept: dict[Node, list[int]] = {}

    def make(node: Node, operands: tuple[Node, ...]) -> Node:
        op = node.op
        if isinstance(op, Control):
            read = {reader.op.index for reader in graph.users[node] if isinstance(reader.op, Result)}
            kept[node], taken = _needed(op, read)
            if len(kept[node]) < len(node.type.parts) or len(taken) < len(op.regions[0].inputs):
                regions = tuple(_part(op, inner, kept[node], taken) for inner in op.regions)
                flags = operands[: isinstance(op, Branch)]
                return node.derive(replace(op, regions=regions), *flags, *(operands[len(flags) + i] for i in taken))
        elif isinstance(op, Result) and node.inputs[0] in kept:
            op = Result(kept[node.inputs[0]].index(op.index))
        return node if operands == node.inputs else node.derive(op, *operands)

    return rebuild(graph, make)


def _needed(op: Control, results: set[int]) -> tuple[list[int], list[int]]:
    """The positions of the results and of the regions' inputs that these results depend on."""
    while True:
        everything = list(range(len(op.regions[0].inputs)))
        parts = [_part(op, inner, sorted(results), everything) for inner in op.regions]
        taken = {i for part in parts for i, x in enumerate(part.inputs) if part.users[x.node] or part.is_result(x.node)}
        if not isinstance(op, Loop):
            return sorted(results), sorted(taken)
        if not (more := {i for i in taken - results if i < len(op.body.outputs)}):
            return sorted(results), sorted(taken | results)
        results = results | more


def _part(op: Control, inner: Graph, results: list[int], taken: list[int]) -> Graph:
    is_condition = isinstance(op, Loop) and inner is not op.body
    outputs = inner.outputs if is_condition else [inner.outputs[i] for i in results]
    return region([inner.inputs[i].node for i in taken], [port.node for port in outputs])
