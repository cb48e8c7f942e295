"""The value of each of the model's own tensors in a run of the generated C."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from mcugen.errors import UsageError
from mcugen.frontend import Imported
from mcugen.frontend.tensors import port_quant
from mcugen.ir import UINT8, Array, Evaluator, Node, Origin, Port
from mcugen.ir.evaluate import Watch
from mcugen.lower import Program
from mcugen.ops.convert import Quantize
from mcugen.ops.elementwise import FlipSign
from mcugen.verify.glue import output_bytes
from mcugen.verify.runner import Runner, StepRecord
from mcugen.verify.tensors import HeldTensor, held_tensors
from mcugen.verify.windows import ModelInputs


@dataclass(frozen=True, eq=False)
class ModelTensor:
    """An input of the model, or a result of one of its operators."""

    port: Port  # its name, which is made unique, its node in the imported graph, and its scale
    origin: Origin | None
    is_uint8: bool

    def flipped(self, values: Array) -> Array:
        """Between the model's type and the graph's, which has int8 for uint8."""
        return FlipSign().evaluate(values) if self.is_uint8 else values

    def nearest(self, real: Array) -> Array:
        """In the model's type."""
        dtype = UINT8 if self.is_uint8 else self.port.node.type.dtype
        return Quantize(self.port.quant, dtype).evaluate(real) if self.port.quant else real.astype(dtype)


Trace: TypeAlias = dict[ModelTensor, Array]


class Tracer:
    """Follows a stepped runner from reset.

    What the C never stores, such as a fused operator's result or a removed channel, is worked out in numpy from the
    C's values before it.
    """

    def __init__(self, program: Program, imported: Imported, runner: Runner) -> None:
        self._program, self.runner = program, runner
        self._model_inputs = ModelInputs(program.graph, imported.graph)
        if program.graph.sliding:
            raise UsageError("with --slide, a run computes only part of each tensor. Leave it out to see the tensors.")
        self._held = held_tensors(program.graph, imported)
        self.tensors = _model_tensors(imported)
        graph = replace(imported.graph, unused=tuple(tensor.port.node for tensor in self.tensors))
        self._evaluator, self._replayer = Evaluator(graph), Evaluator(graph)

    def reset(self) -> None:
        self.runner.reset()
        self._evaluator.reset()
        self._replayer.reset()

    def run(self, inputs: Sequence[Array]) -> tuple[tuple[Array, ...], Trace]:
        """`inputs` suit the generated code's ports. Gives its outputs too."""
        (record,) = self.runner._record([inputs])
        stored = self._stored(record.steps)

        def overlay(node: Node, operands: Sequence[Array], value: Array) -> Array:
            for tensor, result in stored.get(node, ()):
                value = tensor.restore(result, value)
            return value

        values = self._evaluate(self._evaluator, inputs, overlay)
        return record.outputs, {tensor: tensor.flipped(values[tensor.port.node]) for tensor in self.tensors}

    def replay(self, inputs: Sequence[Array], imposed: Trace) -> Trace:
        """What the model's operators give for these tensors, in numpy, if each reads the imposed values before it."""
        replacements = {tensor.port.node: tensor.flipped(values) for tensor, values in imposed.items()}
        computed: dict[Node, Array] = {}

        def impose(node: Node, operands: Sequence[Array], value: Array) -> Array:
            computed[node] = value
            return replacements.get(node, value)

        computed = self._evaluate(self._replayer, inputs, impose) | computed
        results = {}
        for tensor, values in imposed.items():
            results[tensor] = tensor.flipped(computed[tensor.port.node])
            computed[tensor.port.node] = tensor.flipped(values)  # what an operator that changes nothing gives next
        return results

    def _evaluate(self, evaluator: Evaluator, inputs: Sequence[Array], watch: Watch) -> dict[Node, Array]:
        with np.errstate(all="ignore"):
            return evaluator.trace(*self._model_inputs.of(inputs), watch=watch)

    def _stored(self, steps: Sequence[StepRecord]) -> dict[Node, list[tuple[HeldTensor, Array]]]:
        """By node of the imported graph, the results of layers that hold some of it."""
        bands = defaultdict(list)
        for step, _, content in steps:
            if step.layer.region is None:
                bands[step.layer.node].append((output_bytes(step), content))
        stored = defaultdict(list)
        for node, written in bands.items():
            kind = node.type
            raw, is_written = np.zeros(kind.nbytes, np.uint8), np.zeros(kind.nbytes, bool)
            for span, content in written:  # a stream skips the rows that nothing reads
                raw[span.start : span.stop] = np.frombuffer(content, np.uint8)
                is_written[span.start : span.stop] = True
            for reader in self._program.graph.users[node] if kind.is_record else ():
                for tensor in self._held[reader]:
                    stored[tensor.original].append((tensor, reader.op.evaluate(raw.view(kind.dtype).reshape(()))))
            for tensor in self._held.get(node, ()):
                positions = np.where(is_written[:: kind.dtype.itemsize].reshape(kind.shape), tensor.positions, -1)
                result = raw.view(kind.dtype).reshape(kind.shape)
                stored[tensor.original].append((replace(tensor, positions=positions), result))
        return stored


def _model_tensors(imported: Imported) -> list[ModelTensor]:
    # An operator that changes nothing gives its operand's node, so several tensors can share one. The last ones are
    # results; an input comes before them.
    origins = defaultdict(list)
    for origin, nodes in imported.results.items():
        for node in nodes:
            origins[node].append(origin)
    made_by = {tensor: origins[node].pop() for tensor, node in reversed(list(imported.nodes.items())) if origins[node]}
    tensors: dict[str, ModelTensor] = {}
    for tensor, node in imported.nodes.items():
        if node.constant is None:
            name, copies = tensor.name.replace("\0", "\\0") or "unnamed", 1
            while (unique := name if copies == 1 else f"{name} ({copies})") in tensors:
                copies += 1
            quant = port_quant(tensor) if tensor.scales.size == 1 else None
            tensors[unique] = ModelTensor(Port(unique, node, quant), made_by.get(tensor), tensor.type == "uint8")
    return list(tensors.values())
