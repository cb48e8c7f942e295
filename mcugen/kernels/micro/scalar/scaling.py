"""From a sum to an output, by the high word of one product where the range of the sums proves that exact."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mcugen.codegen import expressions as e
from mcugen.codegen.expressions import Value
from mcugen.codegen.function import Function
from mcugen.fixedpoint import Ints, wrap32
from mcugen.ir import INT32, INT64, UINT32, UINT64, Array
from mcugen.kernels.requantize import Sums
from mcugen.kernels.requantize.high_word import HighWord, high_word
from mcugen.kernels.requantize.plain import requantize

_LEAST_GAIN = 2  # from here on, the high word needs no rounding of its own


Bounds: TypeAlias = tuple[Value, Value]


def held(low: int, high: int) -> Bounds:
    """The bounds of a clamp. Compilers lift them out of loops."""
    return e.call("mg_held", low, operations=0), e.call("mg_held", high, operations=0)


def clamp(value: Value, bounds: Bounds) -> Value:
    return e.call("mg_min", e.call("mg_max", value, bounds[0], operations=2), bounds[1], operations=1.5)


class Scaling:
    def __init__(self, sums: Sums) -> None:
        self._sums, rescale = sums, sums.rescale
        gain = 0 if rescale.wide else _LEAST_GAIN
        self._plan = high_word(sums, gain)
        if not self._plan and gain and (left := int(rescale.shifts.max())) > 0:
            self._plan = high_word(sums, gain + left)
        self.dtype = UINT64 if rescale.wide and not self._plan else UINT32  # of a total

    @cached_property
    def _columns(self) -> dict[str, Ints]:
        if (plan := self._plan) is None:
            return {"start": wrap32(self._sums.bias)}
        assert isinstance(plan.requantizer, HighWord)
        shifts = plan.operands["shift"]
        return {
            "start": wrap32(plan.starts >> plan.gains),
            "multiplier": plan.operands["multiplier"],
            "addend": plan.operands["addend"],
            "shift": shifts & 0xFF,
            "sign_term": -(shifts >> 16) * bool(plan.requantizer.sign_steps),
        }

    @cached_property
    def _table(self) -> tuple[list[str], Array]:
        """Of the numbers that differ between channels."""
        names = [name for name, column in self._columns.items() if np.ptp(column)]
        return names, np.array([self._columns[name] for name in names], np.int32).T.ravel()

    def _number(self, c: Function, name: str, channel: Value) -> Value:
        names, table = self._table
        if name not in names:
            return int(self._columns[name][0])
        return c.let(name, c.constant("scales", table)[channel * len(names) + names.index(name)])

    def start(self, c: Function, channel: Value = 0) -> Value:
        """What the products are added to. It is unsigned."""
        if self.dtype == UINT64:
            return e.cast(UINT64, c.let("start", c.constant("bias", self._sums.bias)[channel], INT64))
        return e.cast(UINT32, self._number(c, "start", channel))

    def bounds(self, c: Function) -> Bounds:
        low, high = held(self._sums.rescale.low, self._sums.rescale.high)
        return c.let("low", low), c.let("high", high)

    def finisher(self, c: Function, bounds: Bounds, channel: Value = 0) -> Callable[[Value], Value]:
        """Loads a channel's numbers. The result turns an unsigned total into an output."""
        rescale = self._sums.rescale
        if (plan := self._plan) is None:
            return lambda total: requantize(c, rescale, e.cast(INT64 if rescale.wide else INT32, total), channel)
        form, gain = plan.requantizer, int(plan.gains[0])
        assert isinstance(form, HighWord)
        multiplier, addend, shift, sign_term = (self._number(c, name, channel) for name in list(self._columns)[1:])

        def finish(total: Value) -> Value:
            value = c.let("value", e.cast(INT32, e.code("{} << {}", total, gain) if gain else total))
            level = e.call("mg_high_word", value, multiplier) + addend
            if sign_term != 0:
                level += e.code("{} & {}", value >> 31, sign_term)
            level = (level >> shift) + (form.late_zero_point + form.floor)
            return e.cast(rescale.dtype, clamp(level, bounds))

        return finish
