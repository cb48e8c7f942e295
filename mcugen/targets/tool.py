"""A program that mcugen calls, and where to get it."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcugen.errors import ToolMissingError


@dataclass(frozen=True, eq=False)
class Tool:
    title: str
    commands: tuple[str, ...]  # the first that is found serves
    variable: str  # the environment variable that names another
    install: Mapping[str, str]  # by system

    def find(self) -> str:
        chosen = os.environ.get(self.variable)
        if path := self.find_among([chosen] if chosen else self.commands):
            return path
        if chosen:
            raise ToolMissingError(f"{self.variable} names {chosen!r}, which is no program. Correct it or unset it.")
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, "Debian")
        advice = f"Install it ({system}: {self.install[system]}), or set {self.variable} to its path."
        raise ToolMissingError(f"{self.commands[0]} was not found. {advice}")

    @staticmethod
    def find_among(commands: Sequence[str]) -> str | None:
        return next((str(Path(path).absolute()) for path in map(shutil.which, commands) if path), None)
