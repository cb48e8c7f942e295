"""Sigmoid and tanh with int16 results, four at a time, from the portable LSTM's table of lines."""

from collections.abc import Iterator, Sequence

import numpy as np

from mcugen.asm.helium import Helium
from mcugen.asm.routine import Kind, Var
from mcugen.ir import INT32, Array, Node
from mcugen.kernels.candidate import Candidate
from mcugen.kernels.helium.elementwise import Compute, elementwise_candidate
from mcugen.kernels.helium.requantize import hold_clamp
from mcugen.kernels.portable.lstm import sigmoid_lines
from mcugen.kernels.registry import kernel
from mcugen.ops.activation16 import Activation16, Sigmoid16
from mcugen.ops.lstm import ACTIVATION_FRACTION_BITS
from mcugen.targets import Feature, Target

_LINE_BITS = 9  # of an argument, within one line
_LAST_ARGUMENT = (255 << _LINE_BITS) - 1  # the sigmoid is constant from here on


def line_table() -> Array:
    return sigmoid_lines().astype("<u4").view(np.uint8)


class Activations:
    """Adds the argument `lines` to a routine. Each function works in place, and overwrites `spare`."""

    def __init__(self, b: Helium) -> None:
        self.b, self.lines = b, b.argument("lines", Kind.SOURCE)
        self.middle = b.scalar("middle", sigmoid_lines().nbytes // 2)
        self.line_scale, self.half = b.scalar("line_scale", 1 << _LINE_BITS), b.scalar("half", 0x80008000)
        self.spare, self.line = b.vector("spare"), b.vector("line")

    def _interpolate(self, value: Var) -> None:
        """From an argument to its sigmoid, with 32 fraction bits."""
        b, spare, line = self.b, self.spare, self.line
        b.vshift("right", spare, value, _LINE_BITS)
        b.vshift("left", spare, spare, 2)
        b.lanewise("vadd", spare, spare, self.middle)
        b.vload(line, self.lines, 4, 4, spare)
        b.vshift("right", spare, line, 16)
        b.lanewise("vmul", spare, spare, value)
        b.fused("vmla", spare, line, self.line_scale)
        b.vshift("right", value, value, 31)
        b.lanewise("vadd", value, value, spare)
        b.vshift("left", value, value, 7)

    def sigmoid(self, value: Var) -> Var:
        """The argument's size must be `_LAST_ARGUMENT` at most."""
        self._interpolate(value)
        self.b.vshift("right_unsigned", value, value, 32 - ACTIVATION_FRACTION_BITS)
        return value

    def tanh(self, value: Var) -> Var:
        """2 * sigmoid(2 * x) - 1, where 2 * x saturates to the table's 18 bits."""
        self.b.vshift("left_saturated", value, value, 15)
        self.b.vshift("right", value, value, 14)
        self._interpolate(value)
        self.b.lanewise("vsub", value, value, self.half)
        self.b.vshift("right", value, value, 31 - ACTIVATION_FRACTION_BITS)
        return value


def scale_argument(b: Helium, op: Activation16, value: Var, multiplier: Var) -> Var:
    b.lanewise("vmul", value, value, multiplier)
    if op.right:
        b.vshift("right_rounded", value, value, op.right)
    return value


@kernel(Activation16, needs=Feature.HELIUM)
def activation(op: Activation16, node: Node, target: Target) -> Iterator[Candidate]:
    def prepare(b: Helium) -> Compute:
        functions, multiplier = Activations(b), b.scalar("multiplier", op.multiplier)
        clamp = hold_clamp(b, -_LAST_ARGUMENT, _LAST_ARGUMENT, INT32, 4) if isinstance(op, Sigmoid16) else None

        def compute(values: Sequence[Var]) -> Var:
            value = scale_argument(b, op, values[0], multiplier)
            if clamp is None:
                return functions.tanh(value)
            clamp(value)
            return functions.sigmoid(value)

        return compute

    yield elementwise_candidate(node, 4, prepare, line_table())
