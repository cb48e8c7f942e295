"""The part of a builder that no instruction set changes: named registers, stack slots, loops and cost."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar


class Kind(Enum):
    """A variable's type in the C twin."""

    WORD = "uint32_t "
    SOURCE = "const uint8_t *"
    DESTINATION = "uint8_t *"


@dataclass(frozen=True)
class Var:
    """A named value. `home` is its register, or its address for a stack slot."""

    name: str
    home: str
    kind: Kind

    @property
    def is_low(self) -> bool:
        """Whether 16-bit encodings reach it."""
        return re.fullmatch("r[0-7]", self.home) is not None


class Routine:
    """A C function whose body is one asm statement. Subclasses add instructions through `emit`.

    Registers are fixed, so no compiler flag can make the statement run out of them. r9 is never used. r7 may be
    the frame pointer, so it is saved inside the statement.
    """

    GUARD: ClassVar[str]  # the helper macro that is 1 where the assembly can be used
    REGISTERS: ClassVar[tuple[str, ...]]  # arguments take the first ones
    BRANCH_CYCLES: ClassVar[int]  # the extra cost of a taken branch

    def __init__(self, summary: str) -> None:
        self.summary = summary
        self.guard = self.GUARD
        self.arguments: list[Var] = []
        self.locals: dict[str, str] = {}  # name: declaration, for the variables that the twin mentions
        self._declarations: dict[str, str] = {}
        self.twin: list[str] = []
        self.cycles = 0.0  # of the body, for the trip counts given to `loop`
        self.size = 0  # bytes of code
        self._assembly: list[str] = []
        self._live: dict[str, Var] = {}
        self._used: set[str] = set()
        self._slots = 0
        self._labels = 0
        self._trips = 1.0
        self._depth = 0

    def argument(self, name: str, kind: Kind = Kind.WORD) -> Var:
        self.arguments.append(self._allocate(name, kind, self.REGISTERS))
        assert self.arguments[-1].home != "r7"
        return self.arguments[-1]

    def register(self, name: str, kind: Kind = Kind.WORD, among: Sequence[str] | None = None) -> Var:
        return self._declare(self._allocate(name, kind, among or self.REGISTERS))

    def registers(self, name: str, count: int) -> list[Var]:
        return [self.register(f"{name}{index}") for index in range(count)]

    def slot(self, name: str, kind: Kind = Kind.WORD) -> Var:
        self._slots += 1
        return self._declare(Var(name, f"[sp, #{4 * (self._slots - 1)}]", kind))

    def free(self, *variables: Var) -> None:
        for variable in variables:
            assert self._live.pop(variable.home) == variable

    @property
    def spare(self) -> int:
        return sum(home not in self._live for home in self.REGISTERS)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Frees the registers that are taken inside it."""
        before = dict(self._live)
        yield
        self.free(*(variable for home, variable in self._live.items() if before.get(home) is not variable))

    def _allocate(self, name: str, kind: Kind, among: Sequence[str]) -> Var:
        assert all(variable.name != name for variable in self._live.values()), f"{name} is in use"
        home = next((home for home in among if home not in self._live), None)
        assert home is not None, f"no register is left for {name}"
        self._used.add(home)
        self._live[home] = Var(name, home, kind)
        return self._live[home]

    def _declare(self, variable: Var) -> Var:
        if all(argument.name != variable.name for argument in self.arguments):
            declaration = f"{variable.kind.value}{variable.name} = 0"
            assert self._declarations.setdefault(variable.name, declaration) == declaration
        return variable

    def emit(self, assembly: str, twin: str, size: int = 4, cycles: float = 1) -> None:
        """Add one instruction, and the C statement that does the same. Either may be empty."""
        if assembly:
            self._assembly.append(assembly)
            self.size += size
            self.cycles += cycles * self._trips
        if twin:
            self.twin.append("    " * self._depth + twin)
            if not twin.startswith("/*"):
                for name in _NAME.findall(twin):
                    if name in self._declarations:
                        self.locals[name] = self._declarations[name]

    def comment(self, text: str) -> None:
        self._assembly.append(f"/* {text} */")
        self.emit("", f"/* {text} */")

    def label(self) -> int:
        """A number for a local label, which stays valid if the compiler copies the statement."""
        self._labels += 1
        return self._labels

    @contextmanager
    def block(self, opening: str, closing: str, trips: float) -> Iterator[None]:
        """A braced block of the twin, whose instructions run `trips` times."""
        self.emit("", opening)
        outer, self._trips = self._trips, self._trips * trips
        self._depth += 1
        yield
        self._depth -= 1
        self._trips = outer
        self.emit("", closing)

    def unrolled(self, count: int) -> Iterator[int]:
        """Like range(count). The assembly repeats; the twin is a loop if the passes differ only by even steps."""
        start, passes = len(self.twin), []
        for index in range(count):
            yield index
            passes.append("\n".join(self.twin[start:]))
            del self.twin[start:]
        counter = f"i{self._depth}"
        rolled = _roll(passes, counter) if count > 2 else None
        if rolled is None:
            self.twin += [line for text in passes for line in text.splitlines()]
        else:
            self.emit("", f"for (int {counter} = 0; {counter} < {count}; {counter}++) {{")
            self.twin += ["    " + line for line in rolled.splitlines()]
            self.emit("", "}")

    @property
    def assembly(self) -> list[str]:
        enter, leave = [], []
        if "r7" in self._used:
            enter, leave = ["push {r7}"], ["pop {r7}"]
        if self._slots:
            enter, leave = [*enter, f"sub sp, #{4 * self._slots}"], [f"add sp, #{4 * self._slots}", *leave]
        return [".syntax unified", *enter, *self._assembly, *leave]

    @property
    def clobbers(self) -> list[str]:
        return sorted(self._used - {"r7", *(argument.home for argument in self.arguments)})

    @property
    def call_cycles(self) -> float:
        """The cost of one call, with entry and exit."""
        saved = sum(home.startswith(("r", "lr")) for home in self._used - {"r0", "r1", "r2", "r3", "r12"})
        return self.cycles + 2 * saved + len(self.arguments) + 2 * self.BRANCH_CYCLES + 8


_NAME = re.compile(r"[A-Za-z_]\w*")
_NUMBER = re.compile(r"(?<![\w.])(-?\d+)(?![\w.])")


def _roll(passes: list[str], counter: str) -> str | None:
    """One text for all passes, with each number that changes written as a function of the counter."""
    pieces = [_NUMBER.split(text) for text in passes]
    first = pieces[0]
    if counter in passes[0] or any(other[0::2] != first[0::2] for other in pieces):
        return None
    rolled = list(first)
    for position in range(1, len(first), 2):
        start, step = int(first[position]), int(pieces[1][position]) - int(first[position])
        if any(int(other[position]) != start + step * index for index, other in enumerate(pieces)):
            return None
        if step:
            rolled[position] = f"({start} + {step} * {counter})" if start else f"{step} * {counter}"
    return "".join(rolled)
