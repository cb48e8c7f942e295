"""Kernels: ways to compute a node in C. Each subpackage is a family, which registers its kernels."""

from mcugen.kernels.candidate import Candidate, RowReads, Rows
from mcugen.kernels.registry import propose

__all__ = ["Candidate", "RowReads", "Rows", "propose"]
