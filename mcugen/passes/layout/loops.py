"""Moves a transpose next to a loop to the few rows that each turn reads or writes, where a layer can absorb it."""

from dataclasses import replace

from mcugen.ir import Graph, Input, Loop, Node, Result, rebuild, rewrite
from mcugen.ops.movement import Pad, Reshape, Transpose
from mcugen.ops.rows import ReadRows, WriteRows
from mcugen.passes.pipeline import Pass, PassContext


class TransposeInLoops(Pass):
    """Transpose the rows that a loop reads or collects, in place of the whole sequence before or after it."""

    name = "transpose-in-loops"

    def run(self, graph: Graph, context: PassContext) -> Graph:
        loops = [node for node in graph.nodes if isinstance(node.op, Loop) and node.op.turns]
        for result in (reader for loop in loops for reader in graph.users[loop]):
            if changed := _collect_transposed(graph, result):
                return self.run(changed, context)
        return rewrite(graph, _read_transposed) if loops else graph


def _read_transposed(node: Node, original: Node) -> Node | None:
    op, operands = node.op, list(node.inputs)
    if not isinstance(op, Loop) or not op.turns:
        return None
    for position in range(len(op.body.outputs), len(operands)):
        operand, sequence = operands[position], op.body.inputs[position].node
        readers = op.body.users[sequence]
        reads_rows = all(isinstance(each.op, ReadRows) and each.inputs[1] is not sequence for each in readers)
        if isinstance(operand.op, Transpose) and reads_rows and not op.body.is_result(sequence):
            (operands[position],) = operand.inputs
            op = _reading(op, position, operand, operand.op)
    return None if op is node.op else node.derive(op, *operands)


def _reading(op: Loop, position: int, operand: Node, transpose: Transpose) -> Loop:
    old, new = op.body.inputs[position].node, Node(Input(operand.inputs[0].type))

    def read(node: Node, original: Node) -> Node | None:
        if not isinstance(node.op, ReadRows) or node.inputs[0] is not old:
            return None
        rows = node.derive(replace(node.op, axis=transpose.perm[node.op.axis]), new, node.inputs[1])
        return operand.derive(transpose, rows)

    return replace(op, regions=(rewrite(op.body, read),)).with_ends(position, new)


def _is_blank(node: Node) -> bool:
    """Whether all its bytes are 0."""
    while isinstance(node.op, Reshape) or (isinstance(node.op, Pad) and float(node.op.value).hex() == (0.0).hex()):
        (node,) = node.inputs
    return node.constant is not None and not any(node.constant.tobytes())


def _collect_transposed(graph: Graph, result: Node) -> Graph | None:
    (loop,), after = result.inputs, graph.users[result]
    assert isinstance(result.op, Result) and isinstance(loop.op, Loop)
    op, position = loop.op, result.op.index
    collected, update = op.body.inputs[position].node, op.body.outputs[position].node
    is_only_result = sum(reader.op.key == result.op.key for reader in graph.users[loop]) == 1
    if not (graph.has_one_use(result) and is_only_result and isinstance(transpose := after[0].op, Transpose)):
        return None
    if not isinstance(update.op, WriteRows) or update.inputs[0] is not collected or not op.body.has_one_use(collected):
        return None
    if op.body.users[update] or op.body.results.count(update) > 1:
        return None
    new, (_, first, rows) = Node(Input(after[0].type)), update.inputs
    update = update.derive(
        WriteRows(transpose.perm.index(update.op.axis)), new, first, after[0].derive(transpose, rows)
    )

    def make(node: Node, operands: tuple[Node, ...]) -> Node:
        if node is loop:
            start = after[0].derive(
                Reshape(new.type.shape) if _is_blank(operands[position]) else transpose, operands[position]
            )
            operands = (*operands[:position], start, *operands[position + 1 :])
            return node.derive(op.with_ends(position, new, update), *operands)
        if node is after[0]:
            return operands[0]
        return node.updated(node.op, operands)

    return rebuild(graph, make, {result: transpose.evaluate})
