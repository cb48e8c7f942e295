"""The builder for cores that have only the 16-bit instructions.

Most of those reach only the eight low registers, and overwrite an operand. A method that is given a high register, a
slot or a number first moves it to a spare low register.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from mcugen.codegen.instructions import Derived, Instruction, Kind, Opcode, Operand, Register, Unit, instruction
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Thumb2
from mcugen.targets import Feature, Target

LONGEST_LOOP = 2000  # bytes that an unconditional branch can cross


def _count(assembly: str) -> int:
    return sum(not line.endswith(":") for line in assembly.split("; "))


@cache
def idiom(assembly: str, meaning: str, roles: str, unit: Unit = Unit.ALU) -> Opcode:
    """Of 16-bit instructions, which take a cycle each."""
    return Opcode(assembly, meaning, roles, unit, 2 * _count(assembly), cycles=_count(assembly))


# Adds the upper half of a value, with ties rounded up by the carry out of the shift. The value is lost.
ADD_UPPER_HALF = idiom(
    "asrs {1}, {1}, #16; adcs {0}, {0}, {1}", "{0} += (uint32_t)((int32_t){1} >> 16) + ({1} >> 15 & 1);", "xx"
)
SWAP_BYTES = idiom("rev16 {0}, {0}", "{0} = ({0} >> 8 & 0xff00ffu) | ({0} << 8 & 0xff00ff00u);", "x")
# Two neighbouring int8 values, from an even address.
LOAD_BYTE_PAIR = idiom(
    "ldrsh {1}, {2}; sxtb {0}, {1}; asrs {1}, {1}, #8",
    "{0} = (uint32_t)(int8_t)*({2});\n{1} = (uint32_t)(int8_t)*({2} + 1);",
    "wwl",
    unit=Unit.LOAD,
)
ADD_AND_ADJUST = idiom(  # adds {1}, and if that carries, {2} too
    "adds {0}, {0}, {1}; bcc 0f; add {0}, {2}; 0:", "{0} += {1};\nif ({0} < {1}) {0} += {2};", "xrr"
)
# These stand in for opcodes of Thumb-2, with three temporaries. The high word comes from four products of halves.
_SUBSTITUTES = {
    t.HIGH_MULTIPLY: "mov {3}, {1}; uxth {3}, {3}; uxth {2}, {0}; asrs {0}, {0}, #16; "
    "mov {4}, {2}; muls {4}, {3}, {4}; lsrs {4}, {4}, #16; muls {3}, {0}, {3}; add {3}, {4}; "
    "mov {4}, {1}; lsrs {4}, {4}, #16; muls {2}, {4}, {2}; muls {0}, {4}, {0}; uxth {4}, {3}; add {2}, {4}; "
    "asrs {3}, {3}, #16; add {0}, {3}; lsls {0}, {0}, #1; lsrs {2}, {2}, #15; adcs {0}, {0}, {2}",
    t.ROUNDING_SHIFT: "mov {2}, {1}; mov {3}, {0}; ands {3}, {3}, {2}; asrs {3}, {3}, #31; "
    "adds {0}, {0}, {3}; asrs {0}, {0}, {2}; movs {3}, #0; adcs {0}, {0}, {3}",
}


def _steps_to(word: int) -> str:
    """A byte at a time, since -mpure-code forbids a literal pool."""
    if word < 256:
        return f"movs {{0}}, #{word}"
    if word ^ 0xFFFFFFFF < 1 << 16:
        return _steps_to(word ^ 0xFFFFFFFF) + "; mvns {0}, {0}"
    if word >> (zeros := (word & -word).bit_length() - 1) < 256 or zeros >= 8:
        return _steps_to(word >> zeros) + f"; lsls {{0}}, {{0}}, #{zeros}"
    return _steps_to(word & ~255) + f"; adds {{0}}, #{word & 255}"


class Thumb1(Thumb2):
    INSTRUCTION_SET = t.instruction_set("MG_ASM_THUMB1", Thumb2.GENERAL)
    GENERAL = t.LOW
    OFFSETS = range(32)

    def register(self, name: str, kind: Kind = Kind.WORD, among: Sequence[str] | None = None) -> Register:
        return super().register(name, kind, among or t.LOW)

    def emit(self, opcode: Opcode, *operands: Operand, stall: float = 0) -> None:
        if opcode in _SUBSTITUTES:
            with self.scope():
                self.emit(idiom(_SUBSTITUTES[opcode], opcode.meaning, "xrttt"), *operands, *self.registers("half", 2))
            return
        super().emit(opcode, *operands, stall=stall)
        assert self._pending[-1].size == 2 * _count(opcode.assembly), f"{opcode.assembly} is too long for {operands}"

    def fold_step(self, pointer: Register, amount: int) -> bool:
        return False

    def move(self, result: Register, value: Register | int) -> None:
        if t.is_low(result) and isinstance(value, int):
            self.emit(idiom(_steps_to(value & 0xFFFFFFFF), "{0} = {1};", "wr"), result, value & 0xFFFFFFFF)
        elif t.is_low(result) or result == value:
            super().move(result, value)
        else:
            with self.within(Thumb2.GENERAL if result.home else t.LOW, value) as source:
                super().move(result, source)

    def add(self, result: Register, a: Register, b: Register | Derived | int) -> None:
        assert not isinstance(b, Derived), "use add_shifted"
        if t.is_low(result, a) and (abs(b) < 8 if isinstance(b, int) else t.is_low(b)):
            super().add(result, a, b)
        elif isinstance(b, int) and (not b or (t.is_low(result) and abs(b) <= 2 * 255)):
            self.move(result, a)
            for part in (first := max(min(b, 255), -255)), b - first:
                super().add(result, result, part)
        else:
            a, b = (result, a) if b == result else (a, b)
            self.move(result, a)
            with self.within(Thumb2.GENERAL, b) as addend:
                meaning = "{0} += {1};" if result.kind is Kind.WORD else "{0} += (int32_t){1};"
                self.emit(idiom("add {0}, {1}", meaning, "xr"), result, addend)

    def add_shifted(self, total: Register, value: Register, how: str, amount: int) -> None:
        self.shift(how, value, value, amount)
        self.add(total, total, value)

    def subtract_shifted(self, result: Register, a: Register, b: Register, left: int) -> None:
        with self.scope():
            self.shift("lsl", shifted := self.register("shifted"), b, left)
            self.move(result, a)
            self.subtract(result, result, shifted)

    def multiply(self, result: Register, a: Register, b: Register | int) -> None:
        if result != a:
            self.move(result, b)
        super().multiply(result, result, b if result == a else a)

    def multiply_add(self, result: Register, a: Register, b: Register, addend: Register, *, keep: bool = False) -> None:
        with self.scope():
            self.multiply(product := self.register("product") if keep else a, a, b)
            self.add(result, addend, product)

    def shift(self, how: str, result: Register, value: Register, amount: Register | int) -> None:
        if isinstance(amount, Register):
            self.move(result, value)
            with self.within(t.LOW, amount) as bits:
                super().shift(how, result, result, bits)
        else:
            self.move(source := value if t.is_low(value) else result, value)
            super().shift(how, result, source, amount)

    def clamp(self, value: Register, low: int, high: int) -> None:
        with ExitStack() as rarely:
            if low == ~high and high in (127, 32767):
                self.emit(t.SIGN_EXTEND[high.bit_length() + 1], narrowed := self.register("narrowed"), value)
                rarely.enter_context(self.when(narrowed, "!=", value, 0.02))
                self.free(narrowed)
            for relation, bound in ("<", low), (">", high):
                with self.within(t.LOW, bound) as limit, self.when(value, relation, limit, 0.02, signed=True):
                    self.move(value, limit)

    def _transfer(self, opcode: Opcode, values: Sequence[Register], pointer: Register, in_run: bool) -> None:
        assert sorted(values, key=lambda value: value.number) == list(values)
        if values:
            self._several(opcode, values, pointer)

    def _ending(self, opcode: Opcode, operands: tuple[Register, ...], length: int) -> Instruction:
        if length + opcode.size > t.NEAR:
            assembly = opcode.assembly.replace("bne {label}", "beq 0f; b {label}; 0:")
            opcode = idiom(assembly, opcode.meaning, opcode.roles, opcode.unit)
        return instruction(opcode, operands)


def builder_for(target: Target) -> type[Thumb2]:
    return Thumb2 if target.has(Feature.THUMB2) else Thumb1
