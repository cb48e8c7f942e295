"""Several float operators in one loop, so that the tensors between them are never stored."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcugen.ir import Array, Op, Shape, TensorType
from mcugen.ops.convert import Dequantize, Quantize
from mcugen.ops.elementwise import Lookup
from mcugen.ops.formula import Formula
from mcugen.ops.reduce import Accumulate


@dataclass(frozen=True, eq=False)
class Term:
    op: Dequantize | Lookup | Formula | Quantize
    operands: Shape  # the inputs of the expression are numbered first, then its terms


@dataclass(frozen=True, eq=False)
class FloatExpression(Op):
    """The result is the last term, or its reduction. Each term rounds as it would as an operator of its own."""

    computes_in_float: ClassVar[bool] = True

    terms: tuple[Term, ...]
    reduction: Accumulate | None = None

    def types(self, *inputs: TensorType) -> list[TensorType]:
        """Of the inputs, then of the terms."""
        types = list(inputs)
        for term in self.terms:
            types.append(term.op.infer(*(types[index] for index in term.operands)))
        return types

    def infer(self, *inputs: TensorType) -> TensorType:
        last = self.types(*inputs)[-1]
        return self.reduction.infer(last) if self.reduction else last

    def evaluate(self, *inputs: Array) -> Array:
        values = list(inputs)
        for term in self.terms:
            values.append(np.asarray(term.op.evaluate(*(values[index] for index in term.operands))))
        return self.reduction.evaluate(values[-1]) if self.reduction else values[-1]
