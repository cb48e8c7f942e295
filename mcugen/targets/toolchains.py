"""How a target's code is compiled and run for tests."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Toolchain:
    triple: str  # the prefix of its GCC, and clang's --target
    library_flags: tuple[str, ...]


@dataclass(frozen=True)
class Board:
    """A QEMU machine that runs a target's code, and how to compile for it."""

    toolchain: Toolchain
    machine: str
    flags: tuple[str, ...]
    vectors: int
    rom: int
    rom_size: int
    ram: int
    ram_size: int
    note: str = ""  # how the board differs from the target


ARM = Toolchain("arm-none-eabi", ("--specs=nano.specs", "--specs=nosys.specs"))

_MIB = 1 << 20
_CODE_RAM = 4 * _MIB - 0x400  # of an MPS2 board, after the vectors


def _arm_flags(cpu: str, hard_float: bool) -> tuple[str, ...]:
    return "-mthumb", f"-mcpu={cpu}", f"-mfloat-abi={'hard' if hard_float else 'soft'}"


def mps2(machine: str, cpu: str, hard_float: bool = False, ram: int = 0x21000000, note: str = "") -> Board:
    return Board(ARM, f"mps2-{machine}", _arm_flags(cpu, hard_float), 0, 0x400, _CODE_RAM, ram, 16 * _MIB, note)


def an505(cpu: str, hard_float: bool, note: str = "") -> Board:
    flags = _arm_flags(cpu, hard_float)
    return Board(ARM, "mps2-an505", flags, 0x10000000, 0x10000400, _CODE_RAM, 0x80000000, 16 * _MIB, note)


def an547(note: str = "") -> Board:
    return Board(
        ARM, "mps3-an547", _arm_flags("cortex-m55", True), 0, 0x60000000, 16 * _MIB, 0x61000000, 16 * _MIB, note
    )
