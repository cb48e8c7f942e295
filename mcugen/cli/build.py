"""mcugen build."""

from pathlib import Path
from typing import Any

import click

from mcugen.api.check import check_build
from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.cli.writing import TURNED_OFF, check_option, folder_option
from mcugen.report.summary import print_summary
from mcugen.report.terminal import progress, warn


@commands.command()
@build_options()
@folder_option
@click.option("--selftest", is_flag=True, help="Add a known-answer test to run on the board.")
@click.option("--library", is_flag=True, help="Lay the folder out as a library for PlatformIO and Arduino.")
@check_option
def build(output: Path | None, check: bool, **options: Any) -> None:
    """Generate C from a model."""
    with progress("Compiling the model") as show:
        result = compile_model(**options)
        show("Checking the C")
        verdict = check_build(result) if check else TURNED_OFF
    folder = output or Path("generated", result.name)
    result.write(folder)
    print_summary(result, folder, verdict)
    if options["name"] not in (None, result.name):
        warn(f"{options['name']!r} is not safe as a name in C, so the files and functions are named {result.name}")
