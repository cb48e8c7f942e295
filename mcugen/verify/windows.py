"""From the inputs of the generated code to those of the model, which after --slide takes a whole window."""

from collections.abc import Sequence

import numpy as np

from mcugen.ir import Array, Graph
from mcugen.verify.ports import reorder, unfold


class ModelInputs:
    """Follows the runs from a reset."""

    def __init__(self, compiled: Graph, model: Graph) -> None:
        self._sides = list(zip(compiled.inputs, model.inputs, strict=True))
        self._sliding = compiled.sliding
        if self._sliding:
            port = model.inputs[0]
            self._window = np.full(port.node.type.shape, port.zero, port.node.type.dtype)

    def of(self, inputs: Sequence[Array]) -> list[Array]:
        """The model's inputs in the next run, in its own types and axis order."""
        arrays = [unfold(a, reorder(x, a, b)) for x, (a, b) in zip(inputs, self._sides, strict=True)]
        if sliding := self._sliding:
            kept = self._window.take(np.arange(sliding.hop, sliding.length), sliding.axis)
            arrays[0] = self._window = np.concatenate([kept, arrays[0]], sliding.axis)
        return arrays
