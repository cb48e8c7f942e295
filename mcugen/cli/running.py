"""What the commands that run the generated C share."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from mcugen.api import Build
from mcugen.ir import Array
from mcugen.report.terminal import warn
from mcugen.verify.files import is_raw, load_runs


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
    help="A .npy or raw .bin file, once for each input; or one .npz for all.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead.")


def read_runs(build: Build, paths: Sequence[Path]) -> list[list[Array]]:
    ports = build._program.graph.inputs
    runs = load_runs(ports, paths)
    for path, port in zip(paths, ports, strict=False):
        if is_raw(path) and port.folded_from:
            warn(f"{path} is read as {port.node.type.dtype}. If it holds {port.folded_from}, add --io keep.")
    return runs
