"""Links the generated C with firmware/ and runs it on a QEMU board."""

import io
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mcugen.errors import RunError, UsageError
from mcugen.ir import Array
from mcugen.lower import Program
from mcugen.resources import FIRMWARE
from mcugen.verify.runner import Runner
from mcugen.verify.tools import ARM_CC, QEMU, call, compile_c

_CALIBRATION_INSTRUCTIONS = 1_000_000
_EXIT_FAULT = 70


class QemuRunner(Runner):
    """After a run, `instructions` holds how many it took."""

    def __init__(
        self, program: Program, name: str, files: Mapping[str, str], cflags: Sequence[str] = (), timeout: float = 120
    ) -> None:
        board = program.target.board
        if board is None:
            raise UsageError(f"the target {program.target.name} has no QEMU board. Choose a Cortex-M target.")
        super().__init__(program, name, files)
        self.instructions = 0
        self._timeout = timeout
        # With -icount, time advances by instructions, so SysTick counts them on any version of QEMU.
        self._command = [QEMU.find(), "-M", board.machine, "-icount", "shift=7", "-kernel", "model.elf"]
        self._command += ["-semihosting", "-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]
        bases = f"vectors_base={board.vectors} rom_base={board.rom} ram_base={board.ram} ram_size={board.ram_size}"
        flags = ["-mthumb", f"-mcpu={board.cpu}", f"-mfloat-abi={'hard' if board.hard_float else 'soft'}", "-O2"]
        link = ["-nostartfiles", "--specs=nano.specs", *(f"-Wl,--defsym={base}" for base in bases.split())]
        firmware: list[str | Path] = ["-T", FIRMWARE / "link.ld", FIRMWARE / "board.c", FIRMWARE / "harness.c"]
        compile_c(ARM_CC, [*flags, *cflags, *link, *firmware, *self._sources, "-lm", "-o", "model.elf"], self._folder)
        self.reset()

    def reset(self) -> None:
        self._state: bytes | None = None

    def _run_many(self, runs: list[list[Array]]) -> list[tuple[Array, ...]]:
        header = struct.pack("<II", len(runs), self._state is None)
        records = (array.tobytes() for inputs in runs for array in inputs)
        state = self._state or bytes(self._program.state_size)
        (self._folder / "input.bin").write_bytes(b"".join([header, state, *records]))
        done = call(self._command, self._folder, self._timeout)
        if done.returncode == _EXIT_FAULT:
            raise RunError("the processor faulted in QEMU")
        if done.returncode:
            raise RunError(f"the run in QEMU ended with status {done.returncode}. {done.stderr[-500:]}".strip())
        stream = io.BytesIO((self._folder / "output.bin").read_bytes())
        (calibration,) = struct.unpack("<Q", stream.read(8))
        types = [port.node.type for port in self._program.graph.outputs]
        results = []
        for _ in runs:
            self.instructions = round(struct.unpack("<Q", stream.read(8))[0] * _CALIBRATION_INSTRUCTIONS / calibration)
            results.append(tuple(np.frombuffer(stream.read(t.nbytes), t.dtype).reshape(t.shape).copy() for t in types))
        self._state = stream.read()
        return results
