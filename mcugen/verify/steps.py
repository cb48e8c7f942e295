"""Compares what each step of the C wrote with what its layer is meant to compute, to find a wrong kernel or plan."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcugen.errors import MismatchError
from mcugen.ir import FLOAT32, Array, Evaluator, Node, parts_of
from mcugen.lower import Layer, Program, Step
from mcugen.ops.elementwise import Elementwise
from mcugen.verify.difference import FLOAT_ERROR, difference
from mcugen.verify.glue import output_bytes
from mcugen.verify.runner import StepRecord
from mcugen.verify.stand_ins import stand_in


def describe_layer(layer: Layer) -> str:
    origins = ", ".join(map(str, layer.node.origins))
    return (
        f"layer {layer.index} ({layer.node.op.name}{origins and ' from ' + origins}; kernel {layer.candidate.kernel})"
    )


def describe_step(step: Step) -> str:
    return describe_layer(step.layer) + (f", rows {step.rows.start} to {step.rows.stop - 1}" if step.rows else "")


class StepJudge:
    """Follows one instance of the C from reset, run by run.

    Each layer is judged on the operands that the C itself gave it. So where two C libraries differ in a float's last
    bit, that stays in its own layer, and every integer result must be exact.
    """

    def __init__(self, program: Program) -> None:
        self._bands = Counter(step.layer.node for step in program.steps)
        # Lowering adds layers that the graph lacks, such as copies.
        layers = defaultdict(list)
        for layer in program.layers:
            layers[layer.region or program.graph].append(layer.node)
        self._evaluator = Evaluator(
            replace(program.graph, unused=tuple(layers[program.graph])), also=layers, stand_in=stand_in
        )

    def follow(self, inputs: Sequence[Array], steps: Sequence[StepRecord]) -> list[Array]:
        """Gives the outputs that these steps lead to, or raises MismatchError. A run that failed has fewer steps."""
        written: dict[Node, deque[StepRecord]] = defaultdict(deque)
        for record in steps:
            written[record.step.layer.node].append(record)

        def judge(node: Node, operands: Sequence[Array], expected: Array) -> Array:
            if not (records := written.get(node)):
                return expected
            # A stream skips the rows that nothing reads.
            stored = bytearray(expected.tobytes())
            actual = np.frombuffer(stored, expected.dtype).reshape(expected.shape)
            for step, _, content in (records.popleft() for _ in range(min(self._bands[node], len(records)))):
                span = output_bytes(step)
                if stored[span.start : span.stop] != content:
                    stored[span.start : span.stop] = content
                    if found := _difference(node, operands, actual, expected):
                        raise MismatchError(f"{describe_step(step)}: {found}")
            return actual

        values = self._evaluator.trace(*inputs, watch=judge)
        for records in filter(None, written.values()):
            raise MismatchError(f"{describe_step(records[0].step)}: it ran more often than the model says")
        return [values[port.node] for port in self._evaluator.graph.outputs]


def _difference(node: Node, operands: Sequence[Array], actual: Array, expected: Array) -> str | None:
    if expected.dtype.names:
        pairs = enumerate(zip(parts_of(actual), parts_of(expected), strict=True))
        return next(
            (f"result {i}: {found}" for i, pair in pairs if (found := _difference(node, operands, *pair))), None
        )
    is_elementwise = isinstance(node.op, Elementwise)
    for operand in operands:
        if operand.dtype == FLOAT32:  # what becomes of NaN depends on the compiler and the processor
            actual = np.where(np.isnan(operand) if is_elementwise else np.isnan(operand).any(), expected, actual)
    if expected.dtype != FLOAT32:
        return difference(actual, expected)
    # The error of a sum goes with the size of its terms, of which the largest result gives an idea.
    size = 0 if is_elementwise else np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return difference(actual, expected, FLOAT_ERROR * (1 + float(size)), FLOAT_ERROR)
