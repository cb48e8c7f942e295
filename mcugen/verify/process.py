"""Runs the generated C in a process of its own, step by step, so that even a crash or a hang does no harm."""

import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcugen.errors import Error, RunError
from mcugen.ir import Array
from mcugen.lower import Program
from mcugen.verify.runner import END_MARK, Runner, StepRecord
from mcugen.verify.stand_ins import stand_in_files
from mcugen.verify.tools import HOST_CC, call

# Without optimization, compiling takes half the time, which outweighs a few slower runs.
_FLAGS = ("-std=c99", "-O0", "-w", "-ffp-contract=off", "-DMCUGEN_PORTABLE=1", "-DBOARD_IS_PROCESS")
_PLAIN_FLOATS = b"""
#include <float.h>
#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16 && FLT_EVAL_METHOD != 32
#error this compiler computes floats with excess precision
#endif
"""
_PROGRAM = "model.exe"  # Windows needs the suffix, and other systems do not mind it
# SIGILL, SIGTRAP, SIGABRT, SIGBUS (7 on Linux, 10 on macOS), SIGFPE and SIGSEGV. Any other signal came from outside.
_CRASH_SIGNALS = (4, 5, 6, 10 if sys.platform == "darwin" else 7, 8, 11)
_WINDOWS_EXCEPTIONS = range(0xC0000000, 0xD0000000)


class HostError(Error):
    """This computer could not build or run the C, which says nothing against the C."""


@dataclass(frozen=True)
class Observation:
    steps: Sequence[StepRecord]  # those that finished
    outputs: Sequence[Array] = ()
    failure: str | None = None


class ProcessRunner(Runner):
    def __init__(self, program: Program, name: str, files: Mapping[str, str], deadline: float) -> None:
        """`deadline` is a time of `time.monotonic`."""
        self._compiler, self._deadline, self._reply = HOST_CC.find(), deadline, b""
        if sys.byteorder != "little":
            raise HostError("this computer is big-endian")
        super().__init__(program, name, {**files, **stand_in_files(program, name)}, stepped=True)
        sources = {**self._sources.model, **self._sources.harness}
        if any(layer.node.touches_float for layer in program.layers):
            sources["host.c"] += _PLAIN_FLOATS
        for path, content in sources.items():
            (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / path).write_bytes(content)
        units = self._sources.main, *self._sources.custom, "harness.c", "host.c"
        status, log = self._call(self._compiler, *_FLAGS, *units, "-lm", "-o", _PROGRAM)
        if status:
            lines = [line for line in log.splitlines() if "error" in line] or log.splitlines() or [f"status {status}"]
            raise HostError(f"{self._compiler} could not build the C: {lines[0][:200]}")

    def observe(self, inputs: Sequence[Array]) -> Observation:
        """Run once. After a failure, the state is as it was."""
        try:
            (record,) = self._record([inputs])
        except RunError as error:
            return Observation(self._finished_steps(self._reply), failure=str(error))
        return Observation(record.steps, record.outputs)

    def _exchange(self, request: bytes, usual_reply_bytes: int) -> bytes:
        (self._folder / "input.bin").write_bytes(request)
        (self._folder / "output.bin").write_bytes(b"")
        status, _ = self._call(str(self._folder / _PROGRAM))
        self._reply = (self._folder / "output.bin").read_bytes()
        if self._reply and (-status in _CRASH_SIGNALS or status in _WINDOWS_EXCEPTIONS):
            raise RunError(f"the C crashed with status {status}")
        if not self._reply.endswith(END_MARK):
            raise HostError(f"the program that {self._compiler} built stopped with status {status}")
        return self._reply

    def _call(self, *command: str) -> tuple[int, str]:
        try:
            done = call(command, self._folder, max(self._deadline - time.monotonic(), 0))
        except RunError:
            raise TimeoutError from None
        except Error:
            raise HostError(f"{self._compiler}, or the program that it built, cannot be started here") from None
        return done.returncode, done.stderr
