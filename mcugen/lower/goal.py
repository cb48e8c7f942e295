"""What the user asks lowering to aim for."""

import math
from dataclasses import dataclass

from mcugen.errors import BudgetError

# Below these sizes, saving a share of a memory is worth little: no part is chosen for it.
SMALL_FLASH = 16_384
SMALL_RAM = 2048


class OverBudgetError(BudgetError):
    """`excess` is the bytes by which the nearest plan misses its limit."""

    def __init__(self, message: str, excess: int = 1) -> None:
        super().__init__(message)
        self.excess = excess


@dataclass(frozen=True)
class Tradeoff:
    """The percent of speed that one percent less of each memory is worth."""

    flash: float
    ram: float


_TRADEOFFS = {
    "balanced": Tradeoff(flash=0.2, ram=0.25),
    "speed": Tradeoff(flash=0.002, ram=0.002),
    "size": Tradeoff(flash=4, ram=0.15),
    "ram": Tradeoff(flash=0.2, ram=3),
}
OPTIMIZE_MODES = tuple(_TRADEOFFS)


@dataclass(frozen=True)
class Goal:
    optimize: str = "balanced"
    max_ram: int | None = None
    max_flash: int | None = None
    external_ports: bool = False  # ports lie in the caller's buffers, and inputs are never written

    @property
    def has_budget(self) -> bool:
        return self.max_ram is not None or self.max_flash is not None

    @property
    def puts_memory_first(self) -> bool:
        return self.has_budget or self.optimize in ("size", "ram")

    @property
    def tradeoff(self) -> Tradeoff:
        """A budget takes the place of the default balance: the fastest plan that fits wins."""
        return _TRADEOFFS["speed" if self.has_budget and self.optimize == "balanced" else self.optimize]

    def score(self, cycles: float, flash: int, ram: int) -> float:
        """Compares programs of different graphs. Less is better."""
        flash, ram = flash + SMALL_FLASH, ram + (0 if self.optimize == "ram" else SMALL_RAM)
        return math.log(cycles + 1) + self.tradeoff.flash * math.log(flash) + self.tradeoff.ram * math.log(ram)
