"""The command line."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import mcugen

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _commands() -> None:
    """Compile quantized TFLite models to C for microcontrollers."""


@app.command()
def build(
    model: Path,
    target: Annotated[str, typer.Option()],
    output: Annotated[Path | None, typer.Option("-o", "--output")] = None,
    name: str | None = None,
    io: str = "fold",
    optimize: str = "balanced",
    max_ram: int | None = None,
    max_flash: int | None = None,
) -> None:
    """Generate C."""
    result = mcugen.compile(
        model, target=target, name=name, io=io, optimize=optimize, max_ram=max_ram, max_flash=max_flash
    )
    result.write(output or Path("generated", result.name))


def main() -> None:
    try:
        app()
    except mcugen.Error as error:
        print(f"mcugen: error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
