"""mcugen cmake-module."""

import os

import click

from mcugen.cli.group import commands
from mcugen.resources import CMAKE


@commands.command("cmake-module")
def cmake_module() -> None:
    """Print the path of the CMake file that defines mcugen_add_model."""
    click.echo(os.fsencode((CMAKE / "mcugen.cmake").as_posix()))
