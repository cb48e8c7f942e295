"""Measures how far the tensors of model B lie from those of model A, in real values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcugen.api.evaluation import is_score, is_vector
from mcugen.api.matching import as_other, match_tensors
from mcugen.ir import Array, Port
from mcugen.verify.ports import real_range, real_values
from mcugen.verify.tracing import Trace, Tracer


@dataclass
class Gap:
    """Sums up the differences between a tensor of A and its twin in B."""

    a: Port
    b: Port
    runs: int = 0
    agreeing: int = 0
    clipped: int = 0
    signal: float = 0
    noise: float = 0
    largest: float = 0

    def add(self, stored_a: Array, stored_b: Array) -> None:
        x = real_values(self.a, stored_a).astype(float)
        y = as_other(real_values(self.b, stored_b), self.b, self.a).astype(float)
        with np.errstate(all="ignore"):
            error = np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.abs(x - y))
        self.runs += 1
        self.agreeing += bool(x.argmax() == y.argmax() if is_score(self.a) else not error.any())
        self.signal += float(np.square(x[np.isfinite(x)]).sum())
        self.noise += float(np.square(error).sum())
        self.largest = float(np.maximum(self.largest, error.max()))
        for port, values in ((self.b, x), (self.a, y)):
            if port.quant and (span := real_range(port, stored_a.dtype if port is self.a else stored_b.dtype)):
                step = port.quant.scale
                self.clipped += int(np.count_nonzero((values < span[0] - step) | (values > span[1] + step)))

    @property
    def agreement(self) -> float | None:
        """The share of runs with the same top class, or with the same integers."""
        return self.agreeing / self.runs if is_vector(self.a) or not is_score(self.a) else None

    @property
    def relative_error(self) -> float:
        return math.sqrt(self.noise / self.signal) if self.signal else math.inf if self.noise else 0.0

    def errors(self) -> dict[str, float | None]:
        count = self.runs * self.a.node.type.count
        return {
            "relative_error": _finite(self.relative_error),
            "rms_error": _finite(math.sqrt(self.noise / count)),
            "max_error": _finite(self.largest),
            "clipped": self.clipped / count,
        }


def _finite(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return value if math.isfinite(value) else None


class LayerGaps:
    """A layer's own error leaves out what earlier layers caused, which a softmax, for one, would magnify.

    For it, the operators of the model with the wider types are given the other model's operands.
    """

    def __init__(self, a: Tracer, b: Tracer) -> None:
        self._pairs = match_tensors(a.tensors, b.tensors)
        self._gaps = [Gap(x.port, y.port) for x, y in self._pairs]
        width_a, width_b = (sum(pair[side].port.node.type.dtype.itemsize for pair in self._pairs) for side in (0, 1))
        self._side = int(width_b > width_a)
        self._wider = (a, b)[self._side]
        self._twins = {pair[self._side]: pair[1 - self._side] for pair in self._pairs}
        self._own_gaps = {tensor: Gap(tensor.port, twin.port) for tensor, twin in self._twins.items()}
        # Import makes one table of a float operator and the QUANTIZE after it, which then bypasses the float tensor.
        by_origin = {tensor.origin: twin for tensor, twin in self._twins.items()}
        for tensor in self._wider.tensors:
            *absorbed, _ = tensor.port.node.origins or (None,)
            if tensor.origin and tensor.origin.operator == "QUANTIZE" and absorbed and absorbed[-1] in by_origin:
                self._twins[tensor] = by_origin[absorbed[-1]]

    def add(self, inputs: Sequence[Sequence[Array]], traces: Sequence[Trace]) -> None:
        """Takes the inputs and the traces of one run of A and of B."""
        for (x, y), gap in zip(self._pairs, self._gaps, strict=True):
            gap.add(traces[0][x], traces[1][y])
        other = traces[1 - self._side]
        imposed = {tensor: tensor.nearest(real_values(twin.port, other[twin])) for tensor, twin in self._twins.items()}
        replayed = self._wider.replay(inputs[self._side], imposed)
        for tensor, gap in self._own_gaps.items():
            gap.add(replayed[tensor], other[self._twins[tensor]])

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "operators": [str(x.origin), str(y.origin)],
                "tensors": [x.port.name, y.port.name],
                "shape": list(x.port.node.type.shape),
                **gap.errors(),
                "own_error": _finite(own.relative_error),
            }
            for (x, y), gap, own in zip(self._pairs, self._gaps, self._own_gaps.values(), strict=True)
        ]
