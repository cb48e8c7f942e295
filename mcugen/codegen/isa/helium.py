"""Helium (MVE): eight vectors of 16 bytes. `lane` is the bytes in a lane, and `size` those of an element in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from mcugen.codegen.instructions import Address, Derived, Instruction, Kind, Opcode, Register, Unit, instruction
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Cursor, Thumb2

VECTOR_BYTES = 16
WORD_LANES = 4
EVEN = ("r8", "r10", "r12", "r6", "r4", "r2", "r0", "lr")  # a dot product adds to one of these
# Pointers come first, and take registers that are low, as widening accesses need, and odd.
_REGISTERS = ("r1", "r3", "r5", "r0", "r2", "r4", "r6", "r8", "r10", "r7", "r11", "r12", "lr")
_ALU, _MULTIPLY = Unit.VECTOR_ALU, Unit.VECTOR_MULTIPLY

# Each has a helper of the same name for its meaning: the kind of its lanes, its roles, its unit and its latency.
_LANEWISE = {
    **dict.fromkeys(("vadd", "vsub"), ("i", "wrr", _ALU, 1)),
    **dict.fromkeys(("vmax", "vmin", "vshl", "vshr"), ("s", "wrr", _ALU, 1)),
    **dict.fromkeys(("vqadd", "vqshl", "vrshr"), ("s", "wrr", _ALU, 2)),
    **dict.fromkeys(("vmulh", "vqrdmulh"), ("s", "wrr", _MULTIPLY, 2)),
    **dict.fromkeys(("vmla", "vmlas", "vqdmlah", "vqrdmlash"), ("s", "xrr", _MULTIPLY, 2)),
    "vmul": ("i", "wrr", _MULTIPLY, 2),
    "vshr_unsigned": ("u", "wrr", _ALU, 1),
    "vsli": ("", "xrr", _ALU, 1),
}


def _vector(assembly: str, meaning: str, roles: str, unit: Unit, latency: int = 1) -> Opcode:
    return Opcode(assembly, meaning, roles, unit, latency=latency, beats=2)


@cache
def _lanewise(name: str, lane: int, is_scalar: bool) -> Opcode:
    kind, roles, unit, latency = _LANEWISE[name]
    operands = ["{0}"] * (roles[0] == "x") + ["{1}", f"mg_vdup({{2}}, {lane})" if is_scalar else "{2}", str(lane)]
    assembly = f"{name.split('_')[0]}.{kind}{8 * lane} {{0}}, {{1}}, {{2}}"
    return _vector(assembly, f"{{0}} = mg_{name}({', '.join(operands)});", roles, unit, latency)


@cache
def _duplicate(lane: int, is_number: bool) -> Opcode:
    mnemonic, unit = ("vmov.i", Unit.VECTOR_MOVE) if is_number else ("vdup.", _ALU)
    return _vector(f"{mnemonic}{8 * lane} {{0}}, {{1}}", f"{{0}} = mg_vdup({{1}}, {lane});", "wr", unit)


@cache
def _narrow(lane: int, shifts: bool) -> Opcode:
    """There is no form that truncates, because GNU as 2.40 encodes VQSHRNB as VQRSHRNB."""
    assembly = f"vqrshrnb.s{8 * lane} {{0}}, {{0}}, {{1}}" if shifts else f"vqmovnb.s{8 * lane} {{0}}, {{0}}"
    return _vector(assembly, f"{{0}} = mg_vnarrow({{0}}, {{1}}, {lane});", "xr", _ALU, 3)


@cache
def _access(stores: bool, lane: int, size: int, scale: int) -> Opcode:
    """Its operands are the vector, the address, the most lanes that take part, and any offsets."""
    kind = "" if stores else "u" if lane == size else "s"
    assembly = f"v{'str' if stores else 'ldr'}{'bh?w'[size - 1]}.{kind}{8 * lane} {{0}}, {{1}}"
    helper = ("load", "store", "gather", "scatter")[stores + 2 * bool(scale)]
    place = f"{{1}}, {{3}}, {scale}" if scale else "{1}"
    call = f"mg_v{helper}({'{0}, ' * stores}{place}, {lane}, {size}, {{2}});"
    roles, unit = ("rsr", Unit.STORE) if stores else ("wlr", Unit.LOAD)
    opcode = _vector(assembly, call if stores else f"{{0}} = {call}", roles + "r" * bool(scale), unit, 1 + bool(scale))
    return replace(opcode, width=VECTOR_BYTES // lane * size, steps=range(-127 * size, 128 * size, size))


@cache
def dot(lane: int) -> Opcode:
    """Adds the sum of all lanes' products to a register."""
    meaning = f"{{0}} += mg_vdot{8 * lane}({{1}}, {{2}});"
    return _vector(f"vmladava.s{8 * lane} {{0}}, {{1}}, {{2}}", meaning, "Arr", _MULTIPLY, 3)


