"""Models cycles with the QEMU plugin in firmware/meter."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mcugen.errors import RunError, ToolMissingError
from mcugen.resources import FIRMWARE
from mcugen.targets import Target, Tool
from mcugen.verify.tools import HOST_CC, call, compile_c, temporary_folder, version

_CORES = {"m0": "Cortex-M0+", "m4": "Cortex-M4", "m55": "Cortex-M55"}  # that the plugin models, by pipeline
_PLUGIN, _REPORT = "meter.so", "meter.jsonl"
_PROBE_SECONDS = 60


class NoMeterError(Exception):
    """Cycles cannot be modelled here. The message says why."""


@dataclass(frozen=True)
class Timing:
    cycles: int = 0
    stalls: Counter[str] = field(default_factory=Counter)  # among those cycles, by cause; none is 0

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.cycles + other.cycles, self.stalls + other.stalls)


class Meter:
    """The plugin, set up for a target's core and part."""

    def __init__(self, target: Target) -> None:
        if target.board is None or target.pipeline.name not in _CORES:
            raise NoMeterError(f"mcugen has no timing model of {target.name}")
        self.core = _CORES[target.pipeline.name]
        self._settings: dict[str, object] = {"core": target.pipeline.name, "report": _REPORT}
        if flash := target.part.flash:
            self._settings |= {"core": f"{target.pipeline.name}-flash", "end": target.board.rom + target.board.rom_size}
            self._settings |= {name: int(value) for name, value in asdict(flash).items()}
        emulator = target.board.toolchain.emulator
        self._plugin = _compile_plugin(emulator.find())
        self._check_that_it_loads(emulator)

    def install(self, folder: Path) -> list[str]:
        """Gives the options for a QEMU that runs in this folder."""
        return self._options(folder, self._settings.items())

    @staticmethod
    def read(folder: Path) -> list[Timing]:
        """After that run: the timing of each span between the marks of firmware/marks.h."""
        spans = map(json.loads, (folder / _REPORT).read_text(encoding="ascii").splitlines())
        return [Timing(span["cycles"], +Counter(span["stalls"])) for span in spans]

    def _options(self, folder: Path, settings: Iterable[tuple[str, object]]) -> list[str]:
        (folder / _PLUGIN).write_bytes(self._plugin)
        return ["-plugin", ",".join([f"./{_PLUGIN}", *(f"{name}={value}" for name, value in settings)])]

    def _check_that_it_loads(self, emulator: Tool) -> None:
        with temporary_folder() as folder:
            options = self._options(folder, [("probe", "on")])
            done = call([emulator.find(), "-M", "none", "-display", "none", *options], folder, _PROBE_SECONDS)
        if done.returncode:
            complaint = done.stderr.strip().partition("\n")[0][:200]
            advice = f"Set {emulator.variable} to one that was built with plugins"
            raise NoMeterError(f"this QEMU cannot load the plugin ({complaint}). {advice}")


def _compile_plugin(qemu: str) -> bytes:
    release = re.search(r"version (\d+)\.(\d+)", version(qemu))
    if release is None:
        raise NoMeterError(f"{qemu} does not say its version, which the plugin must match")
    files = {path.name: path.read_bytes() for path in sorted((FIRMWARE / "meter").glob("*.[ch]"))}
    flags = ["-std=c99", "-O2", "-shared", "-fPIC", f"-DQEMU_RELEASE={100 * int(release[1]) + int(release[2])}"]
    # QEMU supplies its functions when it loads the plugin. Elsewhere, names that both use must stay the plugin's own.
    flags.append("-Wl,-undefined,dynamic_lookup" if sys.platform == "darwin" else "-Wl,-Bsymbolic")
    try:
        return compile_c(HOST_CC.find(), [*flags, *(name for name in files if name.endswith(".c"))], files, ())
    except ToolMissingError as error:
        raise NoMeterError(f"QEMU's plugin needs a host C compiler: {str(error).rstrip('.')}") from None
    except RunError:
        advice = f"Set {HOST_CC.variable} to a GCC or clang for Linux or macOS"
        raise NoMeterError(f"the host C compiler cannot build QEMU's plugin. {advice}") from None
