"""What all runners share: the conversation with firmware/harness.c."""

import io
import re
import shutil
import struct
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcugen.errors import RunError, UsageError
from mcugen.ir import Array, TensorType
from mcugen.lower import Program, Step
from mcugen.verify.glue import find_file, glue_sources, output_bytes
from mcugen.verify.ports import port_runs, real_values
from mcugen.verify.tools import writing_temporary_files

RunInputs: TypeAlias = Iterable[Sequence[ArrayLike]] | Array  # an array is the runs of the only input, stacked

END_MARK = b"finished"
_REQUEST = struct.Struct("<4I")
_CALIBRATION = struct.Struct("<4Q8x")
_ENTRY = struct.Struct("<Qq")  # a measurement, and the number of its step or -1 for the run
_VERDICT = struct.Struct(f"<3i{len(END_MARK)}x")
_CALIBRATION_INSTRUCTIONS = 1_000_000
LONGEST_CLOCK_PERIOD = 1 << 24
_WROTE_OUT_OF_BOUNDS = -0x7FFFFFFF


class StepRecord(NamedTuple):
    step: Step
    instructions: int
    output: bytes


@dataclass(frozen=True)
class Record:
    """What the harness saw of one run. Instructions are 0 on the host, and steps are empty unless it was stepped."""

    outputs: tuple[Array, ...]
    cost: int  # instructions; bytes of stack where the clock was off
    steps: tuple[StepRecord, ...]  # as they ran


class Runner(ABC):
    """One instance of a compiled model. It keeps its state between runs."""

    def __init__(self, program: Program, name: str, files: Mapping[str, str], stepped: bool) -> None:
        self._program, self._name = program, name
        self._header = files[find_file(files, f"{name}.h")]
        self._sources = glue_sources(program, name, files, stepped)
        self._step_sizes = [len(output_bytes(step)) for step in program.steps] if stepped else []
        with writing_temporary_files():
            self._folder = Path(tempfile.mkdtemp(prefix="mcugen-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._lock = threading.Lock()
        self._state: bytes | None = None
        self._requests = 0
        self._interrupts = 0  # during the last request

    def run(self, *inputs: ArrayLike) -> tuple[Array, ...]:
        """Run once, with one array for each input port. Gives one for each output port."""
        return self.run_many([inputs])[0]

    def run_many(self, runs: RunInputs) -> list[tuple[Array, ...]]:
        """Like `run` for each entry in turn, and quicker. If a run fails, the state is as it was before the call."""
        return [record.outputs for record in self._record(runs)]

    def reset(self) -> None:
        """Return the state to its first value."""
        self._state = None

    def dequantize(self, outputs: Sequence[Array]) -> tuple[Array, ...]:
        """The real values of a run's outputs. An output with no scale stays as it is."""
        ports = self._program.graph.outputs
        if [getattr(output, "dtype", None) for output in outputs] != [port.node.type.dtype for port in ports]:
            raise UsageError("dequantize takes the whole tuple that `run` gives")
        return tuple(map(real_values, ports, outputs))

    @abstractmethod
    def _exchange(self, request: bytes, usual_reply_bytes: int) -> bytes: ...

    def _record(self, runs: RunInputs, clock_period: int = LONGEST_CLOCK_PERIOD) -> list[Record]:
        program = self._program
        checked = port_runs(program.graph.inputs, runs)
        types = [port.node.type for port in program.graph.outputs]
        record_size = sum(_ENTRY.size + size for size in (*self._step_sizes, sum(kind.nbytes for kind in types)))
        reply_size = _CALIBRATION.size + len(checked) * record_size + program.state_size + _VERDICT.size
        with self._lock:
            self._requests += 1  # seeds the junk
            request = _REQUEST.pack(len(checked), self._state is None, self._requests, clock_period)
            arrays = (array.tobytes() for inputs in checked for array in inputs)
            reply = self._exchange(b"".join([request, self._state or b"", *arrays]), reply_size)
            status, finished, self._interrupts = _VERDICT.unpack(reply[-_VERDICT.size :])
            if status:
                raise RunError((f"run {finished}: " if len(checked) > 1 else "") + self._explain(status))
            reader = _Reader(reply, timed=clock_period > 0)
            records = [reader.record(program.steps, types) for _ in checked]
            self._state = reader.read(program.state_size)
        return records

    def _finished_steps(self, reply: bytes) -> tuple[StepRecord, ...]:
        """As far as the reply to one run that failed goes."""
        finished = []
        with suppress(struct.error):  # it may end anywhere
            for step in _Reader(reply, timed=True).steps(self._program.steps):
                finished.append(step)
        return tuple(step for step in finished if len(step.output) == len(output_bytes(step.step)))

    def _explain(self, status: int) -> str:
        if status == _WROTE_OUT_OF_BOUNDS:
            return "the generated C wrote outside its arena, state and outputs. Report this fault in mcugen."
        found = re.search(rf"#define (\w+_ERROR_\w+) +\(?{status}\b\)?(?: +/\* (.*) \*/)?", self._header)
        return f"the model returned {': '.join(filter(None, found.groups())) if found else status}"


class _Reader(io.BytesIO):
    """Reads a reply, and turns ticks into instructions less those of the measuring itself."""

    def __init__(self, reply: bytes, timed: bool) -> None:
        super().__init__(reply)
        self._rate, self._idle_run, self._idle_step, self._ticks = 1.0, 0, 0, 0
        if timed:
            spin, call, self._idle_run, self._idle_step = self._unpack(_CALIBRATION)
            self._rate = _CALIBRATION_INSTRUCTIONS / max(spin - call, 1)

    def steps(self, steps: Sequence[Step]) -> Iterator[StepRecord]:
        while True:
            self._ticks, number = self._unpack(_ENTRY)
            if number < 0:
                return
            output = self.read(len(output_bytes(steps[number])))
            yield StepRecord(steps[number], self._cost(self._idle_step), output)

    def record(self, all_steps: Sequence[Step], types: Sequence[TensorType]) -> Record:
        steps = tuple(self.steps(all_steps))
        cost = self._cost(self._idle_run)
        outputs = (np.frombuffer(self.read(kind.nbytes), kind.dtype).reshape(kind.shape).copy() for kind in types)
        return Record(tuple(outputs), cost, steps)

    def _cost(self, idle: int) -> int:
        """Of the entry that was last read."""
        return max(round(float(self._ticks - idle) * self._rate), 0)

    def _unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.read(layout.size))
