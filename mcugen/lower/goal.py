"""What the user asks lowering to aim for."""

from dataclasses import dataclass

OPTIMIZE_MODES = ("balanced", "speed", "size", "ram")


@dataclass(frozen=True)
class Goal:
    optimize: str = "balanced"
    max_ram: int | None = None
    max_flash: int | None = None
    external_ports: bool = False  # ports lie in the caller's buffers, and inputs are never written
