"""The DSP extension's opcodes for signals. A complex number has its real part in the bottom lane."""

from mcugen.codegen.instructions import Opcode, Unit
from mcugen.codegen.isa import thumb as t


def _lanewise(mnemonic: str, bottom: str, top: str) -> Opcode:
    return Opcode(f"{mnemonic} {{0}}, {{1}}, {{2}}", f"{{0}} = mg_lanes({bottom}, {top});", "wrr", latency=2)


def _halving(mnemonic: str, sign: str) -> Opcode:
    return _lanewise(
        mnemonic, *(f"(uint32_t)(mg_{lane}({{1}}) {sign} mg_{lane}({{2}})) >> 1" for lane in ("bottom", "top"))
    )


def _products(mnemonic: str, first: str, sign: str, second: str) -> Opcode:
    terms = f"(uint32_t)(mg_bottom({{1}}) * mg_{first}({{2}})) {sign} (uint32_t)(mg_top({{1}}) * mg_{second}({{2}}))"
    return Opcode(
        f"{mnemonic} {{0}}, {{1}}, {{2}}, {{3}}", f"{{0}} = {{3}} + {terms};", "wrra", Unit.MULTIPLY, latency=2
    )


REAL_PRODUCT = _products("smlsd", "bottom", "-", "top")  # of two complex numbers, added
IMAGINARY_PRODUCT = _products("smladx", "top", "+", "bottom")
ADD_TURNED = _lanewise("sasx", "{1} - ({2} >> 16)", "({1} >> 16) + {2}")  # a + ib
SUBTRACT_TURNED = _lanewise("ssax", "{1} + ({2} >> 16)", "({1} >> 16) - {2}")
HALF_SUM, HALF_DIFFERENCE = _halving("shadd16", "+"), _halving("shsub16", "-")
BOTTOM_AND_TOP = _lanewise("pkhbt", "{1}", "{2} >> 16")
TOP_AND_BOTTOM = _lanewise("pkhtb", "{2}", "{1} >> 16")  # the bottom may be shifted right
# Of each lane. The last operand holds 0.
MAGNITUDES = Opcode(
    "ssub16 {2}, {3}, {1}; sel {0}, {2}, {1}",
    "{0} = mg_lanes({1} & 0x8000 ? {3} - {1} : {1}, {1} >> 31 ? {3} - ({1} >> 16) : {1} >> 16);",
    "wrtr",
    size=8,
    cycles=2,
)
STORE_PAIR = t.access("str", "mg_store_pair({1}, {0});", 4)
STORE_UNSIGNED = t.access("str", "*(uint32_t *)(void *)({1}) = {0};", 4)  # a uint32 element of a tensor
LOAD_INDEX = t.access("ldrh", "{0} = *(const uint16_t *)(const void *)({1});", 2)
