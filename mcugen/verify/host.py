"""Calls the generated C through cffi."""

from collections.abc import Mapping, Sequence

import numpy as np

from mcugen.errors import RunError
from mcugen.ir import Array
from mcugen.lower import Program
from mcugen.verify.runner import Runner
from mcugen.verify.tools import HOST_CC, compile_c

_DECLARATIONS = """
void glue_reset(void *state);
int glue_run(void *arena, void *state);
void *glue_input(void *arena, int port);
const void *glue_output(void *arena, int port);
"""


class HostRunner(Runner):
    def __init__(self, program: Program, name: str, files: Mapping[str, str], cflags: Sequence[str] = ()) -> None:
        import cffi

        super().__init__(program, name, files)
        flags = ["-std=c99", "-O1", "-shared", "-fPIC", *cflags]
        compile_c(HOST_CC, [*flags, *self._sources, "-xc", "glue.h", "-lm", "-o", "model.so"], self._folder)
        self._ffi = cffi.FFI()
        self._ffi.cdef(_DECLARATIONS)
        self._library = self._ffi.dlopen(str(self._folder / "model.so"))
        self._arena = self._ffi.new("uint64_t[]", program.arena_size // 8 + 1)
        self._state = self._ffi.new("uint64_t[]", program.state_size // 8 + 1)
        self.reset()

    def reset(self) -> None:
        self._library.glue_reset(self._state)

    def _run_many(self, runs: list[list[Array]]) -> list[tuple[Array, ...]]:
        return list(map(self._run, runs))

    def _run(self, inputs: list[Array]) -> tuple[Array, ...]:
        for index, array in enumerate(inputs):
            self._ffi.memmove(self._library.glue_input(self._arena, index), array.tobytes(), array.nbytes)
        if status := self._library.glue_run(self._arena, self._state):
            raise RunError(f"the run function returned {status}")
        outputs = []
        for index, port in enumerate(self._program.graph.outputs):
            raw = self._ffi.buffer(self._library.glue_output(self._arena, index), port.node.type.nbytes)
            outputs.append(np.frombuffer(raw, port.node.type.dtype).reshape(port.node.type.shape).copy())
        return tuple(outputs)
