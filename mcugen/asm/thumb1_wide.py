"""The operations of the Thumb-1 builder in Thumb-2 instructions, with the timings of the Cortex-M3.

Every register counts as low. Long multiplies take up to seven cycles on that core, so only rescaling uses one.
"""

import re
from collections.abc import Mapping, Sequence

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1 import SIGNED_BYTE_ORDER, Thumb1
from mcugen.asm.thumb1_base import Operand

_HIGH_REGISTER = re.compile(r"\b(r8|r1\d|lr)\b")
_LARGEST_IMMEDIATE = 4095


class Thumb1Wide(Thumb1):
    NAME = "thumb2"
    GUARD = "MG_ASM_THUMB2"
    LOW = REGISTERS = Thumb1.LOW + Thumb1.HIGH
    HIGH = ()
    BRANCH_CYCLES = 2
    HAS_MLA = True
    STORE_REACH = 1024

    def high(self, name: str, kind: Kind = Kind.WORD) -> Var:
        """The low registers have shorter encodings, so they are left for others."""
        return self.register(name, kind, Thumb1.HIGH + Thumb1.LOW[::-1])

    def _put(self, assembly: str, twin: str = "", cycles: float = 1) -> None:
        short = assembly.startswith(("mov ", "add ")) or not _HIGH_REGISTER.search(assembly)
        self.emit(assembly, twin, 2 if short else 4, cycles)

    def _load_cycles(self) -> int:
        return 1 if self._assembly and self._assembly[-1].startswith("ldr") else 2

    def _access(self, assembly: str, twin: str = "") -> None:
        self._put(assembly, twin, self._load_cycles())

    def _store(self, assembly: str) -> None:
        self.emit(assembly, "")

    def _build(self, home: str, value: int) -> None:
        self.emit(f"movw {home}, #{value & 0xFFFF}", "")
        if value >> 16:
            self.emit(f"movt {home}, #{value >> 16}", "")

    def _offset(self, home: str, value: Var, amount: int) -> None:
        if abs(amount) > _LARGEST_IMMEDIATE or value.home not in self.LOW or (home == value.home and abs(amount) < 256):
            super()._offset(home, value, amount)
        else:
            self.emit(f"{'sub' if amount < 0 else 'add'}w {home}, {value.home}, #{abs(amount)}", "")

    def load_words(self, values: Sequence[Var], pointer: Var) -> None:
        for value in values:
            self.emit(f"ldr {value.home}, [{pointer.home}], #4", "", cycles=self._load_cycles())
        self._twin_load_words(values, pointer)

    def load_words_anywhere(self, values: Sequence[Var], pointer: Var) -> None:
        self.load_words(values, pointer)

    def load_signed_bytes(self, values: Mapping[int, Var], pointer: Var, *, aligned: bool) -> None:
        for offset, value in values.items():
            twin = f"{value.name} = (uint32_t)(int8_t){pointer.name}[{offset}];"
            self.emit(f"ldrsb {value.home}, [{pointer.home}, #{offset}]", twin, cycles=self._load_cycles())

    def load_signed_pair(self, first: Var, second: Var, pointer: Var, half: int) -> None:
        offsets = SIGNED_BYTE_ORDER[2 * half : 2 * half + 2]
        self.load_signed_bytes(dict(zip(offsets, (first, second), strict=True)), pointer, aligned=True)
        self.advance(pointer, 4 * half)

    def _add_shifted(self, result: str, value: str, op: str, amount: int) -> None:
        self.emit(f"add {result}, {result}, {value}, {op} #{amount}", "")

    def _subtract_shifted(self, result: str, value: Var, left: int) -> None:
        self.emit(f"sub {result}, {result}, {value.home}, lsl #{left}", "")

    def _multiply(self, result: str, a: str, b: Operand) -> None:
        with self._reading(b, self.LOW) as home:
            self.emit(f"mul {result}, {a}, {home}", "")

    def multiply_and_add(self, value: Var, factor: Var, addend: Var) -> None:
        twin = f"{value.name} = {value.name} * {factor.name} + {addend.name};"
        self.emit(f"mla {value.home}, {value.home}, {factor.home}, {addend.home}", twin)

    def _multiply_add(self, total: str, a: Var, b: Var, spend_a: bool) -> None:
        self.emit(f"mla {total}, {a.home}, {b.home}, {total}", "")

    def _high_multiply(self, value: str, upper: Var, lower: Var) -> None:
        with self._temporary() as other:
            self._shift("asr", other, lower, 16)
            with self._reading(upper, self.LOW) as high:
                self._add_shifted(other, high, "lsl", 16)
            self.emit(f"smull {other}, {value}, {other}, {value}", "")
            self._lines(f"lsls {value}, {value}, #1; lsrs {other}, {other}, #31; adcs {value}, {value}, {other}")

    def _saturate(self, value: str, bits: int) -> None:
        self.emit(f"ssat {value}, #{bits}, {value}", "")

    def _branch_back(self, label: int, distance: int, share: float) -> None:
        self.emit(f"bne {label}b", "", 4, 1 + self.BRANCH_CYCLES * share)
