"""The command line. Each module adds its commands to the group."""

import io
import sys

from mcugen.cli.group import commands
from mcugen.errors import Error
from mcugen.report.terminal import printable
from mcugen.resources import import_modules

import_modules(__name__)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may not know a tensor name's letters
    try:
        commands(prog_name="mcugen")
    except Error as error:
        sys.stdout.flush()
        print("mcugen: error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status)
