"""Thumb-1 instructions, with the timings of the Cortex-M0+.

Most instructions reach only the eight low registers, and overwrite an operand. A method that is given anything else
(a high register, a stack slot, a word in memory, a number) fetches it into a spare low register first.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import ClassVar, TypeAlias

from mcugen.asm.routine import Kind, Routine, Var

Operand: TypeAlias = Var | int

SIGNED_BYTE_ORDER = (0, 3, 1, 2)  # where `load_signed_pair` finds its four values in a word

_SHIFTS = {"lsl": "{} << {}", "lsr": "{} >> {}", "asr": "(uint32_t)((int32_t){} >> {})"}
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "orr": "|", "eor": "^"}
# bytes: the mnemonic and the twin. A halfword is an element of a tensor, so it lies in the processor's byte order.
_STORES = {
    1: ("strb", "*({}) = (uint8_t){};"),
    2: ("strh", "*(int16_t *)(void *)({}) = (int16_t){};"),
    4: ("str", "mg_store32({}, {});"),
}
# C's comparison: the branch that is taken when it is false, for unsigned and for signed values
_UNLESS = {"==": ("bne", "bne"), "!=": ("beq", "beq"), "<": ("bhs", "bge"), ">": ("bls", "ble"), ">=": ("blo", "blt")}
_SHORT_BRANCH_BYTES = 248
LONGEST_LOOP_BYTES = 2000


def word_at(pointer: Var, offset: int) -> Var:
    """A word in memory as an operand. It is valid until the pointer moves."""
    return Var(f"mg_load32({pointer.name} + {offset})", f"[{pointer.home}, #{offset}]", Kind.WORD)


def in_memory(operand: Var) -> bool:
    return operand.home.startswith("[")


def spelling(operand: Operand) -> str:
    """In the twin."""
    if isinstance(operand, Var):
        return operand.name
    return f"{operand}u" if 0 <= operand < 1024 else f"{operand & 0xFFFFFFFF:#x}u"


class Thumb1(Routine):
    NAME: ClassVar[str] = "thumb1"
    GUARD = "MG_ASM_THUMB1"
    LOW: ClassVar[tuple[str, ...]] = ("r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7")  # what every instruction reaches
    HIGH: ClassVar[tuple[str, ...]] = ("r12", "lr", "r8", "r10", "r11")  # only mov, add and cmp reach these
    REGISTERS = LOW + HIGH
    BRANCH_CYCLES = 1
    HAS_MLA: ClassVar[bool] = False
    STORE_REACH: ClassVar[int] = 32  # in elements

    # Registers

    def low(self, name: str, kind: Kind = Kind.WORD) -> Var:
        return self.register(name, kind, self.LOW)

    def high(self, name: str, kind: Kind = Kind.WORD) -> Var:
        """A high register while there is one."""
        return self.register(name, kind, self.HIGH + self.LOW[::-1])

    @property
    def spare_low(self) -> int:
        return sum(home not in self._live for home in self.LOW)

    def park(self, value: Var, place: Callable[[str, Kind], Var]) -> Var:
        """Move a value to a new `high` register or `slot`, and free its own."""
        parked = place(f"kept_{value.name}", value.kind)
        self.move(parked, value)
        self.free(value)
        return parked

    @contextmanager
    def _temporary(self) -> Iterator[str]:
        """A low register that the twin does not need."""
        with self.scope():
            yield self._allocate(f"temporary{len(self._live)}", Kind.WORD, self.LOW).home

    @contextmanager
    def _reading(self, operand: Operand, among: Sequence[str]) -> Iterator[str]:
        """One of these registers, holding the operand."""
        if isinstance(operand, Var) and operand.home in among:
            yield operand.home
        else:
            with self._temporary() as home:
                self._fetch(home, operand)
                yield home

    def _put(self, assembly: str, twin: str = "", cycles: float = 1) -> None:
        self.emit(assembly, twin, 2, cycles)

    def _access(self, assembly: str, twin: str = "") -> None:
        self._put(assembly, twin, 2)

    # Moves

    def _fetch(self, home: str, operand: Operand) -> None:
        if isinstance(operand, Var) and not in_memory(operand):
            if home != operand.home:
                self._put(f"mov {home}, {operand.home}")
        elif home not in self.LOW:
            with self._reading(operand, self.LOW) as low:
                self._put(f"mov {home}, {low}")
        elif isinstance(operand, Var):
            self._access(f"ldr {home}, {operand.home}")
        else:
            self._build(home, operand & 0xFFFFFFFF)

    def _build(self, home: str, value: int) -> None:
        """A byte at a time: -mpure-code forbids a literal pool."""
        if value < 256:
            self._put(f"movs {home}, #{value}")
        elif value >> 31 and (value ^ 0xFFFFFFFF) < 256:
            self._build(home, value ^ 0xFFFFFFFF)
            self._put(f"mvns {home}, {home}")
        elif value >> (zeros := (value & -value).bit_length() - 1) < 256 or zeros >= 8:
            self._build(home, value >> zeros)
            self._put(f"lsls {home}, {home}, #{zeros}")
        else:
            self._build(home, value & ~255)
            self._put(f"adds {home}, #{value & 255}")

    def move(self, result: Var, value: Operand) -> None:
        if in_memory(result):
            with self._reading(value, self.LOW) as home:
                self._store(f"str {home}, {result.home}")
        else:
            self._fetch(result.home, value)
        if result != value:
            self.emit("", f"{result.name} = {spelling(value)};")

    # Memory

    def load_words(self, values: Sequence[Var], pointer: Var) -> None:
        """Into ascending low registers. The pointer moves past them."""
        homes = [value.home for value in values]
        assert homes == sorted(homes)
        self._put(f"ldm {pointer.home}!, {{{', '.join(homes)}}}", cycles=1 + len(values))
        self._twin_load_words(values, pointer)

    def load_words_anywhere(self, values: Sequence[Var], pointer: Var) -> None:
        """Into high registers, through as many spare low ones."""
        with self.scope():
            carriers = [self.low(f"next_{value.name}") for value in values]
            self.load_words(carriers, pointer)
            for value, carrier in zip(values, carriers, strict=True):
                self.move(value, carrier)

    def _twin_load_words(self, values: Sequence[Var], pointer: Var) -> None:
        for index, value in enumerate(values):
            self.emit("", f"{value.name} = {word_at(pointer, 4 * index).name};")
        self.emit("", f"{pointer.name} += {4 * len(values)};")

    def load_signed(self, value: Var, pointer: Var, index: Var) -> None:
        """The byte at a signed distance."""
        twin = f"{value.name} = (uint32_t)(int8_t){pointer.name}[(int32_t){index.name}];"
        self._access(f"ldrsb {value.home}, [{pointer.home}, {index.home}]", twin)

    def look_up(self, value: Var, table: Var) -> None:
        """Replace an index by its word in a table."""
        self._put(f"lsls {value.home}, {value.home}, #2")
        with self._reading(table, self.LOW) as home:
            twin = f"{value.name} = mg_load32({table.name} + 4 * {value.name});"
            self._access(f"ldr {value.home}, [{home}, {value.home}]", twin)

    def load_signed_bytes(self, values: Mapping[int, Var], pointer: Var, *, aligned: bool) -> None:
        """The bytes at ascending offsets. An aligned pointer, whose words may be read whole, needs fewer loads."""
        for _, group in groupby(values, key=lambda offset: offset // 4 if aligned else offset):
            offsets = list(group)
            last = values[offsets[-1]]
            if len(offsets) == 1 and offsets[0] < 32:
                twin = f"{last.name} = {pointer.name}[{offsets[0]}];"
                self._access(f"ldrb {last.home}, [{pointer.home}, #{offsets[0]}]", twin)
                self.signed_byte(last, last, 0)
            else:
                self.move(last, word_at(pointer, offsets[0] & ~3))
                for offset in offsets:
                    self.signed_byte(values[offset], last, offset % 4)

    def each_signed_byte(self, value: Var, pointer: Var) -> Iterator[None]:
        """Puts the four bytes of a word into `value` in turn. The pointer moves past it."""
        with self.scope():
            word = self.low("four_bytes")
            self.load_words([word], pointer)
            for byte in range(4):
                self.signed_byte(value, word, byte)
                yield

    def load_signed_pair(self, first: Var, second: Var, pointer: Var, half: int) -> None:
        """Two bytes of a word, in SIGNED_BYTE_ORDER. The second half moves the pointer past the word."""
        if half:
            self.load_words([second], pointer)
            self.swap_bytes(second)
        else:
            self.move(second, word_at(pointer, 0))
        self.signed_byte(first, second, 0)
        self.signed_byte(second, second, 3)

    def store(self, value: Var, pointer: Var, offset: int = 0, *, width: int = 1) -> None:
        mnemonic, twin = _STORES[width]
        self._store(f"{mnemonic} {value.home}, [{pointer.home}, #{offset}]")
        self.emit("", twin.format(f"{pointer.name} + {offset}", value.name))

    def store_indexed(self, value: Var, pointer: Var, index: Var) -> None:
        self._store(f"strb {value.home}, [{pointer.home}, {index.home}]")
        self.emit("", f"{pointer.name}[{index.name}] = (uint8_t){value.name};")

    def _store(self, assembly: str) -> None:
        self._access(assembly)

    def store_row(self, values: Iterable[Var], pointer: Var, step: int, *, width: int = 1) -> int:
        """Store values `step` bytes apart, each as soon as it is produced. Returns how far the pointer has moved."""
        moved = 0
        for index, value in enumerate(values):
            if index * step - moved >= self.STORE_REACH * width:
                self.advance(pointer, index * step - moved)
                moved = index * step
            self.store(value, pointer, index * step - moved, width=width)
        return moved

    # Arithmetic

    def offset(self, result: Var, value: Var, amount: int) -> None:
        """Add any constant to a word or a pointer."""
        if in_memory(result):
            with self._temporary() as low:
                self._offset(low, value, amount)
                self._store(f"str {low}, {result.home}")
        elif amount or result != value:
            self._offset(result.home, value, amount)
        if amount or result != value:
            self.emit("", f"{result.name} = {value.name} {'-' if amount < 0 else '+'} {abs(amount)};")

    def _offset(self, home: str, value: Var, amount: int) -> None:
        mnemonic, size = "subs" if amount < 0 else "adds", abs(amount)
        if home not in self.LOW and value.home in self.LOW and size < 8:
            with self._temporary() as low:
                self._lines(f"{mnemonic} {low}, {value.home}, #{size}; mov {home}, {low}")
        elif home in self.LOW and value.home in self.LOW and size < 8:
            self._put(f"{mnemonic} {home}, {value.home}, #{size}")
        elif home in self.LOW and size <= 2 * 255:
            self._fetch(home, value)
            for part in filter(None, (min(size, 255), max(size - 255, 0))):
                self._put(f"{mnemonic} {home}, #{part}")
        else:
            self._fetch(home, value)
            if size:
                subtract = amount < 0 and home in self.LOW
                with self._reading(size if subtract else amount, self.LOW) as low:
                    self._put(f"subs {home}, {home}, {low}" if subtract else f"add {home}, {low}")

    def advance(self, value: Var, amount: int) -> None:
        self.offset(value, value, amount)

    def alu(self, op: str, result: Var, value: Operand) -> None:
        """result = result op value, for add, sub, and, orr or eor. Only add may have a high result."""
        with self._reading(value, self.REGISTERS if op == "add" else self.LOW) as home:
            self._alu(op, result.home, home)
        operand = spelling(value) if result.kind is Kind.WORD else f"(int32_t){spelling(value)}"
        self.emit("", f"{result.name} {_OPERATORS[op]}= {operand};")

    def _alu(self, op: str, result: str, value: str) -> None:
        self._put(f"add {result}, {value}" if op == "add" else f"{op}s {result}, {result}, {value}")

    def shift(self, op: str, result: Var, value: Var, amount: Operand) -> None:
        """lsl, lsr or asr. A variable gives the amount in its low byte, which must be under 32."""
        if isinstance(amount, int):
            self._shift(op, result.home, value, amount)
        else:
            self._fetch(result.home, value)
            with self._reading(amount, self.LOW) as home:
                self._put(f"{op}s {result.home}, {result.home}, {home}")
        bits = amount if isinstance(amount, int) else f"({amount.name} & 31)"
        self.emit("", f"{result.name} = {_SHIFTS[op].format(value.name, bits)};")

    def _shift(self, op: str, home: str, value: Var, amount: int) -> None:
        source = value.home if value.home in self.LOW else home
        self._fetch(source, value)
        self._put(f"{op}s {home}, {source}, #{amount}")

    def add_shifted(self, result: Var, value: Var, op: str, amount: int) -> None:
        """Add a shifted value, which is lost."""
        self._add_shifted(result.home, value.home, op, amount)
        self.emit("", f"{result.name} += {_SHIFTS[op].format(value.name, amount)};")

    def _add_shifted(self, result: str, value: str, op: str, amount: int) -> None:
        self._lines(f"{op}s {value}, {value}, #{amount}; add {result}, {value}")

    def subtract_shifted(self, result: Var, value: Var, left: int) -> None:
        self._subtract_shifted(result.home, value, left)
        self.emit("", f"{result.name} -= {value.name} << {left};")

    def _subtract_shifted(self, result: str, value: Var, left: int) -> None:
        with self._temporary() as shifted:
            self._shift("lsl", shifted, value, left)
            self._alu("sub", result, shifted)

    def add_rounded(self, result: Var, value: Var, right: int) -> None:
        """Add value / 2**right, with ties rounded up by the carry out of the shift. The value is lost."""
        self._put(f"asrs {value.home}, {value.home}, #{right}")
        rounded = f"(uint32_t)((int32_t){value.name} >> {right}) + ({value.name} >> {right - 1} & 1)"
        self._put(f"adcs {result.home}, {result.home}, {value.home}", f"{result.name} += {rounded};")

    def signed_byte(self, result: Var, word: Var, byte: int) -> None:
        if byte == 0:
            self._put(f"sxtb {result.home}, {word.home}")
        else:
            if byte < 3:
                self._put(f"lsls {result.home}, {word.home}, #{24 - 8 * byte}")
            self._put(f"asrs {result.home}, {(word if byte == 3 else result).home}, #24")
        self.emit("", f"{result.name} = (uint32_t)(int8_t)({word.name} >> {8 * byte});")

    def swap_bytes(self, word: Var) -> None:
        """Within each half."""
        twin = f"{word.name} = ({word.name} >> 8 & 0xff00ffu) | ({word.name} << 8 & 0xff00ff00u);"
        self._put(f"rev16 {word.home}, {word.home}", twin)

    def multiply(self, result: Var, a: Var, b: Operand) -> None:
        """The result may be `a`."""
        self._multiply(result.home, a.home, b)
        self.emit("", f"{result.name} = {a.name} * {spelling(b)};")

    def _multiply(self, result: str, a: str, b: Operand) -> None:
        if result == a:
            with self._reading(b, self.LOW) as home:
                self._put(f"muls {result}, {home}, {result}")
        else:
            self._fetch(result, b)
            self._put(f"muls {result}, {a}, {result}")

    def multiply_and_add(self, value: Var, factor: Var, addend: Var) -> None:
        self.multiply(value, value, factor)
        self.alu("add", value, addend)

    def multiply_add(self, total: Var, a: Var, b: Var, *, spend_a: bool = False) -> None:
        """total += a * b. It is a cycle cheaper if `a` may be lost."""
        self._multiply_add(total.home, a, b, spend_a)
        self.emit("", f"{total.name} += {a.name} * {b.name};")

    def _multiply_add(self, total: str, a: Var, b: Var, spend_a: bool) -> None:
        with self._reading(a, self.LOW if spend_a else ()) as product:
            self._lines(f"muls {product}, {b.home}, {product}; add {total}, {product}")

    def high_multiply(self, value: Var, upper: Var, lower: Var) -> None:
        """The high word of 2 * value * m, with ties rounded up, for m = (upper << 16) + (lower asr 16) >= 0."""
        self._high_multiply(value.home, upper, lower)
        multiplier = f"(int32_t)(({upper.name} << 16) + {_SHIFTS['asr'].format(lower.name, 16)})"
        self.emit("", f"{value.name} = (uint32_t)mg_high_mul((int32_t){value.name}, {multiplier});")

    def _high_multiply(self, value: str, upper: Var, lower: Var) -> None:
        """Four products of halves. Both low halves are signed, so the middle terms' sum always fits 32 bits."""
        with self._reading(upper, self.LOW) as high, self._temporary() as middle, self._temporary() as part:
            self._lines(f"sxth {middle}, {value}; movs {part}, #0; asrs {value}, {value}, #16")
            self._put(f"adcs {value}, {value}, {part}")
            self._shift("asr", part, lower, 16)
            self._lines(f"muls {part}, {middle}, {part}; asrs {part}, {part}, #16")
            self._lines(f"muls {middle}, {high}, {middle}; add {middle}, {part}")
            self._shift("asr", part, lower, 16)
            self._lines(f"muls {part}, {value}, {part}; add {middle}, {part}")
            self._lines(f"muls {value}, {high}, {value}; lsls {value}, {value}, #1")
            self._lines(f"asrs {middle}, {middle}, #15; adcs {value}, {value}, {middle}")

    def _lines(self, assembly: str) -> None:
        for line in assembly.split("; "):
            self._put(line)

    def rounding_shift(self, value: Var, right: Var, *, may_be_zero: bool) -> None:
        """Divide by 2**(the low byte of `right`), with ties away from zero. Bit 15 of `right` says that it is not 0."""
        v = value.home
        with self._reading(right, self.LOW) as amount, self._temporary() as sign:
            if may_be_zero:
                self._lines(f"lsls {sign}, {amount}, #16; ands {sign}, {sign}, {v}")
            self._put(f"asrs {sign}, {sign if may_be_zero else v}, #31")
            # A shift by 0 leaves the carry of the addition before it, which then added 0.
            self._lines(f"adds {v}, {v}, {sign}; asrs {v}, {v}, {amount}; movs {sign}, #0; adcs {v}, {v}, {sign}")
        self.emit("", f"{value.name} = (uint32_t)mg_rounding_shift((int32_t){value.name}, (int)({right.name} & 31));")

    def clamp(self, value: Var, low: int, high: int) -> None:
        """Only the bits that hold both limits are defined afterwards."""
        if (low, high) in ((-128, 127), (-32768, 32767)):
            self._saturate(value.home, high.bit_length() + 1)
        else:
            for limit, branch in ((low, "bge"), (high, "ble")):
                with self._reading(limit, self.LOW) as home:
                    label = self.label()
                    self._put(f"cmp {value.home}, {home}")
                    self._lines(f"{branch} {label}f; mov {value.home}, {home}")
                    self._place(label)
        self.emit("", f"{value.name} = (uint32_t)mg_clamp((int32_t){value.name}, {low}, {high});")

    def _saturate(self, value: str, bits: int) -> None:
        label = self.label()
        with self._temporary() as narrow:
            self._lines(f"sxt{'b' if bits == 8 else 'h'} {narrow}, {value}; cmp {narrow}, {value}")
            self._put(f"beq {label}f", cycles=1 + self.BRANCH_CYCLES)
            cycles = self.cycles  # few values get here
            self._put(f"lsrs {value}, {value}, #31")
            self._fetch(narrow, (1 << bits - 1) - 1)
            self._put(f"add {value}, {narrow}")
            self.cycles = cycles
        self._place(label)

    def add_and_adjust(self, value: Var, addend: Var, adjustment: Var) -> None:
        """Add `addend`, and if that carries, `adjustment` too."""
        label = self.label()
        with self._reading(addend, self.LOW) as home:
            self._put(f"adds {value.home}, {value.home}, {home}", f"{value.name} += {addend.name};")
        self._put(f"bcc {label}f")
        with self._reading(adjustment, self.REGISTERS) as home:
            self._put(
                f"add {value.home}, {home}", f"if ({value.name} < {addend.name}) {value.name} += {adjustment.name};"
            )
        self._place(label)

    # Control

    def _place(self, label: int) -> None:
        self.emit(f"{label}:", "", 0, 0)

    def _compare(self, left: Var, right: Operand) -> None:
        if isinstance(right, int) and 0 <= right < 256:
            self._put(f"cmp {left.home}, #{right}")
        else:
            with self._reading(right, self.REGISTERS) as home:
                self._put(f"cmp {left.home}, {home}")

    @contextmanager
    def when(
        self, left: Var, relation: str, right: Operand, share: float, *, signed: bool = False
    ) -> Iterator[Callable[[], None]]:
        """A short conditional, true for `share` of the runs. Calling what it yields starts the else part."""
        labels, outer = [self.label()], self._trips
        self._compare(left, right)
        self._put(f"{_UNLESS[relation][signed]} {labels[0]}f", cycles=1 + self.BRANCH_CYCLES * (1 - share))

        def otherwise() -> None:
            labels.append(self.label())
            self._put(f"b {labels[1]}f", cycles=1 + self.BRANCH_CYCLES)
            self._place(labels[0])
            self.twin.append("    " * (self._depth - 1) + "} else {")
            self._trips = outer * (1 - share)

        cast = "(int32_t)" * signed
        with self.block(f"if ({cast}{left.name} {relation} {cast}{spelling(right)}) {{", "}", share):
            yield otherwise
        self._place(labels[-1])

    @contextmanager
    def until(self, pointer: Var, end: Var, trips: float) -> Iterator[None]:
        """Repeat until the two are equal. `trips` is for the estimate of cycles."""
        label, start = self.label(), self.size
        self._place(label)
        with self.block("do {", f"}} while ({pointer.name} != {end.name});", trips):
            yield
            self._compare(pointer, end)
            self._branch_back(label, self.size - start, 1 - 1 / max(trips, 1))

    def _branch_back(self, label: int, distance: int, share: float) -> None:
        if distance <= _SHORT_BRANCH_BYTES:
            self._put(f"bne {label}b", cycles=1 + self.BRANCH_CYCLES * share)
        else:
            done = self.label()
            self._put(f"beq {done}f")
            self._put(f"b {label}b", cycles=1 + self.BRANCH_CYCLES * share)
            self._place(done)

    @contextmanager
    def times(self, count: int, pointer: Var, step: int, place: Callable[[str, Kind], Var]) -> Iterator[None]:
        """Repeat a body that advances `pointer` by `step`. The end is kept in a `high` register or a `slot`."""
        if count == 1:
            yield
            return
        with self.scope():
            end = place(f"{pointer.name}_end{self._depth}", pointer.kind)
            self.offset(end, pointer, count * step)
            with self.until(pointer, end, count):
                yield

    def repeat(self, count: int, unroll: int, pointer: Var, step: int) -> Iterator[None]:
        """The same for a body that is written out at most `unroll` times in the loop, and again for any remainder."""
        if count > unroll:
            copies = min(range(unroll, unroll // 2, -1), key=lambda copies: count % copies)
            if count // copies > 1:
                with self.times(count // copies, pointer, copies * step, self.high):
                    yield from (None for _ in self.unrolled(copies))
                count %= copies
        yield from (None for _ in self.unrolled(count))

    @property
    def call_cycles(self) -> float:
        """Push and pop reach a high register only through a low one."""
        return super().call_cycles + 2 * len(self._used & set(self.HIGH[2:]))
