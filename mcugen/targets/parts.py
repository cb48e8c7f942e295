"""A part is the memory round a core, and its clock. Lowering ranks kernels by their cycles on one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Flash:
    """It holds code and constants, and has one port for both. Sizes are in bytes."""

    wait_states: int
    line: int  # one read
    tag: int  # the caches keep whole runs of this size
    instruction_cache: int
    data_cache: int
    prefetches: bool  # the next line of code


@dataclass(frozen=True)
class Part:
    name: str
    summary: str
    megahertz: int
    flash: Flash | None = None  # None where nothing has wait states
    has_fpu: bool = True  # if its core can have one

    def milliseconds(self, cycles: int) -> float:
        return round(cycles / self.megahertz / 1000, 6)


PARTS = {
    part.name: part
    for part in (
        Part("stm32l4", "STM32L4+ with dual-bank flash", 120, Flash(5, 8, 32, 1024, 256, True)),
        Part("stm32f4", "STM32F4, or STM32L4+ with a single bank", 168, Flash(5, 16, 16, 1024, 128, True)),
        Part("nrf52840", "nRF52840; the widths of its flash are guesses", 64, Flash(2, 8, 8, 2048, 8, False)),
        Part("tcm", "tightly coupled memory, or any other without wait states", 100),
        Part("no-fpu", "as tcm, for a chip without an FPU or a soft-float build", 100, has_fpu=False),
    )
}
