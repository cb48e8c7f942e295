"""Helium (MVE): eight vectors of 16 bytes. `lane` is the bytes in a lane, and `size` those of an element in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from mcugen.codegen.instructions import Address, Derived, Kind, Opcode, Register, Unit, instruction
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Cursor, Thumb2

VECTOR_BYTES = 16
WORD_LANES = 4
EVEN = ("r8", "r10", "r12", "r6", "r4", "r2", "r0", "lr")  # a dot product adds to one of these
_REGISTERS = ("r1", "r3", "r5", "r0", "r2", "r4", "r6", *t.HIGH[:-1], "r7", "lr")  # widening accesses need low pointers
_ALU, _MULTIPLY = Unit.VECTOR_ALU, Unit.VECTOR_MULTIPLY

# Each has a helper of the same name for its meaning: the kind of its lanes, its roles, its unit and its latency.
_LANEWISE = {
    **dict.fromkeys(("vadd", "vsub"), ("i", "wrr", _ALU, 1)),
    **dict.fromkeys(("vmax", "vmin", "vshl"), ("s", "wrr", _ALU, 1)),
    **dict.fromkeys(("vqadd", "vqshl", "vrshr"), ("s", "wrr", _ALU, 2)),
    **dict.fromkeys(("vmulh", "vqrdmulh"), ("s", "wrr", _MULTIPLY, 2)),
    **dict.fromkeys(("vmla", "vmlas", "vqdmlah", "vqrdmlash"), ("s", "xrr", _MULTIPLY, 2)),
    "vmul": ("i", "wrr", _MULTIPLY, 2),
    "vshr": ("s", "wrr", _ALU, 1),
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


DOT = {  # the sum of all lanes' products, added to a register
    lane: _vector(
        f"vmladava.s{8 * lane} {{0}}, {{1}}, {{2}}", f"{{0}} += mg_vdot{8 * lane}({{1}}, {{2}});", "Arr", _MULTIPLY, 3
    )
    for lane in (1, 2, 4)
}
# Two different registers go into word lanes 0 and 2, and then two into 1 and 3.
SET_EVEN_LANES = _vector("vmov {0}[2], {0}[0], {1}, {2}", "{0} = mg_veven({1}, {2});", "wrr", Unit.VECTOR_MOVE)
SET_ODD_LANES = _vector("vmov {0}[3], {0}[1], {1}, {2}", "{0} = mg_vodd({0}, {1}, {2});", "xrr", Unit.VECTOR_MOVE)
LOAD_TWO_WORDS = Opcode(
    "ldrd {0}, {1}, {2}", "{0} = mg_load32({2});\n{1} = mg_load32({2} + 4);", "wwl", Unit.LOAD, latency=2, width=8
)
_WIDEN = _vector("vmovlb.s16 {0}, {0}", "{0} = mg_vwiden({0});", "x", _ALU)
_LOOP_END = Opcode("le {0}, {label}", "--{0}", "x", Unit.FREE_BRANCH)
_START_LANES = Opcode("dlstp.{2} {0}, {1}", "{0} = {1};", "wrr")
_END_LANES = Opcode("letp {0}, {label}", "(int32_t)({0} -= {1}) > 0", "xr", Unit.FREE_BRANCH)


class Helium(Thumb2):
    INSTRUCTION_SET = t.instruction_set("MG_ASM_HELIUM", _REGISTERS, tuple(f"q{index}" for index in range(8)))
    lanes_left: Register | None = None  # inside `over_lanes`

    def vector(self, name: str, value: int | None = None, lane: int = 4) -> Register:
        """A new one, perhaps with a number in each lane."""
        result = self.register(name, Kind.VECTOR)
        if value is not None:
            self.duplicate(result, value, lane)
        return result

    def duplicate(self, result: Register, value: Register | int, lane: int = 4) -> None:
        with self.scope():
            if isinstance(value, int):
                value = value % 256 if lane == 1 or 0 <= value < 256 else self.holding("number", value)
            self.emit(_duplicate(lane, isinstance(value, int)), result, value)

    def lanewise(self, name: str, result: Register, a: Register, b: Register | int, lane: int = 4) -> Register:
        """`b` may be a scalar for some, and is a number for most shifts."""
        self.emit(_lanewise(name, lane, isinstance(b, int) or b.kind is not Kind.VECTOR), result, a, b)
        return result

    def widen(self, value: Register) -> Register:
        """Sign-extends the low half of each word."""
        self.emit(_WIDEN, value)
        return value

    def divide(self, value: Register, right: int, one: Register) -> None:
        """Divides word lanes by 2**right, with ties rounded away from 0. `one` holds 1."""
        self.lanewise("vqdmlah", value, value, one)
        self.lanewise("vrshr", value, value, right)

    def narrow(self, value: Register, lane: int, right: int = 0) -> None:
        """Shifts each lane right with ties rounded up, and saturates it into its low half."""
        self.emit(_narrow(lane, bool(right)), value, right)

    @contextmanager
    def count_down(self, counter: Register, trips: float | Register, *, rereads: bool = False) -> Iterator[None]:
        """The core runs the loop by itself if the counter is lr."""
        if counter.home != "lr":
            with super().count_down(counter, trips, rereads=rereads):
                yield
            return
        self.open_block()
        yield
        self.close_loop(instruction(_LOOP_END, (counter,)), trips, rereads)

    @contextmanager
    def over_lanes(self, count: Register | int, lane: int) -> Iterator[None]:
        """Repeats for `count` elements, at least 1. The last pass touches no memory beyond them."""
        left = (
            self.holding("lanes_left", count, ["lr"])
            if isinstance(count, int)
            else self.register("lanes_left", among=["lr"])
        )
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
    """Loads and stores through a pointer. With `offsets`, each lane has its own place, in units of `scale` bytes."""

    def __init__(self, b: Helium, pointer: Register, offsets: Register | None = None, scale: int = 1) -> None:
        super().__init__(b, pointer)
        self.pointer, self._b, self._offsets, self._scale = pointer, b, offsets, scale

    @property
    def position(self) -> int:
        return self._position

    def step(self, distance: int) -> None:
        """Offsets count from there afterwards."""
        self.move_to(distance)
        self.moved(-distance)

    def load(self, result: Register, offset: int = 0, lane: int = 4, size: int = 4, unaligned: float = 0) -> Register:
        """Elements are sign-extended. `unaligned` is the share of its runs that start off a word."""
        self._transfer(False, result, offset, lane, size, unaligned)
        return result

    def store(self, value: Register, offset: int = 0, lane: int = 4, size: int = 4, unaligned: float = 0) -> None:
        self._transfer(True, value, offset, lane, size, unaligned)

    def _transfer(self, stores: bool, value: Register, offset: int, lane: int, size: int, unaligned: float) -> None:
        opcode, lanes = _access(stores, lane, size, self._scale if self._offsets else 0), VECTOR_BYTES // lane
        active = self._b.lanes_left or lanes
        if self._offsets or offset - self._position not in opcode.steps:
            self.move_to(offset)
        if self._offsets:
            index = Derived(self._offsets.home + ", uxtw #2" * (self._scale > 1), "", (self._offsets,))
            address = Address(self._pointer, displacement=index)
            self._b.emit(opcode, value, address, active, self._offsets, stall=lanes / 2 - 2)
        else:
            assert lane == size or t.is_low(self._pointer)
            address = Address(self._pointer, offset - self._position)
            self._b.emit(opcode, value, address, active, stall=2 * unaligned * (opcode.width > 8))
