"""The scalar opcodes of Thumb. No record reads another's flags, so each takes its 16-bit form wherever it has one."""

from collections.abc import Callable
from functools import cache

from mcugen.codegen.instructions import Address, Derived, InstructionSet, Opcode, Operand, Register, Unit

LOW = ("r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7")  # which 16-bit forms reach
HIGH = ("r8", "r10", "r11", "r12", "lr")  # r9 belongs to the platform
STEPS = range(-255, 256)
OFFSETS = range(-255, 4096)
NEAR = 248  # the bytes that a 16-bit conditional branch can cross

_SHIFTS = {"lsl": "{} << {}", "lsr": "{} >> {}", "asr": "(uint32_t)((int32_t){} >> {})", "ror": "mg_ror({}, {})"}


def _spell_address(address: Address) -> str:
    base = address.base.home
    if address.displacement:
        return f"[{base}, {address.displacement.assembly}]"
    if address.step:
        return f"[{base}], #{address.step}"
    return f"[{base}, #{address.offset}]" if address.offset else f"[{base}]"


def instruction_set(guard: str, registers: tuple[str, ...], vectors: tuple[str, ...] = ()) -> InstructionSet:
    jump = Opcode("b {label}", "", "", Unit.BRANCH, 2)
    return InstructionSet(guard, registers, vectors, "r7", ".syntax unified", jump, _spell_number, _spell_address)


def _spell_number(number: int) -> str:
    """Large ones are masks, which read better in hex."""
    return f"#{number:#x}" if number >= 1 << 16 else f"#{number}"


def is_low(*operands: Operand) -> bool:
    return all(isinstance(operand, Register) and operand.home in LOW for operand in operands)


def shifted(value: Register, how: str, amount: int) -> Register | Derived:
    """A register after the barrel shifter."""
    if not amount:
        return value
    twin = _SHIFTS[how].format(value.name, amount)
    return Derived(f"{value.home}, {how} #{amount}", f"({twin})" if how in ("lsl", "lsr") else twin, (value,))


def indexed(base: Register, index: Register, left: int = 0) -> Address:
    """The index is signed."""
    twin = f"(int32_t)({index.name} << {left})" if left else f"(int32_t){index.name}"
    return Address(base, displacement=Derived(index.home + (f", lsl #{left}" if left else ""), twin, (index,)))


def _in_place(result: Operand, a: Operand, b: Operand) -> bool:
    return is_low(result, a, b) and isinstance(result, Register) and isinstance(a, Register) and result.home == a.home


def _is_small_sum(result: Register, a: Register, b: Operand) -> bool:
    return is_low(result, a) and (b < (256 if result.home == a.home else 8) if isinstance(b, int) else is_low(b))


def _binary(mnemonic: str, meaning: str, is_short: Callable[..., bool] = _in_place) -> Opcode:
    operands = "{0}, {1}, {2}"
    return Opcode(f"{mnemonic} {operands}", meaning, "wrr", short=(is_short, f"{mnemonic}s {operands}"))


MOVE = Opcode("mov {0}, {1}", "{0} = {1};", "wr", size=2)
SET = Opcode("movw {0}, {1}", "{0} = {1};", "wr", short=(lambda result, n: is_low(result) and n < 256, "movs {0}, {1}"))
SET_WORD = Opcode("movw {0}, {2}; movt {0}, {3}", "{0} = {1};", "wrrr", size=8, cycles=2)
SET_INVERSE = Opcode("mvn {0}, {1}", "{0} = ~(uint32_t){1};", "wr")
SAVE = Opcode("str {1}, {0}", "{0} = {1};", "wr", Unit.STORE, short=(lambda _, value: is_low(value), ""))
RESTORE = Opcode("ldr {0}, {1}", "{0} = {1};", "wr", Unit.LOAD, short=(lambda to, _: is_low(to), ""), latency=2)

# A number must be one that the instruction can hold. Offsets of pointers are signed.
ADD = _binary("add", "{0} = {1} + {2};", _is_small_sum)
SUBTRACT = _binary("sub", "{0} = {1} - {2};", _is_small_sum)
ADD_OFFSET = _binary("add", "{0} = {1} + (int32_t){2};", _is_small_sum)
SUBTRACT_OFFSET = _binary("sub", "{0} = {1} - (int32_t){2};", _is_small_sum)
AND = _binary("and", "{0} = {1} & {2};")
OR = _binary("orr", "{0} = {1} | {2};")
XOR = _binary("eor", "{0} = {1} ^ {2};")
SHIFT = {
    how: _binary(how, "{0} = " + _SHIFTS[how].format("{1}", "{2}") + ";", lambda result, a, _: is_low(result, a))
    for how in ("lsl", "lsr", "asr")
}
# The amount is a register's low byte, which must be under 32.
SHIFT_BY = {how: _binary(how, "{0} = " + _SHIFTS[how].format("{1}", "({2} & 31)") + ";") for how in SHIFT}
SIGN_EXTEND = {
    8: Opcode("sxtb {0}, {1}", "{0} = (uint32_t)(int8_t){1};", "wr", short=(is_low, "")),
    16: Opcode("sxth {0}, {1}", "{0} = (uint32_t)(int16_t){1};", "wr", short=(is_low, "")),
}

