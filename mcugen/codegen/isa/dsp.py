"""The DSP extension: two 16-bit lanes in one register."""

from mcugen.codegen.instructions import Opcode, Register, Unit
from mcugen.codegen.isa import thumb as t
from mcugen.codegen.isa.thumb2 import Thumb2


def _call(mnemonic: str, roles: str, unit: Unit = Unit.ALU) -> Opcode:
    """Its meaning is the helper of the same name."""
    places = [f"{{{index}}}" for index in range(len(roles))]
    meaning = f"{{0}} = mg_{mnemonic}({', '.join(places[1:])});"
    return Opcode(f"{mnemonic} {', '.join(places)}", meaning, roles, unit, latency=2)


def _lane_product(a: int, b: int, adds: bool) -> Opcode:
    """One lane times one lane."""
    product = f"(uint32_t)(mg_{('bottom', 'top')[a]}({{1}}) * mg_{('bottom', 'top')[b]}({{2}}))"
    assembly = f"{'smla' if adds else 'smul'}{'bt'[a]}{'bt'[b]} {{0}}, {{1}}, {{2}}" + ", {3}" * adds
    return Opcode(assembly, f"{{0}} = {'{3} + ' * adds}{product};", "wrr" + "a" * adds, Unit.MULTIPLY, latency=2)


SMLAD = _call("smlad", "wrra", Unit.MULTIPLY)  # both lanes' products, added
SMUAD = _call("smuad", "wrr", Unit.MULTIPLY)
SMMLA = _call("smmla", "wrra", Unit.MULTIPLY)  # the high word of a product, added
SMMLAR = _call("smmlar", "wrra", Unit.MULTIPLY)  # the same, rounded
SMMULR = Opcode("smmulr {0}, {1}, {2}", "{0} = mg_smmlar({1}, {2}, 0);", "wrr", Unit.MULTIPLY, latency=2)
SXTB16 = _call("sxtb16", "wr")
SXTAB16 = _call("sxtab16", "wrr")
SADD16 = _call("sadd16", "wrr")
SSUB16 = _call("ssub16", "wrr")
QADD16 = _call("qadd16", "wrr")  # saturating
BIT_FIELD = Opcode("ubfx {0}, {1}, {2}, {3}", "{0} = {1} >> {2} & ((1u << {3}) - 1);", "wrrr", latency=2)
JOIN_LANES = Opcode("pkhbt {0}, {1}, {2}, lsl #16", "{0} = mg_lanes({1}, {2});", "wrr")
SMUL, SMLA = ({(a, b): _lane_product(a, b, adds) for a in (0, 1) for b in (0, 1)} for adds in (False, True))
# Two int16 elements of a tensor, as lanes.
LOAD_PAIR = t.access("ldr", "{0} = mg_load_pair({1});", 4)
LOAD_UNALIGNED_PAIR = t.access("ldr", LOAD_PAIR.meaning, 4, t.LOAD_UNALIGNED.guard)


class Dsp(Thumb2):
    INSTRUCTION_SET = t.instruction_set("MG_ASM_DSP", Thumb2.INSTRUCTION_SET.registers)

    def widen(self, result: Register, word: Register, *, odd: bool = False, plus: Register | None = None) -> None:
        """Bytes 0 and 2, or 1 and 3, as lanes. `plus` has lanes to add."""
        self.emit(SXTAB16 if plus else SXTB16, result, *filter(None, [plus]), t.shifted(word, "ror", 8 * odd))

    def dot(self, result: Register, a: Register, b: Register, addend: Register | None) -> None:
        self.emit(SMLAD if addend else SMUAD, result, a, b, *filter(None, [addend]))
