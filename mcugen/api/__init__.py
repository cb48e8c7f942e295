"""The Python interface, which the command line also uses."""

from mcugen.api.build import Build
from mcugen.api.compiler import compile

__all__ = ["Build", "compile"]
