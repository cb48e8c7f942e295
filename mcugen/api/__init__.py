"""The Python interface, which the command line also uses."""

from mcugen.api.build import Build
from mcugen.api.comparison import compare
from mcugen.api.compiler import compile
from mcugen.api.evaluation import evaluate

__all__ = ["Build", "compare", "compile", "evaluate"]
