"""Compares the compiled graph with the imported one, tensor by tensor, to find a wrong pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcugen.errors import MismatchError
from mcugen.frontend import Imported
from mcugen.ir import Array, Evaluator, Node
from mcugen.lower import Program
from mcugen.verify.difference import difference
from mcugen.verify.ports import fold, reorder, unfold
from mcugen.verify.stand_ins import stand_in
from mcugen.verify.steps import describe_layer
from mcugen.verify.tensors import held_tensors
from mcugen.verify.windows import ModelInputs

_PATIENCE = 0.1  # made-up inputs may well keep a loop going for ever


class GraphJudge:
    """Evaluates both graphs in numpy, from reset, run by run. Passes keep every value, so floats are exact too."""

    def __init__(self, program: Program, imported: Imported) -> None:
        self._layers = {layer.node: layer for layer in program.layers}
        self._held = held_tensors(program.graph, imported)
        originals = dict.fromkeys(tensor.original for tensors in self._held.values() for tensor in tensors)
        self._model_inputs = ModelInputs(program.graph, imported.graph)
        self._ours = Evaluator(program.graph, stand_in=stand_in)
        self._theirs = Evaluator(
            replace(imported.graph, unused=tuple(originals)), patience=_PATIENCE, stand_in=stand_in
        )

    def follow(self, inputs: Sequence[Array]) -> None:
        """`inputs` suit the generated code's ports. Raises MismatchError, or RunError for an index out of range."""
        ours, theirs = self._ours.graph, self._theirs.graph
        expected = self._theirs.trace(*self._model_inputs.of(inputs))

        def judge(node: Node, operands: Sequence[Array], result: Array) -> Array:
            for tensor in self._held.get(node, ()):
                wanted = expected[tensor.original]
                if found := _difference(tensor.restore(result, wanted), wanted):
                    name = f"the tensor {tensor.names[0]!r}" if tensor.names else "its result"
                    raise MismatchError(f"{self._describe(node)}: a pass has changed {name}: {found}")
            return result

        # At an extreme scale, not every integer comes back from its real value.
        folded = (fold(port, unfold(port, x)) for x, port in zip(inputs, ours.inputs, strict=True))
        values = self._ours.trace(*folded, watch=judge)
        for index, (a, b) in enumerate(zip(ours.outputs, theirs.outputs, strict=True)):
            if found := _difference(unfold(a, reorder(values[a.node], a, b)), expected[b.node]):
                raise MismatchError(f"{self._describe(a.node)}: a pass has changed output {index}: {found}")

    def _describe(self, node: Node) -> str:
        if node in self._layers:
            return describe_layer(self._layers[node])
        return f"{', '.join(map(str, node.origins)) or node.op.name}, which takes no step"


def _difference(actual: Array, expected: Array) -> str | None:
    return None if np.array_equal(actual, expected) else difference(actual, expected)
