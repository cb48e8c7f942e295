"""Requantization of four word lanes, in the fewest instructions that are proved to round as TFLite Micro does.

VQRDMULH is its first rounding. The second is a rounding multiply by 2**(31 - right) that also adds the zero point,
but it rounds ties up. Negative ties go down if the factor is larger by 1, as long as that moves no other value, or
else if 1 is taken from each negative value first.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa.helium import Helium
from mcugen.fixedpoint import INT32_MAX, Ints, doubling_high_mul, rounding_shift
from mcugen.ir import INT8, INT16, limits
from mcugen.kernels.requantize.interface import Requantization, Requantizer, Sums, nudge_is_safe
from mcugen.kernels.requantize.narrowing import narrow
from mcugen.ops.rescale import Rescale

_KEEP_SIGN, _KEEP_NOTHING = -31, 32  # amounts for VSHL
_INSTRUCTIONS = {"left": "vshl", "multiplier": "vqrdmulh", "factor": "vmulh", "addend": "vadd", "right": "vshl"}
_INSTRUCTIONS |= {"low": "vmax", "high": "vmin"}


@dataclass(frozen=True)
class VectorRequantizer(Requantizer[Helium]):
    """`emit` also asks for a vector "spare", in which operands may arrive too."""

    steps: tuple[str, ...]  # each takes the operand of its name
    zero_point: int
    narrowings: tuple[int, ...]  # the lanes that saturate into their low halves, in turn
    right: int = 0  # a rounding shift, which a narrowing does at no cost

    @property
    def operands(self) -> tuple[str, ...]:
        return self.steps

    def emit(self, b: Helium, value: Register, operand: Callable[[str], Register]) -> None:
        for name in self.steps:
            if name == "sign":
                b.update("vadd", value, b.lanewise("vshl", operand("spare"), value, operand(name)))
            elif name == "divisor":
                b.lanewise("vqrdmlash", value, operand(name), b.constant("zero_point", self.zero_point))
            else:
                b.update(_INSTRUCTIONS[name], value, operand(name))
        for lane in self.narrowings:
            b.narrow(value, lane, self.right)


def in_lanes(sums: Sums) -> Requantization[Helium] | None:
    """None where no form is exact."""
    rescale = sums.rescale
    if rescale.dtype not in (INT8, INT16) or rescale.wide:
        return _narrowed(sums) if rescale.dtype == INT16 else None
    if rescale.multipliers.min() < 0 or np.abs(rescale.shifts).max() > 31:
        return None
    left, right = np.maximum(rescale.shifts, 0), np.maximum(-rescale.shifts, 0)
    ends = np.stack([sums.least, sums.greatest])
    wraps = np.abs(ends).max(axis=0) > INT32_MAX >> left
    ends = doubling_high_mul(np.where(wraps, [[-INT32_MAX - 1], [INT32_MAX]], ends << left), rescale.multipliers)
    reach = int(np.abs(ends >> right).max()) + abs(rescale.zero_point)
    if reach > INT32_MAX:
        return None  # the reference wraps where it adds the zero point
    nudged = _negative_ties_matter(rescale, ends, right)
    operands = ({"left": left} if left.any() else {}) | {"multiplier": rescale.multipliers}
    if not nudge_is_safe(rescale, ends, right, 31)[nudged].all():
        operands["sign"], nudged = np.where(right > 0, _KEEP_SIGN, _KEEP_NOTHING), 0 * right
    operands["divisor"] = np.minimum((1 << (31 - right)) + nudged, INT32_MAX)
    # The rounding and the nudge can each add 1 to the reach.
    narrowings = (4,) * (reach + 2 > limits(INT16)[1]) + (2,) * (rescale.dtype == INT8)
    if (rescale.low, rescale.high) != limits(rescale.dtype):
        narrowings = ()
        operands |= {"low": np.full_like(left, rescale.low), "high": np.full_like(left, rescale.high)}
    requantizer = VectorRequantizer(tuple(operands), rescale.zero_point, narrowings)
    return Requantization(requantizer, operands, sums.bias, 0 * left)


def _narrowed(sums: Sums) -> Requantization[Helium] | None:
    if (plan := narrow(sums)) is None:
        return None
    right = 0 if np.ptp(plan.shifts) else int(plan.shifts[0])
    operands = {"factor": plan.multipliers, "addend": plan.addends - (1 << right >> 1), "right": right - plan.shifts}
    operands = {name: values for name, values in operands.items() if values.any() or name == "factor"}
    bounds = zip(("low", "high"), (sums.rescale.low, sums.rescale.high), limits(INT16), strict=True)
    operands |= {name: np.full_like(plan.shifts, bound << right) for name, bound, end in bounds if bound != end}
    return Requantization(VectorRequantizer(tuple(operands), 0, (4,), right), operands, plan.starts, 0 * plan.starts)


def requantize_lanes(b: Helium, plan: Requantization[Helium], value: Register) -> Register:
    """With one channel's numbers as constants of the routine."""

    def operand(name: str) -> Register:
        if name == "spare":
            return b.vector("signs")
        return b.constant(name, int(plan.operands[name][0]), 4 * (name != "multiplier"))

    if plan.starts[0]:
        b.update("vadd", value, b.constant("start", int(plan.starts[0])))
    with b.scope():
        plan.requantizer.emit(b, value, operand)
    return value


def _negative_ties_matter(rescale: Rescale, ends: Ints, right: Ints) -> Ints:
    """For each channel, whether rounding them up could change an output. `ends` bound the first rounding's result."""
    low, high = rescale.low - rescale.zero_point, rescale.high - rescale.zero_point
    least = np.clip(rounding_shift(ends[0], right), low, high)
    greatest = np.clip((np.minimum(ends[1], 0) + (1 << right >> 1)) >> right, low, high)
    return np.asarray((right > 0) & (least < greatest))
