"""The result of compiling a model."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from mcugen.frontend import Imported
from mcugen.lower import Program
from mcugen.verify import HostRunner, QemuRunner


class Build:
    """Made by `mcugen.compile`. Members with a leading underscore serve mcugen's own reports and tests."""

    def __init__(
        self,
        name: str,
        model: bytes,
        imported: Imported,
        program: Program,
        files: Mapping[str, str],
        *,
        selftest: bool = False,
        library: bool = False,
    ) -> None:
        self.name = name
        self.files = files
        self.manifest: dict[str, Any] = json.loads(files[f"{name}.json"])
        self._model = model
        self._imported = imported
        self._program = program
        self._selftest = selftest
        self._library = library

    def write(self, folder: str | PathLike[str]) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for file, text in self.files.items():
            Path(folder, file).write_bytes(text.encode())

    def on_host(self, *, cflags: Sequence[str] = ()) -> HostRunner:
        return HostRunner(self._program, self.name, self.files, cflags)

    def on_qemu(self, *, cflags: Sequence[str] = (), timeout: float = 120) -> QemuRunner:
        return QemuRunner(self._program, self.name, self.files, cflags, timeout)
