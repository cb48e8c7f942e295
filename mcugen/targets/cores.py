"""The processors that mcugen generates code for. Code asks a target for a feature, never for its name."""

from dataclasses import dataclass, replace
from enum import Flag, auto

from mcugen.errors import UsageError
from mcugen.targets.parts import PARTS, Part
from mcugen.targets.pipelines import M0, M4, M7, M55, SCALAR, Pipeline
from mcugen.targets.toolchains import Board, an505, an547, mps2, virt


class Feature(Flag):
    NONE = 0
    THUMB1 = auto()  # the 16-bit instructions, which every Cortex-M has
    THUMB2 = auto()  # 32-bit instructions, long multiplies and unaligned access
    DSP = auto()
    HELIUM = auto()
    FPU = auto()  # Arm's single-precision instructions, on the parts that have them
    TUNED_C = auto()  # C that is shaped for a 32-bit core with a fast multiplier


@dataclass(frozen=True)
class Target:
    name: str
    features: Feature
    summary: str
    pipeline: Pipeline
    board: Board | None = None
    has_long_multiply: bool = True  # without one, every rescale takes several times the code
    may_have_fpu: bool = True
    registers: int = 14  # that a C compiler has for an inner loop
    parts: tuple[str, ...] = ("tcm",)  # that --part may name; the first is the default
    chosen_part: str | None = None

    def has(self, features: Feature) -> bool:
        return features in self.features and (Feature.FPU not in features or self.has_fpu)

    @property
    def has_fpu(self) -> bool:
        """What to tune and estimate for. The generated C itself goes by the compiler's flags."""
        return self.may_have_fpu and self.part.has_fpu

    @property
    def part(self) -> Part:
        return PARTS[self.chosen_part or self.parts[0]]


def _baseline(name: str, board: Board) -> Target:
    return Target(name, Feature.THUMB1, "Thumb-1", M0, board, has_long_multiply=False, may_have_fpu=False)


_MAINLINE = Feature.THUMB1 | Feature.THUMB2
_DSP = _MAINLINE | Feature.DSP | Feature.FPU
_OPTIONAL_FPU = ("tcm", "no-fpu")
_ON_M3 = "runs on a Cortex-M3 with unaligned access trapped"
_ON_M33 = "runs on a Cortex-M33 with unaligned access trapped"
_UNTRAPPED = "unaligned access is not trapped"

TARGETS = {
    target.name: target
    for target in (
        Target("host", Feature.NONE, "portable C for any processor", M4),
        _baseline("cortex-m0", mps2("an385", "cortex-m0", note=_ON_M3)),
        _baseline("cortex-m0plus", mps2("an385", "cortex-m0plus", note=_ON_M3)),
        Target("cortex-m3", _MAINLINE, "Thumb-2", M4, mps2("an385", "cortex-m3"), may_have_fpu=False),
        Target("cortex-m4", _DSP, "DSP", M4, mps2("an386", "cortex-m4", True), parts=tuple(PARTS)),
        Target("cortex-m7", _DSP, "DSP", M7, mps2("an500", "cortex-m7", True, 0x60000000), parts=_OPTIONAL_FPU),
        _baseline("cortex-m23", an505("cortex-m23", False, _ON_M33)),
        Target("cortex-m33", _DSP, "DSP", M4, an505("cortex-m33", True), parts=_OPTIONAL_FPU),
        Target("cortex-m55", _DSP | Feature.HELIUM, "Helium", M55, an547()),
        Target("cortex-m85", _DSP | Feature.HELIUM, "Helium", M55, an547("compiled for and run on a Cortex-M55")),
        Target("generic", Feature.TUNED_C, "tuned C for any 32-bit core", SCALAR, virt("runs on an RV32IMC core")),
        Target(
            "rv32imc", Feature.TUNED_C, "tuned C for RISC-V", SCALAR, virt(_UNTRAPPED), may_have_fpu=False, registers=26
        ),
    )
}


def find_target(name: str, part: str | None = None) -> Target:
    if name not in TARGETS:
        raise UsageError(f"unknown target {name!r}. Choose from: {', '.join(TARGETS)}")
    part = "tcm" if part == "ideal" else part
    if part is not None and part not in TARGETS[name].parts:
        raise UsageError(f"{name} has no part {part!r}. Choose from: {', '.join(TARGETS[name].parts)}")
    target = replace(TARGETS[name], chosen_part=part)
    return replace(target, board=target.board.with_soft_float()) if target.board and not target.part.has_fpu else target
