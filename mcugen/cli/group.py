"""The group that holds every command."""

import click

from mcugen.resources import VERSION, import_modules


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def commands() -> None:
    """Compile quantized TFLite models to C for microcontrollers."""


import_modules("mcugen.cli")
