"""How a target's code is compiled and run for tests."""

from dataclasses import dataclass, replace

from mcugen.targets.tool import Tool


@dataclass(frozen=True)
class Toolchain:
    """A GCC with its C library, and the QEMU that runs what they make. clang may stand in for the compiler alone."""

    compiler: Tool
    emulator: Tool
    library: str
    specs: tuple[str, ...]  # GCC's files that choose that library
    clang_flags: tuple[str, ...]  # that make clang's objects link with GCC's
    machine_flags: str  # a pattern for the flags that decide which build of the library fits
    start_up: str  # the file in firmware/
    is_optional: bool = False  # `doctor` succeeds without it


@dataclass(frozen=True)
class Board:
    """A QEMU machine that runs a target's code, and how to compile for it."""

    toolchain: Toolchain
    machine: str
    flags: tuple[str, ...]
    vectors: int  # where the core looks after a reset
    rom: int
    rom_size: int
    ram: int
    ram_size: int
    note: str = ""  # how the board differs from the target
    emulator_options: tuple[str, ...] = ()

    def with_soft_float(self) -> "Board":
        return replace(self, flags=tuple(flag.replace("float-abi=hard", "float-abi=soft") for flag in self.flags))


_QEMU_ELSEWHERE = {"macOS": "brew install qemu", "Windows": "in MSYS2, pacman -S mingw-w64-ucrt-x86_64-qemu"}

ARM = Toolchain(
    compiler=Tool(
        "Arm C compiler",
        ("arm-none-eabi-gcc",),
        "MCUGEN_ARM_CC",
        {
            "Debian": "apt install gcc-arm-none-eabi libnewlib-arm-none-eabi",
            "macOS": "brew install --cask gcc-arm-embedded",
            "Windows": "in MSYS2, pacman -S mingw-w64-ucrt-x86_64-arm-none-eabi-toolchain",
        },
    ),
    emulator=Tool(
        "QEMU", ("qemu-system-arm",), "MCUGEN_QEMU", {"Debian": "apt install qemu-system-arm", **_QEMU_ELSEWHERE}
    ),
    library="newlib-nano",
    specs=("nano.specs", "nosys.specs"),
    clang_flags=("--target=arm-none-eabi", "-fshort-enums"),
    machine_flags=r"-m(cpu=|arch=|fpu=|float-abi=|(no-)?unaligned-access)",
    start_up="cortex_m.c",
)
RISCV = Toolchain(
    compiler=Tool(
        "RISC-V C compiler",
        ("riscv64-unknown-elf-gcc",),
        "MCUGEN_RISCV_CC",
        {
            "Debian": "apt install gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
            "macOS": "any riscv64-unknown-elf GCC that has picolibc",
            "Windows": "any riscv64-unknown-elf GCC that has picolibc",
        },
    ),
    emulator=Tool(
        "QEMU for RISC-V",
        ("qemu-system-riscv32",),
        "MCUGEN_RISCV_QEMU",
        {"Debian": "apt install qemu-system-misc", **_QEMU_ELSEWHERE},
    ),
    library="picolibc",
    specs=("picolibc.specs",),
    clang_flags=("--target=riscv32-unknown-elf",),
    machine_flags=r"-m(arch|abi)=",
    start_up="riscv.c",
    is_optional=True,
)
TOOLCHAINS = (ARM, RISCV)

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


def virt(note: str) -> Board:
    """Its core has more than RV32IMC, so that flags may name the extensions of another chip."""
    flags, start, size = ("-march=rv32imc", "-mabi=ilp32"), 0x80000000, 16 * _MIB
    return Board(RISCV, "virt", flags, start, start + 0x100, size - 0x100, start + size, size, note, ("-bios", "none"))
