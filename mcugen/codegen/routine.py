"""A finished inner loop: a C function whose body is one asm statement, or else that statement's twin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mcugen.codegen.flow import Block, Cost, cost_of, leaves
from mcugen.codegen.instructions import Instruction, InstructionSet, Register
from mcugen.targets import Target

_FRAME_BYTES = 14  # of code
_CALL_CYCLES = 8
_FREE_REGISTERS = 5  # that a function need not save


class Straight(NamedTuple):
    """Instructions with no branch among them."""

    instructions: tuple[Instruction, ...]
    cost: Cost
    comment: str = ""


@dataclass(frozen=True, eq=False)
class Routine:
    role: str  # ends its name in C
    summary: str
    instruction_set: InstructionSet
    arguments: tuple[Register, ...]
    variables: tuple[Register, ...]  # all of them, slots too
    body: Block[Straight]

    @property
    def instructions(self) -> Iterator[Instruction]:
        return (instruction for straight in leaves(self.body) for instruction in straight.instructions)

    @cached_property
    def homes(self) -> list[str]:
        return [home for _, home in sorted({(variable.number, variable.home) for variable in self.variables}) if home]

    @cached_property
    def size(self) -> int:
        stacked = max(len(self.arguments) - 4, 0)
        return _FRAME_BYTES + 4 * stacked + int(sum(straight.cost.size for straight in leaves(self.body)))

    def cost(self, target: Target, arguments: Mapping[str, float]) -> Cost:
        """Of one call, where these are the arguments that count the trips of its loops."""
        body = cost_of(self.body, target.part.flash, arguments)
        saved = max(sum(home in self.instruction_set.registers for home in self.homes) - _FREE_REGISTERS, 0)
        frame = _CALL_CYCLES + target.pipeline.save_cycles * saved + 3 * max(len(self.arguments) - 4, 0)
        return body._replace(cycles=body.cycles + frame, size=self.size)
