"""Builds the loop of a recurrent layer.

A turn takes a chunk of several time steps. The layer on the inputs then runs once for all of them, and so reads its
weights from flash once. The steps that do not fill a chunk come first, before the loop.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from mcugen.frontend.call import Call
from mcugen.frontend.context import context_of
from mcugen.frontend.joining import join
from mcugen.ir import INT32, Input, Loop, Node, Op, TensorType, region
from mcugen.ops.movement import Pad, Reshape, Slice
from mcugen.ops.rows import ReadRows, WriteRows, with_rows

# From the states and the step's input, which has the axes batch and depth, to the next states. The first is the output.
Step: TypeAlias = Callable[[Sequence[Node], Node], Sequence[Node]]

_LONGEST_CHUNK = 10
_CHUNK_BYTES = 800  # that a chunk may always take; more if the sequence is long
_FETCH_STEPS = 2  # reading the weights takes about as long as multiplying them for this many steps


def filled(call: Call, kind: TensorType) -> Node:
    """Zeros that take no flash."""
    word = min(-(-4 // kind.dtype.itemsize), kind.count)  # what follows it is then filled by words
    flat = _padded(call.literal(np.zeros(word), kind.dtype), TensorType((kind.count,), kind.dtype))
    return flat.derive(Reshape(kind.shape), flat)


def _padded(node: Node, kind: TensorType) -> Node:
    after = tuple(size - taken for size, taken in zip(kind.shape, node.type.shape, strict=True))
    return node.derive(Pad((0,) * kind.rank, after, 0), node)


def scan(
    call: Call, sequence: Node, axis: int, project: Op, step: Step, states: Sequence[Node]
) -> tuple[Node, Sequence[Node]]:
    """Gives every step's output, and the last states. `project` maps the last axis of the sequence for `step`."""
    steps, batch = sequence.type.shape[axis], sequence.type.shape[1 - axis]
    projected, context = project.infer(sequence.type), context_of(call)
    chunk = _chunk(steps, projected.nbytes // steps, sequence.type.nbytes) if context.allows_chunks else 1
    context.has_chunks |= chunk > 1
    turns, first = divmod(steps, chunk)

    def rows(node: Node, start: int, count: int) -> Node:
        begin = tuple(start * (each == axis) for each in range(3))
        return call.rearrange(Slice(begin, (1, 1, 1), with_rows(node.type, axis, count).shape), node)

    def run(inputs: Node, count: int, states: Sequence[Node]) -> tuple[Node, Sequence[Node]]:
        """The inputs are always a whole chunk, so that one kernel and one copy of the weights serve."""
        sums, outputs = call.emit(project, inputs), []
        for time in range(count):
            states = step(states, call.reshape(rows(sums, time, 1), (batch, projected.shape[2])))
            shape = states[0].type.shape
            outputs.append(call.reshape(states[0], (*shape[:axis], 1, *shape[axis:])))
        return join(call, axis, outputs), states

    outputs = []
    if first:
        head, states = run(rows(sequence, 0, chunk), first, states)
        outputs.append(head)
    if turns == 1:
        tail, states = run(rows(sequence, first, chunk), chunk, states)
        return join(call, axis, [*outputs, tail]), states
    kind = TensorType((*sequence.type.shape[:2], states[0].type.shape[1]), states[0].type.dtype)
    collected = _padded(outputs[0], kind) if outputs else filled(call, kind)
    operands = [call.literal(first, INT32), collected, *states, sequence]
    time, collected, *states, source = inputs = [Node(Input(operand.type)) for operand in operands]
    part, states = run(call.emit(ReadRows(axis, chunk), source, time), chunk, states)
    collected = call.emit(WriteRows(axis), collected, time, part)
    body = region(inputs, [call.formula("add", time, chunk), collected, *states])
    _, collected, *states = call.emit(Loop((body,), turns), *operands).results
    return collected, states


def _chunk(steps: int, step_bytes: int, sequence_bytes: int) -> int:
    most = min(max(_CHUNK_BYTES, sequence_bytes // 2) // step_bytes or 1, _LONGEST_CHUNK, steps)
    return min(range(1, most + 1), key=lambda chunk: math.ceil(steps / chunk) * (chunk + _FETCH_STEPS))
