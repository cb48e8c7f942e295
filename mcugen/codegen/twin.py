"""A routine as plain C, with one statement for each instruction. It reads and writes the same bytes."""

from mcugen.codegen.flow import Block, Branch, Loop
from mcugen.codegen.instructions import Address, Derived, Instruction, Kind, Operand, Register, registers_of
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
    mentioned: set[str] = set()
    read: set[str] = set()
    body = _block(routine.body, read, mentioned)
    arguments = [argument.name for argument in routine.arguments]
    kinds = {each.name: each.kind for each in routine.variables if each.name in mentioned - set(arguments)}
    declarations = [f"{TYPES[kind]}{name};" for name, kind in kinds.items()]
    return [*declarations, *(f"(void){name};" for name in arguments if name not in mentioned), *body]


def _block(block: Block[Straight], live: set[str], mentioned: set[str]) -> list[str]:
    """Goes backwards. `live` holds the variables that are read later, and ends as those that are read from here on."""
    lines: list[str] = []
    for part in reversed(block):
        if isinstance(part, Loop):
            control, after, inside = part.control.instructions[0], set(live), None
            while inside != live:
                inside = set(live)
                live |= after | _names(control, "rxaA")
                body = _block(part.body, live, mentioned)
            mentioned |= _names(control, "rxaA")
            lines += [f"}} while ({_meaning(control)});", *_indented(body), "do {"]
        elif isinstance(part, Branch):
            control, other = part.control.instructions[0], set(live)
            then, otherwise = _block(part.then, live, mentioned), _block(part.otherwise, other, mentioned)
            live |= other | _names(control, "r")
            mentioned |= _names(control, "r")
            lines += ["}", *([*_indented(otherwise), "} else {"] if otherwise else ()), *_indented(then)]
            lines.append(f"if ({_meaning(control)}) {{")
        else:
            lines += (line for each in reversed(part.instructions) for line in _statements(each, live, mentioned)[::-1])
            lines += [f"/* {part.comment} */"] * bool(part.comment)
    return lines[::-1]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in reversed(lines)]


def _statements(record: Instruction, live: set[str], mentioned: set[str]) -> list[str]:
    results, address, lines = _names(record, "wxA"), record.address, []
    if address and address.step and address.base.name in live:
        lines.append(f"{address.base.name} {'-' if address.step < 0 else '+'}= {abs(address.step)};")
    is_idle = record.opcode.meaning == "{0} = {1};" and record.operands[0] is record.operands[1]
    if record.opcode.meaning and not is_idle and (record.stores or results & live):
        live -= results
        live |= _names(record, "rxaAls")
        mentioned |= _names(record, "wrxaAls")
        lines[:0] = _meaning(record).splitlines()
    return lines


def _names(record: Instruction, roles: str) -> set[str]:
    operands = (operand for role, operand in zip(record.opcode.roles, record.operands, strict=True) if role in roles)
    return {register.name for operand in operands for register in registers_of(operand)}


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
