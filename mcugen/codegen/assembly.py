"""A routine as the lines of an asm statement."""

from collections.abc import Iterator
from itertools import count

from mcugen.codegen.flow import Block, Branch, Loop
from mcugen.codegen.instructions import Address, Derived, Instruction, Operand, Register, instruction
from mcugen.codegen.routine import Routine, Straight


class Assembly:
    """Each line is a C string, or a comment. Labels are numbers, which stay valid if a compiler copies the text."""

    def __init__(self, routine: Routine) -> None:
        self._set, self._labels = routine.instruction_set, count(1)
        self.slots = [variable for variable in routine.variables if not variable.home]
        self.guards = list(dict.fromkeys([self._set.guard, *(each.opcode.guard for each in routine.instructions)]))
        self.guards = list(filter(None, self.guards))
        self.lines = list(self._block(routine.body))

    def _block(self, block: Block[Straight]) -> Iterator[str]:
        for part in block:
            if isinstance(part, Loop):
                start = next(self._labels)
                yield from ['".balign 4\\n"'] * part.is_aligned
                yield f'"{start}:\\n"'
                yield from (f"    {line}" for line in self._block(part.body))
                yield from self._spell(part.control.instructions[0], f"{start}b")
            elif isinstance(part, Branch):
                end = next(self._labels)
                yield from self._spell(part.control.instructions[0], f"{end}f")
                yield from (f"    {line}" for line in self._block(part.then))
                if part.otherwise:
                    middle, end = end, next(self._labels)
                    yield from (*self._spell(instruction(self._set.jump, ()), f"{end}f"), f'"{middle}:\\n"')
                    yield from (f"    {line}" for line in self._block(part.otherwise))
                yield f'"{end}:\\n"'
            else:
                yield from [f"/* {part.comment} */"] * bool(part.comment)
                yield from (line for each in part.instructions for line in self._spell(each))

    def _spell(self, record: Instruction, label: str = "") -> Iterator[str]:
        opcode = record.opcode
        operands = list(map(self._operand, record.operands))
        for line in ((record.is_short and opcode.short and opcode.short[1]) or opcode.assembly).split("; "):
            yield f'"{line.format(*operands, label=label)}\\n"'

    def _operand(self, operand: Operand) -> str:
        if isinstance(operand, Register):
            return operand.home or f'" MG_SLOT({operand.name}, {4 * self.slots.index(operand)}) "'
        if isinstance(operand, Address):
            return self._set.spell_address(operand)
        return operand.assembly if isinstance(operand, Derived) else self._set.spell_number(operand)
