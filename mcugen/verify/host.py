"""Calls the generated C through cffi."""

import os
import re
from collections.abc import Mapping, Sequence

from mcugen.errors import RunError, UsageError
from mcugen.lower import Program
from mcugen.verify.runner import Runner
from mcugen.verify.tools import HOST_CC, compile_c, flag_list, writing_temporary_files


class HostRunner(Runner):
    def __init__(
        self,
        program: Program,
        name: str,
        files: Mapping[str, str],
        cflags: Sequence[str] = (),
        *,
        stepped: bool = False,
    ) -> None:
        import cffi

        super().__init__(program, name, files, stepped)
        compiler, cflags = HOST_CC.find(), flag_list(cflags)
        if re.search(r"-fsanitize=\S*address", " ".join(cflags)) and "asan" not in os.environ.get("LD_PRELOAD", ""):
            raise UsageError("-fsanitize=address would stop Python. Start it with the ASan library in LD_PRELOAD.")
        flags = ["-std=c99", "-O1", "-fPIC", *cflags]
        model = compile_c(compiler, [*flags, "-c", self._sources.main], self._sources.model, cflags)
        link = [*flags, "-w", "-shared", "-Dmain=harness_main", "harness.c", "host.c", "model.o"]
        link += [*self._sources.custom, "-lm"]
        # Each runner loads a copy of its own, so it shares no memory with another and outlives the cache's entry.
        library = self._folder / "model.so"
        with writing_temporary_files():
            library.write_bytes(compile_c(compiler, link, {**self._sources.harness, "model.o": model}, cflags))
        self._ffi = cffi.FFI()
        self._ffi.cdef("size_t harness_exchange(const char *request, char *reply, size_t size);")
        try:
            self._library = self._ffi.dlopen(str(library))
        except OSError as error:
            if f"{name}_custom_" in str(error):
                raise RunError(
                    f"{error}. Define that function in a custom source, as the header declares it."
                ) from None
            raise RunError(f"{error}. Set {HOST_CC.variable} to a compiler for this computer.") from None

    def _exchange(self, request: bytes, usual_reply_bytes: int) -> bytes:
        room = usual_reply_bytes
        while True:  # loops can report any number of steps
            reply = self._ffi.new("char[]", room)
            if (size := self._library.harness_exchange(request, reply, room)) <= room:
                return bytes(self._ffi.buffer(reply, size))
            room = size
