"""Compiles quantized TFLite models to C for microcontrollers."""

from mcugen.api import Build, compile
from mcugen.errors import (
    BudgetError,
    Error,
    MismatchError,
    ModelError,
    OutputError,
    RunError,
    ToolMissingError,
    UsageError,
)

__all__ = [
    "BudgetError",
    "Build",
    "Error",
    "MismatchError",
    "ModelError",
    "OutputError",
    "RunError",
    "ToolMissingError",
    "UsageError",
    "compile",
]
