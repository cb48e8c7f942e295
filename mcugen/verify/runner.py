"""What the host and QEMU runners share."""

import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mcugen.emit.templates import render
from mcugen.errors import UsageError
from mcugen.ir import Array
from mcugen.lower import Program


class Runner(ABC):
    """One instance of a compiled model. It keeps its state between runs."""

    def __init__(self, program: Program, name: str, files: Mapping[str, str]) -> None:
        self._program = program
        self._folder = Path(tempfile.mkdtemp(prefix="mcugen-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        (self._folder / "model").mkdir()
        for file, text in files.items():
            (self._folder / "model" / file).write_text(text, encoding="utf-8")
        glue = render("glue.h", name=name, inputs=len(program.inputs), outputs=len(program.outputs))
        (self._folder / "glue.h").write_text(glue, encoding="utf-8")
        self._sources = ["-I.", "-Imodel", f"model/{name}.c"]

    def run(self, *inputs: ArrayLike) -> tuple[Array, ...]:
        """Run once, with one array for each input port. Gives one for each output port."""
        return self.run_many([inputs])[0]

    def run_many(self, runs: Iterable[Sequence[ArrayLike]]) -> list[tuple[Array, ...]]:
        """Like `run` for each entry in turn."""
        return self._run_many([self._checked(inputs) for inputs in runs])

    @abstractmethod
    def reset(self) -> None:
        """Return the state to its first value."""

    @abstractmethod
    def _run_many(self, runs: list[list[Array]]) -> list[tuple[Array, ...]]: ...

    def _checked(self, inputs: Sequence[ArrayLike]) -> list[Array]:
        ports = self._program.graph.inputs
        if len(inputs) != len(ports):
            raise UsageError(f"the model takes {len(ports)} inputs, not {len(inputs)}")
        arrays = [np.asarray(values) for values in inputs]
        for index, (array, port) in enumerate(zip(arrays, ports, strict=True)):
            if (array.shape, array.dtype) != (port.node.type.shape, port.node.type.dtype):
                raise UsageError(f"input {index} must be {port.node.type}, not {array.dtype}{list(array.shape)}")
        return arrays
