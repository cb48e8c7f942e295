"""Finds and calls the compilers and the emulator."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mcugen.errors import RunError, ToolMissingError

_COMPILE_SECONDS = 600


@dataclass(frozen=True)
class Tool:
    command: str
    variable: str  # the environment variable that names another
    debian: str

    def find(self) -> str:
        wanted = os.environ.get(self.variable) or self.command
        if path := shutil.which(wanted):
            return path
        raise ToolMissingError(f"{wanted} was not found. Install it (Debian: {self.debian}), or set {self.variable}.")


HOST_CC = Tool("cc", "MCUGEN_CC", "gcc")
ARM_CC = Tool("arm-none-eabi-gcc", "MCUGEN_ARM_CC", "gcc-arm-none-eabi libnewlib-arm-none-eabi")
QEMU = Tool("qemu-system-arm", "MCUGEN_QEMU", "qemu-system-arm")


def call(command: Sequence[str | Path], folder: Path, timeout: float) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"{Path(command[0]).name} did not finish in {timeout:g} s") from None


def compile_c(compiler: Tool, arguments: Sequence[str | Path], folder: Path) -> None:
    done = call([compiler.find(), *arguments], folder, _COMPILE_SECONDS)
    if done.returncode:
        raise RunError(f"the C did not compile:\n{done.stderr[-3000:]}")
