"""Kernels: ways to compute a node in C. Each subpackage is a family, which registers its kernels."""

from mcugen.kernels.candidate import Candidate, RowReads, Rows
from mcugen.kernels.registry import propose
from mcugen.resources import import_modules

import_modules(__name__)

__all__ = ["Candidate", "RowReads", "Rows", "propose"]
