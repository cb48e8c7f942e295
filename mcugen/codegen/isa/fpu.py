"""The builder for Thumb-2 with a single-precision FPU. It never fuses a product into a sum."""

import math
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np

from mcugen.codegen.instructions import Address, Derived, Kind, Opcode, Register, Unit
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.codegen.spelling import c_float

_LOAD = Opcode("vldr {0}, {1}", "{0} = mg_load_float({1});", "wl", Unit.LOAD, latency=2, width=4)
_STORE = Opcode("vstr {0}, {1}", "mg_store_float({1}, {0});", "rs", Unit.STORE, width=4)
_MULTIPLY = Opcode("vmul.f32 {0}, {1}, {2}", "{0} = mg_rounded({1} * {2});", "wrr", Unit.MULTIPLY, latency=2)
_AT_LEAST, _AT_MOST = (
    Opcode(
        f"vcmp.f32 {{0}}, {{1}}; vmrs APSR_nzcv, fpscr; it {when}; vmov{when}.f32 {{0}}, {{1}}",
        f"{{0}} = {{0}} {relation} {{1}} ? {{1}} : {{0}};",
        "xr",
        Unit.MULTIPLY,
        size=14,
        cycles=4,
    )
    for when, relation in (("mi", "<"), ("gt", ">"))  # neither holds for NaN
)


@cache
def _load_several(count: int) -> Opcode:
    """Its operands are the address, its base, and neighbouring registers."""
    places = [f"{{{2 + index}}}" for index in range(count)]
    addresses = ["{0}", *(f"{{0}} + {4 * index}" for index in range(1, count))]
    assembly, size = f"vldmia {{1}}!, {{{{{', '.join(places)}}}}}", 4 * count
    meaning = "\n".join(map(_LOAD.meaning.format, places, addresses))
    return Opcode(assembly, meaning, "lr" + "w" * count, Unit.MULTIPLE, width=size, steps=range(size, size + 1))


class Fpu(Thumb2):
    """A float register holds LANES neighbouring channels. A subclass has the same methods for vectors."""

    INSTRUCTION_SET = t.instruction_set("MG_ASM_FPU", (*t.LOW, *t.HIGH), tuple(f"s{number}" for number in range(32)))
    KIND: ClassVar = Kind.FLOAT
    LANES: ClassVar = 1
    REACH: ClassVar = 1020  # the largest offset of any access
    SET: ClassVar = Opcode("movw {4}, {2}; movt {4}, {3}; vmov {0}, {4}", "{0} = {1};", "wrrrt", size=12, cycles=3)
    COPY: ClassVar = Opcode("vmov.f32 {0}, {1}", "{0} = {1};", "wr", Unit.MULTIPLY)
    ADD: ClassVar = Opcode("vadd.f32 {0}, {0}, {1}", "{0} += {1};", "xr", Unit.MULTIPLY, latency=2)
    BOUNDS: ClassVar = _AT_LEAST, _AT_MOST

    def floats(self, name: str, count: int) -> list[Register]:
        return [self.register(f"{name}{index}", self.KIND, self.INSTRUCTION_SET.vectors) for index in range(count)]

    @property
    def spare_floats(self) -> int:
        return self.spare(self.INSTRUCTION_SET.vectors)

    def factors(self, name: str, most: int) -> list[Register]:
        """Registers for inputs that all lanes share."""
        return self.floats(name, min(most, self.spare_floats))

    def fill(self, values: Sequence[Register], number: float) -> None:
        high, low = divmod(int(np.float32(number).view(np.uint32)), 1 << 16)
        with self.scope():
            self.emit(self.SET, values[0], Derived("", c_float(number)), low, high, self.register("bits"))
        for value in values[1:]:
            self.emit(self.COPY, value, values[0])

    def load(self, value: Register, address: Address) -> None:
        self.emit(_LOAD, value, address)

    def load_next(self, values: Sequence[Register], pointer: Register) -> None:
        """Loads neighbouring registers, and advances past their floats."""
        self.emit(_load_several(len(values)), Address(pointer, step=4 * len(values)), pointer, *values)

    def store(self, value: Register, address: Address, lane: int | None = None) -> None:
        """All lanes, or one."""
        self.emit(_STORE, value, address)

    def product(self, result: Register, weight: Register, value: Register) -> None:
        self.emit(_MULTIPLY, result, weight, value)

    def accumulate(self, total: Register, term: Register) -> None:
        self.emit(self.ADD, total, term)

    def bound(self, values: Sequence[Register], low: float, high: float) -> None:
        """Clamps. NaN stays NaN."""
        at_least, at_most = self.BOUNDS
        for opcode, name, number, unbounded in (at_least, "low", low, -math.inf), (at_most, "high", high, math.inf):
            if number != unbounded:
                with self.scope():
                    limit = self.register(name, self.KIND, self.INSTRUCTION_SET.vectors)
                    self.fill([limit], number)
                    for value in values:
                        self.emit(opcode, value, limit)
