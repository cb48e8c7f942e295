"""Instruction records. Assembly, C twin, size, cycles and schedule all derive from a list of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from typing import Any, NamedTuple, TypeAlias


class Kind(StrEnum):
    """What a register holds. For a pointer, that says which accesses may pass each other."""

    WORD = auto()
    VECTOR = auto()
    FLOAT = auto()
    FLOAT_VECTOR = auto()
    CONSTANT = auto()  # points into flash
    INPUT = auto()  # points at RAM that the routine writes only after it has read it
    BUFFER = auto()  # points at any other RAM


class Register(NamedTuple):
    """A named value, in a register or in a slot on the stack."""

    name: str
    kind: Kind
    home: str  # the register's own name; empty for a slot
    number: int  # slots are numbered after the registers


class Derived(NamedTuple):
    """Any other operand, such as a shifted register."""

    assembly: str
    twin: str
    registers: tuple[Register, ...] = ()


class Address(NamedTuple):
    """base + offset + displacement. Afterwards, the base advances by `step`."""

    base: Register
    offset: int = 0
    step: int = 0
    displacement: Derived | None = None


Operand: TypeAlias = Register | Derived | Address | int


class Unit(IntEnum):
    ALU = auto()
    MULTIPLY = auto()
    LOAD = auto()
    STORE = auto()
    MULTIPLE = auto()  # loads or stores several registers
    BRANCH = auto()
    FREE_BRANCH = auto()  # ends a loop that the core runs by itself
    VECTOR_ALU = auto()
    VECTOR_MULTIPLY = auto()
    VECTOR_MOVE = auto()  # takes either of those two


@dataclass(frozen=True, eq=False)
class Opcode:
    """An instruction, or an idiom of a few that are joined by "; ". Both texts number the operands, as in {0}.

    `roles` has a letter for each operand: r is read, w written, and x both; a and A are like r and x, for an
    accumulator that need not be ready; t is a temporary that the twin lacks; l and s are addresses to load and store.
    """

    assembly: str
    meaning: str  # C statements on lines of their own; a condition, where it controls a loop or a branch
    roles: str
    unit: Unit = Unit.ALU
    size: int = 4
    short: tuple[Callable[..., Any], str] | None = None  # when it takes 2 bytes, and its spelling then if it differs
    cycles: float = 1
    latency: int = 1  # on cores that overlap instructions
    beats: int = 1  # the cycles that it holds its unit there
    width: int = 0  # the bytes that it loads or stores
    steps: range = range(1)  # that its address can take
    guard: str = ""  # a macro that is 1 where it can run, beyond the instruction set's own


class Instruction(NamedTuple):
    opcode: Opcode
    operands: tuple[Operand, ...]
    stall: float  # cycles that only the kernel can know of, such as those of an unaligned access
    is_short: bool
    size: int
    address: Address | None
    stores: bool
    # Masks of register numbers:
    reads: int
    awaits: int  # those that must be ready as it starts
    addressing: int
    writes: int
    moves: int  # a base that advances


def _registers_of(operand: Operand) -> tuple[Register, ...]:
    if isinstance(operand, Register):
        return (operand,)
    if isinstance(operand, Address):
        return operand.base, *(operand.displacement.registers if operand.displacement else ())
    return operand.registers if isinstance(operand, Derived) else ()


def instruction(opcode: Opcode, operands: tuple[Operand, ...], stall: float = 0) -> Instruction:
    reads = awaits = addressing = writes = moves = 0
    address = None
    for role, operand in zip(opcode.roles, operands, strict=True):
        mask = 0
        for register in _registers_of(operand):
            mask |= 1 << register.number
        if role in "wxAt":
            writes |= mask
        if role not in "wt":
            reads |= mask
            awaits |= 0 if role in "aA" else mask
        if isinstance(operand, Address):
            assert operand.step in opcode.steps and not (operand.step and operand.offset)
            address, addressing, moves = operand, mask, bool(operand.step) << operand.base.number
    is_short = bool(opcode.short and opcode.short[0](*operands))
    size, stores = 2 if is_short else opcode.size, "s" in opcode.roles
    return Instruction(
        opcode, operands, stall, is_short, size, address, stores, reads, awaits, addressing, writes, moves
    )


@dataclass(frozen=True, eq=False)
class InstructionSet:
    guard: str  # the helper macro that is 1 where its assembly can be used
    registers: tuple[str, ...]  # in the order of allocation; arguments take the first
    vectors: tuple[str, ...]  # or those of an FPU
    frame_pointer: str  # one of the registers, which a compiler may want for itself
    preamble: str
    jump: Opcode
    spell_number: Callable[[int], str]
    spell_address: Callable[[Address], str]
