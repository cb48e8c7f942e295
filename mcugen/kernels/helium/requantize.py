"""A Rescale on four word lanes, in the fewest instructions that are proved to round as TFLite Micro does.

VQRDMULH is its first rounding. The second is a rounding multiply by 2**(31 - right) that also adds the zero point,
but it rounds ties up. Negative ties go down if the factor is larger by 1, as long as that moves no other value, or
else if 1 is taken from each negative value first.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mcugen.asm.helium import Helium
from mcugen.asm.routine import Var
from mcugen.fixedpoint import INT32_MAX, Ints, doubling_high_mul, ints, rounding_shift, wrap32
from mcugen.ir import INT8, INT16, DType, limits
from mcugen.kernels.narrowing import narrow
from mcugen.kernels.sums import sum_range
from mcugen.ops.linear import Filters
from mcugen.ops.rescale import Rescale

_KEEP_SIGN, _KEEP_NOTHING = -31, 32  # amounts for VSHL
_SCALING = {
    "bias": "vadd",
    "left": "vshl",
    "multiplier": "vqrdmulh",
    "factor": "vmulh",
    "addend": "vadd",
    "right": "vshl",
}


@dataclass(frozen=True, eq=False)
class Requantizer:
    operands: Mapping[str, Ints]  # for each channel, in the order of use
    zero_point: int
    itemsize: int
    narrowings: tuple[int, ...]  # the lanes that saturate into their low halves, in turn
    right: int = 0  # a rounding shift, which a narrowing does at no cost

    @staticmethod
    def of(rescale: Rescale, bias: ArrayLike, lowest: ArrayLike, highest: ArrayLike) -> "Requantizer | None":
        """For sums that lie between `lowest` and `highest` before the bias. None where no form is exact."""
        multipliers, shifts, bias = np.broadcast_arrays(rescale.multipliers, rescale.shifts, ints(bias))
        if rescale.wide or rescale.dtype not in (INT8, INT16) or multipliers.min() < 0 or np.abs(shifts).max() > 31:
            return None
        left, right = np.maximum(shifts, 0), np.maximum(-shifts, 0)
        ends = np.stack([bias + ints(lowest), bias + ints(highest)])
        wraps = np.abs(ends).max(axis=0) > INT32_MAX >> left
        ends = doubling_high_mul(np.where(wraps, [[-INT32_MAX - 1], [INT32_MAX]], ends << left), multipliers)
        reach = int(np.abs(ends >> right).max()) + abs(rescale.zero_point)
        if reach > INT32_MAX:
            return None  # the reference wraps where it adds the zero point
        nudged = _negative_ties_matter(rescale, ends, right)
        operands = {"bias": wrap32(bias)} if bias.any() else {}
        if left.any():
            operands["left"] = left
        operands["multiplier"] = multipliers
        if not _nudge_is_safe(rescale, ends, right)[nudged].all():
            operands["sign"] = np.where(right > 0, _KEEP_SIGN, _KEEP_NOTHING)
            nudged = np.zeros_like(nudged)
        operands["divisor"] = np.minimum((1 << (31 - right)) + nudged, INT32_MAX)
        # The rounding and the nudge can each add 1 to the reach.
        narrowings = (4,) * (reach + 2 > limits(INT16)[1]) + (2,) * (rescale.dtype == INT8)
        if (rescale.low, rescale.high) != limits(rescale.dtype):
            narrowings = ()
            operands |= {"low": np.full_like(left, rescale.low), "high": np.full_like(left, rescale.high)}
        return Requantizer(operands, rescale.zero_point, rescale.dtype.itemsize, narrowings)

    @staticmethod
    def for_filters(filters: Filters, inputs: DType) -> "Requantizer | None":
        """For sums of raw inputs."""
        if filters.weights.dtype != INT8 or (inputs != INT8 and filters.input_zero_point):
            return None
        if filters.rescale.wide:
            return _narrowed(filters)
        bias, (least, greatest) = filters.folded_bias, sum_range(filters, inputs)
        return Requantizer.of(filters.rescale, bias, least - bias, greatest - bias)

    @cached_property
    def shared(self) -> dict[str, int]:
        """The operands that all channels have in common."""
        return {name: int(values[0]) for name, values in self.operands.items() if np.all(values == values[0])}

    @property
    def needs_spare(self) -> bool:
        return "sign" in self.operands

    def hold(self, b: Helium) -> Callable[[Var, Var], None]:
        """Keep all operands, which must be shared, in registers. Gives `emit` for a value and a spare vector."""
        held = {
            name: b.scalar(name, value) if name in ("bias", "multiplier") else b.vconstant(b.vector(name), value)
            for name, value in self.shared.items()
        }
        zero_point = b.scalar("zero_point", self.zero_point)
        return lambda value, spare: self.emit(b, value, held.__getitem__, zero_point, spare)

    def emit(self, b: Helium, value: Var, operand: Callable[[str], Var], zero_point: Var, spare: Var | None) -> None:
        """Leaves each result in the low bytes of its lane. `operand` may deliver its vector in `spare`."""
        for name, mnemonic in _SCALING.items():
            if name in self.operands:
                b.lanewise(mnemonic, value, value, operand(name))
        if self.needs_spare:
            assert spare
            b.lanewise("vshl", spare, value, operand("sign"))
            b.lanewise("vadd", value, value, spare)
        if "divisor" in self.operands:
            b.fused("vqrdmlash", value, operand("divisor"), zero_point)
        for name, mnemonic in ("low", "vmax"), ("high", "vmin"):
            if name in self.operands:
                b.lanewise(mnemonic, value, value, operand(name))
        for lane in self.narrowings:
            b.vnarrow(value, lane, self.right)


def _narrowed(filters: Filters) -> Requantizer | None:
    if (plan := narrow(filters)) is None:
        return None
    right = 0 if np.ptp(plan.shifts) else int(plan.shifts[0])
    operands = {"bias": plan.starts, "factor": plan.multipliers, "addend": plan.addends - (1 << right >> 1)}
    operands = {name: wrap32(values) for name, values in operands.items() if values.any() or name == "factor"}
    if not right:
        operands["right"] = -plan.shifts
    bounds = zip(("low", "high"), (filters.rescale.low, filters.rescale.high), limits(INT16), strict=True)
    operands |= {name: np.full_like(plan.shifts, bound << right) for name, bound, end in bounds if bound != end}
    return Requantizer(operands, 0, INT16.itemsize, (4,), right)


def hold_clamp(b: Helium, low: int, high: int, dtype: DType, lane: int) -> Callable[[Var], None]:
    """Keep in vectors the bounds that are tighter than the type's own. Gives the code that applies them."""
    bounds = zip(("vmax", "vmin"), (low, high), limits(dtype), strict=True)
    held = {name: b.vconstant(b.vector(f"{name}_bound"), bound, lane) for name, bound, end in bounds if bound != end}

    def clamp(value: Var) -> None:
        for mnemonic, bound in held.items():
            b.lanewise(mnemonic, value, value, bound, lane)

    return clamp


def _negative_ties_matter(rescale: Rescale, ends: Ints, right: Ints) -> Ints:
    """For each channel, whether rounding them up could change an output. `ends` bound the first rounding's result."""
    low, high = rescale.low - rescale.zero_point, rescale.high - rescale.zero_point
    least = np.clip(rounding_shift(ends[0], right), low, high)
    greatest = np.clip((np.minimum(ends[1], 0) + (1 << right >> 1)) >> right, low, high)
    return np.asarray((right > 0) & (least < greatest))


def _nudge_is_safe(rescale: Rescale, ends: Ints, right: Ints) -> Ints:
    """The nudge is under one unit of the input for values below 2**(31 - right). Beyond, outputs must be clamped."""
    limit = (1 << (31 - right)) - 1
    reach = rounding_shift(limit, right)
    below = (ends[0] >= -limit) | (rescale.zero_point - reach <= rescale.low)
    above = (ends[1] <= limit) | (rescale.zero_point + reach >= rescale.high)
    return np.asarray(below & above)
