"""Runs the generated C on a QEMU board."""

from collections.abc import Iterable, Mapping, Sequence

from numpy.typing import ArrayLike

from mcugen.errors import RunError, UsageError
from mcugen.ir import Array
from mcugen.lower import Program
from mcugen.verify.cross import CrossModel
from mcugen.verify.meter import Meter, Timing
from mcugen.verify.runner import END_MARK, LONGEST_CLOCK_PERIOD, Record, Runner
from mcugen.verify.tools import call, flag_list, temporary_folder, writing_temporary_files

# By the exit statuses of firmware/board.h.
_FAULTS = {
    70: "a hard fault",
    71: "an unaligned access",
    72: "an instruction that the core lacks",
    73: "an access to an address with no memory",
    74: "a check that the compiler's flags added, such as the stack protector's",
}


class QemuRunner(Runner):
    """After a run, `instructions` holds how many it took. `timeout` bounds each call of `run` or `run_many`."""

    def __init__(
        self,
        program: Program,
        name: str,
        files: Mapping[str, str],
        cflags: Sequence[str] = (),
        timeout: float = 120,
        *,
        stepped: bool = False,
    ) -> None:
        board = program.target.board
        if board is None:
            raise UsageError(
                f"the target {program.target.name} has no QEMU board. Choose another; `mcugen targets` lists them."
            )
        super().__init__(program, name, files, stepped)
        self.instructions = 0
        self._timeout = timeout
        self._meter: Meter | None = None
        self._spans: list[Timing] = []
        # With -icount, time advances by instructions, so the board's clock counts them on any version of QEMU.
        self._command = [board.toolchain.emulator.find(), "-M", board.machine, *board.emulator_options]
        self._command += ["-icount", "shift=7", "-kernel", "../model.elf"]
        self._command += ["-semihosting", "-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]
        self._model = CrossModel(board, self._sources, flag_list(cflags))
        with writing_temporary_files():
            (self._folder / "model.elf").write_bytes(self._model.image())

    def run_many(self, runs: Iterable[Sequence[ArrayLike]]) -> list[tuple[Array, ...]]:
        records = self._record(runs)
        if records:
            self.instructions = records[-1].cost
        return [record.outputs for record in records]

    def _meter_run(
        self, inputs: Sequence[ArrayLike], meter: Meter | None, clock_period: int = LONGEST_CLOCK_PERIOD
    ) -> tuple[Record, list[Timing]]:
        """One run, and the timing of each span that it marks. Without a meter there are none."""
        self._meter, self._spans = meter, []
        try:
            (record,) = self._record([inputs], clock_period)
        finally:
            self._meter = None
        return record, self._spans

    def _exchange(self, request: bytes, usual_reply_bytes: int) -> bytes:
        # A folder for each exchange, since forked processes may share this runner.
        with temporary_folder(self._folder) as folder:
            (folder / "input.bin").write_bytes(request)
            plugin = self._meter.install(folder) if self._meter else []
            try:
                done = call([*self._command, *plugin], folder, self._timeout)
            except RunError as error:
                raise RunError(f"{error}. Raise the timeout if the model is large or the runs are many.") from None
            if done.returncode in _FAULTS:
                raise RunError(f"the processor faulted in QEMU on {_FAULTS[done.returncode]}")
            reply = folder / "output.bin"
            # QEMU also exits with 0 when a signal stops it.
            if done.returncode or not reply.exists() or not reply.read_bytes().endswith(END_MARK):
                detail = done.stderr[:500].strip() or f"Check that {self._folder.parent} has room for its results."
                raise RunError(f"QEMU stopped early, with status {done.returncode}. {detail}")
            if self._meter:
                self._spans = self._meter.read(folder)
            return reply.read_bytes()
