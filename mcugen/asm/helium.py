"""Helium (MVE): eight vectors of 16 bytes. Its cost is counted in instructions.

`lane` is always the size of a lane in bytes. Loops that end in LE keep their counter in lr.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mcugen.asm.routine import Kind, Var
from mcugen.asm.thumb2 import Thumb2

VECTOR_BYTES = 16
WORD_LANES = 4
SUMS = ("r8", "r10", "r12", "r6", "r4", "r2", "r0", "lr")  # a dot product needs an even register
LOW = ("r1", "r3", "r5", "r0", "r2", "r4", "r6", "r7")  # an access that widens or narrows needs a low one

_VECTORS = tuple(f"q{index}" for index in range(8))
_SIZE_LETTERS = {1: "b", 2: "h", 4: "w"}
_SHIFTS = {
    "left": "vshl.s32",
    "left_saturated": "vqshl.s32",
    "right": "vshr.s32",
    "right_unsigned": "vshr.u32",
    "right_rounded": "vrshr.s32",
}
_LARGEST_STEP = 127  # in elements
_CALL_INSTRUCTIONS = 10
_CONTROL_FLOW = re.compile(r"\d+:|(b|bne|bhs|le|letp|dlstp\.\d+) ")
_ACCESS = re.compile(r"(v(?:ldr|str)([bhw])\S* q\d, \[\w+\])(?:, #(-?\d+))?")


class Helium(Thumb2):
    GUARD = "MG_ASM_HELIUM"
    REGISTERS = ("r0", "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r10", "r11", "r12", "r7", "lr")
    BRANCH_CYCLES = 0

    def __init__(self, summary: str) -> None:
        super().__init__(summary)
        self._active_bytes = str(VECTOR_BYTES)  # the twin's view of the predicate
        self._predicate = VECTOR_BYTES
        self._then = ""

    def _load_cycles(self) -> int:
        return 1

    @property
    def call_cycles(self) -> float:
        return self.cycles + len(self.arguments) + _CALL_INSTRUCTIONS

    def vector(self, name: str) -> Var:
        self.locals[name] = f"mg_vector_t {name} = {{0}}"
        return self._allocate(name, Kind.WORD, _VECTORS)

    @property
    def spare_vectors(self) -> int:
        return sum(home not in self._live for home in _VECTORS)

    def scalar(self, name: str, value: int, among: Sequence[str] | None = None) -> Var:
        """A new register that holds a constant."""
        result = self.register(name, among=among)
        if -256 <= value < 0:
            self.emit(f"mvn {result.home}, #{~value}", f"{result.name} = (uint32_t){value};")
        else:
            self.constant(result, value)
        return result

    def restored(self, slot: Var, name: str, among: Sequence[str] | None = None) -> Var:
        """A new register that holds a stack slot's value."""
        result = self.register(name, slot.kind, among)
        self.restore(result, slot)
        return result

    def advance(self, value: Var, amount: int) -> None:
        """Free where it can become the post-increment of the pointer's last vector access."""
        if amount and self._fold_step(value, amount):
            self.emit("", f"{value.name} += {amount};")
        else:
            super().advance(value, amount)

    def _fold_step(self, pointer: Var, amount: int) -> bool:
        mention = re.compile(rf"\b{pointer.home}\b")
        for index in reversed(range(len(self._assembly))):
            line = self._assembly[index]
            if _CONTROL_FLOW.match(line):
                break
            if mention.search(line):
                if not (access := _ACCESS.fullmatch(line)):
                    break
                size, step = 1 << "bhw".index(access[2]), amount + int(access[3] or 0)
                if step % size or abs(step) > _LARGEST_STEP * size:
                    break
                self._assembly[index] = f"{access[1]}, #{step}" if step else access[1]
                return True
        return False

    # Loops and predicates

    @contextmanager
    def low_overhead(self, counter: Var, trips: float) -> Iterator[None]:
        """Like `count_down`, in one instruction if the counter is lr."""
        if counter.home != "lr":
            with self.count_down(counter, trips):
                yield
            return
        label = self.label()
        self.emit(f"{label}:", "", 0, 0)
        with self.block("do {", f"}} while (--{counter.name});", trips):
            yield
            self.emit(f"le lr, {label}b", "")

    @contextmanager
    def repeat(self, name: str, count: int, *, innermost: bool = True) -> Iterator[None]:
        """Run the body `count` times. Only an innermost loop takes lr."""
        if count == 1:
            yield
            return
        among = ("lr", *self.REGISTERS) if innermost else tuple(home for home in self.REGISTERS if home != "lr")
        counter = self.scalar(name, count, among)
        with self.low_overhead(counter, count):
            yield
        self.free(counter)

    def unroll(self, name: str, count: int, factor: int, body: Callable[[int], None]) -> None:
        """Handle `count` items. `body(n)` emits the code for n of them, at most `factor`."""
        if count >= factor:
            with self.repeat(name, count // factor):
                body(factor)
        if count % factor:
            body(count % factor)

    @contextmanager
    def count_down_slot(self, slot: Var, trips: float) -> Iterator[None]:
        """Like `count_down`, for a counter on the stack."""
        with self._loop(slot.name, trips):
            yield
            with self.scope():
                counter = self.restored(slot, "remaining")
                self.emit(f"subs {counter.home}, #1", f"{counter.name}--;")
                self.save(counter, slot)

    @contextmanager
    def over_lanes(self, count: Var | int, lane: int, elements: float) -> Iterator[None]:
        """Repeat for `count` elements, at least 1. The last pass accesses no memory beyond them."""
        lanes, label = VECTOR_BYTES // lane, self.label()
        left = self.register("lanes_left", among=("lr",))
        if isinstance(count, int):
            self.constant(left, count)
            self.emit(f"dlstp.{8 * lane} lr, lr", "")
        else:
            self.emit(f"dlstp.{8 * lane} lr, {count.home}", f"{left.name} = {count.name};")
        self.emit(f"{label}:", "", 0, 0)
        self._active_bytes = f"{lane} * mg_min((int32_t){left.name}, {lanes})"
        with self.block("do {", f"}} while ((int32_t)({left.name} -= {lanes}) > 0);", -(-elements // lanes)):
            yield
            self.emit(f"letp lr, {label}b", "")
        self._active_bytes = str(VECTOR_BYTES)
        self.free(left)

    def choose(
        self, value: Var, limit: int, below: Callable[[], None], other: Callable[[], None], share: float
    ) -> None:
        """Branch on an unsigned comparison, which is true for `share` of the passes."""
        otherwise, end = self.label(), self.label()
        with self.scope():
            bound = f"#{limit}" if limit < 256 else self.scalar("limit", limit).home
            self.emit(f"cmp {value.home}, {bound}", "")
        self.emit(f"bhs {otherwise}f", "")
        with self.block(f"if ({value.name} < {limit}) {{", "", share):
            below()
            self.emit(f"b {end}f", "")
        self.emit(f"{otherwise}:", "", 0, 0)
        with self.block("} else {", "}", 1 - share):
            other()
        self.emit(f"{end}:", "", 0, 0)

    def set_predicate(self, size: int) -> None:
        """From here on, `predicated` accesses move only a vector's first `size` bytes. A load clears the others."""
        self._predicate = size
        spare = self._allocate("mask", Kind.WORD, self.REGISTERS)
        self.emit(f"movw {spare.home}, #{(1 << size) - 1}", "")
        self.emit(f"vmsr p0, {spare.home}", "")
        self.free(spare)

    @contextmanager
    def predicated(self, accesses: int) -> Iterator[None]:
        self.emit("vps" + "t" * accesses, "")
        self._active_bytes, self._then = str(self._predicate), "t"
        yield
        self._active_bytes, self._then = str(VECTOR_BYTES), ""

    # Memory. `size` is that of an element in memory, to which the address must be aligned.

    def vload(self, result: Var, base: Var, lane: int = 1, size: int = 1, offsets: Var | None = None) -> None:
        """Load and sign-extend. With unsigned `offsets`, each lane has its own address."""
        kind = "u" if size == lane else "s"
        address, places = self._vector_address(base, offsets, narrow=size < lane)
        self.emit(
            f"vldr{_SIZE_LETTERS[size]}{self._then}.{kind}{8 * lane} {result.home}, {address}",
            f"mg_vload({result.name}, {base.name}, {places}, {lane}, {size}, {self._active_bytes});",
        )

    def vstore(self, value: Var, base: Var, lane: int = 1, size: int = 1, offsets: Var | None = None) -> None:
        """Store the low `size` bytes of each lane."""
        address, places = self._vector_address(base, offsets, narrow=size < lane)
        self.emit(
            f"vstr{_SIZE_LETTERS[size]}{self._then}.{8 * lane} {value.home}, {address}",
            f"mg_vstore({value.name}, {base.name}, {places}, {lane}, {size}, {self._active_bytes});",
        )

    @staticmethod
    def _vector_address(base: Var, offsets: Var | None, *, narrow: bool) -> tuple[str, str]:
        if offsets:
            return f"[{base.home}, {offsets.home}]", offsets.name
        assert base.is_low or not narrow
        return f"[{base.home}]", "0"

    def next_vector(self, name: str, table: Var) -> Var:
        """A new vector that holds the next 16 bytes of an aligned table."""
        result = self.vector(name)
        self.vload(result, table, 4, 4)
        self.advance(table, VECTOR_BYTES)
        return result

    # Arithmetic, on signed lanes

    def vdup(self, result: Var, value: Var, lane: int = 4) -> None:
        self.emit(f"vdup.{8 * lane} {result.home}, {value.home}", f"mg_vdup({result.name}, {value.name}, {lane});")

    def vconstant(self, result: Var, value: int, lane: int = 4) -> Var:
        if lane == 1 or 0 <= value < 256:
            assembly = f"vmov.i{8 * lane} {result.home}, #{value & 0xFF}"
            self.emit(assembly, f"mg_vdup({result.name}, {value & 0xFF}, {lane});")
        else:
            with self.scope():
                self.vdup(result, self.scalar("constant", value), lane)
        return result

    def vpack(self, result: Var, words: Sequence[Var]) -> None:
        """One register into each word lane. Lanes two apart must come from different registers, unless all agree."""
        if len(set(words)) == 1:
            self.vdup(result, words[0])
            return
        q, homes = result.home, [word.home for word in words]
        self.emit(f"vmov {q}[2], {q}[0], {homes[0]}, {homes[2]}", "")
        twin = f"mg_vpack({result.name}, {', '.join(word.name for word in words)});"
        self.emit(f"vmov {q}[3], {q}[1], {homes[1]}, {homes[3]}", twin)

    def vdot(self, total: Var, a: Var, b: Var, lane: int = 1, *, first: bool = False) -> None:
        """The sum of all lanes' products, added to `total` unless it is the first."""
        self.emit(
            f"vmladav{'' if first else 'a'}.s{8 * lane} {total.home}, {a.home}, {b.home}",
            f"{total.name} {'=' if first else '+='} mg_vdot({a.name}, {b.name}, {lane});",
        )

    def lanewise(self, mnemonic: str, result: Var, a: Var, b: Var, lane: int = 4) -> None:
        """vadd, vqadd, vsub, vmul or vqrdmulh, where b may be a scalar; or vmax, vmin, vmulh or vshl."""
        kind = "i" if mnemonic in ("vadd", "vsub", "vmul") else "s"
        operand = b.name if b.home in _VECTORS else f"MG_SPLAT({b.name}, {lane})"
        self.emit(
            f"{mnemonic}.{kind}{8 * lane} {result.home}, {a.home}, {b.home}",
            f"mg_{mnemonic}({result.name}, {a.name}, {operand}, {lane});",
        )

    def fused(self, mnemonic: str, value: Var, vector: Var, scalar: Var) -> None:
        """vmla, vmlas, vqdmlah or vqrdmlash on word lanes. The twin's helpers say what each does to `value`."""
        self.emit(
            f"{mnemonic}.s32 {value.home}, {vector.home}, {scalar.home}",
            f"mg_{mnemonic}({value.name}, {vector.name}, {scalar.name});",
        )

    def vshift(self, how: str, result: Var, value: Var, amount: int) -> None:
        """Shift word lanes in one of the ways in `_SHIFTS`. The amount is at least 1."""
        twin = f"mg_v{how}({result.name}, {value.name}, {amount});"
        self.emit(f"{_SHIFTS[how]} {result.home}, {value.home}, #{amount}", twin)

    def divide(self, value: Var, right: int, one: Var) -> None:
        """Divide word lanes by 2**right, with ties rounded away from 0. `one` holds 1."""
        self.fused("vqdmlah", value, value, one)
        self.vshift("right_rounded", value, value, right)

    def vnarrow(self, value: Var, lane: int, right: int = 0) -> None:
        """Shift each lane right with ties rounded up, and saturate it into its low half.

        There is no form that truncates, because GNU as 2.40 encodes VQSHRNB as VQRSHRNB.
        """
        operands = f"s{8 * lane} {value.home}, {value.home}"
        assembly = f"vqrshrnb.{operands}, #{right}" if right else f"vqmovnb.{operands}"
        self.emit(assembly, f"mg_vnarrow({value.name}, {lane}, {right});")
