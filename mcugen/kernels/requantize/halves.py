"""TFLite Micro's own steps, for any 32-bit sum, from products of 16-bit halves. Thumb-1 has no long multiply."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

from mcugen.codegen.instructions import Register
from mcugen.codegen.isa import thumb
from mcugen.codegen.isa.thumb1 import idiom
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.kernels.requantize.interface import Requantization, Sums
from mcugen.kernels.requantize.long_multiply import LongMultiply, long_multiply

# The multiplier is ({1} << 16) + ({2} asr 16). Both low halves are signed, so the middle terms' sum fits 32 bits.
_HIGH_MULTIPLY = idiom(
    "sxth {3}, {0}; movs {4}, #0; asrs {0}, {0}, #16; adcs {0}, {0}, {4}; "
    "mov {4}, {2}; asrs {4}, {4}, #16; muls {4}, {3}, {4}; asrs {4}, {4}, #16; muls {3}, {1}, {3}; add {3}, {4}; "
    "mov {4}, {2}; asrs {4}, {4}, #16; muls {4}, {0}, {4}; add {3}, {4}; "
    "muls {0}, {1}, {0}; lsls {0}, {0}, #1; asrs {3}, {3}, #15; adcs {0}, {0}, {3}",
    "{0} = (uint32_t)mg_high_mul((int32_t){0}, (int32_t)(({1} << 16) + (uint32_t)((int32_t){2} >> 16)));",
    "xrrtt",
)
# Bit 15 marks an amount that is not 0. A shift by 0 leaves the carry of the addition before it, which then added 0.
_ROUNDING_SHIFT = idiom(
    "mov {2}, {1}; lsls {3}, {2}, #16; ands {3}, {3}, {0}; asrs {3}, {3}, #31; "
    "adds {0}, {0}, {3}; asrs {0}, {0}, {2}; movs {3}, #0; adcs {0}, {0}, {3}",
    thumb.ROUNDING_SHIFT.meaning,
    "xrtt",
)


@dataclass(frozen=True)
class Halves(LongMultiply):
    @property
    def operands(self) -> tuple[str, ...]:
        return *["left"] * self.shifts_left, "lower_and_right", "upper"

    @property
    def temporaries(self) -> int:
        return 2

    def emit(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        if self.shifts_left:
            b.shift("lsl", value, value, operand("left"))
        if self.low < self.zero_point:
            self._scale(b, value, operand)
            return
        with b.when(value, "<", 0, 0.45, signed=True) as otherwise:
            b.move(value, self.low)
            otherwise()
            self._scale(b, value, operand)

    def _scale(self, b: Thumb2, value: Register, operand: Callable[[str], Register]) -> None:
        with b.scope():
            spares = b.registers("spare", 2)
            b.emit(_HIGH_MULTIPLY, value, operand("upper"), operand("lower_and_right"), *spares)
            b.emit(_ROUNDING_SHIFT, value, operand("lower_and_right"), *spares)
        b.add(value, value, self.zero_point)
        b.clamp(value, self.low, self.high)


def halves(sums: Sums) -> Requantization[Thumb2] | None:
    if (whole := long_multiply(sums)) is None:
        return None
    multipliers, right = whole.operands["multiplier"], whole.operands["right"] & 31
    operands = {"upper": multipliers + 0x8000 >> 16, "lower_and_right": multipliers << 16 | (right > 0) << 15 | right}
    return replace(whole, requantizer=Halves(*astuple(whole.requantizer)), operands={**whole.operands, **operands})