_SET_EVEN_LANES = _vector("vmov {0}[2], {0}[0], {1}, {2}", "{0} = mg_veven({1}, {2});", "wrr", Unit.VECTOR_MOVE)
_SET_ODD_LANES = _vector("vmov {0}[3], {0}[1], {1}, {2}", "{0} = mg_vodd({0}, {1}, {2});", "xrr", Unit.VECTOR_MOVE)
_TWO_WORDS = "{0} = mg_load32({2});\n{1} = mg_load32({2} + 4);"
LOAD_TWO_WORDS = Opcode("ldrd {0}, {1}, {2}", _TWO_WORDS, "wwl", Unit.LOAD, latency=2, width=8)
WIDEN = _vector("vmovlb.s16 {0}, {0}", "{0} = mg_vwiden({0});", "x", _ALU)  # the low half of each word
_LOOP_END = Opcode("le {0}, {label}", "--{0}", "x", Unit.FREE_BRANCH)
_START_LANES = Opcode("dlstp.{2} {0}, {1}", "{0} = {1};", "wrr")
_END_LANES = Opcode("letp {0}, {label}", "(int32_t)({0} -= {1}) > 0", "xr", Unit.FREE_BRANCH)


class Helium(Thumb2):
    INSTRUCTION_SET = t.instruction_set("MG_ASM_HELIUM", _REGISTERS, tuple(f"q{index}" for index in range(8)))
    lanes_left: Register | None = None  # inside `over_lanes`

    def pointer(self, name: str, kind: Kind = Kind.INPUT) -> "Vectors":
        """An argument."""
        return Vectors(self, self.argument(name, kind))

    def vector(self, name: str) -> Register:
        return self.register(name, Kind.VECTOR)

    def constant(self, name: str, value: int, lane: int = 0) -> Register:
        """A scalar, or a vector with this size of lane, that is set once as the routine starts."""
        homes = self.INSTRUCTION_SET.vectors if lane else _REGISTERS[:-1]
        fill = partial(self.duplicate, value=value, lane=lane) if lane else partial(self.move, value=value)
        return self.hoisted(name, value, Kind.VECTOR if lane else Kind.WORD, homes[::-1], fill)

    def duplicate(self, result: Register, value: Register | int, lane: int = 4) -> Register:
        with self.scope():
            if isinstance(value, int):
                value = value % 256 if lane == 1 or 0 <= value < 256 else self.holding("number", value)
            self.emit(_duplicate(lane, isinstance(value, int)), result, value)
        return result

    def collect(self, result: Register, words: list[Register]) -> None:
        """One register into each word lane. Lanes two apart must take different ones, unless all take the same."""
        if len(set(words)) == 1:
            self.duplicate(result, words[0])
        else:
            self.emit(_SET_EVEN_LANES, result, *words[0::2])
            self.emit(_SET_ODD_LANES, result, *words[1::2])

    def lanewise(self, name: str, result: Register, a: Register, b: Register | int, lane: int = 4) -> Register:
        """`b` may be a scalar for some, and is a number for most shifts."""
        self.emit(_lanewise(name, lane, isinstance(b, int) or b.kind is not Kind.VECTOR), result, a, b)
        return result

    def update(self, name: str, value: Register, operand: Register | int, lane: int = 4) -> Register:
        return self.lanewise(name, value, value, operand, lane)

    def limit(self, value: Register, bounds: tuple[int, int], reach: tuple[int, int], lane: int = 4) -> Register:
        """Applies the bounds that are tighter than the values' reach."""
        for name, bound, end in zip(("vmax", "vmin"), bounds, reach, strict=True):
            if bound != end:
                self.update(name, value, self.constant(f"{name}_bound", bound, lane), lane)
        return value

    def divide(self, value: Register, right: int) -> Register:
        """Divides word lanes by 2**right, with ties rounded away from 0."""
        return self.update("vrshr", self.update("vqdmlah", value, self.constant("one", 1)), right)

    def narrow(self, value: Register, lane: int, right: int = 0) -> Register:
        """Shifts each lane right with ties rounded up, and saturates it into its low half."""
        self.emit(_narrow(lane, bool(right)), value, right)
        return value

    def _ending(self, opcode: Opcode, operands: tuple[Register, ...], length: int) -> Instruction:
        """The core runs a loop by itself if it counts down in lr."""
        is_free = opcode is t.COUNT_DOWN and operands[0].home == "lr"
        return instruction(_LOOP_END, operands) if is_free else super()._ending(opcode, operands, length)

    @contextmanager
    def over_lanes(self, count: Register | int, lane: int) -> Iterator[None]:
        """Repeats for `count` elements, at least 1. The last pass touches no memory beyond them."""
        left = self.register("lanes_left", among=["lr"])
        self.move(left, count if isinstance(count, int) else left)
        self.comment("")  # what comes before must not be predicated
        self.emit(_START_LANES, left, left if isinstance(count, int) else count, Derived(str(8 * lane), ""))
        self.open_block()
        self.lanes_left = left
        yield
        self.lanes_left = None
        self.close_loop(instruction(_END_LANES, (left, VECTOR_BYTES // lane)), count, stride=VECTOR_BYTES // lane)
        self.free(left)

    def unrolled(self, name: str, count: int, most: int, *steps: tuple["Vectors", int]) -> Iterator[int]:
        """Yields indices, `most` at a time in a loop and then the rest. Each index takes each cursor a step further."""
        trips = count // most if count >= 2 * most else 0
        if trips:
            ends = [cursor.position + most * step for cursor, step in steps]
            with self.repeat(name, trips):
                yield from range(most)
                for (cursor, _), end in zip(steps, ends, strict=True):
                    cursor.move_to(end)
            for cursor, step in steps:
                cursor.moved((trips - 1) * most * step)
        yield from range(trips * most, count)


class Vectors(Cursor):
    """Loads and stores through a pointer."""

    _builder: Helium
    offsets: Register | None = None  # gives each lane its own place
    scale = 1  # the bytes in one unit of those

    def step(self, distance: int) -> None:
        """Offsets count from there afterwards."""
        self.move_to(distance)
        self.moved(-distance)

    def load(self, result: Register, offset: int = 0, lane: int = 4, size: int = 4, unaligned: float = 0) -> Register:
        """Elements are sign-extended. `unaligned` is the share of its runs that start off a word."""
        self._transfer(False, result, offset, lane, size, unaligned)
        return result

    def next(self, result: Register, lane: int = 4, size: int = 4) -> Register:
        self.load(result, 0, lane, size)
        self.step(VECTOR_BYTES // lane * size)
        return result

    def store(self, value: Register, offset: int = 0, lane: int = 4, size: int = 4, unaligned: float = 0) -> None:
        self._transfer(True, value, offset, lane, size, unaligned)

    def _transfer(self, stores: bool, value: Register, offset: int, lane: int, size: int, unaligned: float) -> None:
        opcode, lanes = _access(stores, lane, size, self.scale if self.offsets else 0), VECTOR_BYTES // lane
        active = self._builder.lanes_left or lanes
        if self.offsets:
            self.move_to(offset)
            index = Derived(self.offsets.home + ", uxtw #2" * (self.scale > 1), "", (self.offsets,))
            address = Address(self.pointer, displacement=index)
            self._builder.emit(opcode, value, address, active, self.offsets, stall=lanes / 2 - 2)
        else:
            assert lane == size or t.is_low(self.pointer)
            stall = 2 * unaligned * (opcode.width > 8)
            self._builder.emit(opcode, value, self.at(offset, opcode.steps), active, stall=stall)
