"""Thumb-2 instructions, with the timings of the Cortex-M3 and M4."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mcugen.asm.routine import Kind, Routine, Var

# mnemonic: (bytes, the twin's expression for the value at `{}`)
_LOADS = {
    "ldr": (4, "mg_load32({})"),
    "ldrsh": (2, "(uint32_t)*(const int16_t *)(const void *)({})"),
    "ldrb": (1, "*({})"),
    "ldrsb": (1, "(uint32_t)(int8_t)*({})"),
}
# A tensor's halfwords have the processor's own byte order. Those that are read again as words are little-endian.
_STORES = {
    "str": (4, "mg_store32({}, {});"),
    "strh": (2, "*(int16_t *)(void *)({}) = (int16_t){};"),
    "strh_lane": (2, "mg_store16({}, {});"),
    "strb": (1, "*({}) = (uint8_t){};"),
}
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "orr": "|", "eor": "^"}
_LARGEST_OFFSET = 4095
_LARGEST_STEP = 255


def shifted(value: Var, shift: str, amount: int) -> tuple[str, str]:
    """An operand after the barrel shifter: its assembly and its twin."""
    if not amount:
        return value.home, value.name
    twin = {"lsl": "({} << {})", "lsr": "({} >> {})", "asr": "(uint32_t)((int32_t){} >> {})", "ror": "mg_ror({}, {})"}
    return f"{value.home}, {shift} #{amount}", twin[shift].format(value.name, amount)


def reaches(offset: int) -> bool:
    """Whether a load or store can add this offset."""
    return -_LARGEST_STEP <= offset <= _LARGEST_OFFSET


class Thumb2(Routine):
    GUARD = "MG_ASM_THUMB2"
    REGISTERS = ("r0", "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r10", "r11", "r12", "lr", "r7")
    BRANCH_CYCLES = 2

    def _load_cycles(self) -> int:
        """Loads in a row share their extra cycle."""
        previous = next((line for line in reversed(self._assembly) if not line.startswith("/*")), "")
        return 1 if previous.startswith("ldr") else 2

    def _address(self, base: Var, offset: int, step: int) -> tuple[str, str, str]:
        """The assembly's operand, the twin's pointer, and the twin's update."""
        assert reaches(offset) and abs(step) <= _LARGEST_STEP and not (offset and step)
        if step:
            return f"[{base.home}], #{step}", base.name, f" {base.name} += {step};"
        return f"[{base.home}, #{offset}]", f"{base.name} + {offset}", ""

    @staticmethod
    def _access_size(mnemonic: str, width: int, value: Var, base: Var, offset: int, step: int) -> int:
        short = not step and value.is_low and base.is_low and offset in range(0, 32 * width, width)
        return 2 if short and not mnemonic.startswith("ldrs") else 4

    def load(self, value: Var, base: Var, offset: int = 0, *, step: int = 0, op: str = "ldr") -> None:
        """Load from base + offset, or from base and then advance it by `step`."""
        width, expression = _LOADS[op]
        operand, pointer, update = self._address(base, offset, step)
        size = self._access_size(op, width, value, base, offset, step)
        twin = f"{value.name} = {expression.format(pointer)};{update}"
        self.emit(f"{op} {value.home}, {operand}", twin, size, self._load_cycles())

    def load_multiple(self, values: Sequence[Var], base: Var) -> None:
        """Load consecutive words and advance. It costs as much as a run of loads, in less code."""
        if [value.home for value in values] != sorted(value.home for value in values if value.is_low) or len(
            values
        ) < 2:
            for value in values:
                self.load(value, base, step=4)
            return
        twin = " ".join(f"{value.name} = mg_load32({base.name}); {base.name} += 4;" for value in values)
        homes = ", ".join(value.home for value in values)
        self.emit(f"ldmia {base.home}!, {{{homes}}}", twin, 2 if base.is_low else 4, 1 + len(values))

    def load_indexed(self, value: Var, base: Var, index: Var, *, scale: int = 0, op: str = "ldr") -> None:
        """Load from base + (index << scale). The index is signed."""
        pointer = f"{base.name} + (int32_t){shifted(index, 'lsl', scale)[1]}"
        operand = f"[{base.home}, {shifted(index, 'lsl', scale)[0]}]"
        twin = f"{value.name} = {_LOADS[op][1].format(pointer)};"
        self.emit(f"{op} {value.home}, {operand}", twin, 4, self._load_cycles())

    def store(self, value: Var, base: Var, offset: int = 0, *, step: int = 0, op: str = "str") -> None:
        width, statement = _STORES[op]
        operand, pointer, update = self._address(base, offset, step)
        size = self._access_size(op, width, value, base, offset, step)
        twin = statement.format(pointer, value.name) + update
        self.emit(f"{op.removesuffix('_lane')} {value.home}, {operand}", twin, size)

    def store_all(self, values: Sequence[tuple[Var, int]], base: Var, step: int, op: str) -> None:
        """Store each value at its offset, the first at 0, and advance `base` by `step`."""
        if values and 0 < step <= _LARGEST_STEP and all(reaches(offset) for _, offset in values):
            for value, offset in reversed(values):
                self.store(value, base, offset, step=0 if offset else step, op=op)
            return
        cursor = Cursor(self, base)
        for value, offset in values:
            self.store(value, *cursor.at(offset), op=op)
        cursor.move_to(step)

    def save(self, value: Var, slot: Var) -> None:
        self.emit(f"str {value.home}, {slot.home}", f"{slot.name} = {value.name};", 2 if value.is_low else 4)

    def restore(self, value: Var, slot: Var) -> None:
        size = 2 if value.is_low else 4
        self.emit(f"ldr {value.home}, {slot.home}", f"{value.name} = {slot.name};", size, self._load_cycles())

    def spill(self, value: Var) -> Var:
        """Move a value to a new stack slot, and free its register."""
        slot = self.slot(f"saved_{value.name}", value.kind)
        self.save(value, slot)
        self.free(value)
        return slot

    def spill_end(self, pointer: Var, size: int, name: str = "") -> Var:
        """A new stack slot that holds pointer + size, for `until`."""
        end = self.register(name or f"{pointer.name}_end", pointer.kind)
        self.offset(end, pointer, size)
        return self.spill(end)

    def move(self, result: Var, value: Var) -> None:
        self.emit(f"mov {result.home}, {value.home}", f"{result.name} = {value.name};", 2)

    def constant(self, result: Var, value: int) -> None:
        """Without a literal pool, which -mpure-code forbids."""
        value &= 0xFFFFFFFF
        self.emit(f"movw {result.home}, #{value & 0xFFFF}", f"{result.name} = {value:#x}u;")
        if value >> 16:
            self.emit(f"movt {result.home}, #{value >> 16}", "")

    def offset(self, result: Var, value: Var, amount: int) -> None:
        """Add any constant to a word or a pointer."""
        mnemonic, sign = ("add", "+") if amount >= 0 else ("sub", "-")
        size = abs(amount)
        parts = [part for part in (size & 0xFFF, size & 0xFF000, size & 0xFF00000, size & 0xF0000000) if part]
        if not parts and result != value:
            self.move(result, value)
        for index, part in enumerate(parts):
            twin = "" if index else f"{result.name} = {value.name} {sign} {size};"
            wide = "w" if part <= 0xFFF else ""
            self.emit(f"{mnemonic}{wide} {result.home}, {(result if index else value).home}, #{part}", twin)

    def advance(self, value: Var, amount: int) -> None:
        self.offset(value, value, amount)

    def alu(self, op: str, result: Var, left: Var, right: Var | int, shift: str = "lsl", amount: int = 0) -> None:
        """add, sub, and, orr or eor. A constant must be one that Thumb-2 can encode."""
        operand, twin = (f"#{right}", f"{right:#x}u") if isinstance(right, int) else shifted(right, shift, amount)
        if left.kind is not Kind.WORD:
            twin = f"(int32_t){twin}"
        statement = f"{result.name} = {left.name} {_OPERATORS[op]} {twin};"
        self.emit(f"{op} {result.home}, {left.home}, {operand}", statement)

    def shift(self, op: str, result: Var, value: Var, amount: Var | int) -> None:
        """lsl, lsr or asr. A register gives the amount in its low byte, which must be under 32."""
        operand, twin = (f"#{amount}", amount) if isinstance(amount, int) else (amount.home, f"({amount.name} & 31)")
        expression = {"lsl": "{} << {}", "lsr": "{} >> {}", "asr": "(uint32_t)((int32_t){} >> {})"}[op]
        statement = f"{result.name} = {expression.format(value.name, twin)};"
        self.emit(f"{op} {result.home}, {value.home}, {operand}", statement)

    def saturate(self, result: Var, value: Var, bits: int, *, signed: bool = True, right: int = 0) -> None:
        """Shift right, then saturate."""
        operand, twin = shifted(value, "asr", right)
        low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
        statement = f"{result.name} = (uint32_t)mg_clamp((int32_t){twin}, {low}, {high});"
        self.emit(f"{'s' if signed else 'u'}sat {result.home}, #{bits}, {operand}", statement)

    def limit(self, value: Var, bound: int, *, lower: bool) -> None:
        """Clamp on one side. A bound beyond -255 to 255 takes a spare register."""
        condition = "lt" if lower else "gt"
        twin = f"{value.name} = (uint32_t)mg_{'max' if lower else 'min'}((int32_t){value.name}, {bound});"
        with self.scope():
            operand = f"#{bound}"
            if abs(bound) > 255:
                operand = self._allocate("bound", Kind.WORD, self.REGISTERS).home
                self.emit(f"movw {operand}, #{max(bound, ~bound)}", "")
                self.emit(f"mvn {operand}, {operand}" if bound < 0 else "", "")
            self.emit(f"cmp {value.home}, {operand}", twin)
            self.emit(f"it {condition}", "", 2)
            self.emit(f"mov{condition} {value.home}, {operand}", "")

    def mul(self, result: Var, a: Var, b: Var) -> None:
        self.emit(f"mul {result.home}, {a.home}, {b.home}", f"{result.name} = {a.name} * {b.name};")

    def mla(self, result: Var, a: Var, b: Var, addend: Var) -> None:
        twin = f"{result.name} = {a.name} * {b.name} + {addend.name};"
        self.emit(f"mla {result.home}, {a.home}, {b.home}, {addend.home}", twin)

    @contextmanager
    def _loop(self, condition: str, trips: float) -> Iterator[None]:
        label = self.label()
        self.emit(f"{label}:", "", 0, 0)
        with self.block("do {", f"}} while ({condition});", trips):
            yield
            self.emit(f"bne {label}b", "", 4, 1 + self.BRANCH_CYCLES * (1 - 1 / max(trips, 1)))

    @contextmanager
    def count_down(self, counter: Var, trips: float) -> Iterator[None]:
        """Repeat until `counter`, at least 1 at first, reaches 0. `trips` is for the estimate of cycles."""
        with self._loop(f"--{counter.name}", trips):
            yield
            self.emit(f"subs {counter.home}, #1", "", 2 if counter.is_low else 4)

    @contextmanager
    def until(self, pointer: Var, end: Var, trips: float) -> Iterator[None]:
        """Repeat until the two are equal. `end` may be a stack slot, if a register is spare at the loop's end."""
        with self._loop(f"{pointer.name} != {end.name}", trips):
            yield
            home = end.home
            if home.startswith("["):
                with self.scope():
                    home = self._allocate("end", end.kind, self.REGISTERS).home
                self.emit(f"ldr {home}, {end.home}", "", 4, self._load_cycles())
            self.emit(f"cmp {pointer.home}, {home}", "", 2)


class Cursor:
    """A pointer that moves only when an offset is out of an instruction's reach."""

    def __init__(self, routine: Thumb2, pointer: Var) -> None:
        self._routine, self._pointer, self._position = routine, pointer, 0

    def at(self, offset: int) -> tuple[Var, int]:
        """The base and offset of a load or store, `offset` bytes from where the pointer first was."""
        if not reaches(offset - self._position):
            self.move_to(offset)
        return self._pointer, offset - self._position

    def move_to(self, offset: int) -> None:
        self._routine.advance(self._pointer, offset - self._position)
        self._position = offset
