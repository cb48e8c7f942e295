"""mcugen build."""

from pathlib import Path
from typing import Any

import click

from mcugen.cli.group import commands
from mcugen.cli.options import build_options, compile_model


@commands.command()
@build_options()
@click.option("-o", "--output", type=click.Path(path_type=Path), help="The folder. Default: generated/NAME.")
def build(output: Path | None, **options: Any) -> None:
    """Generate C from a model."""
    result = compile_model(**options)
    result.write(output or Path("generated", result.name))
