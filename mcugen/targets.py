"""The processors that mcugen generates code for. Code asks a target for a feature, never for its name."""

from dataclasses import dataclass
from enum import Flag, auto

from mcugen.errors import UsageError


class Feature(Flag):
    NONE = 0
    THUMB1 = auto()  # the 16-bit instructions, which every Cortex-M has
    THUMB2 = auto()  # 32-bit instructions, long multiplies and unaligned access
    DSP = auto()
    HELIUM = auto()


@dataclass(frozen=True)
class Board:
    """A QEMU machine that runs a target's code, and how to compile for it."""

    machine: str
    cpu: str  # the compiler's -mcpu
    hard_float: bool
    vectors: int
    rom: int
    rom_size: int
    ram: int
    ram_size: int
    note: str = ""  # how the board differs from the target


@dataclass(frozen=True)
class Target:
    name: str
    features: Feature
    summary: str
    board: Board | None = None

    def has(self, features: Feature) -> bool:
        return features in self.features

    @property
    def has_long_multiply(self) -> bool:
        """Without one, every rescale takes several times the code."""
        return self.has(Feature.THUMB2) or not self.has(Feature.THUMB1)

    @property
    def may_have_fpu(self) -> bool:
        """Among the Cortex-M cores, only those with the DSP extension are offered with one."""
        return self.has(Feature.DSP) or not self.has(Feature.THUMB1)


_MIB = 1 << 20
_CODE_RAM = 4 * _MIB - 0x400  # of an MPS2 board, after the vectors


def _mps2(machine: str, cpu: str, hard_float: bool = False, ram: int = 0x21000000, note: str = "") -> Board:
    return Board(machine, cpu, hard_float, 0, 0x400, _CODE_RAM, ram, 16 * _MIB, note)


def _an505(cpu: str, hard_float: bool, note: str = "") -> Board:
    return Board("mps2-an505", cpu, hard_float, 0x10000000, 0x10000400, _CODE_RAM, 0x80000000, 16 * _MIB, note)


def _an547(note: str = "") -> Board:
    return Board("mps3-an547", "cortex-m55", True, 0, 0x60000000, 16 * _MIB, 0x61000000, 16 * _MIB, note)


_V6 = Feature.THUMB1
_V7 = _V6 | Feature.THUMB2
_DSP = _V7 | Feature.DSP
_ON_M3 = "runs on a Cortex-M3 with unaligned access trapped"
_ON_M33 = "runs on a Cortex-M33 with unaligned access trapped"

TARGETS = {
    target.name: target
    for target in (
        Target("host", Feature.NONE, "portable C for any processor"),
        Target("cortex-m0", _V6, "Thumb-1", _mps2("mps2-an385", "cortex-m0", note=_ON_M3)),
        Target("cortex-m0plus", _V6, "Thumb-1", _mps2("mps2-an385", "cortex-m0plus", note=_ON_M3)),
        Target("cortex-m3", _V7, "Thumb-2", _mps2("mps2-an385", "cortex-m3")),
        Target("cortex-m4", _DSP, "DSP", _mps2("mps2-an386", "cortex-m4", True)),
        Target("cortex-m7", _DSP, "DSP", _mps2("mps2-an500", "cortex-m7", True, 0x60000000)),
        Target("cortex-m23", _V6, "Thumb-1", _an505("cortex-m23", False, _ON_M33)),
        Target("cortex-m33", _DSP, "DSP", _an505("cortex-m33", True)),
        Target("cortex-m55", _DSP | Feature.HELIUM, "Helium", _an547()),
        Target("cortex-m85", _DSP | Feature.HELIUM, "Helium", _an547("compiled for and run on a Cortex-M55")),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise UsageError(f"unknown target {name!r}. Choose from: {', '.join(TARGETS)}")
    return TARGETS[name]
