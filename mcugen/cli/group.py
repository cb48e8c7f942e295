"""The group that holds every command."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mcugen")
def commands() -> None:
    """Compile quantized TFLite models to C for microcontrollers."""
