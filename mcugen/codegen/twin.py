"""A routine as plain C, with one statement for each instruction. It reads and writes the same bytes."""

import re

from mcugen.codegen.flow import Block, Branch, Loop
from mcugen.codegen.instructions import Address, Derived, Instruction, Kind, Operand, Register
from mcugen.codegen.routine import Routine, Straight

TYPES = {
    Kind.WORD: "uint32_t ",
    Kind.VECTOR: "mg_vector_t ",
    Kind.FLOAT: "float ",
    Kind.FLOAT_VECTOR: "mg_floats_t ",
    Kind.CONSTANT: "const uint8_t *",
    Kind.INPUT: "const uint8_t *",
    Kind.BUFFER: "uint8_t *",
}


def twin_lines(routine: Routine) -> list[str]:
    """A value that nothing reads is left out, such as a pointer's last step: checkers would report it."""
    body, _ = _block(routine.body, 0)
    mentioned = {word for line in body if "/*" not in line for word in re.findall(r"\w+", line)}
    arguments = [argument.name for argument in routine.arguments]
    kinds = {each.name: each.kind for each in routine.variables if each.name in mentioned - set(arguments)}
    declarations = [f"{TYPES[kind]}{name};" for name, kind in kinds.items()]
    return [*declarations, *(f"(void){name};" for name in arguments if name not in mentioned), *body]


def _block(block: Block[Straight], live: int) -> tuple[list[str], int]:
    """Goes backwards. It takes a mask of the registers that are read after the block, and gives those before it."""
    lines: list[str] = []
    for part in reversed(block):
        if isinstance(part, Loop):
            control, after, assumed = part.control.instructions[0], live, None
            while assumed != live:
                assumed = live
                body, live = _block(part.body, assumed | after | control.reads)
            lines[:0] = ["do {", *_indented(body), f"}} while ({_meaning(control)});"]
        elif isinstance(part, Branch):
            control = part.control.instructions[0]
            (then, live), (otherwise, other) = _block(part.then, live), _block(part.otherwise, live)
            live |= other | control.reads
            rest = ["} else {", *_indented(otherwise)] if otherwise else []
            lines[:0] = [f"if ({_meaning(control)}) {{", *_indented(then), *rest, "}"]
        else:
            for record in reversed(part.instructions):
                if (address := record.address) and record.moves & live:
                    lines.insert(0, f"{address.base.name} {'-' if address.step < 0 else '+'}= {abs(address.step)};")
                is_idle = record.opcode.meaning == "{0} = {1};" and record.operands[0] is record.operands[1]
                if record.opcode.meaning and not is_idle and (record.stores or record.writes & live):
                    live = live & ~record.writes | record.reads
                    lines[:0] = _meaning(record).splitlines()
            lines[:0] = [f"/* {part.comment} */"] * bool(part.comment)
    return lines, live


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _meaning(record: Instruction) -> str:
    meaning = record.opcode.meaning
    if meaning == "{0} = {1} + {2};":
        result, source, _ = record.operands
        if isinstance(result, Register) and result.kind is Kind.CONSTANT and result is not source:
            meaning = "{0} = {1};\n{0} += {2};"  # cppcheck takes `array + size` for an overflow
    return meaning.format(*map(_spell, record.operands))


def _spell(operand: Operand) -> str:
    if isinstance(operand, Register):
        return operand.name
    if isinstance(operand, Address):
        offset = f" {'-' if operand.offset < 0 else '+'} {abs(operand.offset)}" if operand.offset else ""
        displacement = operand.displacement and operand.displacement.twin
        return operand.base.name + (f" + {displacement}" if displacement else offset)
    if isinstance(operand, Derived):
        return operand.twin
    return str(operand) if abs(operand) < 1 << 16 else f"{operand & 0xFFFFFFFF:#x}u"
