"""mcugen build."""

from pathlib import Path
from typing import Any

import click

from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model
from mcugen.report.summary import print_summary
from mcugen.report.terminal import progress, warn


@commands.command()
@build_options()
@click.option("-o", "--output", type=click.Path(path_type=Path), help="The folder. Default: generated/NAME.")
@click.option("--selftest", is_flag=True, help="Add a known-answer test to run on the board.")
@click.option("--library", is_flag=True, help="Lay the folder out as a library for PlatformIO and Arduino.")
def build(output: Path | None, **options: Any) -> None:
    """Generate C from a model."""
    with progress("Compiling the model"):
        result = compile_model(**options)
    folder = output or Path("generated", result.name)
    result.write(folder)
    print_summary(result, folder)
    if options["name"] not in (None, result.name):
        warn(f"{options['name']!r} is not safe as a name in C, so the files and functions are named {result.name}")
