"""The builder for scalar Thumb-2. Numbers may have any size."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from mcugen.codegen.builder import Builder
from mcugen.codegen.flow import Block
from mcugen.codegen.instructions import Address, Derived, Instruction, Kind, Opcode, Register, instruction
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.routine import Straight

_NUMBER_FIELDS = (0xFFF, 0xFF000, 0xFF00000, 0xF0000000)  # each fits one addition
_REGISTER_ORDER = (*t.LOW, *t.HIGH)


class Thumb2(Builder):
    INSTRUCTION_SET = t.instruction_set("MG_ASM_THUMB2", _REGISTER_ORDER)
    GENERAL: ClassVar[tuple[str, ...]] = _REGISTER_ORDER  # the registers that every instruction reaches
    OFFSETS: ClassVar[range] = t.OFFSETS  # that every load and store reaches

    # Moves

    def move(self, result: Register, value: Register | int) -> None:
        """One of two registers may be a slot. A number needs a register."""
        if isinstance(value, Register):
            if result != value:
                self.emit(t.SAVE if not result.home else t.MOVE if value.home else t.RESTORE, result, value)
        elif (word := value & 0xFFFFFFFF) < 1 << 16:
            self.emit(t.SET, result, word)
        elif word ^ 0xFFFFFFFF < 256:
            self.emit(t.SET_INVERSE, result, word ^ 0xFFFFFFFF)
        else:
            self.emit(t.SET_WORD, result, word, word & 0xFFFF, word >> 16)

    def holding(self, name: str, value: Register | int, among: Sequence[str] | None = None) -> Register:
        """A new register, with a number or a copy in it."""
        result = self.register(name, value.kind if isinstance(value, Register) else Kind.WORD, among)
        self.move(result, value)
        return result

    @contextmanager
    def within(self, among: Sequence[str], value: Register | int) -> Iterator[Register]:
        """The value in one of these registers: its own, or else a copy that lasts as long as the block."""
        if isinstance(value, Register) and value.home in among:
            yield value
        else:
            yield (copy := self.holding(f"{value.name}_copy" if isinstance(value, Register) else "number", value))
            self.free(copy)

    def high(self, name: str, kind: Kind = Kind.WORD) -> Register:
        """For a value that is only moved, added or compared. It leaves the low registers to others while it can."""
        return self.register(name, kind, (*t.HIGH[::-1], *t.LOW[::-1]))

    def spill(self, value: Register, name: str = "") -> Register:
        """Moves a value to a slot, and frees its register."""
        slot = self.slot(name or f"saved_{value.name}", value.kind)
        self.move(slot, value)
        self.free(value)
        return slot

    def save_offset(self, name: str, pointer: Register, distance: int) -> Register:
        """A slot that holds pointer + distance."""
        place = self.register("place" if pointer.kind is Kind.BUFFER else f"{pointer.kind}_place", pointer.kind)
        self.add(place, pointer, distance)
        return self.spill(place, name)

    def save_end(self, name: str, pointer: Register, count: Register, step: int) -> None:
        """A slot of this name gets pointer + count * step. It frees the count's register."""
        with self.scope():
            size, end = self.holding("size", step), self.register("end", pointer.kind)
            self.multiply(size, size, count)
            self.add(end, pointer, size)
            self.spill(end, name)
        self.free(count)

    # Arithmetic

    def add(self, result: Register, a: Register, b: Register | Derived | int) -> None:
        if not isinstance(b, int):
            self.emit(t.ADD if a.kind is Kind.WORD else t.ADD_OFFSET, result, a, b)
            return
        for part in filter(None, (abs(b) & field for field in _NUMBER_FIELDS)):
            self.emit(t.ADD if b > 0 else t.SUBTRACT, result, a, part)
            a = result
        self.move(result, a)

    def subtract(self, result: Register, a: Register, b: Register | Derived) -> None:
        self.emit(t.SUBTRACT if a.kind is Kind.WORD else t.SUBTRACT_OFFSET, result, a, b)

    def add_shifted(self, total: Register, value: Register, how: str, amount: int) -> None:
        """The value may be lost."""
        self.add(total, total, t.shifted(value, how, amount))

    def subtract_shifted(self, result: Register, a: Register, b: Register, left: int) -> None:
        self.subtract(result, a, t.shifted(b, "lsl", left))

    def multiply(self, result: Register, a: Register, b: Register | int) -> None:
        with self.within(self.GENERAL, b) as factor:
            self.emit(t.MULTIPLY, result, a, factor)

    def multiply_add(self, result: Register, a: Register, b: Register, addend: Register, *, keep: bool = False) -> None:
        """`a` may be lost, unless it is to be kept."""
        self.emit(t.MULTIPLY_ADD, result, a, b, addend)

    def advance(self, value: Register, amount: int) -> None:
        if amount and not self.fold_step(value, amount):
            self.add(value, value, amount)

    def shift(self, how: str, result: Register, value: Register, amount: Register | int) -> None:
        """lsl, lsr or asr."""
        if amount == 0:
            self.move(result, value)
        else:
            self.emit((t.SHIFT if isinstance(amount, int) else t.SHIFT_BY)[how], result, value, amount)

    def saturate(self, result: Register, value: Register, bits: int, *, signed: bool = True, right: int = 0) -> None:
        """Shifts right, then saturates."""
        low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
        opcode = t.SATURATE if signed else t.SATURATE_UNSIGNED
        self.emit(opcode, result, bits, t.shifted(value, "asr", right), Derived("", str(low)), Derived("", str(high)))

    def clamp(self, value: Register, low: int, high: int) -> None:
        """A bound beyond -255 to 255 takes a spare register, unless the two are the limits of some width."""
        if low == ~high and (high + 1).bit_count() == 1:
            self.saturate(value, value, high.bit_length() + 1)
            return
        for opcode, bound in (t.AT_LEAST, low), (t.AT_MOST, high):
            with self.scope():
                self.emit(opcode, value, bound if abs(bound) < 256 else self.holding("bound", bound))

    # Memory

    def load_words(self, values: Sequence[Register], pointer: Register, *, in_run: bool = False) -> None:
        """Loads neighbouring words and advances past them. LDM is shorter, but cannot join a run of other loads."""
        self._transfer(t.LOAD_WORD, values, pointer, in_run)

    def store_words(self, values: Sequence[Register], pointer: Register, *, in_run: bool = False) -> None:
        self._transfer(t.STORE_WORD, values, pointer, in_run)

    def _transfer(self, opcode: Opcode, values: Sequence[Register], pointer: Register, in_run: bool) -> None:
        numbers = [_REGISTER_ORDER.index(value.home) for value in values]
        if len(values) > 1 and numbers == sorted(numbers) and not in_run:
            self._several(opcode, values, pointer)
        else:
            places = [(value, 4 * index) for index, value in enumerate(values)]
            self.access_all(opcode, places, pointer, 4 * len(values))

    def _several(self, opcode: Opcode, values: Sequence[Register], pointer: Register) -> None:
        self.emit(t.multiple(opcode, len(values)), Address(pointer, step=4 * len(values)), pointer, *values)

    def access_all(self, opcode: Opcode, places: Sequence[tuple[Register, int]], pointer: Register, step: int) -> None:
        """Loads or stores each value at its offset, then advances. Offset 0 comes last, where it can take the step."""
        cursor = Cursor(self, pointer)
        in_reach = all(offset in self.OFFSETS for _, offset in places)
        for value, offset in sorted(places, key=lambda place: in_reach and place[1] == 0):
            self.emit(opcode, value, cursor.at(offset))
        cursor.move_to(step)

    # Control flow

    def _ending(self, opcode: Opcode, operands: tuple[Register, ...], length: int) -> Instruction:
        """The instruction that closes a loop of so many bytes."""
        control = instruction(opcode, operands)
        wider = 2 * (length > t.NEAR) + 2 * (opcode is not t.UNTIL_EQUAL and not t.is_low(operands[-1]))
        return control._replace(size=control.size + wider)

    @contextmanager
    def count_down(self, counter: Register, trips: float | Register, *, rereads: bool = False) -> Iterator[None]:
        """Repeats until `counter`, at least 1 at first, reaches 0. A slot needs a register to be spare at the end."""
        start = self.size
        self.open_block()
        yield
        with self.scope():
            operands = (counter,) if counter.home else (counter, self.register("remaining"))
            opcode = t.COUNT_DOWN if counter.home else t.COUNT_DOWN_SLOT
            self.close_loop(self._ending(opcode, operands, self.size - start), trips, rereads)

    @contextmanager
    def until(
        self, pointer: Register, end: Register, trips: float | Register, *, rereads: bool = False
    ) -> Iterator[None]:
        """Repeats until the two are equal. `end` may be a slot, as for `count_down`."""
        start = self.size
        self.open_block()
        yield
        with self.scope():
            with self.before_stores(end) as idle:
                limit = end if end.home else self.holding(f"{end.kind}_limit", end, idle)
            self.close_loop(self._ending(t.UNTIL_EQUAL, (pointer, limit), self.size - start), trips, rereads)

    @contextmanager
    def repeat(self, name: str, count: int, *, rereads: bool = False) -> Iterator[None]:
        """Runs the body `count` times, with a counter of this name unless that is once."""
        if count == 1:
            yield
            return
        counter = self.holding(name, count, self.GENERAL[::-1])
        with self.count_down(counter, count, rereads=rereads):
            yield
        self.free(counter)

    @contextmanager
    def sweep(
        self, pointer: Register, count: int, step: int, name: str, *, rereads: bool = False, in_register: bool = False
    ) -> Iterator[None]:
        """The same for a body that advances `pointer` by `step`. Its end is a slot of this name, or a register."""
        if count == 1:
            yield
            return
        end = self.high(name, pointer.kind) if in_register else self.save_offset(name, pointer, count * step)
        if in_register:
            self.add(end, pointer, count * step)
        with self.until(pointer, end, count, rereads=rereads):
            yield
        self.free(*[end] * in_register)

    @contextmanager
    def when(
        self, a: Register, relation: str, b: Register | int, share: float, *, signed: bool = False
    ) -> Iterator[Callable[[], None]]:
        """True for `share` of the runs. Calling what it yields starts the else part."""
        with self.scope():
            operand = b if (0 <= b < 256 if isinstance(b, int) else b.home) else self.holding("bound", b)
            control = instruction(t.comparison(relation, signed), (a, operand))
        sides: list[Block[Straight]] = []
        start = self.size

        def otherwise() -> None:
            sides.append(self.close_block())
            self.open_block()

        self.open_block()
        yield otherwise
        sides += [self.close_block(), ()]
        wider = 2 * (self.size - start > t.NEAR) + 2 * (isinstance(operand, int) and not t.is_low(a))
        self.add_branch(control._replace(size=control.size + wider), sides[0], sides[1], share)


class Cursor:
    """A pointer that moves only when an offset is out of an instruction's reach."""

    def __init__(self, builder: Thumb2, pointer: Register) -> None:
        self._builder, self.pointer, self.position = builder, pointer, 0

    def at(self, offset: int, reach: range | None = None) -> Address:
        """`offset` bytes from where the pointer first was."""
        if offset - self.position not in (reach or self._builder.OFFSETS):
            self.move_to(offset)
        return Address(self.pointer, offset - self.position)

    def moved(self, distance: int) -> None:
        """Something else has advanced the pointer."""
        self.position += distance

    def move_to(self, offset: int) -> None:
        self._builder.advance(self.pointer, offset - self.position)
        self.position = offset
