"""The builder for cores that have only the 16-bit instructions.

Most of those reach only the eight low registers, and overwrite an operand. A method that is given a high register, a
slot or a number first moves it to a spare low register.
"""

from collections.abc import Sequence
from functools import cache

from mcugen.codegen.instructions import Address, Derived, Kind, Opcode, Operand, Register, Unit, instruction
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Thumb2

LONGEST_LOOP = 2000  # bytes that an unconditional branch can cross

_ANY = (*t.LOW, *t.HIGH)


def _count(assembly: str) -> int:
    return sum(not line.endswith(":") for line in assembly.split("; "))


@cache
def idiom(assembly: str, meaning: str, roles: str, cycles: float = 0, unit: Unit = Unit.ALU) -> Opcode:
    """Of 16-bit instructions. Each takes one cycle, unless `cycles` gives the usual path's."""
    return Opcode(assembly, meaning, roles, unit, 2 * _count(assembly), cycles=cycles or _count(assembly))


# Adds a shifted value, with ties rounded up by the carry out of the shift. The value is lost.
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


def add_and_adjust(value: Register, addend: Register) -> Opcode:
    """Adds its second operand, and if that carries, its third too. Thumb-2 can do so in high registers."""
    assembly, meaning = "adds {0}, {0}, {1}; bcc 0f; add {0}, {2}; 0:", "{0} += {1};\nif ({0} < {1}) {0} += {2};"
    return Opcode(assembly, meaning, "xrr", size=6 if t.is_low(value, addend) else 8, cycles=3)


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
    INSTRUCTION_SET = t.instruction_set("MG_ASM_THUMB1", _ANY)
    GENERAL = t.LOW
    OFFSETS = range(32)

    def register(self, name: str, kind: Kind = Kind.WORD, among: Sequence[str] | None = None) -> Register:
        return super().register(name, kind, among or t.LOW)

    def emit(self, opcode: Opcode, *operands: Operand, stall: float = 0) -> None:
        before = self.size
        super().emit(opcode, *operands, stall=stall)
        assert self.size - before == 2 * _count(opcode.assembly), f"{opcode.assembly} is too long for {operands}"

    def fold_step(self, pointer: Register, amount: int) -> bool:
        return False

    def move(self, result: Register, value: Register | int) -> None:
        if t.is_low(result) and isinstance(value, int):
            self.emit(idiom(_steps_to(value & 0xFFFFFFFF), "{0} = {1};", "wr"), result, value & 0xFFFFFFFF)
        elif t.is_low(result) or result == value:
            super().move(result, value)
        else:
            with self.within(_ANY if result.home else t.LOW, value) as source:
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
            with self.within(_ANY, b) as addend:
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
        if isinstance(amount, int) and t.is_low(value):
            super().shift(how, result, value, amount)
            return
        self.move(result, value)
        with self.scope():
            is_direct = isinstance(amount, int) or t.is_low(amount)
            super().shift(how, result, result, amount if is_direct else self.holding("amount", amount))

    def clamp(self, value: Register, low: int, high: int) -> None:
        if (low, high) in ((-128, 127), (-32768, 32767)):
            assembly = (
                f"sxt{'b' if high == 127 else 'h'} {{1}}, {{0}}; cmp {{1}}, {{0}}; beq 0f; "
                f"{_steps_to(high).format('{1}')}; asrs {{0}}, {{0}}, #31; eors {{0}}, {{0}}, {{1}}; 0:"
            )
            with self.scope():
                meaning = f"{{0}} = (uint32_t)mg_clamp((int32_t){{0}}, {low}, {high});"
                self.emit(idiom(assembly, meaning, "xt", 4), value, self.register("narrowed"))
            return
        for opcode, branch, bound in (t.AT_LEAST, "bge", low), (t.AT_MOST, "ble", high):
            with self.within(t.LOW, bound) as limit:
                assembly = f"cmp {{0}}, {{1}}; {branch} 0f; mov {{0}}, {{1}}; 0:"
                self.emit(idiom(assembly, opcode.meaning, "xr"), value, limit)

    def _transfer(self, opcode: Opcode, values: Sequence[Register], pointer: Register, in_run: bool) -> None:
        assert sorted(values, key=lambda value: value.number) == list(values)
        self.emit(t.multiple(opcode, len(values)), Address(pointer, step=4 * len(values)), pointer, *values)

    def _close(
        self, opcode: Opcode, operands: tuple[Register, ...], start: int, trips: float | Register, rereads: bool
    ) -> None:
        if self.size + opcode.size - start > t.NEAR:
            assembly = opcode.assembly.replace("bne {label}", "beq 0f; b {label}; 0:")
            opcode = idiom(assembly, opcode.meaning, opcode.roles, opcode.cycles + 1, opcode.unit)
        self.close_loop(instruction(opcode, operands), trips, rereads)
