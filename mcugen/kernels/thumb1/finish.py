"""The code that turns a sum into an output, and the words that it needs for each channel."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, TypeAlias

import numpy as np

from mcugen.asm.routine import Var
from mcugen.asm.thumb1 import Thumb1
from mcugen.asm.thumb1_base import word_at
from mcugen.fixedpoint import Ints, ints
from mcugen.ir import Array
from mcugen.kernels.sums import sum_range
from mcugen.kernels.thumb1.staircase import FRACTION_BITS, Staircase, find_staircase
from mcugen.ops.linear import Filters
from mcugen.ops.rescale import Rescale

Parameters: TypeAlias = Mapping[str, Var]


def word_bytes(words: Ints) -> Array:
    """Little-endian bytes along the last axis. Values wrap to 32 bits."""
    return np.ascontiguousarray(words.astype("<u4")).view(np.uint8)


class Finish(ABC):
    """`fields` has the words of each channel, or of all at once. Those that high registers serve best come first."""

    TEMPORARIES: ClassVar[int]  # the low registers that `apply` needs, if its last fields are held in low ones

    def __init__(self, rescale: Rescale, fields: Mapping[str, Ints], origin: Ints) -> None:
        self.rescale = rescale
        self.fields = fields
        self.origin = origin  # the kernel takes this from each sum, through the bias
        self.is_shared = rescale.multipliers.size == 1
        self.channel_bytes = 0 if self.is_shared else 4 * len(fields)
        self.width = rescale.dtype.itemsize
        self._clamped_share = 0.45 if rescale.low >= rescale.zero_point else 0.02

    def table(self, channels: int) -> Array:
        """The bytes that each channel's record holds."""
        if self.is_shared:
            return np.zeros((channels, 0), np.uint8)
        return word_bytes(np.stack(list(self.fields.values()), axis=1))

    def share(self, code: Thumb1) -> Parameters:
        """At the start of a routine: put the words on the stack, if all channels have the same."""
        slots = {name: code.slot(f"shared_{name}") for name in self.fields if self.is_shared}
        for name, slot in slots.items():
            code.move(slot, int(self.fields[name][0]))
        return slots

    def at(self, pointer: Var, offset: int, shared: Parameters) -> Parameters:
        """A channel's words where they lie, for one use."""
        return shared or {name: word_at(pointer, offset + 4 * index) for index, name in enumerate(self.fields)}

    @contextmanager
    def held(self, code: Thumb1, pointer: Var, shared: Parameters) -> Iterator[Parameters]:
        """A channel's words in the spare registers. The pointer ends past them."""
        names = list(self.fields)
        lows = min(code.spare_low - self.TEMPORARIES, len(names))
        highs = min(code.spare - code.spare_low, len(names) - lows)
        with code.scope():
            held = {name: code.high(name) for name in names[:highs]}
            if held and not shared:
                code.load_words_anywhere(list(held.values()), pointer)
            in_low = {name: code.low(name) for name in names[highs : highs + lows]}
            held |= in_low
            if shared:
                for name, register in held.items():
                    code.move(register, shared[name])
            else:
                code.load_words(list(in_low.values()), pointer)
            yield {**self.at(pointer, -4 * len(held), shared), **held}
        if not shared:
            code.advance(pointer, 4 * (len(names) - len(held)))

    @abstractmethod
    def apply(self, code: Thumb1, value: Var, words: Parameters) -> None:
        """Leave the output in the low bits of a low register that holds the sum."""


class GeneralFinish(Finish):
    """Both of TFLite Micro's roundings, for any sum."""

    TEMPORARIES = 2

    def __init__(self, rescale: Rescale) -> None:
        upper = (rescale.multipliers + 0x8000) >> 16
        lower = rescale.multipliers - (upper << 16)
        right, left = np.maximum(-rescale.shifts, 0), np.maximum(rescale.shifts, 0)
        shifts = ints(np.minimum(right, 1) << 15 | left << 8 | right)
        super().__init__(rescale, {"lower_and_shifts": lower << 16 | shifts, "upper": upper}, np.zeros_like(upper))

    def apply(self, code: Thumb1, value: Var, words: Parameters) -> None:
        rescale = self.rescale
        if rescale.low < rescale.zero_point or rescale.shifts.max() >= 0:
            self._scale(code, value, words)
            return
        with code.when(value, "<", 0, self._clamped_share, signed=True) as otherwise:
            code.move(value, rescale.low % (1 << 8 * self.width))
            otherwise()
            self._scale(code, value, words)

    def _scale(self, code: Thumb1, value: Var, words: Parameters) -> None:
        rescale, packed = self.rescale, words["lower_and_shifts"]
        if rescale.shifts.max() > 0:
            with code.scope():
                left = code.low("left")
                code.shift("lsl", left, packed, 19)
                code.shift("lsr", left, left, 27)
                code.shift("lsl", value, value, left)
        code.high_multiply(value, words["upper"], packed)
        if rescale.shifts.min() < 0:
            code.rounding_shift(value, packed, may_be_zero=bool(rescale.shifts.max() >= 0))
        code.advance(value, rescale.zero_point)
        code.clamp(value, rescale.low, rescale.high)


class StaircaseFinish(Finish):
    """A third of the cycles and twice the words, for sums whose range is known."""

    TEMPORARIES = 1

    def __init__(self, rescale: Rescale, stairs: Staircase) -> None:
        self.fine_bits = stairs.fine_bits
        fields = {"span": stairs.span, "fine": stairs.fine}
        if stairs.adjustment is None:
            fields |= {"offset": stairs.offset + (rescale.zero_point << FRACTION_BITS), "coarse": stairs.coarse}
        else:
            fields |= {"adjustment": stairs.adjustment, "coarse": stairs.coarse, "offset": stairs.offset}
        super().__init__(rescale, fields, stairs.origin)

    def apply(self, code: Thumb1, value: Var, words: Parameters) -> None:
        with code.when(value, ">=", words["span"], self._clamped_share) as otherwise:
            self._choose_clamp(code, value)
            otherwise()
            with code.scope():
                part = code.low("part")
                code.multiply(part, value, words["fine"])
                code.multiply(value, value, words["coarse"])
                code.add_shifted(value, part, "lsr", self.fine_bits)
            if "adjustment" in words:
                code.add_and_adjust(value, words["offset"], words["adjustment"])
            else:
                code.add(value, words["offset"])
            code.shift("lsr", value, value, FRACTION_BITS)
            if "adjustment" in words:
                code.advance(value, self.rescale.zero_point)

    def _choose_clamp(self, code: Thumb1, value: Var) -> None:
        """By the sign. Only the low byte matters."""
        difference = (self.rescale.low - self.rescale.high) % 256
        code.shift("lsr", value, value, 31)
        if difference != 1:
            code.multiply(value, value, difference)
        code.advance(value, self.rescale.high)


def finishes(rescale: Rescale, least: Ints, most: Ints) -> list[Finish]:
    """The ways to finish sums within these bounds, fastest first."""
    stairs = find_staircase(rescale, least, most)
    return [*([StaircaseFinish(rescale, stairs)] if stairs else []), GeneralFinish(rescale)]


def filter_finishes(filters: Filters) -> list[Finish]:
    rescale, (least, most) = filters.rescale, sum_range(filters)
    if rescale.is_uniform:
        return finishes(rescale.channels([0]), least.min(keepdims=True), most.max(keepdims=True))
    return finishes(rescale, least, most)
