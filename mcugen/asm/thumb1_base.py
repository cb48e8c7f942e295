"""Registers, moves and control flow in Thumb-1, with the timings of the Cortex-M0+.

Most instructions reach only the eight low registers, and overwrite an operand. A method that is given anything else
(a high register, a stack slot, a word in memory, a number) fetches it into a spare low register first.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, TypeAlias

from mcugen.asm.routine import Kind, Routine, Var

Operand: TypeAlias = Var | int

# C's comparison: the branch that is taken when it is false, for unsigned and for signed values
_UNLESS = {"==": ("bne", "bne"), "!=": ("beq", "beq"), "<": ("bhs", "bge"), ">": ("bls", "ble"), ">=": ("blo", "blt")}
_SHORT_BRANCH_BYTES = 248
LONGEST_LOOP_BYTES = 2000  # what an unconditional branch reaches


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


class Thumb1Base(Routine):
    NAME: ClassVar[str] = "thumb1"
    GUARD = "MG_ASM_THUMB1"
    LOW: ClassVar[tuple[str, ...]] = ("r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7")  # what every instruction reaches
    HIGH: ClassVar[tuple[str, ...]] = ("r12", "lr", "r8", "r10", "r11")  # only mov, add and cmp reach these
    REGISTERS = LOW + HIGH
    BRANCH_CYCLES = 1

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
        register = self._allocate(f"temporary{len(self._live)}", Kind.WORD, self.LOW)
        yield register.home
        self.free(register)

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

    def _store(self, assembly: str) -> None:
        self._access(assembly)

    def _lines(self, assembly: str) -> None:
        for line in assembly.split("; "):
            self._put(line)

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
