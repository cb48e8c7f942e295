"""What the commands that write a folder share."""

from pathlib import Path

import click

from mcugen.api.check import NotChecked

TURNED_OFF = NotChecked("turned off by --no-check or MCUGEN_CHECK")

folder_option = click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="The folder. Default: generated/NAME."
)
check_option = click.option(
    "--check/--no-check",
    default=True,
    envvar="MCUGEN_CHECK",
    help="Run the C on this computer and compare each layer with the model. Default: on, unless MCUGEN_CHECK=0.",
)
