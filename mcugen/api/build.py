"""The result of compiling a model."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from mcugen.api.folder import write_project
from mcugen.api.image import Image
from mcugen.emit import Project
from mcugen.frontend import Imported
from mcugen.image import link_image
from mcugen.ir import Array, Evaluator, Graph
from mcugen.lower import Program
from mcugen.verify import HostRunner, QemuRunner
from mcugen.verify.inputs import varied_inputs

_SELFTEST_RUNS = 3  # each costs flash for its inputs and outputs
_SELFTEST_WINDOW_BYTES = 8192  # for the further runs that fill a sliding window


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
        custom_sources: Mapping[str, str] | None = None,
        max_flash: int | None = None,
    ) -> None:
        self.name = name
        self.manifest: dict[str, Any] = json.loads(files[f"{name}.json"])
        self._model = model
        self._imported = imported
        self._program = program
        self._custom_sources = custom_sources or {}
        self._max_flash = max_flash
        self._project = Project(name, selftest, library)
        self.files = self._project.files(program, files, _known_answers(program.graph) if selftest else ())

    @property
    def _runnable_files(self) -> dict[str, str]:
        return {**self.files, **self._custom_sources}

    def write(self, folder: str | PathLike[str]) -> None:
        """Write `files`, which maps paths to their text. After a failure, the folder is as it was."""
        write_project(self._project, self.files, Path(folder))

    def on_host(self, *, cflags: Sequence[str] = ()) -> HostRunner:
        return HostRunner(self._program, self.name, self._runnable_files, cflags)

    def on_qemu(self, *, cflags: Sequence[str] = (), timeout: float = 120) -> QemuRunner:
        return QemuRunner(self._program, self.name, self._runnable_files, cflags, timeout)

    def image(self, *, cflags: Sequence[str] = ()) -> Image:
        """Link the model into one file that firmware loads at run time. This needs the Arm compiler."""
        model = self._program, self.name, self.files
        return Image(*model, link_image(*model, cflags, self._max_flash), cflags)


def _known_answers(graph: Graph) -> list[list[Array]]:
    """From the numpy evaluator, since a build needs no compiler."""
    evaluator = Evaluator(graph)
    run_size = sum(port.node.type.nbytes for port in (*graph.inputs, *graph.outputs))
    count = _SELFTEST_RUNS + min(graph.runs_per_window, _SELFTEST_WINDOW_BYTES // run_size)
    return [[*inputs, *evaluator.run(*inputs)] for inputs in varied_inputs(graph, count)]
