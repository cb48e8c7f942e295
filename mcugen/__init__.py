"""Compiles quantized TFLite models to C for microcontrollers."""

from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from mcugen.api import Build, compare, compile, evaluate
else:

    def __getattr__(name: str) -> object:
        """The compiler loads on first use, so that the command line can prepare for Ctrl-C before it does."""
        if name not in __all__:
            raise AttributeError(f"module 'mcugen' has no attribute {name!r}")
        from mcugen import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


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
    "compare",
    "compile",
    "evaluate",
]
