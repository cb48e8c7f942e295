"""The command line. Each module adds its commands to the group."""

import sys

from mcugen.cli.group import commands
from mcugen.errors import Error
from mcugen.resources import import_modules

import_modules(__name__)


def main() -> None:
    try:
        commands(prog_name="mcugen")
    except Error as error:
        print(f"mcugen: error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
