"""The result of linking a model into an image."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from mcugen.api.folder import write_files
from mcugen.image import LOADER, ImageRunner
from mcugen.lower import Program


class Image:
    """Made by `Build.image`. `content` is the image's bytes."""

    def __init__(
        self, program: Program, name: str, sources: Mapping[str, str], content: bytes, cflags: Sequence[str]
    ) -> None:
        self.content = content
        self.files = {f"{name}.bin": content, LOADER.name: LOADER.read_text(encoding="utf-8").encode()}
        self._program, self._name, self._sources, self._cflags = program, name, sources, tuple(cflags)

    def write(self, folder: str | PathLike[str]) -> None:
        """Write `files`, which maps paths to their bytes. After a failure, the folder is as it was."""
        write_files({f"{self._name}.bin": self._name, LOADER.name: LOADER.name}, self.files, Path(folder))

    def on_qemu(self, *, timeout: float = 120) -> ImageRunner:
        return ImageRunner(self._program, self._name, self._sources, self.content, self._cflags, timeout)