MULTIPLY = Opcode(
    "mul {0}, {1}, {2}", "{0} = {1} * {2};", "wrr", Unit.MULTIPLY, short=(_in_place, "muls {0}, {2}, {0}"), latency=2
)
MULTIPLY_ADD = Opcode("mla {0}, {1}, {2}, {3}", "{0} = {1} * {2} + {3};", "wrra", Unit.MULTIPLY, latency=2)
# The high word of twice the product, with ties rounded up.
HIGH_MULTIPLY = Opcode(
    "smull {2}, {0}, {0}, {1}; lsls {2}, {2}, #1; adc {0}, {0}, {0}; add {0}, {0}, {2}, lsr #31",
    "{0} = (uint32_t)mg_high_mul((int32_t){0}, (int32_t){1});",
    "xrt",
    size=16,
    cycles=4,
)
# Ties go away from zero. A shift by 0 leaves the carry of the addition before it, which then added 0.
ROUNDING_SHIFT = Opcode(
    "and {2}, {0}, {1}; adds {0}, {0}, {2}, asr #31; asrs {0}, {0}, {1}; adc {0}, {0}, #0",
    "{0} = (uint32_t)mg_rounding_shift((int32_t){0}, (int)({1} & 31));",
    "xrt",
    size=16,
    cycles=4,
)
SHIFTS_RIGHT = 1 << 31  # marks an amount for ROUNDING_SHIFT that is not 0

_CLAMP = "{0} = (uint32_t)mg_clamp((int32_t){2}, {3}, {4});"
SATURATE = Opcode("ssat {0}, {1}, {2}", _CLAMP, "wrrrr", latency=2)
SATURATE_UNSIGNED = Opcode("usat {0}, {1}, {2}", _CLAMP, "wrrrr", latency=2)
_LIMIT = "{{0}} = (uint32_t)mg_{}((int32_t){{0}}, (int32_t){{1}});"
AT_LEAST = Opcode("cmp {0}, {1}; it lt; movlt {0}, {1}", _LIMIT.format("max"), "xr", size=10, cycles=3)
AT_MOST = Opcode("cmp {0}, {1}; it gt; movgt {0}, {1}", _LIMIT.format("min"), "xr", size=10, cycles=3)


def access(mnemonic: str, meaning: str, width: int, guard: str = "") -> Opcode:
    """A load or a store."""

    def is_short(value: Register, address: Address) -> bool:
        if address.step or not is_low(value, address.base):
            return False
        if address.displacement:
            return address.displacement.assembly in LOW
        return not mnemonic.startswith("ldrs") and address.offset in range(0, 32 * width, width)

    assembly, loads = f"{mnemonic} {{0}}, {{1}}", mnemonic.startswith("ldr")
    roles, unit = ("wl", Unit.LOAD) if loads else ("rs", Unit.STORE)
    return Opcode(assembly, meaning, roles, unit, 4, (is_short, ""), 1, 1 + loads, 1, width, STEPS, guard)


# Packed data is little-endian everywhere. An int16 element of a tensor has the processor's own byte order.
LOAD_WORD = access("ldr", "{0} = mg_load32({1});", 4)
LOAD_UNALIGNED = access("ldr", "{0} = mg_load_unaligned({1});", 4, "MG_ASM_UNALIGNED")
LOAD_BYTE = access("ldrb", "{0} = *({1});", 1)
LOAD_ELEMENT = {
    1: access("ldrsb", "{0} = (uint32_t)(int8_t)*({1});", 1),
    2: access("ldrsh", "{0} = (uint32_t)*(const int16_t *)(const void *)({1});", 2),
}
STORE_WORD = access("str", "mg_store32({1}, {0});", 4)
STORE_HALF = access("strh", "mg_store16({1}, {0});", 2)
STORE_ELEMENT = {
    1: access("strb", "*({1}) = (uint8_t){0};", 1),
    2: access("strh", "*(int16_t *)(void *)({1}) = (int16_t){0};", 2),
}


@cache
def multiple(single: Opcode, count: int) -> Opcode:
    """LDM or STM, for LOAD_WORD or STORE_WORD. Its operands are the address, its base, and ascending registers."""
    mnemonic, places = "ldmia" if single is LOAD_WORD else "stmia", [f"{{{2 + index}}}" for index in range(count)]
    assembly = f"{mnemonic} {{1}}!, {{{{{', '.join(places)}}}}}"
    addresses = ["{0}", *(f"{{0}} + {4 * index}" for index in range(1, count))]
    meaning = "\n".join(map(single.meaning.format, places, addresses))
    short = (lambda _, *registers: is_low(*registers), "")
    roles, step = single.roles[1] + "r" + single.roles[0] * count, range(4 * count, 4 * count + 1)
    return Opcode(assembly, meaning, roles, Unit.MULTIPLE, 4, short, latency=2, width=4 * count, steps=step)


# The ends of loops. Their sizes are for a branch of 16 bits.
UNTIL_EQUAL = Opcode("cmp {0}, {1}; bne {label}", "{0} != {1}", "rr", Unit.BRANCH, cycles=2)
COUNT_DOWN = Opcode("subs {0}, #1; bne {label}", "--{0}", "x", Unit.BRANCH, cycles=2)
COUNT_DOWN_SLOT = Opcode(
    "ldr {1}, {0}; subs {1}, #1; str {1}, {0}; bne {label}", "--{0}", "xt", Unit.BRANCH, 8, cycles=5
)

# C's comparison: the branch that is taken when it is false, for unsigned and for signed values
_UNLESS = {"==": ("bne", "bne"), "!=": ("beq", "beq"), "<": ("bhs", "bge"), ">": ("bls", "ble"), ">=": ("blo", "blt")}


@cache
def comparison(relation: str, signed: bool) -> Opcode:
    cast = "(int32_t)" * signed
    assembly = f"cmp {{0}}, {{1}}; {_UNLESS[relation][signed]} {{label}}"
    return Opcode(assembly, f"{cast}{{0}} {relation} {cast}{{1}}", "rr", Unit.BRANCH, cycles=2)
