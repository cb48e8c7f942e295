"""The part of a builder that no instruction set changes: named registers, stack slots, loops and branches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from mcugen.codegen.flow import Block, Branch, Cost, Loop
from mcugen.codegen.instructions import (
    Address,
    Instruction,
    InstructionSet,
    Kind,
    Opcode,
    Operand,
    Register,
    Unit,
    instruction,
)
from mcugen.codegen.pipeline import core_of, reads_constants
from mcugen.codegen.routine import Routine, Straight
from mcugen.codegen.schedule import schedule
from mcugen.targets import Target

_MOST_OPERANDS = 30  # of an asm statement, where each argument counts twice and each slot once


class OutOfRegistersError(Exception):
    """A kernel that raises it declines the layer."""


class Builder:
    """Registers are fixed here, so no compiler flag can make a routine run out of them."""

    INSTRUCTION_SET: ClassVar[InstructionSet]

    def __init__(self, target: Target, role: str, summary: str) -> None:
        """The summary becomes the routine's comment. It says what it does, and how its constants are packed."""
        self.target, self.role, self.summary = target, role, summary
        self.size = 0  # bytes so far
        self._homes = self.INSTRUCTION_SET.registers + self.INSTRUCTION_SET.vectors
        self._arguments: list[Register] = []
        self._variables: dict[Register, None] = {}
        self._live: dict[str, Register] = {}
        self._slots: dict[str, Register] = {}
        self._blocks: list[list[Straight | Loop[Straight] | Branch[Straight]]] = [[]]
        self._pending: list[Instruction] = []
        self._comment = ""
        self._hoisted: dict[str, tuple[Register, int]] = {}
        self._used: set[str] = set()  # registers that have held anything
        self._prologue: list[Instruction] = []

    # Registers

    def argument(self, name: str, kind: Kind = Kind.WORD) -> Register:
        assert not self._hoisted, "the prologue may have taken its register"
        self._arguments.append(self.register(name, kind, self.INSTRUCTION_SET.registers))
        assert self._arguments[-1].home != self.INSTRUCTION_SET.frame_pointer
        return self._arguments[-1]

    def register(self, name: str, kind: Kind = Kind.WORD, among: Sequence[str] | None = None) -> Register:
        assert all(variable.name != name for variable in self._live.values()), f"{name} is in use"
        if among is None:
            among = self.INSTRUCTION_SET.vectors if kind is Kind.VECTOR else self.INSTRUCTION_SET.registers
        home = next((home for home in among if home not in self._live), None)
        if home is None:
            raise OutOfRegistersError(f"no register is left for {name}")
        if any(variable.name == name and variable.home != home for variable in self._variables):
            name = f"{name}_{home}"  # or the scheduler could overlap two values that the twin holds in one variable
        self._live[home] = variable = Register(name, kind, home, self._homes.index(home))
        self._variables[variable] = None
        self._used.add(home)
        return variable

    def registers(self, name: str, count: int, among: Sequence[str] | None = None) -> list[Register]:
        return [self.register(f"{name}{index}", among=among) for index in range(count)]

    def hoisted(
        self, name: str, value: int, kind: Kind, among: Sequence[str], fill: Callable[[Register], object]
    ) -> Register:
        """A register that holds a number throughout. The first time, `fill` sets it at the start of the routine."""
        if name not in self._hoisted:
            result = self.register(name, kind, [home for home in among if home not in self._used])
            self._hoisted[name], after = (result, value), (self._pending, self._live, set(self._used))
            # Only these hold anything so early.
            self._live = {each.home: each for each in (*self._arguments, *(each for each, _ in self._hoisted.values()))}
            self._pending = self._prologue
            fill(result)
            self._pending, self._live, self._used = after
        assert self._hoisted[name][1] == value, f"{name} has two values"
        return self._hoisted[name][0]

    def slot(self, name: str, kind: Kind = Kind.WORD) -> Register:
        """The same name gives the same slot."""
        slot = self._slots.setdefault(name, Register(name, kind, "", len(self._homes) + len(self._slots)))
        self._variables[slot] = None
        return slot

    def free(self, *variables: Register) -> None:
        for variable in variables:
            assert self._live.pop(variable.home) == variable

    def spare(self, among: Sequence[str] | None = None) -> int:
        return sum(home not in self._live for home in among or self.INSTRUCTION_SET.registers)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Frees the registers that are taken inside it."""
        before = dict(self._live)
        yield
        taken = [variable for home, variable in self._live.items() if before.get(home) is not variable]
        self.free(*(variable for variable in taken if variable.name not in self._hoisted))

    # Instructions

    def emit(self, opcode: Opcode, *operands: Operand, stall: float = 0) -> None:
        self._pending.append(instruction(opcode, operands, stall))
        self.size += self._pending[-1].size

    def comment(self, text: str) -> None:
        """No instruction is moved across it."""
        self._flush()
        self._comment = text

    @contextmanager
    def copies(self, count: int) -> Iterator[None]:
        """Writes a straight body out `count` times. It must advance its pointers only after it has used them."""
        start, blocks = len(self._pending), len(self._blocks[-1])
        yield
        assert len(self._blocks[-1]) == blocks
        body = self._pending[start:]
        self._pending[start:] = body * count
        self.size += (count - 1) * sum(each.size for each in body)

    @contextmanager
    def before_stores(self, slot: Register) -> Iterator[list[str] | None]:
        """Loads this slot before the last stores, which would delay it. Yields the registers that it may take."""
        start, busy = len(self._pending), 0
        while (
            start and (old := self._pending[start - 1]).opcode.unit is Unit.STORE and not old.writes >> slot.number & 1
        ):
            start, busy = start - 1, busy | old.reads
        homes = enumerate(self.INSTRUCTION_SET.registers)
        idle = [home for number, home in homes if home not in self._live and not busy >> number & 1]
        stores = self._pending[start:] if idle and self.target.pipeline.chains_loads else []
        del self._pending[len(self._pending) - len(stores) :]
        yield idle if stores else None
        self._pending += stores

    def fold_step(self, pointer: Register, amount: int) -> bool:
        """Advances a pointer at no cost, if the last instruction to mention it is an access that can."""
        for index in reversed(range(len(self._pending))):
            old = self._pending[index]
            if (old.reads | old.writes) >> pointer.number & 1:
                if (address := old.address) is None or address != Address(pointer, step=address.step):
                    return False
                if address.step + amount not in old.opcode.steps or old.writes >> pointer.number & 1:
                    return False
                stepped = address._replace(step=address.step + amount)
                operands = tuple(stepped if operand is address else operand for operand in old.operands)
                self._pending[index] = instruction(old.opcode, operands, old.stall)
                self.size += self._pending[index].size - old.size
                return True
        return False

    # Control flow. An instruction set wraps these in the loops and branches that it has.

    def open_block(self) -> None:
        self._flush()
        self._blocks.append([])

    def close_block(self) -> Block[Straight]:
        self._flush()
        return tuple(self._blocks.pop())

    def close_loop(self, control: Instruction, trips: float | Register, rereads: bool = False, stride: int = 1) -> None:
        """`control` goes back to the start while its meaning holds. `trips` may be the argument that counts them."""
        is_straight = not self._blocks[-1]
        self._flush(repeats=is_straight)
        is_free = is_straight and control.opcode.unit is Unit.FREE_BRANCH
        leaf = self._control(control, 0 if is_free else control.opcode.cycles + self.target.pipeline.taken_branch)
        count, body = trips.name if isinstance(trips, Register) else trips, self.close_block()
        # A branch to an instruction that straddles two words takes a cycle more.
        starts = body[0].instructions[:1] if body and isinstance(body[0], Straight) else ()
        straddles = any(not first.is_short and first.size % 4 == 0 for first in starts)
        if is_aligned := straddles and self.target.pipeline.aligns_loops:
            self._blocks[-1].append(Straight((), Cost(0.5, 2)))
        self._blocks[-1].append(Loop(leaf, body, count, rereads, stride, is_aligned))
        if is_free:  # from its second trip on
            self._blocks[-1].append(Straight((), Cost(2 + self.target.pipeline.taken_branch)))

    def add_branch(self, control: Instruction, then: Block[Straight], otherwise: Block[Straight], share: float) -> None:
        """`control` skips `then` unless its meaning holds."""
        taken, jump = self.target.pipeline.taken_branch, self.INSTRUCTION_SET.jump.size * bool(otherwise)
        cycles = control.opcode.cycles + taken * (1 - share) + (1 + taken) * share * bool(otherwise)
        leaf = self._control(control._replace(size=control.size + jump), cycles)
        self._blocks[-1].append(Branch(leaf, then, otherwise, share))

    def _control(self, control: Instruction, cycles: float) -> Straight:
        self.size += control.size
        return Straight((control,), Cost(cycles, control.size))

    def _flush(self, repeats: bool = False) -> None:
        if not self._pending and not self._comment:
            return
        instructions, core = schedule(self._pending, self.target, repeats), core_of(self.target)
        core.run(instructions[-4:] if repeats else ())
        constants, positions = {}, dict.fromkeys((each.address.base for each in instructions if each.address), 0)
        for each in filter(reads_constants, instructions):
            assert each.address
            base, offset, step, index = each.address
            constants[base, positions[base] + offset, index] = each.opcode.width
            positions[base] += step
        loaded = sum(constants.values())
        cost = Cost(core.run(instructions), sum(each.size for each in instructions), loaded, loaded)
        self._blocks[-1].append(Straight(instructions, cost, self._comment))
        self._pending, self._comment = [], ""

    def finish(self) -> Routine:
        assert 2 * len(self._arguments) + len(self._slots) <= _MOST_OPERANDS
        kinds = {variable.name: variable.kind for variable in self._variables}
        assert all(kinds[variable.name] is variable.kind for variable in self._variables), "a name has two types"
        arguments, variables = tuple(self._arguments), tuple(self._variables)
        body = self.close_block()
        self._blocks, self._pending = [[]], self._prologue
        return Routine(self.role, self.summary, self.INSTRUCTION_SET, arguments, variables, self.close_block() + body)
