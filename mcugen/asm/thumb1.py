"""Memory access and arithmetic in Thumb-1, which has no 64-bit multiply and no unaligned access."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import ClassVar

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb1_base import Operand, Thumb1Base, spelling, word_at

SIGNED_BYTE_ORDER = (0, 3, 1, 2)  # where `load_signed_pair` finds its four values in a word

_SHIFTS = {"lsl": "{} << {}", "lsr": "{} >> {}", "asr": "(uint32_t)((int32_t){} >> {})"}
# bytes: the mnemonic and the twin. A halfword is an element of a tensor, so it lies in the processor's byte order.
_STORES = {
    1: ("strb", "*({}) = (uint8_t){};"),
    2: ("strh", "*(int16_t *)(void *)({}) = (int16_t){};"),
    4: ("str", "mg_store32({}, {});"),
}


class Thumb1(Thumb1Base):
    HAS_MLA: ClassVar[bool] = False
    STORE_REACH: ClassVar[int] = 32  # in elements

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

    def store_row(self, values: Iterable[Var], pointer: Var, step: int, *, width: int = 1) -> None:
        """Store values `step` bytes apart, each as soon as it is produced. The pointer is lost."""
        moved = 0
        for index, value in enumerate(values):
            if index * step - moved >= self.STORE_REACH * width:
                self.advance(pointer, index * step - moved)
                moved = index * step
            self.store(value, pointer, index * step - moved, width=width)

    # Arithmetic

    def add(self, result: Var, value: Operand) -> None:
        """The result may be a high register, and a pointer."""
        with self._reading(value, self.REGISTERS) as home:
            cast = "(int32_t)" * (result.kind is not Kind.WORD)
            self._put(f"add {result.home}, {home}", f"{result.name} += {cast}{spelling(value)};")

    def add_into(self, result: Var, pointer: Var, distance: Var) -> None:
        """The result may be anywhere."""
        with self.scope():
            place = self.low("place", pointer.kind)
            self._fetch(place.home, distance)
            self._put(f"add {place.home}, {pointer.home}", f"place = {pointer.name} + {distance.name};")
            self.move(result, place)

    def subtract(self, result: Var, value: Operand) -> None:
        with self._reading(value, self.LOW) as home:
            self._put(f"subs {result.home}, {result.home}, {home}", f"{result.name} -= {spelling(value)};")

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
            self._put(f"subs {result}, {result}, {shifted}")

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
        self.add(value, addend)

    def multiply_add(self, total: Var, a: Var, b: Var, *, spend_a: bool = False) -> None:
        """total += a * b. It is a cycle cheaper if `a` may be lost."""
        self._multiply_add(total.home, a, b, spend_a)
        self.emit("", f"{total.name} += {a.name} * {b.name};")

    def _multiply_add(self, total: str, a: Var, b: Var, spend_a: bool) -> None:
        with self._reading(a, self.LOW if spend_a else ()) as product:
            self._lines(f"muls {product}, {b.home}, {product}; add {total}, {product}")

    # Fixed point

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
