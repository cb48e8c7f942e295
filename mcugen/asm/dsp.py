"""The DSP extension: two 16-bit lanes in one register."""

from mcugen.asm.routine import Var
from mcugen.asm.thumb2 import Thumb2, shifted


class Dsp(Thumb2):
    GUARD = "MG_ASM_DSP"

    def _call(self, mnemonic: str, result: Var, *operands: Var, helper: str = "") -> None:
        homes = ", ".join(operand.home for operand in (result, *operands))
        names = ", ".join(operand.name for operand in operands)
        self.emit(f"{mnemonic} {homes}", f"{result.name} = mg_{helper or mnemonic}({names});")

    def smlad(self, result: Var, a: Var, b: Var, addend: Var | None, *, crossed: bool = False) -> None:
        """Both lanes' products, added. `crossed` swaps the lanes of b."""
        lanes = f"mg_ror({b.name}, 16)" if crossed else b.name
        mnemonic = ("smlad" if addend else "smuad") + "x" * crossed
        homes = ", ".join(operand.home for operand in (result, a, b, addend) if operand)
        self.emit(
            f"{mnemonic} {homes}", f"{result.name} = mg_smlad({a.name}, {lanes}, {addend.name if addend else 0});"
        )

    def smla(self, result: Var, a: Var, a_lane: int, b: Var, b_lane: int, addend: Var) -> None:
        """One lane of a times one lane of b."""
        x, y = (f"(int16_t){shifted(value, 'lsr', 16 * lane)[1]}" for value, lane in ((a, a_lane), (b, b_lane)))
        self.emit(
            f"smla{'bt'[a_lane]}{'bt'[b_lane]} {result.home}, {a.home}, {b.home}, {addend.home}",
            f"{result.name} = {addend.name} + (uint32_t)((int32_t){x} * {y});",
        )

    def smmla(self, result: Var, a: Var, b: Var, addend: Var, *, rounded: bool = False) -> None:
        """The high word of a * b, added."""
        self._call("smmlar" if rounded else "smmla", result, a, b, addend)

    def sxtb16(self, result: Var, value: Var, *, odd: bool = False) -> None:
        """Widen bytes 0 and 2, or 1 and 3."""
        operand, twin = shifted(value, "ror", 8 * odd)
        self.emit(f"sxtb16 {result.home}, {operand}", f"{result.name} = mg_sxtb16({twin});")

    def sxtab16(self, result: Var, lanes: Var, value: Var, *, odd: bool = False) -> None:
        """Widen as `sxtb16` does, and add to `lanes`."""
        operand, twin = shifted(value, "ror", 8 * odd)
        self.emit(
            f"sxtab16 {result.home}, {lanes.home}, {operand}", f"{result.name} = mg_sxtab16({lanes.name}, {twin});"
        )

    def sadd16(self, result: Var, a: Var, b: Var) -> None:
        self._call("sadd16", result, a, b)

    def ssub16(self, result: Var, a: Var, b: Var) -> None:
        self._call("ssub16", result, a, b)
