"""What the commands that run the generated C share."""

import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from mcugen.api import Build
from mcugen.api.evaluation import Progress
from mcugen.cli.options import Command
from mcugen.datasets import Dataset
from mcugen.datasets.scaling import PerChannel
from mcugen.ir import Array
from mcugen.report.terminal import warn

_SECONDS_BETWEEN_COUNTS = 0.2


def _split_flags(text: str) -> list[str]:
    return shlex.split(text)


cflags_option = click.option(
    "--cflags", type=_split_flags, default="", metavar="FLAGS", help="More flags for the target's C compiler."
)
timeout_option = click.option(
    "--timeout",
    type=click.IntRange(1),
    default=120,
    metavar="SECONDS",
    help="The longest that one run in QEMU may take. Default: 120.",
)
input_option = click.option(
    "--input",
    "input_files",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A .npy, CSV, WAV, PNG, JPEG or raw .bin file, or a folder, once for each input; or one .npz for all.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead.")
keep_state_option = click.option(
    "--keep-state", is_flag=True, help="Treat the inputs as one stream. Default: reset the state before each."
)


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def normalization_options(command: Command) -> Command:
    numbers: dict[str, Any] = {"type": _numbers, "metavar": "X|R,G,B"}
    mean = click.option("--mean", help="Subtract this from each input value, as in training.", **numbers)
    std = click.option("--std", help="Then divide by this, such as 255 for pixels or 32768 for sound.", **numbers)
    return mean(std(command))


def read_runs(
    build: Build, paths: Sequence[Path], mean: PerChannel = None, std: PerChannel = None
) -> list[list[Array]]:
    dataset = Dataset(build._program.graph, paths, mean, std)
    runs = [run for example in dataset for run in example.runs]
    for warning in dataset.warnings:
        warn(warning)
    return runs


def counting(show: Callable[[str], None]) -> Progress:
    """Shows how far a long set has come, and how long the rest should take."""
    start = shown = None

    def count(done: int, total: int) -> None:
        nonlocal start, shown
        now = time.monotonic()
        if start is None or shown is None:
            start = shown = now
        elif now - shown > _SECONDS_BETWEEN_COUNTS:
            shown, left = now, (now - start) * (total - done) / (done - 1)
            show(f"Input {done:,} of {total:,}, about {left:,.0f} s left")

    return count
