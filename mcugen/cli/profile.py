"""mcugen profile."""

import json
from pathlib import Path
from typing import Any

from mcugen.api.profile import profile
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.running import (
    cflags_option,
    input_option,
    json_option,
    normalization_options,
    read_runs,
    timeout_option,
)
from mcugen.report.profile import print_profile
from mcugen.report.summary import print_heading, print_warnings
from mcugen.report.terminal import progress
from mcugen.verify.inputs import varied_inputs


@commands.command("profile")
@build_options()
@input_option
@normalization_options
@cflags_option
@timeout_option
@json_option
def profile_command(
    input_files: tuple[Path, ...],
    mean: list[float] | None,
    std: list[float] | None,
    cflags: list[str],
    timeout: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure modelled cycles and stalls by layer, flash and stack in QEMU."""
    with progress("Compiling the model") as show:
        build = compile_model(**options)
        runs = read_runs(build, input_files, mean, std) if input_files else varied_inputs(build._program.graph, 1)
        result = profile(build, runs[0], cflags, timeout, show)
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        print_heading(build)
        print_profile(result)
    print_warnings(build)
