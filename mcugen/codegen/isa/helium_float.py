"""The builder for Helium's float vectors. They round as the FPU does, but take denormal numbers for zero."""

from collections.abc import Sequence
from typing import ClassVar

from mcugen.codegen.instructions import Address, Derived, Kind, Opcode, Register, Unit
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.fpu import Fpu

_STEPS = range(-508, 509, 4)
_MOST_FACTORS = 2


def _arithmetic(assembly: str, meaning: str, roles: str) -> Opcode:
    return Opcode(assembly, meaning, roles, Unit.VECTOR_MULTIPLY, latency=2, beats=2)


_LOAD = Opcode("vldrw.u32 {0}, {1}", "{0} = mg_load_floats({1});", "wl", Unit.LOAD, beats=2, width=16, steps=_STEPS)
_STORE = Opcode("vstrw.32 {0}, {1}", "mg_store_floats({1}, {0});", "rs", Unit.STORE, beats=2, width=16, steps=_STEPS)
_LOAD_FACTOR = t.access("ldr", "{0} = mg_load_float({1});", 4)
_STORE_LANE = Opcode(
    "vmov.32 {3}, {0}[{2}]; str {3}, {1}",
    "mg_store_float({1}, {0}.lane[{2}]);",
    "rsrt",
    Unit.STORE,
    8,
    cycles=2,
    width=4,
)
_MULTIPLY = _arithmetic("vmul.f32 {0}, {1}, {2}", "{0} = mg_multiply_floats({1}, {2});", "wrr")
_SCALE = _arithmetic("vmul.f32 {0}, {1}, {2}", "{0} = mg_multiply_floats({1}, mg_floats_of({2}));", "wrr")
# VMAXNM and VMINNM would turn NaN into the bound.
_AT_LEAST, _AT_MOST = (
    Opcode(
        f"vpt.f32 gt, {order}; vmovt {{0}}, {{1}}",
        f"{{0}} = mg_floats_at_{side}({{0}}, {{1}});",
        "xr",
        Unit.VECTOR_ALU,
        size=8,
        cycles=3,
    )
    for order, side in (("{1}, {0}", "least"), ("{0}, {1}", "most"))
)


class HeliumFloat(Fpu):
    INSTRUCTION_SET = t.instruction_set(
        "MG_ASM_HELIUM_FLOAT", (*t.LOW, *t.HIGH), tuple(f"q{number}" for number in range(8))
    )
    KIND: ClassVar = Kind.FLOAT_VECTOR
    LANES: ClassVar = 4
    REACH: ClassVar = 508
    SET: ClassVar = Opcode(
        "movw {4}, {2}; movt {4}, {3}; vdup.32 {0}, {4}",
        "{0} = mg_floats_of({1});",
        "wrrrt",
        size=12,
        cycles=3,
        beats=2,
    )
    COPY: ClassVar = Opcode("vmov {0}, {1}", "{0} = {1};", "wr", Unit.VECTOR_MOVE, beats=2)
    ADD: ClassVar = _arithmetic("vadd.f32 {0}, {0}, {1}", "{0} = mg_add_floats({0}, {1});", "xr")
    BOUNDS: ClassVar = _AT_LEAST, _AT_MOST

    def factors(self, name: str, most: int) -> list[Register]:
        """They lie in core registers."""
        return [self.register(f"{name}{index}", Kind.FLOAT) for index in range(min(most, _MOST_FACTORS))]

    def load(self, value: Register, address: Address) -> None:
        self.emit(_LOAD if value.kind is self.KIND else _LOAD_FACTOR, value, address)

    def load_next(self, values: Sequence[Register], pointer: Register) -> None:
        for value in values:
            self.emit(_LOAD, value, Address(pointer, step=_LOAD.width))

    def store(self, value: Register, address: Address, lane: int | None = None) -> None:
        if lane is None:
            self.emit(_STORE, value, address)
            return
        with self.scope():
            self.emit(_STORE_LANE, value, address, Derived(str(lane), str(lane)), self.register("bits"))

    def product(self, result: Register, weight: Register, value: Register) -> None:
        self.emit(_MULTIPLY if value.kind is self.KIND else _SCALE, result, weight, value)
