"""The whole output folder: the model's own files, the glue for build systems, and the self-test."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mcugen.emit.interface import interface
from mcugen.emit.templates import render
from mcugen.ir import Array
from mcugen.lower import Program
from mcugen.resources import CMAKE

# For each run after a reset, an array for each input port and then one for each output port.
KnownAnswers: TypeAlias = Sequence[Sequence[Array]]


@dataclass(frozen=True)
class Project:
    """Knows which files a folder gets, and where."""

    name: str
    selftest: bool = False
    library: bool = False

    # Serves every model in its folder, so a project that has its own keeps it.
    SHARED = "CMakeLists.txt"

    @property
    def source_folder(self) -> str:
        return "src/" if self.library else ""

    @property
    def model_paths(self) -> dict[str, str]:
        """The path of each file that `emit_files` gives."""
        folders = {"h": self.source_folder, "c": self.source_folder, "json": ""}
        return {f"{self.name}.{end}": f"{folder}{self.name}.{end}" for end, folder in folders.items()}

    @property
    def templates(self) -> dict[str, str]:
        """The template of each other path."""
        name = self.name
        found = {self.SHARED: f"project/{self.SHARED}"}
        found |= {f"{name}.{end}": f"project/model.{end}" for end in ("cmake", "mk")}
        if self.library:
            found |= {file: f"project/{file}" for file in ("library.json", "library.properties")}
        if self.selftest:
            found |= {f"{self.source_folder}selftest/{name}_selftest.{end}": f"selftest/test.{end}" for end in "hc"}
        if self.selftest and self.library:
            found["examples/selftest/selftest.ino"] = "selftest/sketch.ino"
        return found

    @property
    def possible_paths(self) -> list[str]:
        """Every path that a build of this name can have written, under any options."""
        layouts = (Project(self.name, True, library) for library in (False, True))
        return sorted({path for layout in layouts for path in (*layout.model_paths.values(), *layout.templates)})

    def files(self, program: Program, model_files: Mapping[str, str], answers: KnownAnswers) -> dict[str, str]:
        paths = [*self.model_paths.values(), *self.templates]
        context = {
            **interface(program, self.name),
            "build_hash": json.loads(model_files[f"{self.name}.json"])["build_hash"],
            "source_folder": self.source_folder,
            "sources": [path for path in paths if path.endswith(".c")],
            "uses_libm": "MG_LIBM(" in model_files[f"{self.name}.c"],
            "take_flags": (CMAKE / "flags.cmake").read_text(encoding="utf-8"),
            "answers": [np.stack(runs) for runs in zip(*answers, strict=True)],
        }
        files = {path: model_files[file] for file, path in self.model_paths.items()}
        return files | {path: render(template, **context) for path, template in self.templates.items()}
