"""Kernels: ways to compute a node in C. Importing a family registers its kernels."""

from mcugen.kernels import portable
from mcugen.kernels.candidate import Candidate, RowReads, Rows
from mcugen.kernels.registry import propose

__all__ = ["Candidate", "RowReads", "Rows", "portable", "propose"]
